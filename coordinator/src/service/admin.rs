//! The calls that steer runs.

use nqueens_ledger::Shard;
use nqueens_proto::v1::admin_service_server::AdminService;
use nqueens_proto::v1::shard_service_server::ShardService;
use nqueens_proto::{ConvertError, metadata, status, v1};
use nqueens_search::Board;
use tonic::{Request, Response, Status};

use super::{Description, Reply, Service};
use crate::queue::{Queue, Suspect};
use crate::{Coordinator, Error, Submission};

impl Coordinator {
    /// Changes the share of the run's jobs that is counted twice. A higher one covers its finished jobs too.
    pub async fn set_audit(&self, run: &str, share: f64) -> Result<status::Run, Error> {
        self.about(run, move |queue, run| queue.set_audit(run, share).and_then(|id| queue.run_status(&id)))
            .await
    }

    /// Changes the run's place among those that wait for workers.
    pub async fn set_priority(&self, run: &str, priority: i32) -> Result<status::Run, Error> {
        self.about(run, move |queue, run| {
            queue.set_priority(run, priority).and_then(|id| queue.run_status(&id))
        })
        .await
    }
}

#[tonic::async_trait]
impl AdminService for Service {
    async fn submit(&self, request: Request<v1::SubmitRequest>) -> Reply<v1::SubmitResponse> {
        self.start(request, None).await.map(Response::new)
    }

    async fn pause(&self, request: Request<v1::PauseRequest>) -> Reply<v1::PauseResponse> {
        let run = self.change(&request.get_ref().run, |queue, run| queue.set_paused(run, true)).await?;
        Ok(Response::new(v1::PauseResponse { run }))
    }

    async fn resume(&self, request: Request<v1::ResumeRequest>) -> Reply<v1::ResumeResponse> {
        let run = self.change(&request.get_ref().run, |queue, run| queue.set_paused(run, false)).await?;
        Ok(Response::new(v1::ResumeResponse { run }))
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::CancelResponse> {
        let run = self.change(&request.get_ref().run, |queue, run| queue.cancel(run)).await?;
        Ok(Response::new(v1::CancelResponse { run }))
    }

    async fn recount(&self, request: Request<v1::RecountRequest>) -> Reply<v1::RecountResponse> {
        let named = metadata::named_jobs(&request);
        let v1::RecountRequest { run, host, kernel, program_version } = request.into_inner();
        let suspect = Suspect { worker: None, host, kernel, program_version };
        let (id, jobs) = match named {
            None => self.0.recount(&run, suspect).await?,
            Some(Ok(jobs)) if suspect == Suspect::default() => {
                self.0.about(&run, move |queue, run| queue.recount_jobs(run, &jobs)).await?
            }
            Some(_) => return Err(Status::invalid_argument("name either jobs, by their ids, or a suspect")),
        };
        Ok(Response::new(v1::RecountResponse { run: self.describe(&id).await?, jobs }))
    }

    async fn readmit(&self, request: Request<v1::ReadmitRequest>) -> Reply<v1::ReadmitResponse> {
        self.0.call(move |queue| queue.readmit(&request.get_ref().name)).await?;
        Ok(Response::new(v1::ReadmitResponse {}))
    }
}

#[tonic::async_trait]
impl ShardService for Service {
    async fn submit_shard(&self, request: Request<v1::SubmitShardRequest>) -> Reply<v1::SubmitShardResponse> {
        let v1::SubmitShardRequest { index, of, .. } = *request.get_ref();
        let shard = Shard::new(index, of).map_err(|error| Status::invalid_argument(error.to_string()))?;
        let submitted =
            self.start(request.map(|request| request.count.unwrap_or_default()), Some(shard)).await?;
        Ok(Response::new(v1::SubmitShardResponse { submitted: Some(submitted) }))
    }
}

impl Service {
    async fn start(
        &self,
        request: Request<v1::SubmitRequest>,
        shard: Option<Shard>,
    ) -> Result<v1::SubmitResponse, Status> {
        let priority = metadata::is_priority_given(&request).then_some(request.get_ref().priority);
        let wanted =
            submission(request.into_inner()).map_err(|error| Status::invalid_argument(error.to_string()))?;
        let describe = move |queue: &mut Queue, id: &str| {
            // To the queue a priority of 0 means that none was given.
            if let Some(priority) = priority {
                queue.set_priority(id, priority)?;
            }
            Description::of(queue, id)
        };
        let (run, created) = self.0.submit_then(wanted, shard, describe).await?;
        Ok(v1::SubmitResponse { run: run.message()?, created })
    }
}

fn submission(request: v1::SubmitRequest) -> Result<Submission, ConvertError> {
    Ok(Submission {
        board: Board::try_from(&request.board.unwrap_or_default())?,
        method: request.method.as_deref().map(str::parse).transpose()?,
        jobs: request.jobs,
        audit: request.audit,
        priority: request.priority,
    })
}
