//! The log and the metrics.

pub mod endpoint;
mod metrics;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::HeaderMap;
use tonic::{Code, Status};
use tonic_types::StatusExt;

pub use self::metrics::{DROPPED_LINES, Metrics};
use super::methods::Method;
use crate::service::GameService;
use crate::throttle::warn_rarely;

const SLOW: Duration = Duration::from_secs(1);

/// One call. It is logged and counted when it is dropped, which happens however it ends.
pub struct Record {
    metrics: Arc<Metrics>,
    method: Option<&'static Method>,
    start: Instant,
    peer: SocketAddr,
    game: Arc<GameService>,
    request_id: Option<String>,
    trace_id: Option<String>,
    code: Code,
    reason: Option<String>,
}

impl Record {
    pub fn start(
        metrics: &Arc<Metrics>,
        method: Option<&'static Method>,
        peer: SocketAddr,
        game: Arc<GameService>,
        headers: &HeaderMap,
    ) -> Self {
        metrics.started(method);
        let short = |text: &[u8]| text[..text.len().min(64)].escape_ascii().to_string();
        let (mut request_id, mut trace_id) = (None, None);
        // A call has few headers, so one pass costs less than hashing two names.
        for (name, value) in headers {
            match name.as_str() {
                "x-request-id" => request_id = Some(short(value.as_bytes())),
                // It reads version-trace-parent-flags.
                "traceparent" => {
                    trace_id = value.as_bytes().split(|&b| b == b'-').nth(1).map(short)
                }
                _ => {}
            }
        }
        Self {
            metrics: Arc::clone(metrics),
            method,
            start: Instant::now(),
            peer,
            game,
            request_id,
            trace_id,
            // A call that never gets to send a status was given up by its client.
            code: Code::Cancelled,
            reason: None,
        }
    }

    /// Takes the status from an answer's headers or trailers, if they have one.
    pub fn note(&mut self, headers: &HeaderMap) {
        let Some(code) = code_in(headers) else { return };
        self.code = code;
        if code != Code::Ok {
            let info =
                Status::from_header_map(headers).and_then(|status| status.get_details_error_info());
            self.reason = info.map(|info| info.reason);
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let took = self.start.elapsed();
        self.metrics.handled(self.method, self.code, self.reason.as_deref(), took);
        macro_rules! line {
            ($($level:ident)::+, $message:literal) => {
                $($level)::+!(
                    service = Method::labels(self.method)[0],
                    method = Method::labels(self.method)[1],
                    code = metrics::label(self.code),
                    reason = self.reason,
                    seconds = took.as_secs_f64(),
                    peer = %self.peer,
                    board = self.game.board.get(),
                    request_id = self.request_id,
                    trace_id = self.trace_id,
                    $message
                )
            };
        }
        line!(tracing::debug, "call");
        if took > SLOW && self.method.is_some_and(|method| !method.descriptor.is_server_streaming())
        {
            line!(warn_rarely, "a slow call");
        }
    }
}

pub fn code_in(headers: &HeaderMap) -> Option<Code> {
    let status = headers.iter().find(|(name, _)| **name == Status::GRPC_STATUS)?.1;
    Some(Code::from_bytes(status.as_bytes()))
}
