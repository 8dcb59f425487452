//! The way in: cuts a request's body into messages, within the memory budget.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, Bytes, BytesMut};
use futures_util::Stream;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{HeaderName, Version, header};
use http_body::Body;
use tonic::{Result, Status};

use super::protocol::{Framing, header_text};
use super::{plain, query, timeout};
use crate::limits::{Allowance, Reservation};
use crate::server::call::{Connection, Input, Payload};
use crate::server::envelope::{self, PREFIX_BYTES};
use crate::server::rpc::Rpc;
use crate::server::silence;
use crate::service::{Error, MAX_REQUEST_BYTES};

const GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");
const CONNECT_CONTENT_ENCODING: HeaderName = HeaderName::from_static("connect-content-encoding");
/// A buffer up to this size is part of what every call is charged.
const FREE_BYTES: usize = 256;

/// A request's body, as the transport gives it.
pub trait RequestBody: Body<Data = Bytes> + Send + Unpin + 'static {}

impl<B: Body<Data = Bytes> + Send + Unpin + 'static> RequestBody for B {}

pub fn open<B: RequestBody>(
    framing: Framing,
    rpc: Option<&'static Rpc>,
    Parts { headers, uri, version, .. }: &Parts,
    body: B,
    connection: &Connection,
    keepalive: Duration,
) -> Result<Input<Reader<B>>> {
    if framing == Framing::Grpc && *version != Version::HTTP_2 {
        return Err(Status::internal(
            "gRPC needs HTTP/2, but this call reached the server over HTTP/1; tell any proxy to \
             use HTTP/2, which in Caddy and Traefik is h2c://HOST:PORT",
        ));
    }
    let rpc = rpc.ok_or_else(|| {
        let advice = plain::misspelling(uri.path());
        let advice = advice.as_deref().unwrap_or("reflection lists them");
        Status::unimplemented(format!("no such method; {advice}"))
    })?;
    let timeout = match framing {
        Framing::Grpc | Framing::GrpcWeb { .. } => timeout::of_grpc(headers),
        _ => timeout::of_connect(headers)?,
    };
    let query = uri.query().unwrap_or_default();
    let is_gzip = match framing {
        Framing::Grpc | Framing::GrpcWeb { .. } => is_gzip(header_text(headers, GRPC_ENCODING)),
        Framing::ConnectUnary | Framing::Lines => {
            is_gzip(header_text(headers, header::CONTENT_ENCODING))
        }
        Framing::ConnectGet => is_gzip(query::parameter(query, "compression").unwrap_or_default()),
        Framing::ConnectStream => is_gzip(header_text(headers, CONNECT_CONTENT_ENCODING)),
    }?;
    let is_stream = rpc.descriptor.is_client_streaming() && framing.has_envelopes();
    let mut messages = Reader {
        body: Some(body),
        framing,
        is_gzip,
        buffer: BytesMut::new(),
        base64: Vec::new(),
        allowance: Arc::clone(&connection.allowance),
        memory: connection.allowance.account.empty_reservation(),
        is_stream,
        stall_timeout: 2 * keepalive,
        silence: None,
    };
    if framing == Framing::ConnectGet {
        messages.append(&query::message(query)?)?;
    }
    Ok(Input { rpc, timeout, messages, is_stream })
}

fn is_gzip(encoding: impl AsRef<[u8]>) -> Result<bool> {
    match &*encoding.as_ref().to_ascii_lowercase() {
        b"" | b"identity" => Ok(false),
        b"gzip" | b"x-gzip" => Ok(true),
        _ => Err(Status::unimplemented("the only compression here is gzip")),
    }
}

pub struct Reader<B> {
    /// `None` once it has ended.
    body: Option<B>,
    framing: Framing,
    is_gzip: bool,
    buffer: BytesMut,
    /// The characters of a base64 body that do not make a group of four yet.
    base64: Vec<u8>,
    allowance: Arc<Allowance>,
    memory: Reservation,
    is_stream: bool,
    stall_timeout: Duration,
    /// Fires when the client has been silent for `stall_timeout`.
    silence: Option<BoxFuture<'static, ()>>,
}

