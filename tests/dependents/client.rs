//! A program that depends on the crate with no features. It calls the server at its argument.

use divisor_game::proto::{DivisorGameServiceClient, SolveRequest};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).ok_or("name a server")?;
    let mut client = DivisorGameServiceClient::connect(format!("http://{address}")).await?;
    let answer = client.solve(SolveRequest { n: 1000, ..Default::default() }).await?;
    assert_eq!(answer.get_ref().game_length, Some(33));
    Ok(())
}
