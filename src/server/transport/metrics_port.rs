//! The port for metrics and probes, which stays in plaintext when the main one has TLS.

use std::collections::VecDeque;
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
use tokio::task::JoinHandle;

use super::{Listener, Workers, bind};
use crate::server::observe::Metrics;
use crate::server::protocols::respond_on_metrics_port;
use crate::server::shutdown::Signal;

const MAX_SCRAPES: usize = 32;
const MAX_HEADER_BYTES: usize = 16 << 10;
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves on a thread of its own, which answers even while the table is built, until the result
/// is dropped.
pub fn start(address: SocketAddr, metrics: Arc<Metrics>, phase: Signal) -> anyhow::Result<Workers> {
    let listener =
        bind(address).with_context(|| format!("cannot listen for metrics on {address}"))?;
    tracing::info!(address = %listener.local_addr()?, "serving metrics");
    let worker = Workers::start(1).context("cannot start a thread for metrics")?;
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
    let mut scrapes = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok(socket) = TcpStream::from_std(listener.accept().await) else { continue };
        // A probe is answered at once, so the oldest connection is a silent one. It makes way.
        scrapes.retain(|scrape| !scrape.is_finished());
        if scrapes.len() == MAX_SCRAPES
            && let Some(oldest) = scrapes.pop_front()
        {
            oldest.abort();
        }
        let scrape = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(socket), service.clone());
        scrapes.push_back(tokio::spawn(tokio::time::timeout(SCRAPE_TIMEOUT, scrape)));
        // This gives it its chance before a flood of later connections could push it out.
        tokio::task::yield_now().await;
    }
}
