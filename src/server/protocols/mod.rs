//! Tells gRPC from what else reaches the port: gRPC-Web, JSON, the page, and mistakes.

mod json;
mod page;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, future};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header};
use tonic::Status;
use tonic::body::Body;
use tonic_web::GrpcWebLayer;
use tower::{Layer, Service, service_fn};
use tower_http::cors::{AllowHeaders, CorsLayer};

use super::call::ticket::Ticket;
use super::call::{ANSWER, Calls};
use super::reply::{read_only, text, wrong_method};
use super::router::{Answer, Route};
use super::shutdown::Shutdown;
use super::{Settings, health, methods};

/// Everything that one worker serves.
pub struct Protocols {
    calls: Calls,
    cors: CorsLayer,
    scheme: &'static str,
    shutdown: Shutdown,
}

impl Protocols {
    pub fn new(calls: Calls, settings: &Settings, shutdown: &Shutdown) -> Self {
        let (cors, shutdown) = (cors(settings.allow_origin.concat()), shutdown.clone());
        Self { calls, cors, scheme: settings.scheme(), shutdown }
    }

    pub fn answer(&self, request: Request<Body>, ticket: &Arc<Ticket>) -> Answer {
        let grpc = |request| self.calls.answer(request, ticket, Route::call);
        if is_grpc(&request) {
            return grpc(request);
        }
        let others = service_fn(|request: Request<Body>| {
            let (kind, is_post) = (content_type(&request), request.method() == Method::POST);
            let web = kind.strip_prefix("application/grpc-web");
            if is_post && matches!(web, Some("" | "+proto" | "-text" | "-text+proto")) {
                return GrpcWebLayer::new().layer(service_fn(grpc)).call(request).boxed();
            }
            let essence = kind.split(';').next().unwrap_or_default().trim();
            match methods::Method::at(request.uri().path()) {
                Some(method) if is_post && essence.eq_ignore_ascii_case("application/json") => {
                    json::answer(&self.calls, method, request, ticket)
                }
                method => future::ok::<_, Infallible>(self.plain(method, &request, ticket)).boxed(),
            }
        });
        self.cors.layer(others).call(request).boxed()
    }

    /// Answers what is no call.
    fn plain(
        &self,
        method: Option<&methods::Method>,
        request: &Request<Body>,
        ticket: &Ticket,
    ) -> Response<Body> {
        let (verb, path) = (request.method(), request.uri().path());
        let response = match method.map(|method| curl(self.scheme, method, request)) {
            // This answer may go unread too.
            _ if ticket.memory.raise_to(ANSWER).is_err() => {
                text(StatusCode::SERVICE_UNAVAILABLE, "Memory is short; try again later.\n")
            }
            Some(curl) if verb == Method::POST => {
                let line = format!("Set Content-Type to application/json, as in: {curl}");
                text(StatusCode::UNSUPPORTED_MEDIA_TYPE, line)
            }
            Some(curl) => wrong_method("POST", format!("A call is a POST, as in: {curl}")),
            None if path == "/healthz" => read_only(verb, health::probe(&self.shutdown)),
            None if let Some(file) = page::file(path) => read_only(verb, file),
            None => text(
                StatusCode::NOT_FOUND,
                "Nothing is here. The page is at /, and /divisor_game.proto has the methods.\n",
            ),
        };
        // hyper leaves the body out only on HTTP/1.
        if verb == Method::HEAD { response.map(|_| Body::empty()) } else { response }
    }
}

fn is_grpc(request: &Request<Body>) -> bool {
    let codec = content_type(request).strip_prefix("application/grpc");
    (request.method(), request.version()) == (&Method::POST, Version::HTTP_2)
        && codec.is_some_and(|codec| codec.is_empty() || codec.starts_with(['+', ';']))
}

fn content_type(request: &Request<Body>) -> &str {
    let value = request.headers().get(header::CONTENT_TYPE);
    value.and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// A command that makes this call, as a line.
fn curl(scheme: &str, method: &methods::Method, request: &Request<Body>) -> String {
    let header = || request.headers().get(header::HOST)?.to_str().ok();
    let host = request.uri().authority().map(|host| host.as_str()).or_else(header);
    let is_inert = |c: char| c.is_ascii_alphanumeric() || "._-:[]".contains(c);
    let host = host.filter(|host| host.len() < 300 && host.chars().all(is_inert));
    let json = method.descriptor.input().get_field_by_name("n").map_or("{}", |_| r#"{"n": 1000}"#);
    let (host, path) = (host.unwrap_or("HOST:PORT"), request.uri().path());
    format!("curl --json '{json}' '{scheme}://{host}{path}'\n")
}

fn cors(origins: Vec<HeaderValue>) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([Status::GRPC_STATUS, Status::GRPC_MESSAGE, Status::GRPC_STATUS_DETAILS])
        .max_age(Duration::from_secs(2 * 60 * 60))
}
