//! Builds the status. The cost grows with the workers and the open jobs, never with the finished
//! jobs.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_ledger::{Count, Source, Subject};
use nqueens_proto::status::{
    self, Audits, Conflicts, Connection, FlaggedJob, HostCheck, JobMap, Jobs, LISTED_JOBS, Problem,
    ShardPlace, Status, Trouble,
};
use sha2::{Digest, Sha256};

use super::clock::Clock;
use super::fleet::{Fleet, Worker};
use super::leases::{JobPicker, is_shut_out};
use super::results::tie_breaks;
use super::run::Run;
use super::runs::Runs;
use super::sweep;
use super::trust::Bar;
use crate::report::forecast::{Outlook, Pace};
use crate::report::waiting::{self, RunFacts};
use crate::report::{board_summary, problems};
use crate::store::ids::{JobId, WorkerId};
use crate::store::stored::{Need, Reason, State};

/// Jobs differ so widely in size that a smaller sample gives only a rough time left.
const FAIR_SAMPLE: u64 = 30;

/// The parts of a queue that its status is read from.
pub struct View<'a> {
    pub runs: &'a Runs,
    pub fleet: &'a Fleet,
    pub own_source: &'a Source,
    pub clock: Clock,
}

impl View<'_> {
    pub fn status(&self) -> Status {
        // For each worker: the first run in which it holds jobs, and how many it holds in all runs.
        let mut holdings = BTreeMap::new();
        for run in self.runs.iter() {
            for (worker, jobs) in &run.open.held {
                let (_, held) = holdings.entry(worker).or_insert((&run.row.id, 0));
                *held += jobs.len() as u64;
            }
        }

        let workers = self
            .fleet
            .workers
            .iter()
            .map(|(id, worker)| self.worker(*id, worker, holdings.get(id)));
        let shut_out = BTreeSet::from_iter(self.runs.iter().flat_map(shut_out));
        let mut status = Status {
            version: crate::VERSION.into(),
            taken_at: self.clock.date(),
            runs: self.runs.iter().map(|run| self.run(run)).collect(),
            workers: workers.collect(),
            shut_out: shut_out.into_iter().cloned().collect(),
            ..Status::default()
        };

        let uncancelled = self.runs.iter().filter(|run| !run.is_cancelled());
        status.problems = problems::find(&status, uncancelled.flat_map(own_problems));
        status
    }

    pub fn run(&self, run: &Run) -> status::Run {
        let row = &run.row;
        let summary = &row.summary;
        let outlook = self.outlook(run);
        let map = job_map(run);
        let leased = map.leased.iter().sum();
        let pending = run.job_count() - summary.counted - leased;
        let flagged = run.open.flagged.iter().map(|job| FlaggedJob {
            job: job.0,
            lapses: run.open.jobs()[job].lapses,
        });
        let host_checks = run.checked_hosts().map(|(host, figures)| HostCheck {
            host: host.clone(),
            jobs: figures.jobs,
            checked: figures.checked,
            differ: figures.differ,
        });
        let mut status = status::Run {
            id: row.id.clone(),
            n: run.board.n() as u32,
            full_board: run.board.is_full(),
            board: board_summary::of(&run.board),
            shard: run.shard.as_ref().map(|shard| ShardPlace {
                name: shard.to_string(),
                index: shard.index(),
                of: shard.of(),
                first_job: run.first_job(),
            }),
            method: run.method.to_string(),
            plan_version: row.plan_version,
            state: run.state(),
            queued: self.is_queued(run),
            activity: None,
            waits_for: Vec::new(),
            waits_for_silent: self.held_by_silent(run),
            blocked: self.why_blocked(run),
            priority: row.priority,
            submitted_at: row.submitted_at,
            ended_at: self.ended_at(run),
            last_result_at: row.last_result_at,
            jobs: Jobs {
                total: run.job_count(),
                done: summary.counted,
                leased,
                pending,
            },
            counts: summary.counts,
            solutions: Count(summary.sum),
            total: run.total().map(Count),
            eta_seconds: outlook.map(|outlook| outlook.eta_seconds),
            eta_is_rough: outlook.is_some()
                && run.forecast.sample().jobs() < FAIR_SAMPLE.min(run.job_count() / 2),
            jobs_per_second: outlook.map(|outlook| outlook.jobs_per_second),
            projected: run
                .forecast
                .projection(row.jobs, summary.sum)
                .filter(|_| !run.is_counted()),
            core_seconds: summary.micros as f64 / 1e6,
            gpu_seconds: summary.gpu_micros as f64 / 1e6,
            budget: row.budget,
            stopped_by_budget: run.is_stopped_by_budget(),
            audits: Audits {
                share: run.policy.audit,
                confirmed: summary.confirmed + summary.decided_by_one_host.values().sum::<u64>(),
                open: summary.audits_due + run.open.count(Reason::OtherHost),
            },
            confirmed_by_other_host: summary.confirmed,
            rechecks: rechecks(run),
            host_checks: host_checks.collect(),
            conflicts: Conflicts {
                open: summary.conflicts,
                settled: summary.replaced,
            },
            flagged: run.open.flagged.len() as u64,
            flagged_jobs: flagged.take(LISTED_JOBS).collect(),
            checks: run.checks(),
            history: row.history.clone(),
            map,
        };

        let work = self.work(run);
        status.activity = waiting::activity(&status, work).map(String::from);
        status.waits_for = waiting::waits_for(&status, work);
        status
    }

    fn ended_at(&self, run: &Run) -> Option<u64> {
        if let State::Cancelled { at } = run.row.state {
            return Some(at);
        }

        // A run that has only just finished gets its time when it is next saved.
        let finished_at = run.row.finished_at.unwrap_or(self.clock.date());
        run.has_ended().then_some(finished_at)
    }

    /// What the run is doing, from which the status words its activity.
    fn work(&self, run: &Run) -> RunFacts {
        RunFacts {
            has_worker: self.working_on(run).next().is_some(),
            has_tie_break: self.has_tie_break(run),
            is_reviewing: run.row.pending.sweep.is_some() || run.importing.is_some(),
            doubted: run.row.summary.doubted,
            on_suspects: resting_on_suspects(run),
            for_balance: run.open.count(Reason::Balance),
            for_new_host: run.open.count(Reason::OtherHost),
        }
    }

    /// The workers that hold jobs of the run and are in no trouble.
    fn working_on(&self, run: &Run) -> impl Iterator<Item = &Worker> {
        let holders = run
            .open
            .held
            .keys()
            .filter_map(|id| self.fleet.workers.get(id));
        holders.filter(|worker| self.trouble(worker).is_none())
    }

    /// Whether the run waits behind another that has higher priority, or was submitted earlier.
    fn is_queued(&self, run: &Run) -> bool {
        let mut ahead = self
            .runs
            .by_priority()
            .take_while(|other| other.key != run.key);
        run.is_running() && run.open.held.is_empty() && ahead.any(has_unissued_jobs)
    }

    /// How many of the run's jobs silent workers hold. It is 0 while the run has unissued jobs,
    /// since the run is not waiting for those workers yet.
    fn held_by_silent(&self, run: &Run) -> u64 {
        if !run.is_running() || has_unissued_jobs(run) {
            return 0;
        }

        let mut held = 0;
        for (id, jobs) in &run.open.held {
            if let Some(worker) = self.fleet.workers.get(id)
                && self.trouble(worker) == Some(Trouble::Silent)
            {
                held += jobs.len() as u64;
            }
        }
        held
    }

    /// Why the run cannot go on without an operator: an import was interrupted, or there are active
    /// workers but none may count any job that is left.
    fn why_blocked(&self, run: &Run) -> Option<String> {
        let pending = &run.row.pending;
        if !run.is_running() || !run.open.held.is_empty() || pending.sweep.is_some() {
            return None;
        }

        if let Some(ledger) = pending.imports.first() {
            return run
                .importing
                .is_none()
                .then(|| problems::unfinished_import(ledger));
        }

        let first_worker = self.fleet.reliable_for(run).next()?;
        let opens_more = pending.backlog.is_some() && sweep::has_room(run);
        if opens_more || self.any_worker_may_count(run) || self.has_tie_break(run) {
            return None;
        }

        let is_barred = |worker: &Worker| run.bar(&worker.row.source) != Bar::None;
        if self.fleet.reliable_for(run).all(is_barred) {
            return Some(problems::all_shut_out(readmit_name(
                run,
                &first_worker.row.source,
            )));
        }

        let (_, jobs) = run.open.by_need.first_key_value()?;
        Some(problems::undecided(&run.row.id, jobs.first()?.0))
    }

    /// Whether a reliable worker may take any of the counts that the run needs.
    fn any_worker_may_count(&self, run: &Run) -> bool {
        let first_count = Need::default();
        let mut needs = Vec::from_iter(run.open.by_need.keys());
        if run.row.summary.counted < run.job_count() && run.has_room_for_extra_counts() {
            needs.push(&first_count);
        }

        self.fleet.reliable_for(run).any(|worker| {
            let picker = JobPicker::new(run, self.fleet, worker);
            needs.iter().any(|need| picker.may_take(need))
        })
    }

    fn has_tie_break(&self, run: &Run) -> bool {
        tie_breaks(run, self.fleet, self.own_source)
            .next()
            .is_some()
    }

    /// The estimated time left and rate of a running run.
    fn outlook(&self, run: &Run) -> Option<Outlook> {
        // A worker's pace is for the run of its latest lease.
        let unknown = Pace::default();
        let paces = self.working_on(run).map(|worker| {
            let pace = if worker.run == Some(run.key) {
                &worker.pace
            } else {
                &unknown
            };
            (pace, worker.row.threads)
        });
        let summary = &run.row.summary;
        let first_counts = (run.job_count() - summary.counted) as f64 * (1.0 + run.policy.audit);
        let further_counts = (summary.audits_due + rechecks(run)).max(run.open.extra_counts as u64);
        run.forecast
            .outlook(first_counts + further_counts as f64, paces)
            .filter(|_| run.is_running())
    }

    fn worker(
        &self,
        id: WorkerId,
        worker: &Worker,
        holding: Option<&(&String, u64)>,
    ) -> status::Worker {
        let source = &worker.row.source;
        status::Worker {
            // The id itself would let any reader impersonate the worker.
            id: format!("{:.12x}", Sha256::digest(id.0.to_le_bytes())),
            name: source.worker.clone(),
            host: source.host.clone(),
            version: source.program_version.clone(),
            kernel: source.kernel.clone(),
            threads: worker.row.threads,
            run: holding.map(|&(run, _)| run.clone()),
            jobs_leased: holding.map_or(0, |&(_, jobs)| jobs),
            jobs_done: worker.row.jobs_done,
            jobs_per_second: worker.pace.jobs_per_second(),
            last_contact_seconds: worker.silence(self.clock.now).as_millis() as f64 / 1e3,
            lapses: worker.row.lapses,
            trouble: self.trouble(worker),
            connection: worker.connection(self.clock.now),
        }
    }

    fn trouble(&self, worker: &Worker) -> Option<Trouble> {
        let Clock { now, term, .. } = self.clock;
        if is_shut_out(self.runs, worker) {
            Some(Trouble::ShutOut)
        } else if worker.is_silent(now, term) || worker.connection(now) != Connection::Open {
            Some(Trouble::Silent)
        } else {
            (worker.stuck && !worker.heard_done).then_some(Trouble::Stuck)
        }
    }
}

