//! What is logged and counted of one call.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use http::HeaderMap;
use prost::Message;
use tonic::{Code, Status};

use super::metrics::{Metrics, code_label, rpc_labels};
use crate::limits::Refusal;
use crate::server::rpc::Rpc;
use crate::service::Error;
use crate::throttle::warn_rarely;

const SLOW: Duration = Duration::from_secs(1);
const MAX_ID_BYTES: usize = 64;

/// It is logged and counted when it is dropped, which happens however the call ends.
pub struct Record {
    metrics: Arc<Metrics>,
    rpc: Option<&'static Rpc>,
    start: Instant,
    peer: SocketAddr,
    board: OnceLock<i64>,
    request_id: Option<String>,
    trace_id: Option<String>,
    code: Code,
    reason: Option<&'static str>,
}

/// Any request whose RPC [has a board](Rpc::has_board), without its other fields.
#[derive(Message)]
struct BoardOnly {
    #[prost(int64, tag = "1")]
    n: i64,
}

impl Record {
    pub fn start(
        metrics: &Arc<Metrics>,
        rpc: Option<&'static Rpc>,
        peer: SocketAddr,
        headers: &HeaderMap,
    ) -> Self {
        metrics.started(rpc);
        let mut record = Self {
            metrics: Arc::clone(metrics),
            rpc,
            start: Instant::now(),
            peer,
            board: OnceLock::new(),
            request_id: None,
            trace_id: None,
            // A call that never gets as far as a status was given up by its client.
            code: Code::Cancelled,
            reason: None,
        };
        // A call has few headers, so one pass costs less than hashing two names.
        for (name, value) in headers {
            match name.as_str() {
                "x-request-id" => record.request_id = Some(shorten(value.as_bytes())),
                "traceparent" => record.trace_id = value.to_str().ok().and_then(trace_id),
                _ => {}
            }
        }
        record
    }

    pub fn note_request(&self, message: &[u8]) {
        if self.rpc.is_some_and(|rpc| rpc.has_board)
            && let Ok(request) = BoardOnly::decode(message)
        {
            self.board.get_or_init(|| request.n);
        }
    }

    pub fn end(&mut self, failure: Option<&Status>) {
        self.code = failure.map_or(Code::Ok, Status::code);
        let Some(error) = failure.and_then(Error::behind) else { return };
        self.reason = Some(error.code_and_reason().1);
        if let Some((limit, _)) = error.refused_by() {
            self.metrics.refused(limit);
        }
        tell_operator(error);
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let took = self.start.elapsed();
        self.metrics.handled(self.rpc, self.code, took);
        macro_rules! line {
            ($($level:ident)::+, $message:literal) => {
                $($level)::+!(
                    service = rpc_labels(self.rpc)[0],
                    method = rpc_labels(self.rpc)[1],
                    code = code_label(self.code),
                    reason = self.reason,
                    seconds = took.as_secs_f64(),
                    peer = %self.peer,
                    board = self.board.get(),
                    request_id = self.request_id,
                    trace_id = self.trace_id,
                    $message
                )
            };
        }
        line!(tracing::debug, "call");
        if took > SLOW && self.rpc.is_some_and(|rpc| !rpc.streams) {
            line!(warn_rarely, "a slow call");
        }
    }
}

/// Logs an error that is not the caller's mistake.
fn tell_operator(error: &Error) {
    match error {
        Error::Refused(Refusal::Streams(limit)) => {
            warn_rarely!(limit, "refusing games: --max-streams is reached");
        }
        Error::Refused(Refusal::Work(limit)) => {
            warn_rarely!(limit, "refusing heavy calls: the queue is full")
        }
        Error::Refused(Refusal::Memory(limit)) => {
            warn_rarely!(limit, "refusing calls: --max-memory is reached")
        }
        Error::Bug => tracing::error!("a call has panicked"),
        _ => {}
    }
}

/// The trace of a valid W3C `traceparent`, which reads version-trace-parent-flags in hexadecimal.
fn trace_id(traceparent: &str) -> Option<String> {
    let mut fields = traceparent.split('-');
    let mut next = |length| {
        let is_hex = |field: &&str| field.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
        fields.next().filter(|field| field.len() == length).filter(is_hex)
    };
    let (version, trace, parent, _flags) = (next(2)?, next(32)?, next(16)?, next(2)?);
    let is_zero = |id: &str| id.bytes().all(|digit| digit == b'0');
    // A later version may add fields.
    let is_known = version != "ff" && (version != "00" || fields.next().is_none());
    (is_known && !is_zero(trace) && !is_zero(parent)).then(|| trace.to_owned())
}

fn shorten(id: &[u8]) -> String {
    id[..id.len().min(MAX_ID_BYTES)].escape_ascii().to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_valid_traceparent_has_a_trace_id() {
        let (trace, parent) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");
        for (header, is_valid) in [
            (format!("00-{trace}-{parent}-01"), true),
            (format!("01-{trace}-{parent}-01-more"), true),
            (format!("00-{trace}-{parent}-01-more"), false),
            (format!("ff-{trace}-{parent}-01"), false),
            (format!("00-{}-{parent}-01", trace.to_uppercase()), false),
            (format!("00-{:032}-{parent}-01", 0), false),
            (format!("00-{trace}-{:016}-01", 0), false),
            (format!("00-{trace}-{parent}"), false),
            ("not-a-trace".to_owned(), false),
        ] {
            assert_eq!(super::trace_id(&header).as_deref(), is_valid.then_some(trace), "{header}");
        }
    }
}
