//! Tells gRPC from what else reaches the port: gRPC-Web, JSON, the page, and mistakes.

mod json;
mod page;

use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, TryFutureExt};
use http::{HeaderValue, Method, StatusCode, Version, header};
use tonic::Status;
use tonic::body::Body;
use tonic_web::GrpcWebLayer;
use tower::{Layer, Service, ServiceExt};
use tower_http::cors::{AllowHeaders, CorsLayer};

use self::json::Json;
use super::call::ticket::Ticket;
use super::call::{ANSWER, Calls};
use super::shutdown::Shutdown;
use super::{Settings, health, methods};

/// Everything that one worker serves.
pub struct Protocols {
    calls: Calls,
    others: Router,
}

impl Protocols {
    pub fn new(calls: Calls, settings: &Settings, shutdown: &Shutdown) -> Self {
        let (web, json, scheme) = (calls.clone(), Json::new(calls.clone()), settings.scheme());
        let others = page::routes()
            .route("/healthz", health::probe(shutdown))
            .route_layer(from_fn(hold_answer))
            .fallback(move |request| call(web, json, scheme, request))
            .layer(cors(settings.allow_origin.concat()))
            .with_state(());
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

async fn call(calls: Calls, json: Json, scheme: &str, request: Request) -> Response {
    let (kind, is_post) = (content_type(&request), request.method() == Method::POST);
    let web = kind.strip_prefix("application/grpc-web");
    if is_post && matches!(web, Some("" | "+proto" | "-text" | "-text+proto")) {
        return GrpcWebLayer::new().layer(calls).oneshot(request).await.into_response();
    }
    let essence = kind.split(';').next().unwrap_or_default().trim();
    let refusal = match methods::Method::at(request.uri().path()) {
        Some(method) if is_post && essence.eq_ignore_ascii_case("application/json") => {
            return json.answer(method, request).await;
        }
        Some(method) if is_post => {
            let line = format!(
                "Set Content-Type to application/json, as in: {}",
                curl(scheme, method, &request)
            );
            (StatusCode::UNSUPPORTED_MEDIA_TYPE, line).into_response()
        }
        Some(method) => {
            let line = format!("A call is a POST, as in: {}", curl(scheme, method, &request));
            (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")], line).into_response()
        }
        None => {
            let line =
                "Nothing is here. The page is at /, and /divisor_game.proto has the methods.\n";
            (StatusCode::NOT_FOUND, line).into_response()
        }
    };
    out_of_memory(&request).unwrap_or(refusal)
}

/// A command that makes this call, as a line.
fn curl(scheme: &str, method: &methods::Method, request: &Request) -> String {
    let header = || request.headers().get(header::HOST)?.to_str().ok();
    let host = request.uri().authority().map(|host| host.as_str()).or_else(header);
    let is_inert = |c: char| c.is_ascii_alphanumeric() || "._-:[]".contains(c);
    let host = host.filter(|host| host.len() < 300 && host.chars().all(is_inert));
    let json = method.descriptor.input().get_field_by_name("n").map_or("{}", |_| r#"{"n": 1000}"#);
    let (host, path) = (host.unwrap_or("HOST:PORT"), request.uri().path());
    format!("curl --json '{json}' '{scheme}://{host}{path}'\n")
}

/// An answer that is no call's may go unread too.
fn out_of_memory(request: &Request) -> Option<Response> {
    let held = Ticket::of(request).memory.raise_to(ANSWER);
    held.is_err().then(|| StatusCode::SERVICE_UNAVAILABLE.into_response())
}

async fn hold_answer(request: Request, next: Next) -> Response {
    match out_of_memory(&request) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}

fn cors(origins: Vec<HeaderValue>) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([Status::GRPC_STATUS, Status::GRPC_MESSAGE, Status::GRPC_STATUS_DETAILS])
        .max_age(Duration::from_secs(2 * 60 * 60))
}
