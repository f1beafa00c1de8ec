//! Lending jobs, renewing their leases, and taking them back.

use std::mem;
use std::time::Duration;

use nqueens_proto::limits::{MAX_BATCH, MAX_HELD};
use nqueens_proto::v1::{self, IdleReason};
use nqueens_search::Method;
use rand::Rng;

use super::Queue;
use super::fleet::Worker;
use super::ids::{JobId, LeaseId, RunKey, WorkerId};
use super::open::FLAGGED_LAPSES;
use super::run::Run;
use super::stored::Lease;
use crate::Error;
use crate::forecast::Pace;

/// A run with this many open audits issues no new jobs, so a host cannot outrun its auditors for ever.
pub const MAX_OPEN_AUDITS: usize = 100_000;
/// A copy of a job that is younger than this would save less than it costs.
const MIN_STRAGGLE: Duration = Duration::from_millis(250);

/// A request for jobs, which may be put to [`Queue::offer`] again while it has no answer.
#[derive(Clone, Copy)]
pub struct Poll {
    worker: WorkerId,
    max_jobs: usize,
    sizing: Sizing,
}

/// Which run's jobs a worker had in mind when it chose how many to ask for.
#[derive(Clone, Copy)]
enum Sizing {
    Any,
    Only(Option<RunKey>),
}

impl Poll {
    fn max_jobs_of(&self, run: RunKey) -> usize {
        if matches!(self.sizing, Sizing::Only(sized) if sized != Some(run)) { 1 } else { self.max_jobs }
    }
}

impl Queue {
    pub fn hello(&mut self, request: &v1::HelloRequest) -> Result<v1::HelloResponse, Error> {
        let worker = self.fleet.contact(request.worker.as_ref(), self.now)?;
        self.runs_for(worker)?;
        self.fleet.set_active(&mut self.rows, worker, true);
        Ok(v1::HelloResponse { program_version: crate::VERSION.into(), lease_millis: self.lease_millis() })
    }

    /// `methods` are those that the worker counts.
    pub fn poll(&mut self, request: &v1::LeaseJobsRequest, methods: &[Method]) -> Result<Poll, Error> {
        let max_jobs = request.max_jobs as usize;
        if !(1..=MAX_BATCH).contains(&max_jobs) {
            return Err(Error::Invalid(format!("ask for 1 to {MAX_BATCH} jobs at a time, not {max_jobs}")));
        }
        let sizing = match request.sized_for_run.as_str() {
            "" => Sizing::Any,
            run => Sizing::Only(self.keys.get(run).copied()),
        };
        let worker = self.fleet.contact(request.worker.as_ref(), self.now)?;
        self.fleet.known(worker).methods = Some(methods.to_vec());
        Ok(Poll { worker, max_jobs, sizing })
    }

    /// Leases what there is for this worker, or says why there is nothing.
    pub fn offer(&mut self, poll: Poll) -> Result<v1::LeaseJobsResponse, Error> {
        let worker = poll.worker;
        let mut reply = v1::LeaseJobsResponse { lease_millis: self.lease_millis(), ..Default::default() };
        if !self.fleet.workers.contains_key(&worker) {
            // It left while its request was held.
            reply.set_idle_reason(IdleReason::NoFreeJob);
            return Ok(reply);
        }
        self.doubt_self_confirmed(worker);
        let runs = self.runs_for(worker)?;
        match self.pick_jobs(poll, &runs) {
            Some((run, jobs)) => {
                reply.leases = jobs.into_iter().map(|job| self.grant(worker, run, job)).collect();
                reply.plan = Some(self.runs[&run].plan_message());
            }
            None => reply.set_idle_reason(self.idle_reason(worker)),
        }
        let done = reply.idle_reason() == IdleReason::Done;
        self.fleet.known(worker).heard_done = done;
        self.fleet.set_active(&mut self.rows, worker, !done);
        Ok(reply)
    }

    /// The running runs that this worker can count, in order. It sits out those of a method that it
    /// lacks, but is refused if only its plan versions keep it from working.
    fn runs_for(&mut self, id: WorkerId) -> Result<Vec<RunKey>, Error> {
        let worker = &self.fleet.workers[&id];
        let runs = self.order.iter().map(|key| &self.runs[key]);
        let mut running = runs.filter(|run| run.is_running() && worker.knows(run.method));
        let fits = |run: &&Run| worker.plan_versions().contains(&run.row.plan_version);
        let fitting: Vec<_> = running.clone().filter(fits).map(|run| run.key).collect();
        if let Some(other) = running.next().filter(|_| fitting.is_empty()) {
            let refusal = version_refusal(other, worker);
            self.fleet.forget(&mut self.rows, id);
            return Err(Error::Refused(refusal));
        }
        Ok(fitting)
    }

