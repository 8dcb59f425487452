//! A program that runs the server in its own process.

use divisor_game::proto::{DivisorGameServiceClient, SolveRequest};
use divisor_game::{Server, Settings};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    let server = Server::new(listener, Settings::default().with_table_limit(1000))?;
    tokio::spawn(server.run(std::future::pending()));

    let mut client = DivisorGameServiceClient::connect(url).await?;
    let answer = client.solve(SolveRequest { n: 1000, ..Default::default() }).await?;
    assert_eq!(answer.get_ref().game_length, Some(33));
    Ok(())
}
