//! What the queue says about itself. The cost grows with the workers and the open jobs, never with
//! the finished ones.

mod board_summary;

use std::collections::BTreeMap;

use nqueens_ledger::Shard;
use nqueens_proto::detailed::{self, Connection, Status};
use nqueens_proto::status::{
    self, Audits, Check, CheckOutcome, Conflicts, Count, FlaggedJob, JobMap, Jobs, LISTED_JOBS, Problem,
    RunState, Trouble,
};
use nqueens_proto::v1;
use sha2::{Digest, Sha256};

use super::fleet::Worker;
use super::ids::WorkerId;
use super::run::Run;
use super::stored::{Need, State};
use super::{Entries, Queue};
use crate::forecast::{Outlook, Pace};
use crate::{Error, RunHeader, checks, problems};

impl Queue {
    pub fn status(&self) -> Status {
        let mut holdings = BTreeMap::new();
        for run in self.runs.values() {
            for (worker, jobs) in &run.open.held {
                holdings.entry(worker).or_insert((&run.row.id, 0)).1 += jobs.len() as u64;
            }
        }
        let describe = |(&id, worker)| self.worker_details(id, worker, holdings.get(&id));
        let mut status = Status::default();
        status.version = crate::VERSION.into();
        status.taken_at = self.wall.as_secs();
        status.runs = self.runs.values().map(|run| self.details(run)).collect();
        status.workers = self.fleet.workers.iter().map(describe).collect();
        status.shut_out = self.fleet.shut_out.iter().cloned().collect();
        status.problems = problems::find(&status, self.runs.values().flat_map(|run| self.own_problems(run)));
        status
    }

    /// The problems of a run that cannot be read off the rest of the status.
    fn own_problems(&self, run: &Run) -> Vec<Problem> {
        let name = problems::run_name(&run.row.id, run.board.n());
        let mut found = Vec::new();
        if !run.row.miscounts.is_empty() && !run.is_cancelled() {
            found.push(problems::miscounts(
                &name,
                run.row.miscounts.iter().map(|it| (it.job.0, it.worker.as_str())),
            ));
        }
        if let Some((job, (_, cause))) = run.unsettled.first_key_value().filter(|_| !run.is_cancelled()) {
            found.push(problems::unsettled(&name, job.0, cause));
        }
        if !run.has_ended() && !run.row.suspects.is_empty() {
            found.push(problems::suspects(
                &name,
                run.row.suspects.iter().flat_map(|it| it.host.clone()).collect(),
            ));
        }
        if run.is_running() {
            let present = self.fleet.workers.values().filter(|worker| !worker.is_silent(self.now, self.term));
            let too_old = present.filter(|worker| !worker.knows(run.method));
            found.extend(problems::too_old(
                &name,
                run.method,
                too_old.map(|worker| worker.row.source.worker.as_str()),
            ));
        }
        found
    }

    pub fn run_status(&self, name: &str) -> Result<status::Run, Error> {
        self.find(name).map(|run| self.describe(run))
    }

    pub fn run_details(&self, name: &str) -> Result<detailed::Run, Error> {
        self.find(name).map(|run| self.details(run))
    }

    pub fn plan_message(&self, name: &str) -> Result<v1::Plan, Error> {
        self.find(name).map(Run::plan_message)
    }

    pub fn headers(&self) -> Vec<RunHeader> {
        self.runs.values().map(|run| self.header_of(run)).collect()
    }

    pub fn shards(&self) -> BTreeMap<String, Shard> {
        self.runs.values().filter_map(|run| Some((run.row.id.clone(), run.shard?))).collect()
    }

    pub fn header(&self, name: &str) -> Result<RunHeader, Error> {
        self.find(name).map(|run| self.header_of(run))
    }

    /// The ledger, unless a recount has yet to strike some of it.
    pub fn entries(&self, name: &str) -> Result<Option<(RunHeader, Entries)>, Error> {
        let run = self.find(name)?;
        Ok(run
            .next_review()
            .is_none()
            .then(|| (self.header_of(run), Entries::new(self.store(), run.key, run.shard))))
    }

    pub(super) fn header_of(&self, run: &Run) -> RunHeader {
        RunHeader {
            id: run.row.id.clone(),
            board: run.board,
            method: run.method,
            jobs: run.row.jobs,
            plan_version: run.row.plan_version,
            audit: run.row.audit,
            priority: run.row.priority,
            state: state_of(run, &checks_of(run)),
            symmetric: run.symmetric(),
            shut_out: self.fleet.shut_out.iter().cloned().collect(),
        }
    }

    fn details(&self, run: &Run) -> detailed::Run {
        let mut details = detailed::Run::from(self.describe(run));
        details.shard = run.shard.map(|shard| detailed::Shard {
            index: shard.index(),
            of: shard.of(),
            first_job: run.ids().start,
        });
        details.board = board_summary::of(&run.board);
        details.confirmed_by_other_host =
            Some(run.row.confirmed - run.row.self_confirmed.values().sum::<u64>());
        let gives_jobs = |run: &Run| run.is_running() && run.unissued.first().is_some();
        let mut ahead = self.order.iter().take_while(|&&key| key != run.key);
        details.queued =
            run.is_running() && run.open.held.is_empty() && ahead.any(|key| gives_jobs(&self.runs[key]));
        if run.is_running() && !gives_jobs(run) {
            let is_silent = |id| {
                self.fleet.workers.get(id).is_some_and(|worker| self.trouble(worker) == Some(Trouble::Silent))
            };
            let held = run.open.held.iter().filter(|(id, _)| is_silent(id));
            details.waits_for_silent = held.map(|(_, jobs)| jobs.len() as u64).sum();
        }
        details
    }