    fn pick_jobs(&self, poll: Poll, runs: &[RunKey]) -> Option<(RunKey, Vec<JobId>)> {
        let worker = poll.worker;
        if runs.is_empty() {
            return None;
        }
        let held: usize =
            self.runs.values().filter_map(|run| run.open.held.get(&worker)).map(|jobs| jobs.len()).sum();
        let room = |run: &Run| poll.max_jobs_of(run.key).min(MAX_HELD.saturating_sub(held));
        // A copy helps only if it starts at once.
        let idle_threads = (self.fleet.workers[&worker].row.threads as usize).saturating_sub(held);
        let runs = runs.iter().map(|key| &self.runs[key]).filter(|run| self.fleet.can_count(worker, run));
        let free = runs.clone().map(|run| (run.key, self.free_jobs(worker, run, room(run))));
        let copies = runs.map(|run| (run.key, self.stragglers(worker, run, room(run).min(idle_threads))));
        free.chain(copies).find(|(_, jobs)| !jobs.is_empty())
    }

    fn free_jobs(&self, worker: WorkerId, run: &Run, limit: usize) -> Vec<JobId> {
        // Healthy workers get the first pick of the jobs that have lapsed.
        let handicap = if self.fleet.workers[&worker].stuck { self.term / 2 } else { Duration::ZERO };
        let ready_by = self.now.saturating_sub(handicap);
        let again = run.open.free.due(ready_by, self.fleet.may_audit(worker, run));
        let fresh = run.unissued.ranges().take_while(|_| run.open.audits.len() < MAX_OPEN_AUDITS).flatten();
        again.chain(fresh.map(JobId)).take(limit).collect()
    }

    /// The jobs that other workers have had for twice the usual time.
    fn stragglers(&self, worker: WorkerId, run: &Run, limit: usize) -> Vec<JobId> {
        let overdue_after = run.usual_time().map(|usual| usual.saturating_mul(2).max(MIN_STRAGGLE));
        let Some(leased_by) = overdue_after.and_then(|overdue_after| self.now.checked_sub(overdue_after))
        else {
            return Vec::new();
        };
        let own = run.open.held.get(&worker);
        let late = run.open.single.due(leased_by, self.fleet.may_audit(worker, run));
        late.filter(|job| own.is_none_or(|own| !own.contains(job))).take(limit).collect()
    }

    fn grant(&mut self, id: WorkerId, key: RunKey, job: JobId) -> v1::Lease {
        let lease = Lease {
            id: LeaseId(self.rng.random()),
            worker: id,
            granted: self.now,
            renewed: self.now,
            steps: None,
        };
        let worker = self.fleet.known(id);
        if worker.run.replace(key) != Some(key) {
            worker.pace = Pace::default();
        }
        tracing::debug!(run = self.runs[&key].row.id, %job, worker = worker.row.source.worker, "job leased");
        let (run, rows) = self.run_mut(key);
        run.change_job(rows, job, |open| open.leases.push(lease));
        v1::Lease { id: lease.id.0, run: run.row.id.clone(), job: job.0 }
    }

    fn idle_reason(&self, worker: WorkerId) -> IdleReason {
        if self.runs.is_empty() {
            IdleReason::NoRuns
        } else if self.runs.values().all(Run::has_ended) {
            IdleReason::Done
        } else if self.is_barred(&self.fleet.workers[&worker].row.source) {
            IdleReason::ShutOut
        } else if self.runs.values().any(Run::is_running) {
            IdleReason::NoFreeJob
        } else {
            IdleReason::Paused
        }
    }

    /// Whether every worker that is still there has been told that all runs have ended.
    pub fn all_heard_done(&self) -> bool {
        self.fleet.workers.values().all(|worker| worker.heard_done || worker.is_silent(self.now, self.term))
    }

    fn lease_millis(&self) -> u64 {
        self.term.as_millis() as u64
    }

    pub fn heartbeat(&mut self, request: &v1::HeartbeatRequest) -> Result<v1::HeartbeatResponse, Error> {
        if request.held.len() > MAX_HELD {
            return Err(Error::Invalid(format!("a heartbeat lists at most {MAX_HELD} leases")));
        }
        let worker = self.fleet.contact(request.worker.as_ref(), self.now)?;
        let held =
            request.held.iter().filter_map(|progress| Some((progress.lease.as_ref()?, progress.steps)));
        let now = self.now;
        let mut moving = mem::take(&mut self.fleet.known(worker).reported_since_heartbeat);
        for (named, steps) in held.clone().filter(|(_, steps)| steps.is_some()) {
            if let Some(lease) = self.lease_mut(named).filter(|lease| steps > lease.steps) {
                (lease.steps, lease.renewed, moving) = (steps, now, true);
            }
        }
        let mut cancelled = Vec::new();
        for (named, steps) in held {
            match self.lease_mut(named) {
                Some(lease) if moving && steps.is_none() => lease.renewed = now,
                Some(_) => {}
                None => cancelled.extend((!self.wants_late_result(worker, named)).then_some(named.id)),
            }
        }
        if moving {
            self.doubt_self_confirmed(worker);
            self.fleet.set_active(&mut self.rows, worker, true);
        }
        Ok(v1::HeartbeatResponse { cancelled, lease_millis: self.lease_millis() })
    }

