//! HTTP requests: tells calls from what else reaches the port, and speaks each call's protocol.

mod json;
mod page;
mod plain;
mod protocol;
mod request;
mod response;
mod timeout;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{self, BoxFuture};
use http::{Method, Request, Response};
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
}

impl Protocols {
    pub fn new(settings: &Settings) -> Self {
        let cors = CorsLayer::new()
            .allow_origin(settings.allow_origin.concat())
            .allow_methods([Method::POST])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([
                Status::GRPC_STATUS,
                Status::GRPC_MESSAGE,
                Status::GRPC_STATUS_DETAILS,
            ])
            .max_age(Duration::from_secs(2 * 60 * 60));
        Self { cors, scheme: settings.scheme() }
    }

    pub fn respond(
        &self,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> ResponseFuture {
        let rpc = Rpc::at(request.uri().path());
        let protocol = Protocol::of(&request, rpc);
        let mut service = service_fn(|request| match protocol {
            Some(protocol) => call(protocol, rpc, request, connection),
            None => future::ok(plain::respond(&request, rpc, self.scheme, connection)).boxed(),
        });
        match protocol {
            // No browser speaks gRPC itself, so it is spared the cost of CORS.
            Some(Protocol { framing: Framing::Grpc, .. }) => service.call(request),
            _ => self.cors.layer(service).call(request).boxed(),
        }
    }
}

/// A call's whole way: protocol in, call, protocol out.
fn call(
    protocol: Protocol,
    rpc: Option<&'static Rpc>,
    request: Request<Incoming>,
    connection: &Arc<Connection>,
) -> ResponseFuture {
    let (head, body) = request.into_parts();
    let input = request::open(protocol.framing, rpc, &head.headers, body, &connection.account);
    match call::admit(connection, rpc, &head.headers, protocol, input) {
        Ok(call) => call.map(move |reply| Ok(response::write(protocol, reply))).boxed(),
        Err(refusal) => future::ok(response::write(protocol, refusal)).boxed(),
    }
}
