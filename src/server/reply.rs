//! Whole answers in plain HTTP.

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, header};
use http_body_util::Full;
use tonic::body::Body;

pub fn reply(status: StatusCode, kind: &'static str, contents: impl Into<Bytes>) -> Response<Body> {
    let contents = contents.into();
    let length = contents.len().into();
    let mut response = Response::new(Body::new(Full::new(contents)));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response.headers_mut().insert(header::CONTENT_LENGTH, length);
    response
}

pub fn text(status: StatusCode, line: impl Into<Bytes>) -> Response<Body> {
    reply(status, "text/plain; charset=utf-8", line)
}

pub fn wrong_method(allowed: &'static str, line: impl Into<Bytes>) -> Response<Body> {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, line);
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}

/// `found`, if `method` is one that only reads.
pub fn read_only(method: &Method, found: Response<Body>) -> Response<Body> {
    match *method {
        Method::GET | Method::HEAD => found,
        _ => wrong_method("GET,HEAD", "This takes a GET.\n"),
    }
}