impl<B: RequestBody> Stream for Reader<B> {
    type Item = Result<Payload>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            if let Some(message) = self.take_message()? {
                return Poll::Ready(Some(Ok(message)));
            }
            let Some(body) = &mut self.body else { return Poll::Ready(None) };
            let Poll::Ready(frame) = Pin::new(body).poll_frame(cx) else {
                return self.poll_stalled(cx).map(|error| Some(Err(error.into())));
            };
            let Some(frame) = frame else { return Poll::Ready(self.end().transpose()) };
            // However a body breaks off, that is its client's doing.
            let frame = frame.map_err(|_| Status::cancelled("the request broke off"))?;
            self.silence = None;
            if self.framing != Framing::ConnectGet {
                self.append(&frame.into_data().unwrap_or_default())?;
            }
        }
    }
}

impl<B> Reader<B> {
    fn poll_stalled(&mut self, cx: &mut Context<'_>) -> Poll<Error> {
        // A stream of requests may rest between two of them.
        if self.is_stream && self.buffer.is_empty() {
            return Poll::Pending;
        }
        let start = || Box::pin(silence::lasts(self.stall_timeout, || false)) as _;
        let silence = self.silence.get_or_insert_with(start);
        silence.as_mut().poll(cx).map(|()| Error::RequestStalled(self.stall_timeout))
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if let Framing::GrpcWeb { base64_request: true, .. } = self.framing {
            self.base64.extend_from_slice(bytes);
            let rest = self.base64.split_off(self.base64.len() / 4 * 4);
            let decoded = BASE64_STANDARD.decode(std::mem::replace(&mut self.base64, rest));
            self.buffer.extend(decoded.map_err(|_| Status::internal("the body is not base64"))?);
        } else {
            self.buffer.extend_from_slice(bytes);
        }
        let bytes = self.buffer.capacity().saturating_sub(FREE_BYTES);
        Ok(self.allowance.hold_request(&mut self.memory, bytes)?)
    }

    /// The next envelope's message, if it is whole. One that is too large fails as soon as that
    /// is known.
    fn take_message(&mut self) -> Result<Option<Payload>> {
        if !self.framing.has_envelopes() {
            return check_size(self.buffer.len()).map(|()| None);
        }
        let Some((flags, length)) = envelope::peek(&self.buffer) else { return Ok(None) };
        let is_gzipped = match flags {
            0 => false,
            1 if self.is_gzip => true,
            1 => {
                return Err(self
                    .framing
                    .malformed("a message is compressed, but no header says how"));
            }
            _ => {
                let why = format!("a message has the unknown flags {flags}, or no 5-byte prefix");
                return Err(self.framing.malformed(&why));
            }
        };
        check_size(length)?;
        if self.buffer.len() < PREFIX_BYTES + length {
            return Ok(None);
        }
        self.buffer.advance(PREFIX_BYTES);
        Ok(Some(Payload { bytes: self.buffer.split_to(length).freeze(), is_gzipped }))
    }

    /// Where there are no envelopes, the end of the body is the end of its message.
    fn end(&mut self) -> Result<Option<Payload>> {
        self.body = None;
        let bytes = std::mem::take(&mut self.buffer).freeze();
        if !self.framing.has_envelopes() {
            Ok(Some(Payload { bytes, is_gzipped: self.is_gzip }))
        } else if bytes.is_empty() && self.base64.is_empty() {
            Ok(None)
        } else {
            Err(self.framing.malformed("the request ends in the middle of a message"))
        }
    }
}

fn check_size(length: usize) -> Result<()> {
    if length > MAX_REQUEST_BYTES { Err(Error::RequestTooLarge.into()) } else { Ok(()) }
}
