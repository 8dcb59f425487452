//! Hands one request message to the service of its RPC.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::Stream;
use http::Request;
use http_body::Body as _;
use http_body_util::Full;
use tonic::body::Body;
use tonic::{Code, Result, Status};
use tonic_health::pb::health_server::HealthServer;
use tower::Service as _;

use super::health::Health;
use super::rpc::{Rpc, ServiceId};
use super::{envelope, reflection};
use crate::limits::Ticket;
use crate::proto::DivisorGameServiceServer;
use crate::service::GameService;

/// One connection's services.
pub struct Router {
    game: DivisorGameServiceServer<GameService>,
    health: HealthServer<Health>,
}

impl Router {
    pub fn new(game: GameService, health: Health) -> Self {
        Self { game: DivisorGameServiceServer::new(game), health: HealthServer::new(health) }
    }

    /// Calls `rpc` with one protobuf message. The client's headers stay with the protocol.
    pub async fn route(
        &self,
        rpc: &Rpc,
        message: Bytes,
        ticket: &Arc<Ticket>,
    ) -> Result<Responses> {
        let body = |message: &[u8]| Body::new(Full::from(envelope::wrap(0, message)));
        let request = |message: Bytes| {
            let mut request = Request::new(body(&message));
            *request.uri_mut() = rpc.path.clone();
            request.extensions_mut().insert(Arc::clone(ticket));
            request
        };
        // Generated servers are always ready, so `poll_ready` is left out.
        let response = match rpc.service {
            ServiceId::Game => self.game.clone().call(request(message)),
            ServiceId::Health => self.health.clone().call(request(message)),
            ServiceId::Reflection | ServiceId::ReflectionAlpha => {
                return Ok(Responses(body(&reflection::respond(message)?)));
            }
        };
        let Ok(mut response) = response.await;
        // Beside the headers that it writes for a failed call, tonic keeps the status itself.
        match response.extensions_mut().remove::<Status>() {
            Some(status) => Err(status),
            None => Ok(Responses(response.into_body())),
        }
    }
}

/// A call's response messages. Each item has one or more of them, whole and in their envelopes.
pub struct Responses(Body);

impl Stream for Responses {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(frame) = ready!(Pin::new(&mut self.0).poll_frame(cx)?) else {
            return Poll::Ready(None);
        };
        Poll::Ready(match frame.into_data() {
            Ok(messages) => Some(Ok(messages)),
            Err(trailers) => {
                let status = trailers.trailers_ref().and_then(Status::from_header_map);
                status.filter(|status| status.code() != Code::Ok).map(Err)
            }
        })
    }
}
