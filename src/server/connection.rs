//! One connection, from its handshake to its close.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::BoxError;

use super::linger::{LINGER, Lingering};
use super::routes::Routes;
use super::{Settings, tls};

const MAX_CALLS: u32 = 256;
/// h2 closes a connection that piles up cancelled calls, as its defence against Rapid
/// Reset. Its default of 20 is too few for an honest client that gives up on a burst.
const MAX_RESETS: usize = 16_384;
/// h2 also closes one whose small DATA frames, at 256 bytes each, pile up to half the window.
const CONNECTION_WINDOW: u32 = 2 * 256 * MAX_RESETS as u32;
/// What a response may queue for a client that does not read.
const SEND_BUFFER: usize = 32 * 1024;

/// At shutdown, the time a new connection gets to make the call that it was opened for.
const FIRST_CALL: Duration = Duration::from_millis(100);

/// What all connections have in common.
pub struct Transport {
    http: auto::Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
    keepalive: Duration,
}

impl Transport {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let keepalive = settings.keepalive;
        let mut http = auto::Builder::new(TokioExecutor::new());
        // A connection counts as HTTP/1 until it proves otherwise, so this also ends silent ones.
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(keepalive)
            .max_buf_size(SEND_BUFFER);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(keepalive)
            .keep_alive_timeout(keepalive)
            .max_concurrent_streams(MAX_CALLS)
            .max_pending_accept_reset_streams(MAX_RESETS)
            .max_local_error_reset_streams(MAX_RESETS)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_send_buf_size(SEND_BUFFER)
            .auto_date_header(false);
        Ok(Self { http, tls: tls::acceptor(settings)?, keepalive })
    }

    fn configure(&self, socket: std::net::TcpStream) -> io::Result<TcpStream> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        // HTTP/1 has no pings, and HTTP/2 cannot say goodbye through a full socket, so the
        // kernel watches for dead peers too. It takes whole seconds, up to nine hours.
        let quiet = self.keepalive.clamp(Duration::from_secs(1), Duration::from_secs(32_767));
        let options = SockRef::from(&socket);
        options.set_tcp_keepalive(&TcpKeepalive::new().with_time(quiet).with_interval(quiet))?;
        #[cfg(target_os = "linux")]
        options.set_tcp_user_timeout(Some(2 * quiet))?;
        TcpStream::from_std(socket)
    }
}

pub async fn serve(
    socket: std::net::TcpStream,
    transport: Arc<Transport>,
    routes: Arc<Routes>,
    draining: CancellationToken,
) {
    let peer = socket.peer_addr().ok();
    let connection = Connection { transport, routes, draining, calls: TaskTracker::new() };
    tokio::select! {
        outcome = connection.speak(socket) => if let Err(error) = outcome {
            tracing::debug!(peer = peer.map(tracing::field::display), error, "a connection failed");
        },
        () = connection.drained() => {}
    }
}

struct Connection {
    transport: Arc<Transport>,
    routes: Arc<Routes>,
    draining: CancellationToken,
    /// The calls that a shutdown waits for.
    calls: TaskTracker,
}

impl Connection {
    async fn speak(&self, socket: std::net::TcpStream) -> Result<(), BoxError> {
        let socket = Lingering::new(self.transport.configure(socket)?, self.calls.clone());
        match &self.transport.tls {
            None => self.speak_http(socket).await,
            Some(tls) => {
                let secured = timeout(self.transport.keepalive, tls.accept(socket)).await??;
                self.speak_http(secured).await
            }
        }
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(), BoxError> {
        let settled = Instant::now() + FIRST_CALL;
        let service = service_fn(|request| {
            Arc::clone(&self.routes).answer(request, self.calls.token()).map(Ok::<_, Infallible>)
        });
        let mut http = pin!(self.transport.http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            outcome = &mut http => return outcome,
            () = self.draining.cancelled().then(|()| sleep_until(settled)) => {}
        }
        http.as_mut().graceful_shutdown();
        http.await
    }

    /// Completes when the server is draining and no call is open here. hyper's graceful
    /// shutdown alone would also wait for a health `Watch`, or for a peer that never answers.
    async fn drained(&self) {
        self.draining.cancelled().await;
        self.calls.close();
        loop {
            self.calls.wait().await;
            sleep(LINGER).await;
            if self.calls.is_empty() {
                return;
            }
        }
    }
}
