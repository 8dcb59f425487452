//! Tells a client that is dead, frozen or gone from a quiet or slow one.
//!
//! hyper sends an HTTP/2 client a PING when it has been quiet for `--keepalive`. HTTP/1 has no PING,
//! and none gets through a full socket, so there the kernel decides, by TCP keepalive and
//! `TCP_USER_TIMEOUT`.

use std::io;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::time::sleep;

use super::socket::Handle;
use crate::server::silence;

/// How long a connection may wait for a client that the kernel finds alive. An idle HTTP/1 one
/// cannot be told of a close, so the proxy in front must close first. Most do after a minute or
/// two, and Google Cloud's after ten.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(620);
/// How long an HTTP/1 client that has closed its sending side may still get its answer, as a probe
/// with `nc -N` expects to.
const HALF_CLOSE_GRACE: Duration = Duration::from_millis(250);

/// Has the kernel watch a new connection.
pub fn watch(socket: SockRef<'_>, keepalive: Duration) -> io::Result<()> {
    // `TCP_KEEPIDLE` takes whole seconds, up to nine hours.
    let quiet = keepalive.clamp(Duration::from_secs(1), Duration::from_secs(32_767));
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(quiet).with_interval(quiet))?;
    // A client that reads in bursts, as `curl --limit-rate` does, keeps its TCP window shut for
    // minutes. It gets that time as long as it has only unary calls.
    set_user_timeout(socket, IDLE_TIMEOUT.max(2 * keepalive));
    Ok(())
}

/// Shortens the kernel's wait for a client that has opened a stream, which may hold a game's slot.
pub fn watch_closely(socket: SockRef<'_>, keepalive: Duration) {
    set_user_timeout(socket, 2 * keepalive.max(Duration::from_secs(1)));
}

/// Has the kernel drop a client that acknowledges nothing, or keeps its window shut, for this long.
fn set_user_timeout(_socket: SockRef<'_>, _timeout: Duration) {
    #[cfg(target_os = "linux")]
    let _ = _socket.set_tcp_user_timeout(Some(_timeout));
}

/// Completes when a client is dead or frozen. A live one would have begun its first request, or
/// answered a PING.
pub async fn falls_silent(socket: &Handle, keepalive: Duration, is_http1: impl Fn() -> bool) {
    loop {
        silence::lasts(2 * keepalive, || socket.take_activity()).await;
        if !is_http1() && !socket.is_full() {
            return;
        }
    }
}

/// Completes when an HTTP/1 client that waits for a response has left. Until the server writes, a
/// close looks just like a half-close, so both count, as they do in Go's net/http and in nginx.
pub async fn leaves(socket: &Handle) {
    socket.read_closed().await;
    sleep(HALF_CLOSE_GRACE).await;
}
