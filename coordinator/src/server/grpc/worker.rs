//! The calls that workers make.

use nqueens_proto::rpc;
use nqueens_proto::rpc::worker_service_server::WorkerService;
use tonic::{Request, Response};

use super::presence::PresenceTracker;
use super::reply::Reply;
use super::worker_messages as messages;
use crate::handle::Handle;

/// The worker service.
pub struct Workers {
    pub tracker: PresenceTracker,
}

impl Workers {
    fn handle(&self) -> &Handle {
        &self.tracker.handle
    }
}

#[tonic::async_trait]
impl WorkerService for Workers {
    async fn hello(&self, request: Request<rpc::HelloRequest>) -> Reply<rpc::HelloResponse> {
        self.tracker
            .record_call(&request, &request.get_ref().worker);
        let response = self
            .handle()
            .call(|queue| messages::hello(queue, request.into_inner()))
            .await?;
        Ok(Response::new(response))
    }

    async fn lease_jobs(
        &self,
        request: Request<rpc::LeaseJobsRequest>,
    ) -> Reply<rpc::LeaseJobsResponse> {
        self.tracker
            .record_call(&request, &request.get_ref().worker);
        let offered = self
            .handle()
            .ask(|answer| messages::lease_command(request.into_inner(), answer))
            .await?;
        Ok(Response::new(messages::lease_response(offered)))
    }

    async fn heartbeat(
        &self,
        request: Request<rpc::HeartbeatRequest>,
    ) -> Reply<rpc::HeartbeatResponse> {
        self.tracker
            .record_call(&request, &request.get_ref().worker);
        let response = self
            .handle()
            .call(|queue| messages::heartbeat(queue, request.into_inner()))
            .await?;
        Ok(Response::new(response))
    }

    async fn report(&self, request: Request<rpc::ReportRequest>) -> Reply<rpc::ReportResponse> {
        self.tracker
            .record_call(&request, &request.get_ref().worker);
        let response = self
            .handle()
            .call(|queue| messages::report(queue, request.into_inner()))
            .await?;
        Ok(Response::new(response))
    }

    async fn leave(&self, request: Request<rpc::LeaveRequest>) -> Reply<rpc::LeaveResponse> {
        let response = self
            .handle()
            .call(|queue| messages::leave(queue, request.into_inner()))
            .await?;
        Ok(Response::new(response))
    }
}
