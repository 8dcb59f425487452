//! The port for metrics and probes, which stays in plaintext when the main one has TLS.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::{MethodRouter, get};
use http::{StatusCode, header};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::Metrics;
use crate::server::transport::Listener;

const MAX_SCRAPES: usize = 16;
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(5);

/// Answers one request on each connection, for ever. `axum::serve` would set no limits.
pub async fn serve(listener: Listener, metrics: Metrics, probe: MethodRouter) {
    let scrape = async move || ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics.text());
    let router = Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", probe)
        .fallback((StatusCode::NOT_FOUND, "try /metrics\n"));
    let scrapes = Arc::new(Semaphore::new(MAX_SCRAPES));
    loop {
        let permit = Arc::clone(&scrapes).acquire_owned().await;
        let (socket, service) = (listener.accept().await, TowerToHyperService::new(router.clone()));
        tokio::spawn(tokio::time::timeout(SCRAPE_TIMEOUT, async move {
            let (_permit, socket) = (permit, TokioIo::new(TcpStream::from_std(socket)?));
            let http = http1::Builder::new().keep_alive(false).serve_connection(socket, service);
            anyhow::Ok(http.await?)
        }));
    }
}
