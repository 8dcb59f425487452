//! The gRPC services on the port.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::{Request, Response};
use tonic::body::Body;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::server::NamedService;
use tonic_health::pb::health_server::HealthServer;
use tonic_reflection::server::Builder;
use tower::Service;
use tower::util::BoxCloneSyncService;

use super::health::Health;
use super::methods::Method;
use super::shutdown::Shutdown;
use crate::proto::{DESCRIPTORS, DivisorGameServiceServer};
use crate::service::{GameService, MAX_REQUEST_BYTES};

/// A reflection request holds one name, and its answer repeats it.
const MAX_REFLECTION_BYTES: usize = 8 << 10;

pub type Answer = BoxFuture<'static, Result<Response<Body>, Infallible>>;
type Standard = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

/// Generated servers have the same setters, but no trait in common.
macro_rules! limited {
    ($server:expr, $bytes:expr) => {
        $server.accept_compressed(Gzip).max_decoding_message_size($bytes)
    };
}

/// Health and reflection, by name. tonic's `Routes` would look each call's path up again.
#[derive(Clone)]
pub struct Router([(&'static str, Standard); 3]);

impl Router {
    pub fn new(shutdown: &Shutdown) -> anyhow::Result<Self> {
        // grpcurl decodes an error's details only if reflection describes them too.
        let reflection = || {
            let register = Builder::register_encoded_file_descriptor_set;
            DESCRIPTORS.into_iter().fold(Builder::configure(), register)
        };
        Ok(Self([
            named(limited!(HealthServer::new(Health(shutdown.clone())), MAX_REQUEST_BYTES)),
            named(limited!(reflection().build_v1()?, MAX_REFLECTION_BYTES)),
            named(limited!(reflection().build_v1alpha()?, MAX_REFLECTION_BYTES)),
        ]))
    }

    pub fn route(&self, method: &'static Method, game: &Arc<GameService>) -> Route {
        let standard = self.0.iter().find(|(name, _)| *name == method.service());
        Route { method, game: Arc::clone(game), standard: standard.map(|found| found.1.clone()) }
    }
}

fn named<S>(service: S) -> (&'static str, Standard)
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future = Answer>,
    S: NamedService + Clone + Send + Sync + 'static,
{
    (S::NAME, Standard::new(service))
}

/// One call's way to its service.
pub struct Route {
    pub method: &'static Method,
    pub game: Arc<GameService>,
    standard: Option<Standard>,
}

impl Route {
    /// Generated servers are always ready, so none is asked.
    pub fn call(self, request: Request<Body>) -> Answer {
        if let Some(mut standard) = self.standard {
            return standard.call(request);
        }
        limited!(DivisorGameServiceServer::from_arc(self.game), MAX_REQUEST_BYTES).call(request)
    }
}
