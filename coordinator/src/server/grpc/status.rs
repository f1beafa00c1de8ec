//! The calls that change nothing.

use nqueens_proto::rpc;
use nqueens_proto::rpc::status_service_server::StatusService;
use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::{Request, Response};

use super::reply::{Reply, json, run_message};
use crate::server::context::Context;

#[tonic::async_trait]
impl StatusService for Context {
    async fn get_status(&self, _: Request<rpc::GetStatusRequest>) -> Reply<rpc::GetStatusResponse> {
        Ok(Response::new(rpc::GetStatusResponse {
            json: json(&self.status().await?)?,
        }))
    }

    async fn get_run(&self, request: Request<rpc::GetRunRequest>) -> Reply<rpc::GetRunResponse> {
        let run = self.coordinator.run(&request.get_ref().run).await?;
        Ok(Response::new(rpc::GetRunResponse {
            run: run_message(&run)?,
        }))
    }

    async fn wait_run(&self, request: Request<rpc::WaitRunRequest>) -> Reply<rpc::WaitRunResponse> {
        let run = self.coordinator.wait(&request.get_ref().run).await?;
        Ok(Response::new(rpc::WaitRunResponse {
            run: run_message(&run)?,
        }))
    }

    type ExportLedgerStream = BoxStream<rpc::ExportLedgerResponse>;

    async fn export_ledger(
        &self,
        request: Request<rpc::ExportLedgerRequest>,
    ) -> Reply<Self::ExportLedgerStream> {
        let chunks = self.coordinator.export(&request.get_ref().run).await?;
        let responses = chunks.map(|chunk| Ok(rpc::ExportLedgerResponse { csv: chunk?.into() }));
        Ok(Response::new(Box::pin(responses)))
    }
}
