//! Who holds what: choosing jobs for a worker, renewing their leases, and taking them back.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use nqueens_ledger::Voters;
use nqueens_proto::limits::MAX_HELD;
use rand::Rng;

use super::calls::{Idle, LeaseName, Offer, Progress};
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

/// A copy of a job that is younger than this would save less than it costs.
const MIN_STRAGGLE: Duration = Duration::from_millis(250);

/// A request for jobs that has been checked. It may be put to the queue again while it has no answer.
#[derive(Clone, Copy)]
pub struct Poll {
    pub(super) worker: WorkerId,
    pub(super) max_jobs: usize,
    pub(super) sizing: Sizing,
}

/// Which run's jobs a worker had in mind when it chose how many to ask for.
#[derive(Clone, Copy)]
pub enum Sizing {
    Any,
    Only(Option<RunKey>),
}

impl Poll {
    fn max_jobs_of(&self, run: RunKey) -> usize {
        if matches!(self.sizing, Sizing::Only(sized) if sized != Some(run)) {
            1
        } else {
            self.max_jobs
        }
    }
}

/// Fails if runs are running, and the worker can count the plan version of none.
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

pub fn check_version(run: &Run, worker: &Worker) -> Result<(), String> {
    let needed = run.row.plan_version;
    let (oldest, newest) = worker.row.plan_versions;
    let remedy = match needed {
        _ if needed > newest => "upgrade the worker",
        _ if needed < oldest => {
            "upgrade the coordinator and start a new run, or finish this one with an older worker"
        }
        _ => return Ok(()),
    };
    let id = &run.row.id;
    Err(format!(
        "run {id} has plan version {needed}, and this worker counts {oldest} to {newest}: {remedy}"
    ))
}

/// The jobs of one run that the worker gets now, if there are any.
pub fn pick_jobs(
    runs: &Runs,
    fleet: &Fleet,
    clock: Clock,
    poll: Poll,
) -> Option<(RunKey, Vec<JobId>)> {
    let worker = &fleet.workers[&poll.worker];
    let held: usize = runs
        .iter()
        .filter_map(|run| run.open.held.get(&poll.worker))
        .map(BTreeSet::len)
        .sum();
    let room = |run: &Run| poll.max_jobs_of(run.key).min(MAX_HELD.saturating_sub(held));
    // A copy helps only if it starts at once.
    let idle_threads = (worker.row.threads as usize).saturating_sub(held);
    // A ledger that is being imported may have the very jobs that would be given out.
    let has_jobs = |run: &&Run| {
        run.is_running() && run.row.pending.imports.is_empty() && worker.can_count(run)
    };
    let takers = runs
        .by_priority()
        .filter(has_jobs)
        .map(|run| Taker::new(run, fleet, worker));
    let free = takers
        .clone()
        .map(|taker| (taker.run.key, taker.free_jobs(clock, room(taker.run))));
    let copies = takers.map(|taker| {
        let limit = room(taker.run).min(idle_threads);
        (taker.run.key, taker.stragglers(poll.worker, clock, limit))
    });
    free.chain(copies).find(|(_, jobs)| !jobs.is_empty())
}

/// A worker, as one run sees it.
pub struct Taker<'a> {
    run: &'a Run,
    worker: &'a Worker,
    bar: Bar,
    /// Whether no other host could audit its counts.
    is_alone: bool,
    /// Whether it is a GPU, and a processor is there to audit GPUs.
    yields_to_cpu: bool,
}