    fn lease_mut(&mut self, named: &v1::Lease) -> Option<&mut Lease> {
        self.runs.get_mut(self.keys.get(&named.run)?)?.open.lease_mut(JobId(named.job), LeaseId(named.id))
    }

    fn wants_late_result(&self, worker: WorkerId, named: &v1::Lease) -> bool {
        self.check_lease(worker, named).is_ok_and(|run| !run.has_count(JobId(named.job)))
    }

    pub fn leave(&mut self, request: &v1::LeaveRequest) -> Result<v1::LeaveResponse, Error> {
        let worker = self.fleet.contact(request.worker.as_ref(), self.now)?;
        tracing::info!(worker = self.fleet.known(worker).row.source.worker, "worker left");
        self.release(worker);
        self.fleet.forget(&mut self.rows, worker);
        Ok(v1::LeaveResponse {})
    }

    /// Notes that a worker's connection has closed. It keeps its leases, since it may be counting still.
    pub fn disconnect(&mut self, worker: u64) {
        if let Some(worker) = self.fleet.workers.get_mut(&WorkerId(worker)) {
            worker.disconnected_at = Some(self.now);
        }
    }

    /// Takes back a worker's leases, without holding it against the jobs.
    pub(super) fn release(&mut self, worker: WorkerId) {
        for run in self.runs.values_mut() {
            run.release(&mut self.rows, worker);
        }
        self.changes.jobs = true;
    }

    pub(super) fn drop_all_workers(&mut self) {
        let holders = self.runs.values().flat_map(|run| run.open.held.keys());
        for worker in holders.chain(self.fleet.workers.keys()).copied().collect::<Vec<_>>() {
            self.release(worker);
            self.fleet.forget(&mut self.rows, worker);
        }
    }

    pub(super) fn lapse_leases(&mut self) {
        let mut lapsed = Vec::new();
        for run in self.runs.values() {
            for (&job, open) in run.open.jobs() {
                let overdue = open.leases.iter().filter(|lease| self.now - lease.renewed > self.term);
                lapsed.extend(overdue.map(|&lease| (run.key, job, lease)));
            }
        }
        for (run, job, lease) in lapsed {
            self.lapse(run, job, lease);
        }
    }

    fn lapse(&mut self, key: RunKey, job: JobId, lease: Lease) {
        let lapses = self.runs[&key].open.jobs()[&job].lapses.saturating_add(1);
        let id = &self.runs[&key].row.id;
        // One line for a worker that has gone, however many jobs it held.
        if let Some(worker) = self.fleet.workers.get_mut(&lease.worker) {
            worker.row.lapses += 1;
            if !mem::replace(&mut worker.stuck, true) {
                tracing::warn!(run = id, %job, worker = worker.row.source.worker, "lease lapsed");
            }
        }
        if lapses >= FLAGGED_LAPSES {
            tracing::warn!(run = id, %job, lapses, "job keeps lapsing, and is retried after a delay");
        }
        let not_before = self.now + self.retry_delay(lapses);
        let (run, rows) = self.run_mut(key);
        run.change_job(rows, job, |open| {
            open.leases.retain(|other| other.id != lease.id);
            (open.lapses, open.not_before) = (lapses, not_before);
        });
        self.changes.jobs = true;
    }

    /// The wait before a flagged job is leased again: one lease term, doubling with each further lapse up
    /// to 64. The jitter separates a job that kills its worker from those that were leased with it.
    fn retry_delay(&mut self, lapses: u32) -> Duration {
        let Some(doublings) = lapses.checked_sub(FLAGGED_LAPSES) else { return Duration::ZERO };
        (self.term * (1 << doublings.min(6))).mul_f64(self.rng.random_range(1.0..1.5))
    }
}

pub(super) fn version_refusal(run: &Run, worker: &Worker) -> String {
    let (needed, (oldest, newest)) = (run.row.plan_version, worker.plan_versions().into_inner());
    let remedy = if needed > newest {
        "upgrade the worker"
    } else {
        "upgrade the coordinator and start a new run, or finish this one with an older worker"
    };
    format!(
        "run {} has plan version {needed}, and this worker counts {oldest} to {newest}: {remedy}",
        run.row.id
    )
}
