//! `grpc.health.v1`. tonic's own service ends a `Watch` of an unknown name, which must stay open.

use std::future::ready;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio_util::task::TaskTracker;
use tonic::{Request, Response, Result, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use super::shutdown::{Phase, Signal};
use crate::proto::SERVICE_NAME;
use crate::service::Error;

#[derive(Clone)]
pub struct Health {
    pub shutdown: Signal,
    /// Those that a drain of this connection waits for. A `Watch` ends after them.
    pub other_calls: TaskTracker,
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
        let (health, other_calls) = (self.clone(), self.other_calls.clone());
        let first = self.status(request.get_ref());
        // The only change that a status ever makes is from serving to not serving. It is read anew
        // after either event, so a `Watch` cannot end in a shutdown without telling of it.
        let last = async move {
            tokio::select! {
                () = health.shutdown.reaches(Phase::Draining) => {}
                () = health.other_calls.wait() => {}
            }
            health.status(request.get_ref())
        };
        let end = async move {
            other_calls.wait().await;
            Err(Error::ShuttingDown.into())
        };
        let change = stream::once(last).filter(move |&last| ready(last != first));
        let statuses = stream::iter([first]).chain(change);
        let responses = statuses.map(|status| Ok(HealthCheckResponse { status: status.into() }));
        Ok(Response::new(responses.chain(stream::once(end)).boxed()))
    }
}
