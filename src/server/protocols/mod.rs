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
use std::time::{Duration, SystemTime};

use futures_util::future::{self, BoxFuture};
use futures_util::{FutureExt, TryFutureExt};
use http::{Method, Request, Response, Version, header};
use tonic::Status;
use tower::{Layer, Service, service_fn};
use tower_http::cors::{AllowHeaders, CorsLayer};

pub use self::plain::respond_on_metrics_port;
use self::protocol::{Framing, Protocol};
pub use self::request::RequestBody;
pub use self::response::ResponseBody;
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
            .allow_credentials(!settings.allow_origin.is_empty())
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
        request: Request<impl RequestBody>,
        connection: &Arc<Connection>,
    ) -> ResponseFuture {
        let (version, rpc) = (request.version(), Rpc::at(request.uri().path()));
        let protocol = Protocol::of(&request, rpc);
        // gRPC needs nothing of what follows, so it is spared the cost.
        if let Some(grpc @ Protocol { framing: Framing::Grpc, .. }) = protocol {
            return self.call(grpc, rpc, request, connection);
        }

        let mut service = service_fn(|request| match protocol {
            Some(protocol) => self.call(protocol, rpc, request, connection),
            None => future::ok(plain::respond(&request, rpc, self.scheme, connection)).boxed(),
        });
        let response = match needs_cors(&request, rpc) {
            true => self.cors.layer(service).call(request).boxed(),
            false => service.call(request),
        };
        if version == Version::HTTP_2 { response.map_ok(add_date).boxed() } else { response }
    }

    /// A call's whole way: protocol in, call, protocol out.
    fn call(
        &self,
        protocol: Protocol,
        rpc: Option<&'static Rpc>,
        request: Request<impl RequestBody>,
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
