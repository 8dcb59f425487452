//! One connection, from its handshake to its close.

use std::future::pending;
use std::net::TcpStream;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::AsyncWriteExt;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_rustls::rustls::ServerConnection;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::task::TaskTracker;
use tower::BoxError;

use super::session::Session;
use super::socket::{Handle, Socket};
use super::{Tls, Workers, drain};
use crate::Settings;
use crate::limits::estimates::{CONNECTION_BYTES, TLS_BYTES};
use crate::limits::{Limit, Purpose};
use crate::server::call::{Connection, ServerState};
use crate::server::patience;
use crate::server::protocols::Protocols;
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
/// How long a connection may wait for a client that the kernel finds alive. An idle HTTP/1 one
/// cannot be told of a close, so the proxy in front must close first. Most do after a minute or
/// two, and Google Cloud's after ten.
const IDLE: Duration = Duration::from_secs(620);
/// How long a client that is still uploading has to notice the response that refused it.
const HTTP1_LINGER: Duration = Duration::from_secs(5);
/// Nearly every response has begun by then, so that few clients see a probe.
const PROBE_AFTER: Duration = Duration::from_millis(250);

const USE_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\n\
    connection: close\r\n\r\nThis port speaks TLS. Use https:// and not http://.\n";

/// One type for both, so that hyper and h2 are compiled once.
type Stream = Either<Socket, Box<TlsStream<Socket>>>;

