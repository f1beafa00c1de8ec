//! The calls that workers make.

use nqueens_proto::rpc;
use nqueens_proto::rpc::worker_service_server::WorkerService;
use tonic::{Request, Response};

use super::presence::Connected;
use super::reply::Reply;
use super::worker_messages as messages;

pub struct Workers(pub Connected);

#[tonic::async_trait]
impl WorkerService for Workers {
    async fn hello(&self, request: Request<rpc::HelloRequest>) -> Reply<rpc::HelloResponse> {
        self.0.note(&request, &request.get_ref().worker);
        Ok(Response::new(
            self.0
                .handle
                .call(|queue| messages::hello(queue, request.into_inner()))
                .await?,
        ))
    }

    async fn lease_jobs(
        &self,
        request: Request<rpc::LeaseJobsRequest>,
    ) -> Reply<rpc::LeaseJobsResponse> {
        self.0.note(&request, &request.get_ref().worker);
        let offered = self
            .0
            .handle
            .ask(|answer| messages::lease_command(request.into_inner(), answer))
            .await?;
        Ok(Response::new(messages::lease_response(offered)))
    }

    async fn heartbeat(
        &self,
        request: Request<rpc::HeartbeatRequest>,
    ) -> Reply<rpc::HeartbeatResponse> {
        self.0.note(&request, &request.get_ref().worker);
        Ok(Response::new(
            self.0
                .handle
                .call(|queue| messages::heartbeat(queue, request.into_inner()))
                .await?,
        ))
    }

    async fn report(&self, request: Request<rpc::ReportRequest>) -> Reply<rpc::ReportResponse> {
        self.0.note(&request, &request.get_ref().worker);
        Ok(Response::new(
            self.0
                .handle
                .call(|queue| messages::report(queue, request.into_inner()))
                .await?,
        ))
    }

    async fn leave(&self, request: Request<rpc::LeaveRequest>) -> Reply<rpc::LeaveResponse> {
        Ok(Response::new(
            self.0
                .handle
                .call(|queue| messages::leave(queue, request.into_inner()))
                .await?,
        ))
    }
}
