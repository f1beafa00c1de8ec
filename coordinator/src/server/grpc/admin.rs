//! The calls that steer runs.

use nqueens_ledger::Subject;
use nqueens_proto::rpc::admin_service_server::AdminService;
use nqueens_proto::{Budget, rpc};
use nqueens_search::Board;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use super::reply::{Reply, run_message};
use super::upload;
use crate::config::Submission;
use crate::server::site::{Role, Site};

#[tonic::async_trait]
impl AdminService for Site {
    async fn submit(&self, request: Request<rpc::SubmitRequest>) -> Reply<rpc::SubmitResponse> {
        if self.role == Role::Count {
            return Err(Status::failed_precondition(
                "a count takes no other runs; submit to a `nqueens coordinator`",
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
        let about = match (
            jobs.is_empty(),
            [&host, &kernel, &program_version] == [&None; 3],
        ) {
            (true, _) => Subject::Source {
                host,
                kernel,
                program_version,
            },
            (false, true) => Subject::Jobs(jobs.into_iter().collect()),
            (false, false) => {
                return Err(Status::invalid_argument(
                    "name either jobs, by their ids, or a suspect",
                ));
            }
        };
        let (id, jobs) = self.coordinator.recount(&run, about).await?;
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