    fn describe(&self, run: &Run) -> status::Run {
        let (row, open, checks, outlook) = (&run.row, &run.open, checks_of(run), self.outlook(run));
        let map = map_of(run);
        let leased = map.leased.iter().sum();
        let flagged =
            open.flagged.iter().map(|&job| FlaggedJob { job: job.0, lapses: open.jobs()[&job].lapses });
        // A struck job stays in the sample, as a count of 0, until it is counted again.
        let sample_is_whole =
            run.unissued.first().is_none_or(|job| job >= run.ids().start + run.forecast.sample().jobs());
        status::Run {
            id: row.id.clone(),
            n: run.board.n() as u32,
            full_board: run.board.is_full(),
            method: run.method.to_string(),
            plan_version: row.plan_version,
            state: state_of(run, &checks),
            priority: row.priority,
            submitted_at: row.submitted_at,
            ended_at: run.has_ended().then_some(match row.state {
                State::Finished { at } | State::Cancelled { at } => at,
                State::Running | State::Paused => self.wall.as_secs(),
            }),
            last_result_at: row.last_result_at,
            jobs: Jobs {
                total: run.job_count(),
                done: row.done,
                leased,
                pending: run.job_count() - row.done - leased,
            },
            solutions: Count(row.sum),
            total: run.total().map(Count),
            eta_seconds: outlook.map(|outlook| outlook.eta_seconds),
            jobs_per_second: outlook.map(|outlook| outlook.jobs_per_second),
            projected: run
                .forecast
                .projection(row.jobs, row.sum)
                .filter(|_| sample_is_whole && !run.is_complete()),
            core_seconds: row.micros as f64 / 1e6,
            audits: Audits { share: row.audit, confirmed: row.confirmed, open: open.audits.len() as u64 },
            conflicts: Conflicts { open: open.conflicts.len() as u64, settled: row.settled },
            flagged: open.flagged.len() as u64,
            flagged_jobs: flagged.take(LISTED_JOBS).collect(),
            checks,
            history: row.history.clone(),
            map,
        }
    }

    fn outlook(&self, run: &Run) -> Option<Outlook> {
        let holders = run.open.held.keys().filter_map(|id| self.fleet.workers.get(id));
        let working = holders.filter(|worker| self.trouble(worker).is_none());
        // A worker's pace is for the run of its latest lease.
        let unknown = Pace::default();
        let paces = working.map(|worker| {
            (if worker.run == Some(run.key) { &worker.pace } else { &unknown }, worker.row.threads)
        });
        let left = (run.job_count() - run.row.done) as f64 * (1.0 + run.row.audit)
            + (run.open.audits.len() + run.open.rechecks.len()) as f64;
        run.forecast.outlook(left, paces).filter(|_| run.is_running())
    }

    fn worker_details(
        &self,
        id: WorkerId,
        worker: &Worker,
        holding: Option<&(&String, u64)>,
    ) -> detailed::Worker {
        let source = &worker.row.source;
        let mut details = detailed::Worker::from(status::Worker {
            name: source.worker.clone(),
            host: source.host.clone(),
            version: source.program_version.clone(),
            kernel: source.kernel.clone(),
            threads: worker.row.threads,
            run: holding.map(|&(run, _)| run.clone()),
            jobs_leased: holding.map_or(0, |&(_, jobs)| jobs),
            jobs_done: worker.row.jobs_done,
            jobs_per_second: worker.pace.jobs_per_second(),
            last_contact_seconds: worker.silence(self.now).as_millis() as f64 / 1e3,
            lapses: worker.row.lapses,
            trouble: self.trouble(worker),
        });
        // The id itself would let any reader pass for the worker.
        details.id = format!("{:.12x}", Sha256::digest(id.0.to_le_bytes()));
        details.connection = worker.connection(self.now);
        details
    }

    fn trouble(&self, worker: &Worker) -> Option<Trouble> {
        if self.is_barred(&worker.row.source) {
            Some(Trouble::ShutOut)
        } else if worker.is_silent(self.now, self.term) || worker.connection(self.now) != Connection::Open {
            Some(Trouble::Silent)
        } else {
            (worker.stuck && !worker.heard_done).then_some(Trouble::Stuck)
        }
    }
}

fn checks_of(run: &Run) -> Vec<Check> {
    let of_total = run.total().map(|total| checks::check(&run.board, total, run.symmetric()));
    let second_host = checks::second_host(run.row.self_confirmed.values().sum(), run.row.confirmed);
    of_total.into_iter().flatten().chain(run.balance_check()).chain(second_host).collect()
}

fn state_of(run: &Run, checks: &[Check]) -> RunState {
    match run.row.state {
        State::Cancelled { .. } => RunState::Cancelled,
        _ if checks.iter().any(|check| check.outcome == CheckOutcome::Failed) => RunState::Failed,
        _ if run.is_complete() => RunState::Done,
        State::Paused => RunState::Paused,
        State::Running | State::Finished { .. } => RunState::Running,
    }
}

fn map_of(run: &Run) -> JobMap {
    let uncounted = |leased: bool| {
        let jobs = run.open.jobs().iter();
        jobs.filter(move |(_, open)| open.need == Need::Count && open.leases.is_empty() != leased)
            .map(|(job, _)| job.0)
    };
    let waiting = uncounted(false).map(|job| job..job + 1).chain(run.unissued.ranges());
    let first = run.ids().start;
    let waiting = waiting.map(|ids| ids.start - first..ids.end - first);
    JobMap::new(run.job_count(), run.job_count(), uncounted(true).map(|job| job - first), waiting)
}
