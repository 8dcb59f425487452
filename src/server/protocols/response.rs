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
use crate::server::call::{Chunk, Output, Part, Permit, Reply};
use crate::server::envelope;

const GRPC_ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");
/// It keeps nginx from holding a stream back.
const ACCEL_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");
/// The flags of the envelope that has gRPC-Web's status.
const TRAILERS_FLAG: u8 = 0x80;

pub fn write(protocol: Protocol, Reply { permit, outcome }: Reply) -> Response<ResponseBody> {
    let Protocol { framing, .. } = protocol;
    let mut response = match (outcome, framing) {
        (Ok(Output { first, .. }), Framing::ConnectUnary) => {
            whole(StatusCode::OK, protocol.response_type(), first)
        }
        (Ok(Output { first, rest }), _) => {
            let body = ResponseBody { first, rest, ends_in: Some(framing), permit: None };
            with_type(protocol.response_type(), body)
        }
        (Err(status), Framing::Grpc | Framing::GrpcWeb { .. }) => {
            let mut response = with_type(protocol.response_type(), ResponseBody::default());
            response.headers_mut().extend(trailers(Err(status)));
            response
        }
        (Err(status), Framing::ConnectUnary | Framing::Lines) => {
            let (_, code) = json::connect_code(status.code());
            whole(code, "application/json", format!("{}\n", json::error(&status)))
        }
    };
    let headers = response.headers_mut();
    match framing {
        Framing::Grpc | Framing::GrpcWeb { .. } => {
            headers.insert(GRPC_ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        Framing::Lines => {
            headers.insert(ACCEL_BUFFERING, HeaderValue::from_static("no"));
        }
        Framing::ConnectUnary => {}
    }
    response.body_mut().permit = Some(permit);
    response
}

/// A response whose body is known.
pub fn whole(
    status: StatusCode,
    content_type: &'static str,
    contents: impl Into<Bytes>,
) -> Response<ResponseBody> {
    let first = contents.into();
    let length = HeaderValue::from(first.len());
    let mut response = with_type(content_type, ResponseBody { first, ..Default::default() });
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_LENGTH, length);
    response
}

fn with_type(content_type: &'static str, body: ResponseBody) -> Response<ResponseBody> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[derive(Default)]
pub struct ResponseBody {
    first: Bytes,
    rest: Option<mpsc::UnboundedReceiver<Part>>,
    /// The framing whose status is still to be written.
    ends_in: Option<Framing>,
    pub permit: Option<Arc<Permit>>,
}

impl Body for ResponseBody {
    type Data = Chunk;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Chunk>, Infallible>>> {
        let frame = ready!(self.poll_next(cx));
        let own = |bytes| Chunk { bytes, permit: self.permit.clone() };
        Poll::Ready(frame.map(|frame| Ok(frame.map_data(own))))
    }

    fn is_end_stream(&self) -> bool {
        self.first.is_empty() && self.ends_in.is_none()
    }
}

impl ResponseBody {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Frame<Bytes>>> {
        if !self.first.is_empty() {
            return Poll::Ready(Some(Frame::data(std::mem::take(&mut self.first))));
        }
        let Some(framing) = self.ends_in else { return Poll::Ready(None) };
        let end = match &mut self.rest {
            None => Ok(()),
            Some(rest) => match ready!(rest.poll_recv(cx)) {
                Some(Part::Chunk(bytes)) => return Poll::Ready(Some(Frame::data(bytes))),
                Some(Part::End(end)) => end,
                None => Err(Status::internal("the stream broke off; this is a bug")),
            },
        };
        self.ends_in = None;
        Poll::Ready(last_frame(framing, end))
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
        Framing::ConnectUnary | Framing::Lines => {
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
