//! Chooses jobs for a worker, and grants, renews and expires their leases.
//!
//! A *straggler* is a job that has been leased for far longer than usual. An idle worker gets a
//! *copy* of it, which is a second lease, and the first result closes the job.

use std::collections::BTreeSet;
use std::time::Duration;

use nqueens_ledger::Voters;
use nqueens_proto::limits::MAX_HELD;
use rand::Rng;

use super::calls::{Idle, LeaseRef, Offer, Progress};
use super::clock::Clock;
use super::fleet::{Fleet, Worker};
use super::open::FLAGGED_LAPSES;
use super::run::Run;
use super::runs::Runs;
use super::trust::{self, Bar};
use crate::error::Error;
use crate::report::forecast::Pace;
use crate::store::ids::{JobId, LeaseId, RunKey, WorkerId};
use crate::store::rows::Rows;
use crate::store::stored::{Lease, Need};

/// No job counts as a straggler before this time, since a copy would save less than it costs.
const MIN_STRAGGLER_AGE: Duration = Duration::from_millis(250);

/// A validated request for jobs. Pass it to [`Queue::lease`](super::Queue::lease) as often as
/// needed, until there is a job.
#[derive(Clone, Copy)]
pub struct CheckedRequest {
    pub(super) worker: WorkerId,
    pub(super) max_jobs: usize,
    pub(super) sizing: Sizing,
}

/// Which run's jobs a worker had in mind when it chose how many to ask for.
#[derive(Clone, Copy)]
pub enum Sizing {
    Any,
    /// Only this run's. `None` if the worker named a run that the coordinator does not have.
    Only(Option<RunKey>),
}

impl CheckedRequest {
    fn max_jobs_of(&self, run: RunKey) -> usize {
        match self.sizing {
            Sizing::Only(sized_for) if sized_for != Some(run) => 1,
            _ => self.max_jobs,
        }
    }
}

/// Fails if some run is running, but the worker supports the plan version of no running run.
pub fn check_versions(runs: &Runs, worker: &Worker) -> Result<(), Error> {
    let mut running = runs.by_priority().filter(|run| run.is_running());
    let fits_any = running
        .clone()
        .any(|run| check_version(run, worker).is_ok());
    match running.next() {
        Some(run) if !fits_any => check_version(run, worker).map_err(Error::Refused),
        _ => Ok(()),
    }
}

/// Fails if the worker does not support the run's plan version, and says which side to upgrade.
pub fn check_version(run: &Run, worker: &Worker) -> Result<(), String> {
    let needed = run.row.plan_version;
    let (oldest, newest) = worker.row.plan_versions;
    let remedy = if needed > newest {
        "upgrade the worker"
    } else if needed < oldest {
        "upgrade the coordinator and start a new run, or finish this one with an older worker"
    } else {
        return Ok(());
    };

    let id = &run.row.id;
    Err(format!(
        "run {id} has plan version {needed}, and this worker supports {oldest} to {newest}: {remedy}"
    ))
}

/// Chooses jobs of one run for the worker. Free jobs of any run come before copies of stragglers.
pub fn pick_jobs(
    runs: &Runs,
    fleet: &Fleet,
    clock: Clock,
    poll: CheckedRequest,
) -> Option<(RunKey, Vec<JobId>)> {
    let worker = &fleet.workers[&poll.worker];
    let held: usize = runs
        .iter()
        .filter_map(|run| run.open.held.get(&poll.worker))
        .map(BTreeSet::len)
        .sum();
    let room = MAX_HELD.saturating_sub(held);

    // A run that is importing gives no jobs, since the ledger may have those very jobs.
    let pickers = runs
        .by_priority()
        .filter(|run| {
            run.is_running() && run.row.pending.imports.is_empty() && worker.can_count(run)
        })
        .map(|run| JobPicker::new(run, fleet, worker));

    for picker in pickers.clone() {
        let limit = poll.max_jobs_of(picker.run.key).min(room);
        let jobs = picker.free_jobs(clock, limit);
        if !jobs.is_empty() {
            return Some((picker.run.key, jobs));
        }
    }

    // A copy helps only if it starts at once.
    let idle_threads = (worker.row.threads as usize).saturating_sub(held);
    for picker in pickers {
        let limit = poll.max_jobs_of(picker.run.key).min(room).min(idle_threads);
        let jobs = picker.stragglers(poll.worker, clock, limit);
        if !jobs.is_empty() {
            return Some((picker.run.key, jobs));
        }
    }
    None
}

