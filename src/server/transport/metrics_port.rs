//! The port for metrics and probes, which stays in plaintext when the main one has TLS.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::future;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::{Listener, Workers};
use crate::server::observe::Metrics;
use crate::server::protocols::respond_on_metrics_port;
use crate::server::shutdown::Signal;

const MAX_SCRAPES: usize = 16;
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves on a thread of its own, which answers even while the table is built, until the result
/// is dropped.
pub fn start(address: SocketAddr, metrics: Arc<Metrics>, phase: Signal) -> anyhow::Result<Workers> {
    let listener = std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen for metrics on {address}"))?;
    tracing::info!(address = %listener.local_addr()?, "serving metrics");
    let worker = Workers::start(1)?;
    worker.spawn(async {
        match Listener::new(listener) {
            Ok(listener) => serve(listener, metrics, phase).await,
            Err(error) => tracing::error!(%error, "cannot serve metrics"),
        }
    });
    Ok(worker)
}

/// Answers one request on each connection, for ever.
async fn serve(listener: Listener, metrics: Arc<Metrics>, shutdown: Signal) {
    let service = service_fn(move |request| {
        future::ok::<_, Infallible>(respond_on_metrics_port(&request, &metrics, &shutdown))
    });
    let scrapes = Arc::new(Semaphore::new(MAX_SCRAPES));
    loop {
        let permit = Arc::clone(&scrapes).acquire_owned().await;
        let Ok(socket) = TcpStream::from_std(listener.accept().await) else { continue };
        let scrape = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(socket), service.clone());
        tokio::spawn(async move {
            let _ = tokio::time::timeout(SCRAPE_TIMEOUT, scrape).await;
            drop(permit);
        });
    }
}