impl<'a> Taker<'a> {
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
            yields_to_cpu: worker.row.source.is_gpu() && fleet.has_cpu_for(run),
        }
    }

    pub fn may_take(&self, need: &Need) -> bool {
        !(need.prefers_cpu && self.yields_to_cpu)
            && trust::may_take(need, &self.worker.row.source.host, self.bar, self.is_alone)
    }

    fn free_jobs(&self, clock: Clock, limit: usize) -> Vec<JobId> {
        // Healthy workers get the first pick of the jobs that have lapsed.
        let handicap = if self.worker.stuck {
            clock.term / 2
        } else {
            Duration::ZERO
        };
        let again = self
            .run
            .open
            .free
            .due(clock.now.saturating_sub(handicap), |need| {
                self.may_take(need)
            });
        let takes_fresh = self.bar == Bar::None && self.run.has_room_for_checks();
        let fresh = self.run.fresh_jobs().take_while(|_| takes_fresh);
        again.chain(fresh).take(limit).collect()
    }

    /// The jobs that other workers have had for twice the usual time.
    fn stragglers(&self, id: WorkerId, clock: Clock, limit: usize) -> Vec<JobId> {
        let overdue_after = self
            .run
            .usual_time()
            .map(|usual| usual.saturating_mul(2).max(MIN_STRAGGLE));
        let Some(leased_by) = overdue_after.and_then(|after| clock.now.checked_sub(after)) else {
            return Vec::new();
        };
        let own = self.run.open.held.get(&id);
        let late = self
            .run
            .open
            .single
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
    (id, worker): (WorkerId, &mut Worker),
    jobs: Vec<JobId>,
    now: Duration,
    rng: &mut impl Rng,
) -> Offer {
    if worker.run.replace(run.key) != Some(run.key) {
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
        leases.push(LeaseName {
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

/// Whether the worker is barred from every run that has jobs, or if none has, from every run.
pub fn is_shut_out(runs: &Runs, worker: &Worker) -> bool {
    let any_running = runs.iter().any(Run::is_running);
    let mut relevant = runs
        .iter()
        .filter(|run| !any_running || run.is_running())
        .peekable();
    relevant.peek().is_some() && relevant.all(|run| run.bar(&worker.row.source) != Bar::None)
}

/// Renews the leases whose counts have moved. Those that only wait are renewed if any has, or if the worker
/// `has_reported`. Returns whether that is so.
pub fn renew(runs: &mut Runs, held: &[Progress], has_reported: bool, now: Duration) -> bool {
    let mut is_moving = has_reported;
    for Progress { lease, steps } in held {
        if let Some(lease) = find_lease(runs, lease).filter(|lease| *steps > lease.steps) {
            lease.steps = *steps;
            lease.renewed = now;
            is_moving = true;
        }
    }
    for waiting in held
        .iter()
        .filter(|progress| is_moving && progress.steps.is_none())
    {
        if let Some(lease) = find_lease(runs, &waiting.lease) {
            lease.renewed = now;
        }
    }
    is_moving
}

pub fn find_lease<'a>(runs: &'a mut Runs, named: &LeaseName) -> Option<&'a mut Lease> {
    let key = runs.key_of(&named.run)?;
    runs.get_mut(key)
        .open
        .lease_mut(JobId(named.job), LeaseId(named.id))
}

/// Takes back the leases that have not been renewed for a term. Returns whether there were any.
pub fn lapse_overdue(
    runs: &mut Runs,
    fleet: &mut Fleet,
    rows: &mut Rows,
    clock: Clock,
    rng: &mut impl Rng,
) -> bool {
    let mut holders = BTreeSet::new();
    for run in runs.iter_mut() {
        let held = run.open.held.values().flatten();
        let leases = held.flat_map(|&job| {
            run.open.jobs()[&job]
                .leases
                .iter()
                .map(move |&lease| (job, lease))
        });
        let mut overdue =
            Vec::from_iter(leases.filter(|(_, lease)| clock.now - lease.renewed > clock.term));
        // A job with a copy is listed under both of its holders.
        overdue.sort_by_key(|(job, lease)| (*job, lease.id.0));
        overdue.dedup_by_key(|(_, lease)| lease.id);
        for (job, lease) in overdue {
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
    let workers = holders.iter().filter_map(|id| fleet.workers.get(id));
    for host in BTreeSet::from_iter(workers.map(|worker| worker.row.source.host.clone())) {
        *fleet.host_lapses.entry(host).or_default() += 1;
    }
    !holders.is_empty()
}

/// Logs one line for a worker that has gone, however many jobs it held.
fn note_lapse(run: &Run, job: JobId, worker: Option<&mut Worker>) {
    let Some(worker) = worker else { return };
    worker.row.lapses += 1;
    if !mem::replace(&mut worker.stuck, true) {
        tracing::warn!(run = run.row.id, %job, worker = worker.row.source.worker, "lease lapsed");
    }
}

/// The wait before a flagged job is leased again: one lease term, doubling with each further lapse up
/// to 64. The jitter separates a job that kills its worker from those that were leased with it.
fn retry_delay(lapses: u32, term: Duration, rng: &mut impl Rng) -> Duration {
    let Some(doublings) = lapses.checked_sub(FLAGGED_LAPSES) else {
        return Duration::ZERO;
    };
    (term * (1 << doublings.min(6))).mul_f64(rng.random_range(1.0..1.5))
}
