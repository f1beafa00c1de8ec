//! The calls that workers make.

use nqueens_proto::v1::tally_service_server::TallyService;
use nqueens_proto::v1::worker_service_server::WorkerService;
use nqueens_proto::{metadata, v1};
use tonic::{Request, Response};

use super::{Reply, Service};
use crate::engine::Command;

#[tonic::async_trait]
impl WorkerService for Service {
    async fn hello(&self, request: Request<v1::HelloRequest>) -> Reply<v1::HelloResponse> {
        self.1.note(&request, &request.get_ref().worker, &self.0);
        Ok(Response::new(self.0.call(move |queue| queue.hello(request.get_ref())).await?))
    }

    async fn lease_jobs(&self, request: Request<v1::LeaseJobsRequest>) -> Reply<v1::LeaseJobsResponse> {
        self.1.note(&request, &request.get_ref().worker, &self.0);
        let methods = metadata::announced_methods(&request);
        Ok(Response::new(self.0.ask(|answer| Command::Lease(request.into_inner(), methods, answer)).await?))
    }

    async fn heartbeat(&self, request: Request<v1::HeartbeatRequest>) -> Reply<v1::HeartbeatResponse> {
        self.1.note(&request, &request.get_ref().worker, &self.0);
        Ok(Response::new(self.0.call(move |queue| queue.heartbeat(request.get_ref())).await?))
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Reply<v1::ReportResponse> {
        self.1.note(&request, &request.get_ref().worker, &self.0);
        Ok(Response::new(self.0.call(move |queue| queue.report(request.get_ref())).await?))
    }

    async fn leave(&self, request: Request<v1::LeaveRequest>) -> Reply<v1::LeaveResponse> {
        Ok(Response::new(self.0.call(move |queue| queue.leave(request.get_ref())).await?))
    }
}

#[tonic::async_trait]
impl TallyService for Service {
    async fn report_tallies(
        &self,
        request: Request<v1::ReportTalliesRequest>,
    ) -> Reply<v1::ReportTalliesResponse> {
        self.1.note(&request, &request.get_ref().worker, &self.0);
        let refused = self.0.call(move |queue| queue.report_tallies(request.get_ref())).await?.refused;
        Ok(Response::new(v1::ReportTalliesResponse { refused }))
    }
}
