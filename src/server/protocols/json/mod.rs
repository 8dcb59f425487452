//! JSON over HTTP, for any method that the descriptors know.
//!
//! Unary calls follow the Connect protocol, and a stream is one message a line. This file turns
//! a call's status into that form. [`messages`] translates inside the call's layer, so that
//! JSON's own bytes and time count against the limits.

mod messages;
mod parse;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};
use tonic::body::Body;
use tonic::{Code, Status};

use crate::proto::SCHEMA;
use crate::server::call::ticket::Ticket;
use crate::server::call::{Calls, deadline};
use crate::server::methods::Method;
use crate::server::reply::reply;
use crate::server::router::Answer;

const TIMEOUT: HeaderName = HeaderName::from_static("connect-timeout-ms");

pub fn answer(
    calls: &Calls,
    method: &'static Method,
    mut request: Request<Body>,
    ticket: &Arc<Ticket>,
) -> Answer {
    let timeout = request.headers().get(TIMEOUT).map(|ms| [ms.as_bytes(), b"m"].concat());
    if let Some(Ok(timeout)) = timeout.map(TryInto::try_into) {
        request.headers_mut().insert(deadline::HEADER, timeout);
    }
    let answer = calls.answer(request, ticket, messages::translate);
    answer
        .and_then(async |response| Ok(respond(method, response).await.unwrap_or_else(error)))
        .boxed()
}

/// An error is a plain one until the first message has been sent.
async fn respond(method: &Method, response: Response<Body>) -> Result<Response<Body>, Status> {
    let (head, mut body) = response.into_parts();
    let first = match body.frame().await.transpose()?.map(Frame::into_data) {
        Some(Ok(data)) => data,
        Some(Err(end)) => end.trailers_ref().and_then(failure).map_or(Ok(Bytes::new()), Err)?,
        None => return Err(failure(&head.headers).unwrap_or(Status::internal("no answer"))),
    };
    if !method.descriptor.is_server_streaming() {
        return Ok(reply(StatusCode::OK, "application/json", first));
    }
    let rest = BodyStream::new(body).try_filter_map(async |frame| {
        let last_line = |status| format!("{}\n", json!({ "error": describe(&status) })).into();
        let end = frame.trailers_ref().and_then(failure).map(last_line);
        Ok(frame.into_data().ok().or(end))
    });
    let lines = stream::iter([Ok(first)]).chain(rest).map_ok(Frame::data);
    let mut response = Response::new(Body::new(StreamBody::new(lines)));
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/x-ndjson"));
    // It keeps nginx from holding the lines back.
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    Ok(response)
}

fn failure(headers: &HeaderMap) -> Option<Status> {
    Status::from_header_map(headers).filter(|status| status.code() != Code::Ok)
}

fn error(status: Status) -> Response<Body> {
    reply(connect_code(status.code()).1, "application/json", format!("{}\n", describe(&status)))
}

fn describe(status: &Status) -> Value {
    let details = tonic_types::Status::decode(status.details()).unwrap_or_default().details;
    let details = details.iter().map(|detail| {
        let name = detail.type_url.rsplit('/').next().unwrap_or_default();
        let readable = SCHEMA.get_message_by_name(name);
        let readable = readable.and_then(|kind| DynamicMessage::decode(kind, &*detail.value).ok());
        json!({ "type": name, "value": BASE64_STANDARD_NO_PAD.encode(&detail.value), "debug": readable })
    });
    let (code, details) = (connect_code(status.code()).0, Value::from_iter(details));
    json!({ "code": code, "message": status.message(), "details": details })
}

/// Connect's name and HTTP status for each code that this server gives.
fn connect_code(code: Code) -> (&'static str, StatusCode) {
    match code {
        Code::InvalidArgument => ("invalid_argument", StatusCode::BAD_REQUEST),
        Code::OutOfRange => ("out_of_range", StatusCode::BAD_REQUEST),
        Code::NotFound => ("not_found", StatusCode::NOT_FOUND),
        Code::ResourceExhausted => ("resource_exhausted", StatusCode::TOO_MANY_REQUESTS),
        Code::Internal => ("internal", StatusCode::INTERNAL_SERVER_ERROR),
        Code::Unimplemented => ("unimplemented", StatusCode::NOT_IMPLEMENTED),
        Code::Unavailable => ("unavailable", StatusCode::SERVICE_UNAVAILABLE),
        Code::DeadlineExceeded => ("deadline_exceeded", StatusCode::GATEWAY_TIMEOUT),
        _ => ("unknown", StatusCode::INTERNAL_SERVER_ERROR),
    }
}