/// Decides which jobs of one run one worker may take.
pub struct JobPicker<'a> {
    run: &'a Run,
    worker: &'a Worker,
    bar: Bar,
    /// Whether no other host could audit the worker's counts.
    is_alone: bool,
    /// Whether jobs still wait for the worker's host.
    is_reliable: bool,
    /// Whether the worker is a GPU that must leave the audits of GPU counts to an active CPU
    /// worker.
    yields_to_cpu: bool,
}

impl<'a> JobPicker<'a> {
    pub fn new(run: &'a Run, fleet: &Fleet, worker: &'a Worker) -> Self {
        let own = Voters {
            hosts: [worker.row.source.host.clone()].into(),
            differ: false,
        };

        Self {
            run,
            worker,
            bar: run.bar(&worker.row.source),
            is_alone: !fleet.has_host_for(run, &own),
            is_reliable: fleet.is_reliable(&worker.row.source.host),
            yields_to_cpu: worker.row.source.is_gpu() && fleet.has_cpu_for(run),
        }
    }

    pub fn may_take(&self, need: &Need) -> bool {
        !(need.prefers_cpu && self.yields_to_cpu)
            && trust::may_take(need, &self.worker.row.source.host, self.bar, self.is_alone)
    }

    /// Up to `limit` jobs that nobody holds: open jobs first, and then unissued ones.
    fn free_jobs(&self, clock: Clock, limit: usize) -> Vec<JobId> {
        // Healthy workers get the first pick of the jobs that have lapsed.
        // A host that jobs no longer wait for comes last, so that it cannot starve one that they wait for.
        let handicap = if !self.is_reliable {
            clock.term
        } else if self.worker.stuck {
            clock.term / 2
        } else {
            Duration::ZERO
        };

        let until = clock.now.saturating_sub(handicap);
        let open = self.run.open.free.due(until, |need| self.may_take(need));

        let takes_fresh = self.bar == Bar::None && self.run.has_room_for_extra_counts();
        let fresh = self.run.fresh_jobs().take_while(|_| takes_fresh);
        open.chain(fresh).take(limit).collect()
    }

    /// The jobs that other workers have had for twice the usual time.
    fn stragglers(&self, id: WorkerId, clock: Clock, limit: usize) -> Vec<JobId> {
        let Some(usual) = self.run.mean_job_time() else {
            return Vec::new();
        };

        let overdue_after = usual.saturating_mul(2).max(MIN_STRAGGLER_AGE);
        let Some(leased_by) = clock.now.checked_sub(overdue_after) else {
            return Vec::new();
        };

        let own = self.run.open.held.get(&id);
        let late = self
            .run
            .open
            .copyable
            .due(leased_by, |need| self.may_take(need));
        late.filter(|job| own.is_none_or(|own| !own.contains(job)))
            .take(limit)
            .collect()
    }
}

/// Leases these jobs to the worker.
pub fn grant(
    run: &mut Run,
    rows: &mut Rows,
    id: WorkerId,
    worker: &mut Worker,
    jobs: Vec<JobId>,
    now: Duration,
    rng: &mut impl Rng,
) -> Offer {
    if worker.run != Some(run.key) {
        worker.run = Some(run.key);
        worker.pace = Pace::default();
    }

    let mut leases = Vec::new();
    for job in jobs {
        let lease = Lease {
            id: LeaseId(rng.random()),
            worker: id,
            granted: now,
            renewed: now,
            steps: None,
        };
        tracing::debug!(run = run.row.id, %job, worker = worker.row.source.worker, "job leased");
        run.change_job(rows, job, |open| open.leases.push(lease));
        leases.push(LeaseRef {
            id: lease.id.0,
            run: run.row.id.clone(),
            job: job.0,
        });
    }

    let board = Box::new(run.board);
    Offer::Jobs {
        leases,
        board,
        method: run.method,
        jobs: run.row.jobs,
        plan_version: run.row.plan_version,
    }
}

/// Why the worker gets no job, given that [`pick_jobs`] has found none.
pub fn idle_reason(runs: &Runs, worker: &Worker) -> Idle {
    if runs.iter().next().is_none() {
        Idle::NoRuns
    } else if runs.iter().all(Run::has_ended) {
        Idle::Done
    } else if runs
        .iter()
        .all(|run| run.has_ended() || run.is_stopped_by_budget())
    {
        Idle::BudgetSpent
    } else if is_shut_out(runs, worker) {
        Idle::ShutOut
    } else if runs
        .iter()
        .any(|run| run.is_running() && worker.has_method(run.method))
    {
        Idle::NoFreeJob
    } else if runs.iter().any(Run::is_running) {
        Idle::NotStars
    } else {
        Idle::Paused
    }
}