fn has_unissued_jobs(run: &Run) -> bool {
    run.is_running() && run.unissued.first().is_some()
}

/// The jobs that want another count because of a doubt, a suspect or the balance.
fn rechecks(run: &Run) -> u64 {
    run.row.summary.doubted + resting_on_suspects(run) + run.open.count(Reason::Balance)
}

/// How many jobs have a value that only a suspect host has counted.
fn resting_on_suspects(run: &Run) -> u64 {
    run.suspects
        .keys()
        .map(|host| run.row.summary.resting_on(host))
        .sum()
}

/// The hosts that have miscounted, and the names that a release before 0.3.0 shut out.
fn shut_out(run: &Run) -> impl Iterator<Item = &String> {
    let names = run
        .policy
        .open_doubts()
        .filter_map(|(_, about)| match about {
            Subject::Name(name) => Some(name),
            _ => None,
        });
    run.suspects.keys().chain(names)
}

/// The name to give `readmit` in order to let this worker back in.
fn readmit_name<'a>(run: &Run, worker: &'a Source) -> &'a str {
    let by_name = Subject::Name(worker.worker.clone());
    if run.policy.open_doubts().any(|(_, about)| *about == by_name) {
        &worker.worker
    } else {
        &worker.host
    }
}

/// The run's problems that cannot be derived from the rest of the status: miscounts for which no
/// host is suspect, and a failed tie-break.
fn own_problems(run: &Run) -> Vec<Problem> {
    let name = problems::run_name(&run.row.id, run.board.n());
    let losers = run.row.summary.losers.iter();
    let excused = losers.filter(|(host, _)| !run.own_suspects.contains(*host));
    let by_balance = excused
        .flat_map(|(host, losses)| losses.found_by_balance.keys().map(move |&job| (job, host)));
    let old = run
        .policy
        .old_miscounts
        .iter()
        .map(|(job, worker)| (*job, worker));

    let mut found = Vec::new();
    found.extend(problems::miscounts(&name, by_balance.chain(old).collect()));
    if let Some((job, (_, cause))) = run.failed_tie_breaks.first_key_value() {
        found.push(problems::failed_tie_break(&name, job.0, cause));
    }
    found
}

/// The map of which jobs are leased or waiting for their first count, numbered from the run's first
/// job.
fn job_map(run: &Run) -> JobMap {
    let first = run.first_job();
    let span = first..run.end_of_jobs();

    let mut leased = Vec::new();
    let mut waiting = Vec::new();
    for (&JobId(job), open) in run.open.jobs() {
        if open.need.reason != Reason::FirstCount {
            continue;
        }
        if open.leases.is_empty() {
            waiting.push(job..job + 1);
        } else {
            leased.push(job);
        }
    }

    // Jobs outside the run's shard are shown as waiting too.
    let waiting = waiting
        .into_iter()
        .chain(run.unissued.ranges())
        .chain(run.ids.gaps(&span))
        .map(|ids| ids.start - first..ids.end - first);
    let leased = leased.into_iter().map(|job| job - first);
    let cells = span.end - span.start;
    JobMap::new(cells, cells, leased, waiting)
}
