//! Sends each request to the service that answers it.

use std::convert::Infallible;
use std::sync::Arc;

use http::{HeaderValue, Request, Response};
use http_body_util::Either;
use hyper::body::Incoming;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tonic::Status;
use tonic::body::Body;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tonic_web::GrpcWebLayer;
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceBuilder, ServiceExt};

use super::call::{Call, WatchedBody};
use super::methods::{self, METHODS, Target};
use super::metrics::Metrics;
use super::web;
use crate::proto::{self, DivisorGameServiceServer};
use crate::service::{GameService, MAX_REQUEST_BYTES, Shared};

type Boxed<In> = BoxCloneSyncService<Request<In>, Response<Body>, Infallible>;

/// Everything that one worker serves.
pub struct Routes {
    grpc: Arc<Grpc>,
    web: Boxed<Incoming>,
}

impl Routes {
    pub fn new(
        shared: &Arc<Shared>,
        standard: Standard,
        metrics: Option<Arc<Metrics>>,
        origins: &[HeaderValue],
    ) -> Self {
        let game = GameService::start(Arc::clone(shared));
        let grpc = Arc::new(Grpc { game, standard, metrics });
        let inner = Arc::clone(&grpc);
        let layers = ServiceBuilder::new().layer(web::cors(origins)).layer(GrpcWebLayer::new());
        let web = layers.service_fn(move |mut request: Request<Body>| {
            let (grpc, open) = (Arc::clone(&inner), request.extensions_mut().remove());
            async move { Ok(grpc.answer(request, open).await) }
        });
        Self { grpc, web: Boxed::new(web) }
    }

    /// `open` is held for as long as the call should delay a shutdown.
    pub async fn answer(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        open: TaskTrackerToken,
    ) -> Response<Either<WatchedBody, Body>> {
        if web::is_plain_grpc(&request) {
            return self.grpc.answer(request.map(Body::new), Some(open)).await.map(Either::Left);
        }
        request.extensions_mut().insert(open);
        let Ok(response) = self.web.clone().oneshot(request).await;
        response.map(Either::Right)
    }
}

/// Health and reflection, which are built once for all workers.
#[derive(Clone)]
pub struct Standard {
    health: Boxed<Body>,
    reflection: Boxed<Body>,
    reflection_alpha: Boxed<Body>,
}

impl Standard {
    pub fn new(health: &HealthReporter) -> anyhow::Result<Self> {
        let health = HealthServer::new(HealthService::from_health_reporter(health.clone()));
        // grpcurl decodes an error's details only if reflection describes them too.
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let limit = MAX_REQUEST_BYTES;
        Ok(Self {
            health: Boxed::new(health.max_decoding_message_size(limit)),
            reflection: Boxed::new(reflection().build_v1()?.max_decoding_message_size(limit)),
            reflection_alpha: Boxed::new(
                reflection().build_v1alpha()?.max_decoding_message_size(limit),
            ),
        })
    }
}

struct Grpc {
    game: DivisorGameServiceServer<GameService>,
    standard: Standard,
    metrics: Option<Arc<Metrics>>,
}

impl Grpc {
    async fn answer(
        &self,
        request: Request<Body>,
        open: Option<TaskTrackerToken>,
    ) -> Response<WatchedBody> {
        let index = methods::find(request.uri().path());
        let method = &METHODS[index];
        let call =
            Call::start(index, self.metrics.clone(), open.filter(|_| method.delays_shutdown));
        // Generated services are always ready.
        let response = match method.target {
            Target::Game => self.game.clone().call(request),
            Target::Health => self.standard.health.clone().call(request),
            Target::Reflection => self.standard.reflection.clone().call(request),
            Target::ReflectionAlpha => self.standard.reflection_alpha.clone().call(request),
            Target::Unknown => {
                return call.watch(
                    Status::unimplemented("no such method; reflection lists them").into_http(),
                );
            }
        };
        let Ok(response) = response.await;
        call.watch(response)
    }
}
