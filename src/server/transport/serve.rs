//! Admits connections, and runs each from its first byte to its close.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::pin::pin;
use std::sync::Arc;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::task::TaskTracker;
use tower::BoxError;
use tracing::debug;

use super::meter::Meter;
use super::session::Session;
use super::socket::Socket;
use super::{Tls, Workers, closing, http, liveness};
use crate::limits::estimates::{CONNECTION_BYTES, TLS_BYTES};
use crate::limits::{Limit, Purpose};
use crate::server::call::{Connection, ServerState};
use crate::server::protocols::Protocols;
use crate::server::settings::Settings;
use crate::throttle::warn_rarely;

/// One type for both, so that hyper and h2 are compiled once.
type Stream = Either<Socket, Box<TlsStream<Socket>>>;

/// What all connections have in common.
pub struct Transport {
    pub server: ServerState,
    pub settings: Settings,
    pub connections: TaskTracker,
    protocols: Protocols,
    http: auto::Builder<TokioExecutor>,
    tls: Option<Arc<Tls>>,
}

impl Transport {
    pub fn new(settings: Settings, tls: Option<Arc<Tls>>, server: ServerState) -> Arc<Self> {
        let (protocols, http) = (Protocols::new(&settings), http::configure(&settings));
        Arc::new(Self { server, settings, connections: TaskTracker::new(), protocols, http, tls })
    }

    /// Serves `socket` on a worker, or closes it if a limit is reached.
    pub fn admit(self: &Arc<Self>, socket: TcpStream, workers: &Workers) {
        let ServerState { limits, metrics, .. } = &self.server;
        let limit = self.settings.max_connections;
        if self.connections.len() >= limit {
            metrics.refused(Limit::Connections);
            return warn_rarely!(limit, "refusing connections: --max-connections is reached");
        }
        let bytes = CONNECTION_BYTES + if self.tls.is_some() { TLS_BYTES } else { 0 };
        let Ok(memory) = limits.budget.account(Purpose::Connection).reserve(bytes) else {
            metrics.refused(Limit::Memory);
            return warn_rarely!("refusing connections: --max-memory is reached");
        };
        let transport = Arc::clone(self);
        workers.spawn(self.connections.track_future(async move {
            let _ = transport.serve(socket).await;
            drop(memory);
        }));
    }

    async fn serve(&self, socket: TcpStream) -> io::Result<()> {
        let Settings { keepalive, shutdown_grace, .. } = self.settings;
        let mut peer = socket.peer_addr()?;
        // On `[::]`, a client of IPv4 has an address like `::ffff:10.0.0.1`.
        peer.set_ip(peer.ip().to_canonical());
        liveness::watch((&socket).into(), keepalive)?;
        let socket = Socket::new(socket)?;
        let session = Session::new(Connection::new(peer, &self.server), &socket, &self.settings);
        let orderly = async {
            let outcome = self.speak(socket, &session).await;
            if let Some(error) = outcome.as_ref().err().filter(|error| !has_left(&***error)) {
                debug!(%peer, error, "a connection failed");
            }
            closing::linger(&session, outcome.is_err()).await;
        };
        tokio::select! {
            biased;
            () = orderly => {}
            () = session.socket.reset() => {}
            () = liveness::falls_silent(&session.socket, keepalive, || session.is_http1()) => debug!(%peer, "a client fell silent"),
            () = closing::cut_off(&session, shutdown_grace) => {}
        }
        Ok(())
    }

    async fn speak(&self, socket: Socket, session: &Arc<Session>) -> Result<(), BoxError> {
        let stream = tokio::select! {
            secured = self.secure(socket) => secured?,
            () = closing::last_call(session) => None,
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
                session.distrusted.cancel();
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
        let (meter, stream) = Meter::wrap(stream, Arc::clone(&self.server.limits.budget));
        let service = service_fn(|request| session.respond(request, &self.protocols));
        let mut http = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            outcome = meter.in_bursts(http.as_mut()) => return outcome,
            () = closing::drain(session, self.settings.max_connection_age) => {}
        }
        // On HTTP/2 this sends GOAWAY and a PING, takes calls until the PING is answered, and
        // ends after the last of them.
        http.as_mut().graceful_shutdown();
        meter.in_bursts(http).await
    }

    /// `None` if the client leaves without a word, as a balancer's check does.
    async fn secure(&self, mut socket: Socket) -> Result<Option<Stream>, BoxError> {
        let Some(first_byte) = socket.first_byte().await? else { return Ok(None) };
        let Some(tls) = &self.tls else { return Ok(Some(Either::Left(socket))) };
        // Boxed, so that a connection does not keep the memory of its handshake.
        let secured = Box::pin(tls.handshake(socket, first_byte, self.settings.keepalive)).await;
        let secured = secured.map_err(|error| {
            self.server.metrics.failed_handshakes.inc();
            format!("no TLS handshake: {error}")
        })?;
        Ok(Some(Either::Right(secured.into())))
    }
}

/// Whether the client has only closed with a reset, as HAProxy does after each health check.
fn has_left(error: &(dyn std::error::Error + 'static)) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotConnected};

    let mut causes =
        anyhow::Chain::new(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| matches!(cause.kind(), ConnectionReset | BrokenPipe | NotConnected))
}