/// Whether the worker is barred from every running run, or from every run if none is running.
pub fn is_shut_out(runs: &Runs, worker: &Worker) -> bool {
    let any_running = runs.iter().any(Run::is_running);
    let mut relevant = runs
        .iter()
        .filter(|run| !any_running || run.is_running())
        .peekable();
    relevant.peek().is_some() && relevant.all(|run| run.bar(&worker.row.source) != Bar::None)
}

/// Renews each lease whose job has made progress. If any has, or the worker `has_reported` since
/// its last heartbeat, the worker is not hung, so the leases of its waiting jobs are renewed too.
/// Returns whether the worker has shown such progress.
pub fn renew(runs: &mut Runs, held: &[Progress], has_reported: bool, now: Duration) -> bool {
    let mut has_progress = has_reported;
    for progress in held {
        if let Some(lease) = find_lease(runs, &progress.lease)
            && progress.steps > lease.steps
        {
            lease.steps = progress.steps;
            lease.renewed = now;
            has_progress = true;
        }
    }

    if !has_progress {
        return false;
    }

    for progress in held {
        if progress.steps.is_none()
            && let Some(lease) = find_lease(runs, &progress.lease)
        {
            lease.renewed = now;
        }
    }
    true
}

/// The lease that a worker has named, unless it has ended.
pub fn find_lease<'a>(runs: &'a mut Runs, named: &LeaseRef) -> Option<&'a mut Lease> {
    let key = runs.key_of(&named.run)?;
    runs.get_mut(key)
        .open
        .lease_mut(JobId(named.job), LeaseId(named.id))
}

/// Expires the leases that have not been renewed for a term. Returns whether there were any.
pub fn lapse_overdue(
    runs: &mut Runs,
    fleet: &mut Fleet,
    rows: &mut Rows,
    clock: Clock,
    rng: &mut impl Rng,
) -> bool {
    let mut holders = BTreeSet::new();
    for run in runs.iter_mut() {
        for (job, lease) in overdue_leases(run, clock) {
            holders.insert(lease.worker);
            note_lapse(run, job, fleet.workers.get_mut(&lease.worker));
            let lapses = run.open.jobs()[&job].lapses.saturating_add(1);
            if lapses >= FLAGGED_LAPSES {
                tracing::warn!(run = run.row.id, %job, lapses, "job keeps lapsing, and is retried after a delay");
            }
            let not_before = clock.now + retry_delay(lapses, clock.term, rng);
            run.change_job(rows, job, |open| {
                open.leases.retain(|other| other.id != lease.id);
                open.lapses = lapses;
                open.not_before = not_before;
            });
        }
    }

    // Each host gets one lapse, however many of its leases have expired.
    let workers = holders.iter().filter_map(|id| fleet.workers.get(id));
    for host in BTreeSet::from_iter(workers.map(|worker| worker.row.source.host.clone())) {
        *fleet.host_lapses.entry(host).or_default() += 1;
    }
    !holders.is_empty()
}

/// The run's leases that have not been renewed for a term, in order of their jobs.
fn overdue_leases(run: &Run, clock: Clock) -> Vec<(JobId, Lease)> {
    let mut overdue = Vec::new();
    for &job in run.open.held.values().flatten() {
        for &lease in &run.open.jobs()[&job].leases {
            if clock.now - lease.renewed > clock.term {
                overdue.push((job, lease));
            }
        }
    }

    // A job with a copy is listed under both of its holders.
    overdue.sort_by_key(|(job, lease)| (*job, lease.id.0));
    overdue.dedup_by_key(|(_, lease)| lease.id);
    overdue
}

/// Counts a lapse against the worker. Logs only its first lapse since its last result, so that a
/// dead worker gives one line however many jobs it held.
fn note_lapse(run: &Run, job: JobId, worker: Option<&mut Worker>) {
    let Some(worker) = worker else { return };
    worker.row.lapses += 1;
    if !worker.stuck {
        worker.stuck = true;
        tracing::warn!(run = run.row.id, %job, worker = worker.row.source.worker, "lease lapsed");
    }
}

/// The wait before a flagged job is leased again: one lease term, doubling with each further lapse
/// up to 64. The jitter separates a job that kills its worker from those that were leased with it.
fn retry_delay(lapses: u32, term: Duration, rng: &mut impl Rng) -> Duration {
    let Some(doublings) = lapses.checked_sub(FLAGGED_LAPSES) else {
        return Duration::ZERO;
    };
    (term * (1 << doublings.min(6))).mul_f64(rng.random_range(1.0..1.5))
}
