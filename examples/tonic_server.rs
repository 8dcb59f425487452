//! The game as one service of an ordinary tonic server, with reflection and health checks. It
//! speaks only gRPC, and `docs/clients.md` says what else it leaves to you.
//!
//! Run it with `cargo run --release --example tonic_server 127.0.0.1:50051`. A copy of it needs
//! these dependencies, with the path of your clone, or `git` and its address:
//!
//! ```toml
//! divisor-game = { path = "../divisor-game", default-features = false, features = ["server"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
//! tonic = "0.14"
//! tonic-health = "0.14"
//! tonic-reflection = "0.14"
//! tonic-types = "0.14"
//! ```

use std::net::SocketAddr;

use divisor_game::GameService;
use divisor_game::proto::{DivisorGameServiceServer, FILE_DESCRIPTOR_SET};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).and_then(|text| text.parse::<SocketAddr>().ok());
    let address = address.ok_or("usage: tonic_server ADDRESS, such as 127.0.0.1:50051")?;

    // This blocks while it builds the table, so it comes before anything is served.
    let game = GameService::new(10_000_000)?;

    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<DivisorGameServiceServer<GameService>>().await;

    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            // grpcurl prints an error's details only if reflection describes them.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };

    println!("starting on {address}");
    tonic::transport::Server::builder()
        // Your own layers and services go here.
        .add_service(DivisorGameServiceServer::new(game))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        // Some clients, such as Python's, know only this older version.
        .add_service(reflection().build_v1alpha()?)
        .serve(address)
        .await?;
    Ok(())
}
