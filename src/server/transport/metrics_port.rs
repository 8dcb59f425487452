//! The port for metrics and probes, which stays in plaintext when the main one has TLS.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::Listener;
use crate::server::observe::Metrics;
use crate::server::protocols::respond_on_metrics_port;
use crate::server::shutdown::Signal;

const MAX_SCRAPES: usize = 16;
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(5);

/// Answers one request on each connection, for ever.
pub async fn serve(listener: Listener, metrics: Arc<Metrics>, shutdown: Signal) {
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
