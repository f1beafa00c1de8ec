//! The three loops that talk to the coordinator, and the farewell.

use std::convert::Infallible;
use std::time::Duration;

use nqueens_proto::v1::{self, IdleReason, Lease};
use nqueens_proto::{ConvertError, metadata};
use nqueens_search::{Method, Plan};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Response, Status};
use tracing::{debug, info, warn};

use crate::hand::Hand;
use crate::link::{Client, Link};
use crate::{Error, off_runtime};

/// The least time between two reports while jobs run, and between two fruitless calls for jobs.
const CALL_GAP: Duration = Duration::from_millis(100);
/// A cancelled job goes on for at most this long.
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(10);
const FAREWELL: Duration = Duration::from_millis(1500);

pub struct Dialogue<'a> {
    link: &'a Link,
    hand: &'a Hand,
    exit_when_done: bool,
}

impl<'a> Dialogue<'a> {
    pub fn new(link: &'a Link, hand: &'a Hand, exit_when_done: bool) -> Self {
        Self { link, hand, exit_when_done }
    }

    pub async fn run(&self, stop: &CancellationToken) -> Result<(), Error> {
        let Some(greeting) = stop.run_until_cancelled(self.link.greet()).await else { return Ok(()) };
        greeting?;
        let outcome = tokio::select! {
            outcome = self.pull() => outcome,
            Err(error) = self.report() => Err(error),
            Err(error) = self.heartbeat() => Err(error),
            () = self.hand.until(|needs| needs.is_closed) => Err(Error::Crashed),
            () = stop.cancelled() => Ok(()),
        };
        self.hand.close();
        match timeout(FAREWELL, self.farewell()).await {
            Ok(Ok(())) => info!("left the coordinator"),
            _ => info!("left unheard: any job still held goes to another worker when its lease lapses"),
        }
        outcome
    }

