//! The game as one service of an ordinary tonic server.
//!
//! Run it with `cargo run --release --example tonic_server 127.0.0.1:50051`.

use std::net::SocketAddr;

use divisor_game::GameService;
use divisor_game::proto::DivisorGameServiceServer;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).and_then(|text| text.parse::<SocketAddr>().ok());
    let address = address.ok_or("usage: tonic_server ADDRESS, such as 127.0.0.1:50051")?;

    // This blocks while it builds the table, so it comes before anything is served.
    let game = GameService::new(10_000_000)?;

    println!("serving on {address}");
    tonic::transport::Server::builder()
        // Your own layers and services go here.
        .add_service(DivisorGameServiceServer::new(game))
        .serve(address)
        .await?;
    Ok(())
}
