//! What the transport learns of a connection from its requests, and tells it in its responses.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use http::{HeaderValue, Request, Response, Version, header};
use hyper::body::Incoming;
use tokio::sync::watch;

use super::meter::Meter;
use super::socket::Handle;
use super::upload::Upload;
use crate::server::call::Connection;
use crate::server::protocols::{Protocols, ResponseBody};

pub struct Session {
    pub connection: Arc<Connection>,
    pub meter: Arc<Meter>,
    handle: Arc<Handle>,
    /// How long the kernel bears with a client that has opened a stream.
    patience: Duration,
    /// That of the first request.
    version: OnceLock<Version>,
    /// Whether an HTTP/1 request has come whose response has not begun.
    owes_response: AtomicBool,
    /// Whether the client may send more after the last response. It would meet a closed socket.
    may_still_send: AtomicBool,
    /// Whether the client's certificate is trusted no longer.
    is_withdrawn: watch::Sender<bool>,
    first_stream: Once,
}

impl Session {
    pub fn new(connection: Arc<Connection>, handle: Arc<Handle>, patience: Duration) -> Arc<Self> {
        Arc::new(Self {
            connection,
            meter: Arc::default(),
            handle,
            patience,
            version: OnceLock::new(),
            owes_response: AtomicBool::new(false),
            may_still_send: AtomicBool::new(false),
            is_withdrawn: watch::Sender::new(false),
            first_stream: Once::new(),
        })
    }

    /// Hands a request to the protocols. An error resets its stream, or on HTTP/1 its connection.
    pub fn respond(
        self: &Arc<Self>,
        request: Request<Incoming>,
        protocols: &Protocols,
    ) -> impl Future<Output = Result<Response<ResponseBody>, h2::Error>> + use<> {
        self.meter.note_parsed();
        let version = request.version();
        self.version.get_or_init(|| version);
        // An HTTP/2 client sends window updates while it reads.
        self.may_still_send.store(version == Version::HTTP_2, Relaxed);
        self.owes_response.store(version == Version::HTTP_11, Relaxed);

        let (head, body) = request.into_parts();
        let (upload, leftover) = Upload::new(body, &self.meter);
        // A drain only asks a client to go, and one that was withdrawn may not care to.
        let response = (!*self.is_withdrawn.borrow())
            .then(|| protocols.respond(Request::from_parts(head, upload), &self.connection));
        let session = Arc::clone(self);
        async move {
            let Ok(mut response) = response.ok_or(h2::Reason::REFUSED_STREAM)?.await;
            let has_ended = leftover.take(response.body().has_permit()).await;
            if response.body().is_stream() {
                session.first_stream.call_once(|| session.handle.set_patience(session.patience));
            }
            if version < Version::HTTP_2 {
                session.begin_http1_response(&mut response, version, has_ended);
            }
            Ok(response)
        }
    }

    /// Tells the client if this is the last response on its connection. That is so in a drain, and
    /// if the request has not ended, since the next one would begin somewhere behind it.
    fn begin_http1_response<B>(
        &self,
        response: &mut Response<B>,
        version: Version,
        has_ended: bool,
    ) {
        self.owes_response.store(false, Relaxed);
        self.meter.set_probe(false);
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

    /// Has something written to a client that waits for an HTTP/1.1 response to begin.
    pub fn probe(&self) {
        self.meter.set_probe(self.owes_response.load(Relaxed));
    }

    pub fn begin_drain(&self) {
        self.connection.begin_drain();
        // The drain's ping then follows every response, so its answer shows that all were read.
        if self.is_http2() && self.connection.open_calls() == 0 {
            self.may_still_send.store(false, Relaxed);
        }
    }

    pub fn may_still_send(&self) -> bool {
        self.may_still_send.load(Relaxed)
    }

    pub fn withdraw(&self) {
        self.is_withdrawn.send_replace(true);
    }

    pub async fn withdrawn(&self) {
        let _ = self.is_withdrawn.subscribe().wait_for(|&is_withdrawn| is_withdrawn).await;
    }
}
