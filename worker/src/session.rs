//! The three loops that talk to the coordinator, and the last report.

use std::convert::Infallible;
use std::time::Duration;

use nqueens_proto::ConvertError;
use nqueens_proto::rpc::{self, IdleReason, Lease};
use nqueens_search::{Job, Plan};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Response, Status};
use tracing::{debug, info, warn};

use crate::Error;
use crate::buffer::JobBuffer;
use crate::link::{Client, Link};

/// The least time between two reports while jobs run, and between two fruitless calls for jobs.
const CALL_GAP: Duration = Duration::from_millis(100);
/// A cancelled job goes on for at most this long.
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(10);
const SIGN_OFF_TIMEOUT: Duration = Duration::from_millis(1500);

/// A worker's side of the calls.
pub struct Session<'a> {
    link: &'a Link,
    buffer: &'a JobBuffer,
    exit_when_done: bool,
}

#[doc(hidden)]
impl<'a> Session<'a> {
    pub fn new(link: &'a Link, buffer: &'a JobBuffer, exit_when_done: bool) -> Self {
        Self {
            link,
            buffer,
            exit_when_done,
        }
    }

    /// `prepare` is given a run's id and its plan's message, and makes the plan.
    pub async fn run<P: Future<Output = Result<Plan, Error>>>(
        &self,
        prepare: impl Fn(String, rpc::Plan) -> P,
        stop: &CancellationToken,
    ) -> Result<(), Error> {
        let Some(greeting) = stop.run_until_cancelled(self.link.greet()).await else {
            return Ok(());
        };
        greeting?;
        let outcome = tokio::select! {
            // A fixed order lets a simulation replay.
            biased;
            () = stop.cancelled() => Ok(()),
            outcome = self.pull(prepare) => outcome,
            Err(error) = self.report() => Err(error),
            Err(error) = self.heartbeat() => Err(error),
            () = self.buffer.until(|needs| needs.is_closed) => Err(Error::Crashed),
        };
        self.buffer.close();
        match timeout(SIGN_OFF_TIMEOUT, self.sign_off()).await {
            Ok(Ok(())) => info!("left the coordinator"),
            _ => info!(
                "could not reach the coordinator while stopping; unfinished jobs are reassigned when their leases expire"
            ),
        }
        outcome
    }

    /// Keeps the buffer filled. Returns when there is nothing more to wait for.
    async fn pull<P: Future<Output = Result<Plan, Error>>>(
        &self,
        prepare: impl Fn(String, rpc::Plan) -> P,
    ) -> Result<(), Error> {
        // This saves making the plan anew for each batch.
        let mut current: Option<(String, Plan)> = None;
        let (mut known, mut logged) = (IdleReason::Unspecified, IdleReason::Unspecified);
        loop {
            self.buffer.until(|needs| needs.wants_jobs).await;
            let asked_at = Instant::now();
            let reply = tokio::select! {
                biased;
                reply = self.link.call(|client| self.ask_for_jobs(client, known)) => reply?,
                never = self.log_idleness(known, &mut logged) => match never {},
            };
            self.link.set_lease(reply.lease_millis);
            let (reason, was_held) = (reply.idle_reason(), known != IdleReason::Unspecified);
            if let Some(message) = reply.plan.filter(|_| !reply.leases.is_empty()) {
                let round_trip = (!was_held).then(|| asked_at.elapsed());
                let run = reply.leases[0].run.clone();
                let kept = current
                    .take()
                    .filter(|(id, plan)| *id == run && rpc::Plan::from(plan) == message);
                let should_log = kept.is_none() || logged != IdleReason::Unspecified;
                let plan = match kept {
                    Some((_, plan)) => plan,
                    None => prepare(run.clone(), message).await?,
                };
                if should_log {
                    info!(run, n = plan.board().n(), method = %plan.method(), "counting");
                }
                self.buffer
                    .add(&run, jobs(reply.leases, &plan)?, round_trip);
                current = Some((run, plan));
                logged = IdleReason::Unspecified;
            } else if matches!(reason, IdleReason::Done | IdleReason::BudgetSpent)
                && self.exit_when_done
            {
                info!("{reason}");
                return Ok(());
            } else if reason == known {
                sleep_until(asked_at + CALL_GAP).await;
            }
            known = reason;
        }
    }

