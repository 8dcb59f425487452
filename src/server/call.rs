//! Follows one call to its end, for the log, the metrics and shutdown.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body::Frame;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tonic::body::Body;
use tonic::{Code, Status};

use super::methods::METHODS;
use super::metrics::{Metrics, label};

/// Is logged and counted when it is dropped, which happens however the call ends.
pub struct Call {
    method: usize,
    start: Instant,
    code: Code,
    metrics: Option<Arc<Metrics>>,
    open: Option<TaskTrackerToken>,
}

impl Call {
    /// `method` is an index into [`METHODS`].
    pub fn start(
        method: usize,
        metrics: Option<Arc<Metrics>>,
        open: Option<TaskTrackerToken>,
    ) -> Self {
        if let Some(metrics) = &metrics {
            metrics.started(method);
        }
        // A call that never gets to send a status was given up by its client.
        Self { method, start: Instant::now(), code: Code::Cancelled, metrics, open }
    }

    pub fn watch(mut self, response: Response<Body>) -> Response<WatchedBody> {
        self.note_status(response.headers());
        response.map(|body| WatchedBody { body, call: self })
    }

    fn note_status(&mut self, headers: &HeaderMap) {
        if let Some(status) = headers.get(Status::GRPC_STATUS) {
            self.code = Code::from_bytes(status.as_bytes());
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let method = &METHODS[self.method];
        if let Some(metrics) = &self.metrics {
            metrics.handled(self.method, self.code, self.start.elapsed());
        }
        tracing::debug!(
            service = method.service,
            method = method.name,
            code = label(self.code),
            seconds = self.start.elapsed().as_secs_f64(),
            "call"
        );
    }
}

pub struct WatchedBody {
    body: Body,
    call: Call,
}

impl http_body::Body for WatchedBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(cx)?) else {
            return Poll::Ready(None);
        };
        if let Some(trailers) = frame.trailers_ref() {
            self.call.note_status(trailers);
        }
        let queue = |bytes| Bytes::from_owner(Queued { bytes, _open: self.call.open.clone() });
        Poll::Ready(Some(Ok(frame.map_data(queue))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

/// Keeps its call open until it is written. hyper drops a body as soon as its last bytes
/// are queued, and a shutdown must not cut a slow reader off from them.
struct Queued {
    bytes: Bytes,
    _open: Option<TaskTrackerToken>,
}

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
