//! Tells gRPC from what else reaches the port, and turns away what is no call.

use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, TryFutureExt};
use http::{HeaderValue, Method, StatusCode, Version, header};
use tonic::Status;
use tonic::body::Body;
use tonic_web::GrpcWebLayer;
use tower::{Layer, Service, ServiceExt};
use tower_http::cors::{AllowHeaders, CorsLayer};

use super::call::ticket::Ticket;
use super::call::{ANSWER, Calls};
use super::methods;

/// Everything that one worker serves.
pub struct Protocols {
    calls: Calls,
    others: Router,
}

impl Protocols {
    pub fn new(calls: Calls, origins: &[HeaderValue]) -> Self {
        let others = Router::new().fallback(other).layer(cors(origins)).with_state(calls.clone());
        Self { calls, others }
    }

    pub fn answer(
        &self,
        request: http::Request<Body>,
    ) -> <Calls as Service<http::Request<Body>>>::Future {
        // Plain gRPC has no need of the layers for browsers. Both services are always ready.
        if is_grpc(&request) {
            self.calls.clone().call(request)
        } else {
            self.others.clone().call(request).map_ok(|response| response.map(Body::new)).boxed()
        }
    }
}

fn is_grpc<B>(request: &http::Request<B>) -> bool {
    let codec = content_type(request).strip_prefix("application/grpc");
    (request.method(), request.version()) == (&Method::POST, Version::HTTP_2)
        && codec.is_some_and(|codec| codec.is_empty() || codec.starts_with(['+', ';']))
}

fn content_type<B>(request: &http::Request<B>) -> &str {
    let value = request.headers().get(header::CONTENT_TYPE);
    value.and_then(|value| value.to_str().ok()).unwrap_or_default()
}

async fn other(State(calls): State<Calls>, request: Request) -> Response {
    let is_post = request.method() == Method::POST;
    let web = content_type(&request).strip_prefix("application/grpc-web");
    if is_post && matches!(web, Some("" | "+proto" | "-text" | "-text+proto")) {
        return GrpcWebLayer::new().layer(calls).oneshot(request).await.into_response();
    }
    if Ticket::of(&request).memory.raise_to(ANSWER).is_err() {
        StatusCode::SERVICE_UNAVAILABLE.into_response()
    } else if methods::Method::at(request.uri().path()).is_none() {
        let line = "This is a gRPC server; to see its methods, run grpcurl HOST:PORT describe\n";
        (StatusCode::NOT_FOUND, line).into_response()
    } else if !is_post {
        let line = "A call is a POST; make one with a gRPC client such as grpcurl\n";
        (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")], line).into_response()
    } else {
        let line = "Send application/grpc over HTTP/2, or application/grpc-web\n";
        (StatusCode::UNSUPPORTED_MEDIA_TYPE, line).into_response()
    }
}

fn cors(origins: &[HeaderValue]) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(origins.to_vec())
        .allow_methods([Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([Status::GRPC_STATUS, Status::GRPC_MESSAGE, Status::GRPC_STATUS_DETAILS])
        .max_age(Duration::from_secs(2 * 60 * 60))
}
