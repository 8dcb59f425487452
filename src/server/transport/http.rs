//! The settings of hyper and h2.

use std::time::Duration;

use hyper_util::rt::{TokioExecutor, TokioTimer};
use hyper_util::server::conn::auto::Builder;

use super::liveness::IDLE_TIMEOUT;
use crate::server::settings::Settings;

/// Room for large tokens.
const MAX_HEADER_BYTES: u32 = 64 << 10;
/// What a client may send on one stream before we read it. A full batch or opening fits.
const STREAM_WINDOW: u32 = 128 << 10;
/// h2 closes a connection that piles up cancelled calls, as its defence against Rapid
/// Reset. Its default of 20 is too few for an honest client that gives up on a burst.
const MAX_RESETS: u32 = 16_384;
/// h2 also closes one whose small DATA frames, at 256 bytes each, pile up to half the window.
const WINDOW_PER_RESET: u32 = 2 * 256;
/// What h2 may queue for one response, and rustls for one connection.
pub const SEND_BUFFER: usize = 16 << 10;

pub fn configure(settings: &Settings) -> Builder<TokioExecutor> {
    let Settings { keepalive, max_calls_per_connection, .. } = *settings;
    // A client may cancel all the calls that it is allowed.
    let max_resets = MAX_RESETS.max(max_calls_per_connection);
    let mut http = Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT.max(keepalive))
        .half_close(true)
        .max_buf_size(MAX_HEADER_BYTES as usize);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(keepalive)
        // A ping waits behind all that a slow client has still to read, so a late answer proves
        // nothing. Pings only make a quiet client act, and `liveness` judges it.
        .keep_alive_timeout(Duration::from_secs(u32::MAX.into()))
        .max_concurrent_streams(max_calls_per_connection)
        .max_header_list_size(MAX_HEADER_BYTES)
        .max_pending_accept_reset_streams(max_resets as usize)
        .max_local_error_reset_streams(max_resets as usize)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(WINDOW_PER_RESET * max_resets)
        .max_send_buf_size(SEND_BUFFER)
        .auto_date_header(false);
    http
}
