//! Our service and our allocator on tonic's own server, so that only the edge differs. It is a
//! program of its own, since the benchmark's bare server keeps the system's allocator.
//!
//! Its argument is the layout of its threads: `default` or `per-core`.

use std::net::{TcpListener, TcpStream};
use std::{io, thread};

use divisor_game::GameService;
use divisor_game::proto::DivisorGameServiceServer;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tonic::transport::server::{Server, TcpIncoming};

type Service = DivisorGameServiceServer<GameService>;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    // As in the program, so that the table is in huge pages.
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(false)?;
    let service = Service::new(GameService::new(10_000_000)?);
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("listening on {}", listener.local_addr()?);
    match std::env::args().nth(1).as_deref() {
        Some("default") => on_default_runtime(listener, service),
        Some("per-core") => on_a_runtime_for_each_core(&listener, &service),
        _ => anyhow::bail!("name a layout: default or per-core"),
    }
}

#[tokio::main]
async fn on_default_runtime(listener: TcpListener, service: Service) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?);
    Ok(Server::builder().serve_with_incoming(service, incoming.with_nodelay(Some(true))).await?)
}

/// Deals the sockets out in turn. tonic only calls `tokio::spawn`, so each stays on its thread.
fn on_a_runtime_for_each_core(listener: &TcpListener, service: &Service) -> anyhow::Result<()> {
    let mut workers = Vec::new();
    for _ in 0..thread::available_parallelism()?.get() {
        let ((worker, sockets), service) = (unbounded_channel(), service.clone());
        thread::spawn(move || serve_sockets(sockets, service));
        workers.push(worker);
    }
    for (socket, worker) in listener.incoming().zip(workers.iter().cycle()) {
        worker.send(socket?)?;
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn serve_sockets(
    mut sockets: UnboundedReceiver<TcpStream>,
    service: Service,
) -> anyhow::Result<()> {
    let incoming = stream::poll_fn(|cx| sockets.poll_recv(cx)).map(|socket| -> io::Result<_> {
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        tokio::net::TcpStream::from_std(socket)
    });
    Ok(Server::builder().serve_with_incoming(service, incoming).await?)
}
