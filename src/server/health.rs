//! `/healthz` and `grpc.health.v1`. tonic's own ends a `Watch` of an unknown service, which
//! must stay open.

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use http::StatusCode;
use tonic::body::Body;
use tonic::{Request, Response, Result, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use super::reply::text;
use super::shutdown::Shutdown;
use crate::proto::SERVICE_NAME;

pub fn probe(shutdown: &Shutdown) -> http::Response<Body> {
    match shutdown.has_begun() {
        false => text(StatusCode::OK, "serving\n"),
        true => text(StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
    }
}

pub struct Health(pub Shutdown);

impl Health {
    fn status(&self, request: &HealthCheckRequest) -> ServingStatus {
        match &*request.service {
            "" | SERVICE_NAME if self.0.has_begun() => ServingStatus::NotServing,
            "" | SERVICE_NAME => ServingStatus::Serving,
            _ => ServingStatus::ServiceUnknown,
        }
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    async fn check(
        &self,
        ask: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>> {
        match self.status(ask.get_ref()) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("service not registered")),
            status => Ok(HealthCheckResponse { status: status.into() }.into()),
        }
    }

    type WatchStream = BoxStream<'static, Result<HealthCheckResponse>>;

    async fn watch(&self, ask: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>> {
        let now = self.status(ask.get_ref());
        let later = stream::once(self.0.begun()).map(|()| ServingStatus::NotServing);
        let all = stream::iter([now]).chain(later.take((now == ServingStatus::Serving).into()));
        let answers = all.map(|status| Ok(HealthCheckResponse { status: status.into() }));
        Ok(answers.chain(stream::pending()).boxed().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_turns_503_when_a_shutdown_begins() {
        let shutdown = Shutdown::default();
        shutdown.begin();
        assert_eq!(probe(&shutdown).status(), StatusCode::SERVICE_UNAVAILABLE);
    }
}
