//! The log and the metrics.

pub mod endpoint;
mod metrics;

use std::sync::Arc;
use std::time::Instant;

use http::HeaderMap;
use tonic::{Code, Status};

pub use self::metrics::Metrics;
use super::methods::Method;

/// One call. It is logged and counted when it is dropped, which happens however it ends.
pub struct Record {
    metrics: Arc<Metrics>,
    method: Option<&'static Method>,
    start: Instant,
    code: Code,
}

impl Record {
    pub fn start(metrics: &Arc<Metrics>, method: Option<&'static Method>) -> Self {
        metrics.started(method);
        // A call that never gets to send a status was given up by its client.
        Self { metrics: Arc::clone(metrics), method, start: Instant::now(), code: Code::Cancelled }
    }

    /// Takes the status from an answer's headers or trailers, if they have one.
    pub fn note(&mut self, headers: &HeaderMap) {
        self.code = code_in(headers).unwrap_or(self.code);
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let took = self.start.elapsed();
        self.metrics.handled(self.method, self.code, took);
        tracing::debug!(
            service = Method::labels(self.method)[0],
            method = Method::labels(self.method)[1],
            code = metrics::label(self.code),
            seconds = took.as_secs_f64(),
            "call"
        );
    }
}

pub fn code_in(headers: &HeaderMap) -> Option<Code> {
    headers.get(Status::GRPC_STATUS).map(|status| Code::from_bytes(status.as_bytes()))
}
