//! One connection, from its handshake to its close.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use http::Request;
use http_body::Frame;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_rustls::rustls::ServerConnection;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tonic::body::Body;
use tower::BoxError;

use super::Tls;
use super::socket::{self, Socket};
use crate::Settings;
use crate::server::call::request::WINDOW;
use crate::server::call::ticket::{Peer, Ticket};
use crate::server::observe::Metrics;
use crate::server::protocols::Protocols;
use crate::server::shutdown::linger;
use crate::service::Error;
use crate::service::limits::memory::{Budget, Hold};

const MAX_CALLS: u32 = 256;
const MAX_HEADER_BYTES: u32 = 64 << 10;
/// h2 closes a connection that piles up cancelled calls, as its defence against Rapid
/// Reset. Its default of 20 is too few for an honest client that gives up on a burst.
const MAX_RESETS: usize = 16_384;
/// h2 also closes one whose small DATA frames, at 256 bytes each, pile up to half the window.
const CONNECTION_WINDOW: u32 = 2 * 256 * MAX_RESETS as u32;
/// What h2 may queue for one answer, and rustls for one connection.
const SEND_BUFFER: usize = 16 << 10;

/// One type for both, so that hyper and h2 are compiled once.
type Stream = Either<Socket, Box<TlsStream<Socket>>>;

/// What all connections have in common.
pub struct Transport {
    http: auto::Builder<TokioExecutor>,
    tls: Option<Arc<Tls>>,
    keepalive: Duration,
    max_age: Option<Duration>,
    pub(super) metrics: Metrics,
}

impl Transport {
    pub fn new(settings: &Settings, tls: Option<Arc<Tls>>, metrics: Metrics) -> Self {
        let keepalive = settings.keepalive;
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
            .initial_stream_window_size(WINDOW as u32)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_send_buf_size(SEND_BUFFER)
            .auto_date_header(false);
        Self {
            http,
            tls,
            keepalive,
            max_age: Some(settings.max_connection_age).filter(|age| !age.is_zero()),
            metrics,
        }
    }

    /// Holds a new connection's buffers. They may take the budget's last bytes, since a
    /// connection that cannot read must be closed, with its open calls.
    pub fn hold_buffers(&self, budget: &Arc<Budget>) -> Result<Hold, Error> {
        budget.account(usize::MAX).hold(if self.tls.is_some() { 80 << 10 } else { 48 << 10 })
    }

    pub async fn serve(
        &self,
        stream: std::net::TcpStream,
        memory: Hold,
        peer: Arc<Peer>,
        protocols: Arc<Protocols>,
    ) -> Result<(), BoxError> {
        let stream = Arc::new(Mutex::new(socket::configure(stream, self.keepalive)?));
        let socket = Socket::new(Arc::clone(&stream).lock_owned().await, memory);
        let speak = async {
            match self.secure(socket).await? {
                Some(stream) => self.speak(stream, &peer, &protocols).await,
                None => Ok(()),
            }
        };
        let outcome = tokio::select! {
            outcome = speak => outcome,
            () = peer.shutdown.drained() => Ok(()),
        };
        linger(&mut *stream.lock().await).await;
        outcome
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
        let secured = handshake.await.inspect_err(|_| self.metrics.failed_handshakes.inc())?;
        Ok(Some(Either::Right(secured.into())))
    }

    async fn speak(
        &self,
        stream: Stream,
        peer: &Arc<Peer>,
        protocols: &Protocols,
    ) -> Result<(), BoxError> {
        let service = service_fn(|request: Request<Incoming>| {
            let ticket = Ticket::issue(peer);
            let answer = protocols.answer(request.map(Body::new), &ticket);
            let attach = move |frame: Frame<_>| frame.map_data(|bytes| ticket.attach(bytes));
            answer.map_ok(|response| response.map(|body| body.map_frame(attach)))
        });
        let mut http = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            outcome = &mut http => return outcome,
            () = peer.shutdown.time_to_leave(self.max_age) => http.as_mut().graceful_shutdown(),
        }
        http.await
    }
}
