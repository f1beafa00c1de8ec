//! The calls that start and control runs.

use nqueens_ledger::Subject;
use nqueens_proto::rpc::admin_service_server::AdminService;
use nqueens_proto::{Budget, rpc};
use nqueens_search::Board;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use super::reply::{Reply, run_message};
use super::upload;
use crate::config::Submission;
use crate::server::context::{Context, Role};

#[tonic::async_trait]
impl AdminService for Context {
    async fn submit(&self, request: Request<rpc::SubmitRequest>) -> Reply<rpc::SubmitResponse> {
        if self.role == Role::Count {
            return Err(Status::failed_precondition(
                "`nqueens count` takes no other runs; submit to a `nqueens coordinator`",
            ));
        }
        let wanted = submission(request.into_inner())
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        let (run, created) = self.coordinator.submit(wanted).await?;
        Ok(Response::new(rpc::SubmitResponse {
            run: run_message(&run)?,
            created,
        }))
    }

    async fn pause(&self, request: Request<rpc::PauseRequest>) -> Reply<rpc::PauseResponse> {
        let run = self.coordinator.pause(&request.get_ref().run).await?;
        Ok(Response::new(rpc::PauseResponse {
            run: run_message(&run)?,
        }))
    }

    async fn resume(&self, request: Request<rpc::ResumeRequest>) -> Reply<rpc::ResumeResponse> {
        let rpc::ResumeRequest {
            run,
            max_core_hours,
            max_gpu_hours,
        } = request.into_inner();
        let budget = Budget {
            core_hours: max_core_hours,
            gpu_hours: max_gpu_hours,
        };
        self.coordinator.set_budget(&run, budget).await?;
        let run = self.coordinator.resume(&run).await?;
        Ok(Response::new(rpc::ResumeResponse {
            run: run_message(&run)?,
        }))
    }

    async fn cancel(&self, request: Request<rpc::CancelRequest>) -> Reply<rpc::CancelResponse> {
        let run = self.coordinator.cancel(&request.get_ref().run).await?;
        Ok(Response::new(rpc::CancelResponse {
            run: run_message(&run)?,
        }))
    }

    async fn recount(&self, request: Request<rpc::RecountRequest>) -> Reply<rpc::RecountResponse> {
        let rpc::RecountRequest {
            run,
            host,
            kernel,
            program_version,
            jobs,
        } = request.into_inner();
        let names_source = host.is_some() || kernel.is_some() || program_version.is_some();
        let subject = if jobs.is_empty() {
            Subject::Source {
                host,
                kernel,
                program_version,
            }
        } else if names_source {
            return Err(Status::invalid_argument(
                "give either job ids, or a host, kernel or program version, but not both",
            ));
        } else {
            Subject::Jobs(jobs.into_iter().collect())
        };

        let (id, jobs) = self.coordinator.recount(&run, subject).await?;
        let run = self.coordinator.run(&id).await?;
        Ok(Response::new(rpc::RecountResponse {
            run: run_message(&run)?,
            jobs,
        }))
    }

    async fn readmit(&self, request: Request<rpc::ReadmitRequest>) -> Reply<rpc::ReadmitResponse> {
        let unchecked = self.coordinator.readmit(&request.get_ref().name).await?;
        Ok(Response::new(rpc::ReadmitResponse { unchecked }))
    }

    type ImportLedgerStream = BoxStream<rpc::ImportLedgerResponse>;

    async fn import_ledger(
        &self,
        request: Request<Streaming<rpc::ImportLedgerRequest>>,
    ) -> Reply<Self::ImportLedgerStream> {
        Ok(Response::new(upload::start(
            self.clone(),
            request.into_inner(),
        )))
    }
}

fn submission(request: rpc::SubmitRequest) -> Result<Submission, Box<dyn std::error::Error>> {
    Ok(Submission {
        board: Board::try_from(&request.board.unwrap_or_default())?,
        method: request.method.as_deref().map(str::parse).transpose()?,
        jobs: request.jobs,
        audit: request.audit,
        priority: request.priority,
        budget: Budget {
            core_hours: request.max_core_hours,
            gpu_hours: request.max_gpu_hours,
        },
        shard: request.shard.as_deref().map(str::parse).transpose()?,
    })
}
