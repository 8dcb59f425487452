//! The port for metrics and probes, which stays in plaintext when the main one has TLS.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future;
use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::Metrics;
use crate::server::health;
use crate::server::reply::{read_only, reply, text};
use crate::server::shutdown::Shutdown;
use crate::server::transport::Listener;

const MAX_SCRAPES: usize = 16;
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(5);

/// Answers one request on each connection, for ever.
pub async fn serve(listener: Listener, metrics: Metrics, shutdown: Shutdown) {
    let service = service_fn(move |request| {
        let found = match request.uri().path() {
            "/metrics" => reply(StatusCode::OK, prometheus::TEXT_FORMAT, metrics.text()),
            "/healthz" => health::probe(&shutdown),
            _ => return future::ok(text(StatusCode::NOT_FOUND, "try /metrics\n")),
        };
        future::ok::<_, Infallible>(read_only(request.method(), found))
    });
    let scrapes = Arc::new(Semaphore::new(MAX_SCRAPES));
    loop {
        let permit = Arc::clone(&scrapes).acquire_owned().await;
        let (socket, service) = (listener.accept().await, service.clone());
        tokio::spawn(tokio::time::timeout(SCRAPE_TIMEOUT, async move {
            let (_permit, socket) = (permit, TokioIo::new(TcpStream::from_std(socket)?));
            let http = http1::Builder::new().keep_alive(false).serve_connection(socket, service);
            anyhow::Ok(http.await?)
        }));
    }
}