    /// Keeps the hand filled. Returns when there is nothing more to wait for.
    async fn pull(&self) -> Result<(), Error> {
        let mut current = None;
        let (mut known, mut logged) = (IdleReason::Unspecified, IdleReason::Unspecified);
        loop {
            self.hand.until(|needs| needs.wants_jobs).await;
            let asked_at = Instant::now();
            let reply = tokio::select! {
                reply = self.link.call(|client| self.ask_for_jobs(client, known)) => reply?,
                never = self.log_idleness(known, &mut logged) => match never {},
            };
            self.link.set_lease(reply.lease_millis);
            let (reason, was_held) = (reply.idle_reason(), known != IdleReason::Unspecified);
            if let Some(plan) = reply.plan.filter(|_| !reply.leases.is_empty()) {
                let round_trip = (!was_held).then(|| asked_at.elapsed());
                let was_idle = logged != IdleReason::Unspecified;
                self.accept(reply.leases, plan, round_trip, was_idle, &mut current).await?;
                logged = IdleReason::Unspecified;
            } else if reason == IdleReason::Done && self.exit_when_done {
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
    ) -> Result<Response<v1::LeaseJobsResponse>, Status> {
        let (max_jobs, sized_for_run) = self.hand.order();
        let (worker, known_idle_reason) = (self.link.worker(), known.into());
        let request = v1::LeaseJobsRequest { worker, max_jobs, known_idle_reason, sized_for_run };
        client.lease_jobs(metadata::announce_methods(request, Method::ALL)).await
    }

    /// Says why there is no work, once the last job has ended and the lull has lasted a moment.
    async fn log_idleness(&self, reason: IdleReason, logged: &mut IdleReason) -> Infallible {
        if reason != *logged && reason != IdleReason::Unspecified {
            self.hand.until(|needs| needs.is_idle).await;
            sleep(CALL_GAP / 2).await;
            match reason {
                IdleReason::ShutOut => warn!("idle: {reason}"),
                _ => info!("idle: {reason}"),
            }
            *logged = reason;
        }
        std::future::pending().await
    }

    /// Turns leases into jobs. `current` saves making the plan anew for each batch.
    async fn accept(
        &self,
        leases: Vec<Lease>,
        message: v1::Plan,
        round_trip: Option<Duration>,
        was_idle: bool,
        current: &mut Option<(String, Plan)>,
    ) -> Result<(), Error> {
        let run = leases[0].run.clone();
        let (plan, is_new) =
            match current.take().filter(|(id, plan)| *id == run && v1::Plan::from(plan) == message) {
                Some((_, plan)) => (plan, false),
                None => (make_plan(run.clone(), message).await?, true),
            };
        if is_new || was_idle {
            info!(run, n = plan.board().n(), method = %plan.method(), "counting");
        }
        let jobs = leases.into_iter().map(|lease| match plan.job(lease.job) {
            Some(job) => Ok((lease, job)),
            None => {
                Err(Error::Plan { run: lease.run, cause: ConvertError::Jobs(lease.job.saturating_add(1)) })
            }
        });
        self.hand.add(&run, jobs.collect::<Result<_, _>>()?, round_trip);
        *current = Some((run, plan));
        Ok(())
    }

    /// Hands in results: at once when they are rare or the last, and in batches otherwise.
    async fn report(&self) -> Result<Infallible, Error> {
        loop {
            self.hand.until(|needs| needs.has_results).await;
            let (results, sent_at) = (self.hand.results(), Instant::now());
            let reply = self.link.call(|client| self.send(client, &results)).await?;
            self.settle(&results, &reply);
            let gap = CALL_GAP.saturating_sub(sent_at.elapsed());
            let _ = timeout(gap, self.hand.until(|needs| needs.is_idle || needs.has_full_batch)).await;
        }
    }

    async fn send(
        &self,
        mut client: Client,
        tallies: &[v1::Tally],
    ) -> Result<Response<v1::ReportResponse>, Status> {
        if tallies.iter().any(|tally| tally.balance.is_some()) {
            let request = v1::ReportTalliesRequest { worker: self.link.worker(), tallies: tallies.to_vec() };
            match self.link.tally_client().report_tallies(request).await {
                // An older coordinator has taken the address. It will say that it has no such run.
                Err(status) if status.code() == Code::Unimplemented => {}
                reply => return Ok(reply?.map(|reply| v1::ReportResponse { refused: reply.refused })),
            }
        }
        let results = tallies.iter().filter_map(|tally| tally.result.clone()).collect();
        client.report(v1::ReportRequest { worker: self.link.worker(), results }).await
    }

    fn settle(&self, results: &[v1::Tally], reply: &v1::ReportResponse) {
        self.hand.acknowledged(results.len());
        let leases = results.iter().flat_map(|tally| &tally.result).flat_map(|result| &result.lease);
        for lease in
            leases.clone().filter(|lease| reply.refused.iter().all(|refusal| refusal.lease != lease.id))
        {
            debug!(run = lease.run, job = lease.job, "acknowledged");
        }
        if let Some(first) = reply.refused.first() {
            let lease = leases.clone().find(|lease| lease.id == first.lease);
            let (run, job) = lease.map(|lease| (&lease.run, lease.job)).unzip();
            warn!(run, job, results = reply.refused.len(), reason = first.reason, "results were refused");
        }
    }

    /// Renews the leases, and drops the jobs that are no longer wanted.
    async fn heartbeat(&self) -> Result<Infallible, Error> {
        let beat = |mut client: Client| async move {
            client
                .heartbeat(v1::HeartbeatRequest { worker: self.link.worker(), held: self.hand.progress() })
                .await
        };
        loop {
            self.hand.until(|needs| !needs.is_idle || needs.has_results).await;
            sleep((self.link.lease() / 4).min(LONGEST_HEARTBEAT)).await;
            let reply = self.link.call(beat).await?;
            self.link.set_lease(reply.lease_millis);
            self.hand.cancel(&reply.cancelled);
        }
    }

    /// One try at reporting what is finished and handing back the rest.
    async fn farewell(&self) -> Result<(), Status> {
        loop {
            let results = self.hand.results();
            if results.is_empty() {
                return self
                    .link
                    .client()
                    .leave(v1::LeaveRequest { worker: self.link.worker() })
                    .await
                    .map(drop);
            }
            let reply = self.send(self.link.client(), &results).await?;
            self.settle(&results, reply.get_ref());
        }
    }
}

async fn make_plan(run: String, message: v1::Plan) -> Result<Plan, Error> {
    off_runtime(move || Plan::try_from(&message).map_err(|cause| Error::Plan { run, cause })).await
}
