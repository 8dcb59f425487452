//! The gRPC services on the port.

use std::sync::Arc;

use tonic::codec::CompressionEncoding::Gzip;
use tonic::service::Routes;
use tonic_health::pb::health_server::HealthServer;
use tonic_reflection::server::Builder;

use super::health::Health;
use super::shutdown::Shutdown;
use crate::proto::{DESCRIPTORS, DivisorGameServiceServer};
use crate::service::{GameService, MAX_REQUEST_BYTES, Shared};

/// A reflection request holds one name, and its answer repeats it.
const MAX_REFLECTION_BYTES: usize = 8 << 10;

/// Generated servers have the same setters, but no trait in common.
macro_rules! limited {
    ($server:expr, $bytes:expr) => {
        $server.accept_compressed(Gzip).max_decoding_message_size($bytes)
    };
}

/// Health and reflection, which all workers share.
pub fn standard(shutdown: &Shutdown) -> anyhow::Result<Routes> {
    // grpcurl decodes an error's details only if reflection describes them too.
    let reflection = || {
        let register = Builder::register_encoded_file_descriptor_set;
        DESCRIPTORS.into_iter().fold(Builder::configure(), register)
    };
    Ok(Routes::new(limited!(HealthServer::new(Health(shutdown.clone())), MAX_REQUEST_BYTES))
        .add_service(limited!(reflection().build_v1()?, MAX_REFLECTION_BYTES))
        .add_service(limited!(reflection().build_v1alpha()?, MAX_REFLECTION_BYTES)))
}

/// Adds the game. Each worker has its own, so that cores share no reference count.
pub fn with_game(standard: Routes, shared: &Arc<Shared>) -> Routes {
    let game = DivisorGameServiceServer::new(GameService(Arc::clone(shared)));
    standard.add_service(limited!(game, MAX_REQUEST_BYTES)).prepare()
}
