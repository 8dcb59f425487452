//! Our service and our allocator on tonic's own server, so that only the edge differs. It is a
//! program of its own, since the benchmark's bare server keeps the system's allocator.

use divisor_game::GameService;
use divisor_game::proto::DivisorGameServiceServer;
use tonic::transport::server::{Server, TcpIncoming};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // As in the program, so that the table is in huge pages.
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(false)?;
    let service = DivisorGameServiceServer::new(GameService::new(10_000_000)?);
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?.with_nodelay(Some(true));
    println!("listening on {}", incoming.local_addr()?);
    Ok(Server::builder().serve_with_incoming(service, incoming).await?)
}
