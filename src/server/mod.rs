//! Puts the service on a socket, with reflection and health.

use std::net::TcpListener;

use tonic::transport::server::TcpIncoming;

use crate::game::Table;
use crate::proto::{self, DivisorGameServiceServer};
use crate::service::GameService;

/// Serves `table` on `listener` until `shutdown` completes.
pub async fn serve(
    listener: TcpListener,
    table: Table,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_service_status(proto::SERVICE_NAME, tonic_health::ServingStatus::Serving).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    listener.set_nonblocking(true)?;
    let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?);
    let serving = tonic::transport::Server::builder()
        .add_service(DivisorGameServiceServer::new(GameService::new(table)))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming(incoming.with_nodelay(Some(true)));
    tokio::select! {
        served = serving => Ok(served?),
        () = shutdown => Ok(()),
    }
}