    async fn ask_for_jobs(
        &self,
        mut client: Client,
        known: IdleReason,
    ) -> Result<Response<rpc::LeaseJobsResponse>, Status> {
        let (max_jobs, sized_for_run) = self.buffer.order();
        let (worker, known_idle_reason) = (self.link.worker(), known.into());
        let request = rpc::LeaseJobsRequest {
            worker,
            max_jobs,
            known_idle_reason,
            sized_for_run,
        };
        client.lease_jobs(request).await
    }

    /// Says why there is no work, once the last job has ended and the lull has lasted a moment.
    async fn log_idleness(&self, reason: IdleReason, logged: &mut IdleReason) -> Infallible {
        if reason != *logged && reason != IdleReason::Unspecified {
            self.buffer.until(|needs| needs.is_idle).await;
            sleep(CALL_GAP / 2).await;
            match reason {
                IdleReason::ShutOut | IdleReason::NotStars => warn!("idle: {reason}"),
                _ => info!("idle: {reason}"),
            }
            *logged = reason;
        }
        std::future::pending().await
    }

    /// Hands in results: at once when they are rare or the last, and in batches otherwise.
    async fn report(&self) -> Result<Infallible, Error> {
        loop {
            self.buffer.until(|needs| needs.has_results).await;
            let (results, sent_at) = (self.buffer.results(), Instant::now());
            let reply = self.link.call(|client| self.send(client, &results)).await?;
            self.acknowledge(&results, &reply);
            let gap = CALL_GAP.saturating_sub(sent_at.elapsed());
            let _ = timeout(
                gap,
                self.buffer
                    .until(|needs| needs.is_idle || needs.has_full_batch),
            )
            .await;
        }
    }

    async fn send(
        &self,
        mut client: Client,
        results: &[rpc::JobResult],
    ) -> Result<Response<rpc::ReportResponse>, Status> {
        client
            .report(rpc::ReportRequest {
                worker: self.link.worker(),
                results: results.to_vec(),
            })
            .await
    }

    fn acknowledge(&self, results: &[rpc::JobResult], reply: &rpc::ReportResponse) {
        self.buffer.acknowledged(results.len());
        let leases = results.iter().flat_map(|result| &result.lease);
        for lease in leases.clone().filter(|lease| {
            reply
                .refused
                .iter()
                .all(|refusal| refusal.lease != lease.id)
        }) {
            debug!(run = lease.run, job = lease.job, "acknowledged");
        }
        if let Some(first) = reply.refused.first() {
            let lease = leases.clone().find(|lease| lease.id == first.lease);
            let (run, job) = lease.map(|lease| (&lease.run, lease.job)).unzip();
            warn!(
                run,
                job,
                results = reply.refused.len(),
                reason = first.reason,
                "results were refused"
            );
        }
    }

    /// Renews the leases, and drops the jobs that are no longer wanted.
    async fn heartbeat(&self) -> Result<Infallible, Error> {
        let beat = |mut client: Client| async move {
            client
                .heartbeat(rpc::HeartbeatRequest {
                    worker: self.link.worker(),
                    held: self.buffer.progress(),
                })
                .await
        };
        loop {
            self.buffer
                .until(|needs| !needs.is_idle || needs.has_results)
                .await;
            sleep((self.link.lease() / 4).min(LONGEST_HEARTBEAT)).await;
            let reply = self.link.call(beat).await?;
            self.link.set_lease(reply.lease_millis);
            self.buffer.cancel(&reply.cancelled);
        }
    }

    /// One try at reporting what is finished and handing back the rest.
    async fn sign_off(&self) -> Result<(), Status> {
        loop {
            let results = self.buffer.results();
            if results.is_empty() {
                return self
                    .link
                    .client()
                    .leave(rpc::LeaveRequest {
                        worker: self.link.worker(),
                    })
                    .await
                    .map(drop);
            }
            let reply = self.send(self.link.client(), &results).await?;
            self.acknowledge(&results, reply.get_ref());
        }
    }
}

fn jobs(leases: Vec<Lease>, plan: &Plan) -> Result<Vec<(Lease, Job)>, Error> {
    let with_job = |lease: Lease| match plan.job(lease.job) {
        Some(job) => Ok((lease, job)),
        None => Err(Error::Plan {
            run: lease.run,
            cause: ConvertError::Jobs(lease.job.saturating_add(1)),
        }),
    };
    leases.into_iter().map(with_job).collect()
}
