//! gRPC-Web, and which pages may use it.

use std::time::Duration;

use http::{HeaderValue, Method, Request, Version, header};
use tonic::Status;
use tower_http::cors::{AllowHeaders, CorsLayer};

/// Whether a request is plain gRPC, which has no need of the layers for browsers.
pub fn is_plain_grpc<B>(request: &Request<B>) -> bool {
    let kind = request.headers().get(header::CONTENT_TYPE).map(HeaderValue::as_bytes);
    request.version() == Version::HTTP_2
        && matches!(kind, Some(b"application/grpc" | b"application/grpc+proto"))
}

pub fn cors(origins: &[HeaderValue]) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(origins.to_vec())
        .allow_methods([Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([Status::GRPC_STATUS, Status::GRPC_MESSAGE, Status::GRPC_STATUS_DETAILS])
        .max_age(Duration::from_secs(2 * 60 * 60))
}
