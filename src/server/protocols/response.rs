//! The way out: writes a call's reply in its framing. Only here does a status become bytes.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header};
use http_body::{Body, Frame};
use serde_json::json;
use tokio::sync::mpsc;
use tonic::{Result, Status};

use super::json;
use super::protocol::{Framing, Protocol};
use crate::server::call::{Chunk, Part, Permit, Reply};
use crate::server::envelope;

const GRPC_ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");
const CONNECT_ACCEPT_ENCODING: HeaderName = HeaderName::from_static("connect-accept-encoding");
/// It keeps nginx from holding a stream back.
const ACCEL_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");
/// The flags of the envelope that has gRPC-Web's status.
const TRAILERS_FLAG: u8 = 0x80;
/// The same for a Connect stream.
const END_OF_STREAM_FLAG: u8 = 0x02;

pub fn write(protocol: Protocol, Reply { first, rest, permit }: Reply) -> Response<ResponseBody> {
    let Protocol { framing, .. } = protocol;
    let mut response = match (first, framing) {
        (Part::End(Err(status)), Framing::Grpc | Framing::GrpcWeb { .. }) => {
            let mut response = with_type(protocol.response_type(), ResponseBody::default());
            response.headers_mut().extend(trailers(Err(status)));
            response
        }
        _ if permit.is_none() => bare(StatusCode::TOO_MANY_REQUESTS),
        (Part::End(Err(status)), Framing::ConnectUnary | Framing::ConnectGet | Framing::Lines) => {
            let (_, code) = json::connect_code(status.code());
            whole(code, "application/json", format!("{}\n", json::error(&status)))
        }
        (Part::Chunk(message), Framing::ConnectUnary | Framing::ConnectGet) => {
            whole(StatusCode::OK, protocol.response_type(), message)
        }
        (first, _) => {
            let body =
                ResponseBody { first: Some(first), rest, framing: Some(framing), permit: None };
            with_type(protocol.response_type(), body)
        }
    };
    add_headers(framing, response.headers_mut());
    response.body_mut().permit = permit;
    response
}

fn add_headers(framing: Framing, headers: &mut HeaderMap) {
    let mut add = |name, value| drop(headers.insert(name, HeaderValue::from_static(value)));
    match framing {
        Framing::Grpc => add(GRPC_ACCEPT_ENCODING, "gzip"),
        Framing::GrpcWeb { .. } => {
            add(GRPC_ACCEPT_ENCODING, "gzip");
            add(ACCEL_BUFFERING, "no");
        }
        Framing::ConnectUnary => {}
        // An answer may change with the release and the table limit, and health at any time.
        Framing::ConnectGet => add(header::CACHE_CONTROL, "max-age=0, must-revalidate"),
        Framing::ConnectStream => {
            add(CONNECT_ACCEPT_ENCODING, "gzip");
            add(ACCEL_BUFFERING, "no");
        }
        Framing::Lines => add(ACCEL_BUFFERING, "no"),
    }
}

/// A response whose body is known.
pub fn whole(
    status: StatusCode,
    content_type: &'static str,
    contents: impl Into<Bytes>,
) -> Response<ResponseBody> {
    let contents = contents.into();
    let length = HeaderValue::from(contents.len());
    let first = Some(Part::Chunk(contents));
    let mut response = with_type(content_type, ResponseBody { first, ..Default::default() });
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_LENGTH, length);
    response
}

/// A response with no body, of which a client can leave nothing unread.
pub fn bare(status: StatusCode) -> Response<ResponseBody> {
    let mut response = Response::new(ResponseBody::default());
    *response.status_mut() = status;
    response
}

fn with_type(content_type: &'static str, body: ResponseBody) -> Response<ResponseBody> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[derive(Default)]
pub struct ResponseBody {
    first: Option<Part>,
    rest: Option<mpsc::UnboundedReceiver<Part>>,
    /// How the status is written, if one is still to come.
    framing: Option<Framing>,
    pub(super) permit: Option<Arc<Permit>>,
}

impl ResponseBody {
    pub fn is_stream(&self) -> bool {
        self.rest.is_some()
    }

    /// Whether the budget pays for the time that this response may have to wait.
    pub fn has_permit(&self) -> bool {
        self.permit.is_some()
    }
}

impl Body for ResponseBody {
    type Data = Chunk;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Chunk>, Infallible>>> {
        let part = match (self.first.take(), &mut self.rest) {
            (Some(first), _) => Some(first),
            (None, Some(rest)) => ready!(rest.poll_recv(cx)),
            // A reply with no stream has succeeded. Once `framing` is taken, this writes nothing.
            (None, None) => Some(Part::End(Ok(()))),
        };
        let broken = || Part::End(Err(Status::internal("the stream broke off; this is a bug")));
        let frame = match part.unwrap_or_else(broken) {
            Part::Chunk(bytes) => Some(Frame::data(bytes)),
            Part::End(end) => {
                self.rest = None;
                self.framing.take().and_then(|framing| last_frame(framing, end))
            }
        };
        let own = |bytes| Chunk::new(bytes, self.permit.clone());
        Poll::Ready(frame.map(|frame| Ok(frame.map_data(own))))
    }

    fn is_end_stream(&self) -> bool {
        self.first.is_none() && self.framing.is_none()
    }
}

fn last_frame(framing: Framing, end: Result<()>) -> Option<Frame<Bytes>> {
    match framing {
        Framing::Grpc => Some(Frame::trailers(trailers(end))),
        Framing::GrpcWeb { .. } => {
            let mut lines = Vec::new();
            for (name, value) in &trailers(end) {
                lines.extend([name.as_str().as_bytes(), b":", value.as_bytes(), b"\r\n"].concat());
            }
            Some(Frame::data(framing.transfer(envelope::wrap(TRAILERS_FLAG, &lines).into())))
        }
        Framing::ConnectStream => {
            let end =
                end.map_or_else(|status| json!({ "error": json::error(&status) }), |()| json!({}));
            Some(Frame::data(envelope::wrap(END_OF_STREAM_FLAG, end.to_string().as_bytes()).into()))
        }
        Framing::ConnectUnary | Framing::ConnectGet | Framing::Lines => {
            let line = json!({ "error": json::error(&end.err()?) });
            Some(Frame::data(format!("{line}\n").into()))
        }
    }
}

fn trailers(end: Result<()>) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    match end {
        Ok(()) => drop(trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"))),
        Err(status) => status.add_header(&mut trailers).expect("tonic escapes the message"),
    }
    trailers
}
