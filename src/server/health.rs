//! `grpc.health.v1`. tonic's own service ends a `Watch` of an unknown name, which must stay open.

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tonic::{Request, Response, Result, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use super::shutdown::{Phase, Signal};
use crate::proto::SERVICE_NAME;

pub struct Health {
    pub shutdown: Signal,
}

impl Health {
    fn status(&self, request: &HealthCheckRequest) -> ServingStatus {
        match &*request.service {
            "" | SERVICE_NAME if self.shutdown.phase() == Phase::Serving => ServingStatus::Serving,
            "" | SERVICE_NAME => ServingStatus::NotServing,
            _ => ServingStatus::ServiceUnknown,
        }
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>> {
        match self.status(request.get_ref()) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("service not registered")),
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    type WatchStream = BoxStream<'static, Result<HealthCheckResponse>>;

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>> {
        let now = self.status(request.get_ref());
        // The only change that a status ever makes is from serving to not serving.
        let change =
            (now == ServingStatus::Serving).then(|| self.shutdown.reaches(Phase::Draining));
        let later = stream::iter(change).then(|drain| drain).map(|()| ServingStatus::NotServing);
        let responses = stream::iter([now])
            .chain(later)
            .chain(stream::pending())
            .map(|status| Ok(HealthCheckResponse { status: status.into() }));
        Ok(Response::new(responses.boxed()))
    }
}
