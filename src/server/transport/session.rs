//! What the transport learns of a connection from its requests, and tells it in its responses.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{HeaderValue, Request, Response, Version, header};
use hyper::body::Incoming;
use tokio_util::sync::CancellationToken;

use super::liveness;
use super::socket::{Handle, Socket};
use super::upload::Upload;
use crate::server::call::Connection;
use crate::server::protocols::{Protocols, ResponseBody};
use crate::server::settings::Settings;
use crate::throttle::warn_rarely;

pub struct Session {
    pub connection: Arc<Connection>,
    pub socket: Arc<Handle>,
    keepalive: Duration,
    max_calls: usize,
    /// Fires when the client's certificate is trusted no longer.
    pub distrusted: CancellationToken,
    /// That of the first request.
    version: OnceLock<Version>,
    /// Whether the client may send more after the last response. It would meet a closed socket.
    may_still_send: AtomicBool,
}

impl Session {
    pub fn new(connection: Arc<Connection>, socket: &Socket, settings: &Settings) -> Arc<Self> {
        Arc::new(Self {
            connection,
            socket: Arc::clone(&socket.handle),
            keepalive: settings.keepalive,
            max_calls: settings.max_calls_per_connection as usize,
            distrusted: CancellationToken::new(),
            version: OnceLock::new(),
            may_still_send: AtomicBool::new(false),
        })
    }

    /// Hands a request to the protocols. An error resets its stream, or on HTTP/1 its connection.
    pub fn respond(
        self: &Arc<Self>,
        request: Request<Incoming>,
        protocols: &Protocols,
    ) -> impl Future<Output = Result<Response<ResponseBody>, h2::Error>> + use<> {
        let version = request.version();
        self.version.get_or_init(|| version);
        // An HTTP/2 client sends window updates while it reads.
        self.may_still_send.store(version == Version::HTTP_2, Relaxed);

        let (head, body) = request.into_parts();
        let (upload, leftover) = Upload::new(body);
        // A drain only asks a client to go, and one that is distrusted may not care to.
        let response = (!self.distrusted.is_cancelled())
            .then(|| protocols.respond(Request::from_parts(head, upload), &self.connection));
        let session = Arc::clone(self);
        async move {
            let response = response.ok_or(h2::Reason::REFUSED_STREAM)?;
            // On HTTP/2 a client cancels a call with RST_STREAM, and hyper then drops this future.
            // Boxed, so that such a call does not carry the watch.
            let leaves = async { Box::pin(liveness::leaves(&session.socket)).await };
            let mut response = tokio::select! {
                biased;
                Ok(response) = response => response,
                () = leaves, if version < Version::HTTP_2 => return Err(h2::Reason::CANCEL.into()),
            };
            let has_ended = leftover.take(response.body().has_permit()).await;
            if response.body().is_stream() {
                liveness::watch_closely(session.socket.options(), session.keepalive);
                session.warn_if_full();
            }
            if version < Version::HTTP_2 {
                session.mark_if_last(&mut response, version, has_ended);
            }
            Ok(response)
        }
    }

    /// A client that has all the calls that it may have queues its next one, and tells nobody. If
    /// those are streams, it may wait for hours.
    fn warn_if_full(&self) {
        let (limit, peer) = (self.max_calls, self.connection.peer);
        if self.is_http2() && self.connection.open_streams() >= limit {
            warn_rarely!(
                limit,
                %peer,
                "open games fill a connection, so its next calls wait: \
                 --max-calls-per-connection is reached"
            );
        }
    }

    /// Tells the client if this is the last response on its connection. That is so in a drain, and
    /// if the request has not ended, since the next one would begin somewhere behind it.
    fn mark_if_last<B>(&self, response: &mut Response<B>, version: Version, has_ended: bool) {
        self.may_still_send.store(!has_ended, Relaxed);
        if !has_ended || self.connection.is_draining() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            // For an HTTP/1.0 client, hyper would otherwise overwrite the header.
            *response.version_mut() = version;
        }
    }

    pub fn is_http1(&self) -> bool {
        self.version.get().is_some_and(|&version| version < Version::HTTP_2)
    }

    pub fn is_http2(&self) -> bool {
        self.version.get() == Some(&Version::HTTP_2)
    }

    pub fn begin_drain(&self) {
        self.connection.begin_drain();
        // The drain's PING then follows every response, so its answer shows that all were read.
        if self.is_http2() && self.connection.open_calls() == 0 {
            self.may_still_send.store(false, Relaxed);
        }
    }

    pub fn may_still_send(&self) -> bool {
        self.may_still_send.load(Relaxed)
    }
}
