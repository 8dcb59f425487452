//! Hands one request message to tonic's generated server for its RPC.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::Stream;
use http::{Request, Response};
use http_body::Body as _;
use http_body_util::Full;
use tonic::body::Body;
use tonic::{Code, Result, Status};
use tonic_health::pb::health_server::HealthServer;
use tonic_reflection::server::Builder;
use tower::Service as _;
use tower::util::BoxCloneSyncService;

use super::envelope;
use super::health::Health;
use super::rpc::{Rpc, Service};
use super::shutdown::Signal;
use crate::proto::{DESCRIPTORS, DivisorGameServiceServer};
use crate::service::GameService;

type Boxed = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

/// The services that any gRPC server has. They are built once, and all connections share them.
#[derive(Clone)]
pub struct StandardServices {
    health: HealthServer<Health>,
    reflection: Boxed,
    reflection_alpha: Boxed,
}

impl StandardServices {
    pub fn new(shutdown: Signal) -> anyhow::Result<Self> {
        // grpcurl decodes an error's details only if reflection describes them too.
        let reflection = || {
            let register = Builder::register_encoded_file_descriptor_set;
            DESCRIPTORS.into_iter().fold(Builder::configure(), register)
        };
        Ok(Self {
            health: HealthServer::new(Health { shutdown }),
            reflection: Boxed::new(reflection().build_v1()?),
            reflection_alpha: Boxed::new(reflection().build_v1alpha()?),
        })
    }
}

/// One connection's services.
pub struct Router {
    game: DivisorGameServiceServer<GameService>,
    standard: StandardServices,
}

impl Router {
    pub fn new(game: GameService, standard: StandardServices) -> Self {
        Self { game: DivisorGameServiceServer::new(game), standard }
    }

    /// Calls `rpc` with one protobuf message. The client's headers stay with the protocol.
    pub async fn route(&self, rpc: &Rpc, message: Bytes) -> Result<Responses> {
        let mut request = Request::new(Body::new(Full::from(envelope::wrap(0, &message))));
        *request.uri_mut() = rpc.path.clone();
        drop(message);

        // Generated servers are always ready, so `poll_ready` is left out.
        let response = match rpc.service {
            Service::Game => self.game.clone().call(request),
            Service::Health => self.standard.health.clone().call(request),
            Service::Reflection => self.standard.reflection.clone().call(request),
            Service::ReflectionAlpha => self.standard.reflection_alpha.clone().call(request),
        };
        let Ok(mut response) = response.await;
        // Beside the headers that it writes for a failed call, tonic keeps the status itself.
        match response.extensions_mut().remove::<Status>() {
            Some(status) => Err(status),
            None => Ok(Responses(response.into_body())),
        }
    }
}

/// A call's response messages. Each item has one or more of them, whole and in their envelopes.
pub struct Responses(Body);

impl Stream for Responses {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(frame) = ready!(Pin::new(&mut self.0).poll_frame(cx)?) else {
            return Poll::Ready(None);
        };
        Poll::Ready(match frame.into_data() {
            Ok(messages) => Some(Ok(messages)),
            Err(trailers) => {
                let status = trailers.trailers_ref().and_then(Status::from_header_map);
                status.filter(|status| status.code() != Code::Ok).map(Err)
            }
        })
    }
}
