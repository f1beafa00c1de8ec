//! The calls that change nothing.

use nqueens_proto::v1;
use nqueens_proto::v1::status_service_server::StatusService;
use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::{Request, Response};

use super::{Description, Reply, Service, json};
use crate::queue::Queue;

#[tonic::async_trait]
impl StatusService for Service {
    async fn get_status(&self, _: Request<v1::GetStatusRequest>) -> Reply<v1::GetStatusResponse> {
        Ok(Response::new(v1::GetStatusResponse { json: json(&self.0.detailed_status().await?)? }))
    }

    async fn get_run(&self, request: Request<v1::GetRunRequest>) -> Reply<v1::GetRunResponse> {
        Ok(Response::new(v1::GetRunResponse { run: self.describe(&request.get_ref().run).await? }))
    }

    async fn wait_run(&self, request: Request<v1::WaitRunRequest>) -> Reply<v1::WaitRunResponse> {
        let ended = |queue: &Queue, id: &str| {
            Ok(Some(Description::of(queue, id)?).filter(|run| run.details.is_final()))
        };
        let run = self.0.until(&request.get_ref().run, ended).await?;
        Ok(Response::new(v1::WaitRunResponse { run: run.message()? }))
    }

    type ExportLedgerStream = BoxStream<v1::ExportLedgerResponse>;

    async fn export_ledger(
        &self,
        request: Request<v1::ExportLedgerRequest>,
    ) -> Reply<Self::ExportLedgerStream> {
        let chunks = self.0.export(&request.get_ref().run).await?;
        Ok(Response::new(Box::pin(chunks.map(|chunk| Ok(v1::ExportLedgerResponse { csv: chunk?.into() })))))
    }
}