/// What all connections have in common.
pub struct Transport {
    pub server: ServerState,
    pub connections: TaskTracker,
    /// Those of the connections that only wait for their client to close.
    lingering: TaskTracker,
    /// Tells them to go, since a limit is reached.
    room_wanted: Notify,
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
        server: ServerState,
    ) -> prometheus::Result<Arc<Self>> {
        let connections = TaskTracker::new();
        let open = connections.clone();
        server.metrics.gauge("open_connections", "Connections.", move || open.len() as f64)?;
        Ok(Arc::new(Self {
            server,
            connections,
            lingering: TaskTracker::new(),
            room_wanted: Notify::new(),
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
        let ServerState { limits, metrics, .. } = &self.server;
        if self.connections.len() >= self.max_connections {
            let in_use = self.connections.len().saturating_sub(self.lingering.len());
            self.room_wanted.notify_waiters();
            if in_use >= self.max_connections {
                metrics.refused(Limit::Connections);
                let limit = self.max_connections;
                return warn_rarely!(limit, "refusing connections: --max-connections is reached");
            }
        }
        let bytes = CONNECTION_BYTES + if self.tls.is_some() { TLS_BYTES } else { 0 };
        let Ok(memory) = limits.budget.account(Purpose::Connection).reserve(bytes) else {
            self.room_wanted.notify_waiters();
            metrics.refused(Limit::Memory);
            return warn_rarely!("refusing connections: --max-memory is reached");
        };
        let transport = Arc::clone(self);
        workers.spawn(self.connections.track_future(async move {
            let _ = transport.serve(socket).await;
            drop(memory);
        }));
    }

    async fn serve(&self, socket: TcpStream) -> std::io::Result<()> {
        let mut peer = socket.peer_addr()?;
        // On `[::]`, a client of IPv4 has an address like `::ffff:10.0.0.1`.
        peer.set_ip(peer.ip().to_canonical());
        let socket = Socket::new(socket, self.keepalive)?;
        let handle = Arc::clone(&socket.handle);
        // A client that reads in bursts, as `curl --limit-rate` does, rests for minutes on a full
        // socket. That is borne, until it may be holding the slot of a game.
        let patience = 2 * self.keepalive;
        handle.set_patience(IDLE.max(patience));
        let connection = Connection::new(peer, &self.server);
        let session = Session::new(connection, Arc::clone(&handle), patience);
        let outcome = {
            let http = pin!(self.speak(socket, &session));
            tokio::select! {
                biased;
                outcome = session.meter.in_bursts(http) => outcome,
                () = handle.reset() => return Ok(()),
                () = probe_if_half_closed(&handle, &session) => unreachable!(),
                () = self.silence(&handle, &session) => Err("the client fell silent".into()),
            }
        };
        if let Err(error) = &outcome {
            tracing::debug!(%peer, error, "a connection failed");
        }

        // What a client sends to a closed socket is answered with a reset, which costs it the
        // responses that it has not read yet. So the socket stays until the client closes it.
        let _ = handle.shut_down();
        if outcome.is_err() || session.may_still_send() || handle.has_unread_input() {
            let longest = if session.is_http2() { IDLE } else { HTTP1_LINGER };
            drop(session);
            let (room_wanted, _lingering) = (self.room_wanted.notified(), self.lingering.token());
            tokio::select! {
                _ = timeout(longest, handle.discard_input()) => {}
                () = room_wanted => {}
            }
        }
        Ok(())
    }

    /// Completes when a client is dead or frozen. A live one would have begun its first request,
    /// or answered a ping. Where no ping can reach it, the kernel decides.
    async fn silence(&self, handle: &Handle, session: &Session) {
        loop {
            handle.inactive(2 * self.keepalive).await;
            if !session.is_http1() && !handle.is_full() {
                return;
            }
        }
    }

    async fn speak(&self, socket: Socket, session: &Arc<Session>) -> Result<(), BoxError> {
        let stream = tokio::select! {
            secured = self.secure(socket) => secured?,
            () = drain::overdue(session) => None,
        };
        let Some(stream) = stream else { return Ok(()) };
        let chain = match &stream {
            Either::Left(_) => None,
            Either::Right(tls) => tls.get_ref().1.peer_certificates().map(<[_]>::to_vec),
        };
        let watch_trust = async {
            if let (Some(tls), Some(chain)) = (&self.tls, chain) {
                let (reason, peer) = (tls.distrusts(&chain).await, session.connection.peer);
                tracing::info!(%peer, %reason, "a client is trusted no longer");
                session.withdraw();
            }
            pending().await
        };
        tokio::select! {
            biased;
            outcome = self.speak_http(stream, session) => outcome,
            () = watch_trust => unreachable!(),
        }
    }

    async fn speak_http(&self, stream: Stream, session: &Arc<Session>) -> Result<(), BoxError> {
        let stream = session.meter.wrap(stream, &self.server.limits.budget);
        let service = service_fn(|request| session.respond(request, &self.protocols));
        let mut http = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        let time_to_close = async {
            drain::due(session, self.max_age).await;
            session.begin_drain();
            // Only a response can tell an HTTP/1 client to go, so it waits for one more request.
            if session.is_http1() {
                drain::overdue(session).await;
            } else if !session.is_http2() {
                sleep(drain::LAST_CALL).await;
            }
        };
        tokio::select! {
            biased;
            outcome = &mut http => return outcome,
            () = time_to_close => http.as_mut().graceful_shutdown(),
        }
        // On HTTP/2 this sends `GOAWAY` and a ping, takes calls until the ping is answered, and
        // ends after the last of them.
        http.await
    }

    /// `None` if the client leaves without a word, as a balancer's check does.
    async fn secure(&self, mut socket: Socket) -> Result<Option<Stream>, BoxError> {
        let Some(first_byte) = socket.first_byte().await? else { return Ok(None) };
        let Some(tls) = &self.tls else { return Ok(Some(Either::Left(socket))) };
        let handshake = async {
            // An HTTP request starts with its method, and a TLS record with a control character.
            if first_byte.is_ascii_uppercase() {
                socket.write_all(USE_HTTPS).await?;
                return Err(BoxError::from("the client speaks HTTP without TLS"));
            }
            let limit = |tls: &mut ServerConnection| tls.set_buffer_limit(Some(SEND_BUFFER));
            tokio::select! {
                secured = tls.acceptor()?.accept_with(socket, limit) => Ok(secured?),
                () = patience::runs_out(self.keepalive, || false) => {
                    Err("the handshake took too long".into())
                }
            }
        };
        let failures = &self.server.metrics.failed_handshakes;
        // Boxed, so that a connection does not keep room for its handshake.
        let secured = Box::pin(handshake.inspect_err(|_| failures.inc())).await?;
        Ok(Some(Either::Right(secured.into())))
    }
}

/// An HTTP/1 client that has left looks like one that has only shut its sending side, until a
/// write to it is answered with a reset. So this brings a write about, and never completes.
async fn probe_if_half_closed(handle: &Handle, session: &Session) {
    handle.half_closed().await;
    session.connection.allowance.client_may_have_left.notify_waiters();
    sleep(PROBE_AFTER).await;
    session.probe();
    // This has hyper polled once more, and it flushes whenever it is.
    tokio::task::yield_now().await;
    pending().await
}

fn configure_http(keepalive: Duration) -> auto::Builder<TokioExecutor> {
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE.max(keepalive))
        .half_close(true)
        .max_buf_size(MAX_HEADER_BYTES as usize);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(keepalive)
        // A ping waits behind all that a slow client has still to read, so a late answer proves
        // nothing. Pings only make a quiet client act, and `Handle::inactive` judges it.
        .keep_alive_timeout(Duration::from_secs(u32::MAX.into()))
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
