//! JSON over HTTP, for any method that the descriptors know.
//!
//! Unary calls follow the Connect protocol, and a stream is one message a line. This file turns
//! a call's status into that form. [`messages`] translates inside the call's layer, so that
//! JSON's own bytes and time count against the limits.

mod messages;
mod parse;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use http::{HeaderMap, HeaderName, StatusCode, header};
use http_body_util::BodyStream;
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};
use tonic::{Code, Status};
use tower::Service;

use crate::proto::SCHEMA;
use crate::server::call::{Calls, deadline};
use crate::server::methods::Method;

const TIMEOUT: HeaderName = HeaderName::from_static("connect-timeout-ms");

#[derive(Clone)]
pub struct Json(Calls);

impl Json {
    pub fn new(calls: Calls) -> Self {
        Self(Calls { routes: messages::translate(calls.routes), ..calls })
    }

    pub async fn answer(mut self, method: &Method, mut request: Request) -> Response {
        let timeout = request.headers().get(TIMEOUT).map(|ms| [ms.as_bytes(), b"m"].concat());
        if let Some(Ok(timeout)) = timeout.map(TryInto::try_into) {
            request.headers_mut().insert(deadline::HEADER, timeout);
        }
        let Ok(response) = self.0.call(request.map(tonic::body::Body::new)).await;
        let (head, body) = response.into_parts();
        // An error is a plain one until the first message has been sent.
        let (first, rest) = BodyStream::new(body).into_future().await;
        let first = match first.map(|frame| frame.map(http_body::Frame::into_data)) {
            Some(Ok(Ok(data))) => data,
            Some(Ok(Err(end))) => match end.trailers_ref().and_then(failure) {
                Some(status) => return error(&status),
                None => Bytes::new(),
            },
            Some(Err(status)) => return error(&status),
            None => return error(&failure(&head.headers).unwrap_or(Status::internal("no answer"))),
        };
        if !method.descriptor.is_server_streaming() {
            return ([(header::CONTENT_TYPE, "application/json")], first).into_response();
        }
        let rest = rest.try_filter_map(|frame| {
            let last_line = |status| format!("{}\n", json!({ "error": describe(&status) })).into();
            let end = frame.trailers_ref().and_then(failure).map(last_line);
            future::ok(frame.into_data().ok().or(end))
        });
        // The second header keeps nginx from holding the lines back.
        let headers = [("content-type", "application/x-ndjson"), ("x-accel-buffering", "no")];
        (headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response()
    }
}

fn failure(headers: &HeaderMap) -> Option<Status> {
    Status::from_header_map(headers).filter(|status| status.code() != Code::Ok)
}

fn error(status: &Status) -> Response {
    let kind = [(header::CONTENT_TYPE, "application/json")];
    (connect_code(status.code()).1, kind, format!("{}\n", describe(status))).into_response()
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
