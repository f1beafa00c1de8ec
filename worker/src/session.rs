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

/// The least time between two reports while jobs run, and between two requests that get no job.
const MIN_CALL_INTERVAL: Duration = Duration::from_millis(100);
/// A heartbeat's reply is how a worker learns of a cancelled job, so this bounds the wasted work.
const MAX_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
const LEAVE_TIMEOUT: Duration = Duration::from_millis(1500);

/// Moves jobs and results between a [`JobBuffer`] and the coordinator.
///
/// [`run`](Self::run) greets the coordinator, and then runs three loops at once: `pull`, `report` and
/// `heartbeat`. When any of them ends, `run` closes the buffer and sends the last results.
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

    /// Works until `stop` is cancelled, an error occurs, or, with `exit_when_done`, no work is left.
    ///
    /// `prepare` makes a plan from a run's id and the coordinator's message.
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
            // Poll in a fixed order, so that a seeded simulation is repeatable.
            biased;
            () = stop.cancelled() => Ok(()),
            outcome = self.pull(prepare) => outcome,
            Err(error) = self.report() => Err(error),
            Err(error) = self.heartbeat() => Err(error),
            () = self.buffer.until(|needs| needs.is_closed) => Err(Error::Crashed),
        };

        self.buffer.close();
        match timeout(LEAVE_TIMEOUT, self.leave()).await {
            Ok(Ok(())) => info!("disconnected from the coordinator"),
            _ => info!(
                "could not reach the coordinator while stopping; unfinished jobs are reassigned when their leases expire"
            ),
        }
        outcome
    }

    /// Keeps the buffer filled. Returns `Ok` only with `exit_when_done`, once no work is left.
    async fn pull<P: Future<Output = Result<Plan, Error>>>(
        &self,
        prepare: impl Fn(String, rpc::Plan) -> P,
    ) -> Result<(), Error> {
        // The latest run's id and plan, so that the plan is not rebuilt for each batch.
        let mut cached_plan: Option<(String, Plan)> = None;
        // Why the last reply had no jobs. `Unspecified` means that it had some.
        let mut last_reason = IdleReason::Unspecified;
        let mut logged_reason = IdleReason::Unspecified;
        loop {
            self.buffer.until(|needs| needs.wants_jobs).await;
            let asked_at = Instant::now();
            let reply = tokio::select! {
                biased;
                reply = self.link.call(|client| self.ask_for_jobs(client, last_reason)) => reply?,
                never = self.log_idleness(last_reason, &mut logged_reason) => match never {},
            };
            self.link.set_lease_term(reply.lease_millis);

            let reason = reply.idle_reason();
            let is_out_of_work = matches!(reason, IdleReason::Done | IdleReason::BudgetSpent);
            if let Some(message) = reply.plan
                && !reply.leases.is_empty()
            {
                // The coordinator holds an idle worker's call until there is work, so that time is no round trip.
                let was_idle = last_reason != IdleReason::Unspecified;
                let round_trip = (!was_idle).then(|| asked_at.elapsed());

                let run = reply.leases[0].run.clone();
                let same_plan = cached_plan
                    .take()
                    .filter(|(id, plan)| *id == run && rpc::Plan::from(plan) == message);
                let should_log = same_plan.is_none() || logged_reason != IdleReason::Unspecified;
                let plan = match same_plan {
                    Some((_, plan)) => plan,
                    None => prepare(run.clone(), message).await?,
                };
                if should_log {
                    info!(run, n = plan.board().n(), method = %plan.method(), "counting");
                }

                let jobs = jobs_of_leases(reply.leases, &plan)?;
                self.buffer.add(&run, jobs, round_trip);
                cached_plan = Some((run, plan));
                logged_reason = IdleReason::Unspecified;
            } else if is_out_of_work && self.exit_when_done {
                info!("{reason}");
                return Ok(());
            } else if reason == last_reason {
                sleep_until(asked_at + MIN_CALL_INTERVAL).await;
            }
            last_reason = reason;
        }
    }

    async fn ask_for_jobs(
        &self,
        mut client: Client,
        last_reason: IdleReason,
    ) -> Result<Response<rpc::LeaseJobsResponse>, Status> {
        let (max_jobs, sized_for_run) = self.buffer.next_request();
        let request = rpc::LeaseJobsRequest {
            worker: self.link.worker(),
            max_jobs,
            known_idle_reason: last_reason.into(),
            sized_for_run,
        };
        client.lease_jobs(request).await
    }

    /// Logs why there is no work, once the buffer has been idle for a moment. Never returns, so that
    /// it can run beside a request for jobs and be dropped when the reply comes.
    async fn log_idleness(&self, reason: IdleReason, logged_reason: &mut IdleReason) -> Infallible {
        if reason != *logged_reason && reason != IdleReason::Unspecified {
            self.buffer.until(|needs| needs.is_idle).await;
            sleep(MIN_CALL_INTERVAL / 2).await;
            match reason {
                IdleReason::ShutOut | IdleReason::NotStars => warn!("idle: {reason}"),
                _ => info!("idle: {reason}"),
            }
            *logged_reason = reason;
        }
        std::future::pending().await
    }

    /// Reports results. Frequent results are batched, unless the worker has run out of jobs.
    async fn report(&self) -> Result<Infallible, Error> {
        loop {
            self.buffer.until(|needs| needs.has_results).await;
            let results = self.buffer.results();
            let sent_at = Instant::now();
            let reply = self
                .link
                .call(|client| self.send_results(client, &results))
                .await?;
            self.acknowledge(&results, &reply);

            // Let more results gather, unless no more will come or the batch is full.
            let pause = MIN_CALL_INTERVAL.saturating_sub(sent_at.elapsed());
            let is_urgent = self
                .buffer
                .until(|needs| needs.is_idle || needs.has_full_batch);
            let _ = timeout(pause, is_urgent).await;
        }
    }

    async fn send_results(
        &self,
        mut client: Client,
        results: &[rpc::JobResult],
    ) -> Result<Response<rpc::ReportResponse>, Status> {
        let request = rpc::ReportRequest {
            worker: self.link.worker(),
            results: results.to_vec(),
        };
        client.report(request).await
    }

    /// Drops reported results from the buffer, including those that were refused, and logs the reply.
    fn acknowledge(&self, results: &[rpc::JobResult], reply: &rpc::ReportResponse) {
        self.buffer.acknowledge(results.len());

        let leases = results.iter().flat_map(|result| &result.lease);
        for lease in leases.clone() {
            let is_refused = reply
                .refused
                .iter()
                .any(|refusal| refusal.lease == lease.id);
            if !is_refused {
                debug!(run = lease.run, job = lease.job, "acknowledged");
            }
        }

        if let Some(first) = reply.refused.first() {
            let lease = leases.clone().find(|lease| lease.id == first.lease);
            let run = lease.map(|lease| &lease.run);
            let job = lease.map(|lease| lease.job);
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
        loop {
            self.buffer
                .until(|needs| !needs.is_idle || needs.has_results)
                .await;
            let interval = (self.link.lease_term() / 4).min(MAX_HEARTBEAT_INTERVAL);
            sleep(interval).await;

            let reply = self.link.call(|client| self.send_heartbeat(client)).await?;
            self.link.set_lease_term(reply.lease_millis);
            self.buffer.cancel(&reply.cancelled);
        }
    }

    async fn send_heartbeat(
        &self,
        mut client: Client,
    ) -> Result<Response<rpc::HeartbeatResponse>, Status> {
        let request = rpc::HeartbeatRequest {
            worker: self.link.worker(),
            held: self.buffer.progress(),
        };
        client.heartbeat(request).await
    }

    /// Reports the finished jobs and hands back the rest. Does not retry, since the worker is stopping.
    async fn leave(&self) -> Result<(), Status> {
        loop {
            let results = self.buffer.results();
            if results.is_empty() {
                break;
            }
            let reply = self.send_results(self.link.client(), &results).await?;
            self.acknowledge(&results, reply.get_ref());
        }

        let request = rpc::LeaveRequest {
            worker: self.link.worker(),
        };
        self.link.client().leave(request).await?;
        Ok(())
    }
}

/// Pairs each lease with its job. Fails if the plan lacks one.
fn jobs_of_leases(leases: Vec<Lease>, plan: &Plan) -> Result<Vec<(Lease, Job)>, Error> {
    let mut jobs = Vec::with_capacity(leases.len());
    for lease in leases {
        let Some(job) = plan.job(lease.job) else {
            return Err(Error::Plan {
                run: lease.run,
                cause: ConvertError::Jobs(lease.job.saturating_add(1)),
            });
        };
        jobs.push((lease, job));
    }
    Ok(jobs)
}
