//! One connection, from its handshake to its close.

use std::io;
use std::net::TcpStream;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_rustls::rustls::ServerConnection;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::task::TaskTracker;
use tower::BoxError;

use super::socket::{self, Socket};
use super::{Tls, Workers, drain};
use crate::Settings;
use crate::server::call::{Connection, Services};
use crate::server::protocols::Protocols;
use crate::service::Limit;
use crate::service::limits::Reservation;
use crate::service::limits::estimates::{CONNECTION_BYTES, TLS_BYTES};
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
        let Ok(memory) = shared.budget.account_for_buffers().reserve(self.buffer_bytes()) else {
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

    fn buffer_bytes(&self) -> usize {
        CONNECTION_BYTES + if self.tls.is_some() { TLS_BYTES } else { 0 }
    }

    async fn serve(
        &self,
        stream: TcpStream,
        memory: Reservation,
        connection: &Arc<Connection>,
    ) -> Result<(), BoxError> {
        let stream = Arc::new(Mutex::new(socket::configure(stream, self.keepalive)?));
        let socket =
            Socket::new(Arc::clone(&stream).lock_owned().await, memory, self.buffer_bytes());
        let outcome = self.speak(socket, connection).await;
        drain::linger(&mut *stream.lock().await).await;
        outcome
    }

    async fn speak(&self, socket: Socket, connection: &Arc<Connection>) -> Result<(), BoxError> {
        let give_up = async {
            drain::due(&connection.shutdown, None).await;
            drain::idle(&connection.open_calls).await;
        };
        let stream = tokio::select! {
            secured = self.secure(socket) => secured?,
            () = give_up => None,
        };
        let Some(stream) = stream else { return Ok(()) };

        let service = service_fn(|request| self.protocols.respond(request, connection));
        let mut http = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            outcome = &mut http => return outcome,
            () = drain::due(&connection.shutdown, self.max_age) => http.as_mut().graceful_shutdown(),
        }
        tokio::select! {
            outcome = http => outcome,
            () = drain::idle(&connection.open_calls) => Ok(()),
        }
    }

    /// `None` if the client leaves without a word, as a balancer's check does.
    async fn secure(&self, socket: Socket) -> io::Result<Option<Stream>> {
        let Some(tls) = &self.tls else { return Ok(Some(Either::Left(socket))) };
        if timeout(self.keepalive, socket.is_empty()).await?? {
            return Ok(None);
        }
        let handshake = async {
            let limit = |tls: &mut ServerConnection| tls.set_buffer_limit(Some(SEND_BUFFER));
            timeout(self.keepalive, tls.acceptor().accept_with(socket, limit)).await?
        };
        let failures = &self.services.metrics.failed_handshakes;
        let secured = handshake.await.inspect_err(|_| failures.inc())?;
        Ok(Some(Either::Right(secured.into())))
    }
}

fn configure_http(keepalive: Duration) -> auto::Builder<TokioExecutor> {
    let mut http = auto::Builder::new(TokioExecutor::new());
    // A connection counts as HTTP/1 until it proves otherwise, so this also ends silent ones.
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(keepalive)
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
