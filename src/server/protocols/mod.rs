//! HTTP requests: tells calls from what else reaches the port, and speaks each call's protocol.

mod json;
mod page;
mod plain;
mod protocol;
mod query;
mod request;
mod response;
mod timeout;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use futures_util::future::{self, BoxFuture};
use futures_util::{FutureExt, TryFutureExt};
use http::{HeaderValue, Method, Request, Response, Version, header};
use http_body::Body as _;
use hyper::body::Incoming;
use tonic::Status;
use tower::{Layer, Service, service_fn};
use tower_http::cors::{AllowHeaders, CorsLayer};

pub use self::plain::respond_on_metrics_port;
use self::protocol::{Framing, Protocol};
use self::response::ResponseBody;
use super::Settings;
use super::call::{self, Connection};
use super::rpc::Rpc;

type ResponseFuture = BoxFuture<'static, Result<Response<ResponseBody>, Infallible>>;

pub struct Protocols {
    cors: CorsLayer,
    scheme: &'static str,
    keepalive: Duration,
}

impl Protocols {
    pub fn new(settings: &Settings) -> Self {
        let cors = CorsLayer::new()
            .allow_origin(settings.allow_origin.concat())
            .allow_methods([Method::GET, Method::POST])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([
                Status::GRPC_STATUS,
                Status::GRPC_MESSAGE,
                Status::GRPC_STATUS_DETAILS,
            ])
            .max_age(Duration::from_secs(2 * 60 * 60));
        Self { cors, scheme: settings.scheme(), keepalive: settings.keepalive }
    }

    pub fn respond(
        &self,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> ResponseFuture {
        connection.note_parsed();
        let (version, rpc) = (request.version(), Rpc::at(request.uri().path()));
        let protocol = Protocol::of(&request, rpc);
        // gRPC needs nothing of what follows, so it is spared the cost.
        if let Some(grpc @ Protocol { framing: Framing::Grpc, .. }) = protocol {
            return self.call(grpc, rpc, request, connection);
        }

        let http1 = (version < Version::HTTP_2).then(|| Arc::clone(connection));
        connection.is_http1.store(http1.is_some(), Relaxed);
        connection.has_unread_body.store(!request.body().is_end_stream(), Relaxed);
        let mut service = service_fn(|request| match protocol {
            Some(protocol) => self.call(protocol, rpc, request, connection),
            None => future::ok(plain::respond(&request, rpc, self.scheme, connection)).boxed(),
        });
        let response = match needs_cors(&request, rpc) {
            true => self.cors.layer(service).call(request).boxed(),
            false => service.call(request),
        };
        let finish = move |response| match http1 {
            Some(connection) => announce_close(response, version, &connection),
            None => add_date(response),
        };
        response.map_ok(finish).boxed()
    }

    /// A call's whole way: protocol in, call, protocol out.
    fn call(
        &self,
        protocol: Protocol,
        rpc: Option<&'static Rpc>,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> ResponseFuture {
        let (head, body) = request.into_parts();
        let input = request::open(protocol.framing, rpc, &head, body, connection, self.keepalive);
        match call::admit(connection, rpc, &head.headers, protocol, input) {
            Ok(call) => call.map(move |reply| Ok(response::write(protocol, reply))).boxed(),
            Err(refusal) => future::ok(response::write(protocol, refusal)).boxed(),
        }
    }
}

fn needs_cors<B>(request: &Request<B>, rpc: Option<&Rpc>) -> bool {
    match *request.method() {
        // The layer would answer for any path at all.
        Method::OPTIONS => rpc.is_some() || plain::has(request.uri().path()),
        // No cache keeps the answer to a POST, so it needs no `Vary` either.
        Method::POST => request.headers().contains_key(header::ORIGIN),
        _ => true,
    }
}

/// hyper does this on HTTP/1. On HTTP/2 it is told not to, since it would do it for gRPC too.
fn add_date(mut response: Response<ResponseBody>) -> Response<ResponseBody> {
    let date = httpdate::fmt_http_date(SystemTime::now()).try_into();
    response.headers_mut().insert(header::DATE, date.expect("a date is ASCII"));
    response
}

/// Tells an HTTP/1 client if this is the last response on its connection. That is so in a drain,
/// and after a body that was left unread, since the next request would begin somewhere behind it.
fn announce_close(
    mut response: Response<ResponseBody>,
    version: Version,
    connection: &Connection,
) -> Response<ResponseBody> {
    if connection.is_draining.load(Relaxed) || connection.has_unread_body.load(Relaxed) {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        // For an HTTP/1.0 client, hyper would otherwise overwrite the header.
        *response.version_mut() = version;
    }
    response
}
