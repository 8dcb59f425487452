//! One connection, from its handshake to its close.

use std::net::TcpStream;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, timeout};
use tokio_rustls::rustls::ServerConnection;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::task::TaskTracker;
use tower::BoxError;

use super::socket::Socket;
use super::{Tls, Workers, drain};
use crate::Settings;
use crate::server::call::{Connection, Services};
use crate::server::protocols::Protocols;
use crate::service::Limit;
use crate::service::limits::estimates::{CONNECTION_BYTES, TLS_BYTES};
use crate::service::limits::{Purpose, Reservation};
use crate::throttle::warn_rarely;

const MAX_CALLS: u32 = 256;
const MAX_HEADER_BYTES: u32 = 64 << 10;
/// What a client may send on one stream before we read it. A full batch or opening fits.
const STREAM_WINDOW: u32 = 128 << 10;
/// h2 closes a connection that piles up cancelled calls, as its defence against Rapid
/// Reset. Its default of 20 is too few for an honest client that gives up on a burst.
const MAX_RESETS: usize = 16_384;
/// h2 also closes one whose small DATA frames, at 256 bytes each, pile up to half the window.
const CONNECTION_WINDOW: u32 = 2 * 256 * MAX_RESETS as u32;
/// What h2 may queue for one response, and rustls for one connection.
const SEND_BUFFER: usize = 16 << 10;
/// How long an HTTP/1 connection may be idle. It cannot be told of a close, so the proxy in front
/// must close first. Most do after a minute or two, and Google Cloud's after ten.
const HTTP1_IDLE: Duration = Duration::from_secs(620);

const USE_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\n\
    connection: close\r\n\r\nThis port speaks TLS. Use https:// and not http://.\n";

/// One type for both, so that hyper and h2 are compiled once.
type Stream = Either<Socket, Box<TlsStream<Socket>>>;

/// What all connections have in common.
pub struct Transport {
    pub services: Services,
    pub connections: TaskTracker,
    protocols: Protocols,
    http: auto::Builder<TokioExecutor>,
    tls: Option<Arc<Tls>>,
    keepalive: Duration,
    max_age: Option<Duration>,
    max_connections: usize,
}

impl Transport {
    pub fn new(
        settings: &Settings,
        tls: Option<Arc<Tls>>,
        services: Services,
    ) -> prometheus::Result<Arc<Self>> {
        let connections = TaskTracker::new();
        let open = connections.clone();
        services.metrics.gauge("open_connections", "Connections.", move || open.len() as f64)?;
        Ok(Arc::new(Self {
            services,
            connections,
            protocols: Protocols::new(settings),
            http: configure_http(settings.keepalive),
            tls,
            keepalive: settings.keepalive,
            max_age: Some(settings.max_connection_age).filter(|age| !age.is_zero()),
            max_connections: settings.max_connections,
        }))
    }

    /// Serves `socket` on a worker, or closes it if a limit is reached.
    pub fn admit(self: &Arc<Self>, socket: TcpStream, workers: &Workers) {
        let Services { shared, metrics, .. } = &self.services;
        if self.connections.len() >= self.max_connections {
            metrics.refused(Limit::Connections);
            let limit = self.max_connections;
            return warn_rarely!(limit, "refusing connections: --max-connections is reached");
        }
        let bytes = CONNECTION_BYTES + if self.tls.is_some() { TLS_BYTES } else { 0 };
        let Ok(memory) = shared.budget.account(Purpose::Buffers).reserve(bytes) else {
            metrics.refused(Limit::Memory);
            return warn_rarely!("refusing connections: --max-memory is reached");
        };
        let transport = Arc::clone(self);
        workers.spawn(self.connections.track_future(async move {
            let Ok(peer) = socket.peer_addr() else { return };
            let connection = Connection::new(peer, &transport.services);
            if let Err(error) = transport.serve(socket, memory, &connection).await {
                tracing::debug!(%peer, error, "a connection failed");
            }
        }));
    }

    async fn serve(
        &self,
        stream: TcpStream,
        memory: Reservation,
        connection: &Arc<Connection>,
    ) -> Result<(), BoxError> {
        let socket = Socket::new(stream, connection, memory, self.keepalive)?;
        let handle = Arc::clone(&socket.handle);
        let http = pin!(self.speak(socket, connection));
        let outcome = tokio::select! {
            biased;
            outcome = handle.in_bursts(http) => outcome,
            () = handle.broken(connection) => return Ok(()),
        };
        // HTTP/2 ends without a drain only if its client has left, broken the rules or died.
        let may_be_reading =
            connection.is_http1.load(Relaxed) || connection.is_draining.load(Relaxed);
        let read_by = if may_be_reading { handle.read_by() } else { Instant::now() };
        let _ = handle.shut_down();
        drain::linger(read_by, || handle.discard()).await;
        outcome
    }

    async fn speak(&self, socket: Socket, connection: &Arc<Connection>) -> Result<(), BoxError> {
        let Connection { shutdown, open_calls, .. } = &**connection;
        let idle_in_shutdown = async || {
            drain::due(shutdown, None).await;
            drain::idle(open_calls).await;
        };
        let stream = tokio::select! {
            secured = self.secure(socket) => secured?,
            () = idle_in_shutdown() => None,
        };
        let Some(stream) = stream else { return Ok(()) };

        let service = service_fn(|request| self.protocols.respond(request, connection));
        let mut http = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            outcome = &mut http => return outcome,
            () = drain::due(shutdown, self.max_age) => connection.is_draining.store(true, Relaxed),
        }
        if connection.is_http1.load(Relaxed) {
            // Only a response can tell this client to go, so the connection waits for one more
            // request. hyper's graceful shutdown would close it unannounced.
            return tokio::select! {
                outcome = http => outcome,
                () = idle_in_shutdown() => Ok(()),
            };
        }
        http.as_mut().graceful_shutdown();
        tokio::select! {
            outcome = http => outcome,
            () = drain::idle(open_calls) => Ok(()),
        }
    }

    /// `None` if the client leaves without a word, as a balancer's check does.
    async fn secure(&self, mut socket: Socket) -> Result<Option<Stream>, BoxError> {
        let Some(first_byte) = timeout(self.keepalive, socket.first_byte()).await?? else {
            return Ok(None);
        };
        let Some(tls) = &self.tls else { return Ok(Some(Either::Left(socket))) };
        let handshake = async {
            // An HTTP request starts with its method, and a TLS record with a control character.
            if first_byte.is_ascii_uppercase() {
                socket.write_all(USE_HTTPS).await?;
                return Err(BoxError::from("the client speaks HTTP without TLS"));
            }
            let limit = |tls: &mut ServerConnection| tls.set_buffer_limit(Some(SEND_BUFFER));
            Ok(timeout(self.keepalive, tls.acceptor()?.accept_with(socket, limit)).await??)
        };
        let failures = &self.services.metrics.failed_handshakes;
        let secured = handshake.await.inspect_err(|_| failures.inc())?;
        Ok(Some(Either::Right(secured.into())))
    }
}

fn configure_http(keepalive: Duration) -> auto::Builder<TokioExecutor> {
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(HTTP1_IDLE.max(keepalive))
        .half_close(true)
        .max_buf_size(MAX_HEADER_BYTES as usize);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(keepalive)
        .keep_alive_timeout(keepalive)
        .max_concurrent_streams(MAX_CALLS)
        .max_header_list_size(MAX_HEADER_BYTES)
        .max_pending_accept_reset_streams(MAX_RESETS)
        .max_local_error_reset_streams(MAX_RESETS)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_send_buf_size(SEND_BUFFER)
        .auto_date_header(false);
    http
}
