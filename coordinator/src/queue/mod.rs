//! The queue: a state machine with no sockets, threads or clock.
//!
//! [`Queue`] has every event. It hands each to a part with one job: `leases` chooses and renews, `results`
//! makes counts, `doubts` raises and ends doubts. `review` then draws the consequences, by the rules in
//! `trust`, and `sweep` applies them to stored records. The state is the `runs` and the `fleet`.
//!
//! A job of a `run` is in one of these states:
//!
//! ```text
//! unissued ──lease──► open, with no count ──result──► counted ◄──────────────┐
//!                        ▲      │ lapse                  │ audit, doubt,     │ result
//!                        └──────┘                        ▼ conflict, ...     │
//!                                                     open, for another count
//! ```

pub mod calls;
mod clock;
mod doubts;
mod fleet;
mod leases;
mod migrate;
mod open;
mod results;
mod review;
mod run;
mod runs;
mod status;
mod sweep;
#[cfg(test)]
mod tests;
mod tracked;
mod trust;
mod unissued;

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use nqueens_ledger::{Doubt, Policy, Record, RunHeader, RunState, Source, Subject};
use nqueens_proto::Budget;
use nqueens_proto::limits::{MAX_BATCH, MAX_HELD};
use nqueens_proto::status::Status;
use nqueens_search::{Plan, Symmetric, Tally};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::calls::{Caller, Idle, JobRequest, JobResult, LeaseName, Offer, Progress, Refusal};
use self::clock::Clock;
use self::fleet::Fleet;
pub use self::leases::Poll;
use self::leases::Sizing;
pub use self::results::TieBreak;
use self::run::Run;
use self::runs::Runs;
use self::status::View;
use crate::config::{Config, Submission};
use crate::error::Error;
use crate::store::ids::{JobId, WorkerId};
use crate::store::records::Records;
use crate::store::rows::Rows;
use crate::store::stored::{Revisions, State};
use crate::store::{Batch, Store};

/// What has happened that somebody may be waiting for.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    /// A run was added or changed its state, or has a new conflict, suspect or finished sweep.
    pub runs: bool,
    /// A job may be free that was not.
    pub jobs: bool,
}

/// What a backup needs to know of a run.
pub struct LedgerState {
    pub id: String,
    pub revisions: Revisions,
    pub submitted_at: u64,
    pub has_ended: bool,
    /// The counts of all jobs.
    pub counts: u64,
}

/// Every run and worker of a coordinator.
///
/// Its driver repeats these steps:
///
/// 1. [`advance`](Self::advance) the time.
/// 2. Put events and questions to it, and hold back their replies.
/// 3. Let it [`step_background`](Self::step_background).
/// 4. Commit [`take_writes`](Self::take_writes), and only then send the replies. That one rule makes every
///    promise durable.
///
/// Wherever a method takes a run's `name`, that is its id, its n if that is unambiguous, or an empty string
/// for the only run. An event that names a run returns its id.
pub struct Queue {
    clock: Clock,
    next_expiry: Duration,
    default_audit: f64,
    /// What the coordinator's own counts are recorded under.
    own_source: Arc<Source>,
    rng: SmallRng,
    rows: Rows,
    runs: Runs,
    fleet: Fleet,
    changes: Changes,
}

impl Queue {
    // Driving it.

    /// The queue that the store holds, which may be an empty one. An older format is migrated first.
    pub fn load(
        store: Arc<Store>,
        config: &Config,
        wall: Duration,
        seed: u64,
    ) -> Result<Self, Error> {
        migrate::migrate(&store)?;
        let rows = Rows::new(store)?;
        let term = config.lease.clamp(
            Duration::from_millis(100),
            Duration::from_secs(u32::MAX.into()),
        );
        let mut queue = Self {
            clock: Clock {
                term,
                wall,
                now: Duration::ZERO,
            },
            next_expiry: Duration::ZERO,
            default_audit: config.audit,
            own_source: Arc::new(config.own_source()),
            rng: SmallRng::seed_from_u64(seed),
            runs: Runs::load(&rows)?,
            fleet: Fleet::load(&rows)?,
            rows,
            changes: Changes::default(),
        };
        if !config.keep_leases {
            let holders = queue.runs.iter().flat_map(|run| run.open.held.keys());
            for worker in Vec::from_iter(holders.chain(queue.fleet.workers.keys()).copied()) {
                queue.forget(worker);
            }
        }
        queue.review();
        Ok(queue)
    }

    /// How long a lease lasts unless it is renewed.
    pub fn term(&self) -> Duration {
        self.clock.term
    }

    /// The longest that the driver may wait between calls of [`advance`](Self::advance).
    pub fn tick(&self) -> Duration {
        (self.clock.term / 8).min(Duration::from_millis(250))
    }

    /// Moves on to this time since the Unix epoch.
    pub fn advance(&mut self, wall: Duration) {
        self.clock.advance(wall);
        let Self {
            runs,
            fleet,
            rows,
            rng,
            clock,
            ..
        } = self;
        if clock.now >= self.next_expiry {
            self.next_expiry = clock.now + clock.term / 8;
            self.changes.jobs |= leases::lapse_overdue(runs, fleet, rows, *clock, rng);
            fleet.age(rows, clock.now, clock.term);
            self.review();
        }
    }

    /// Takes one run's sweep a step further. Returns whether there was one.
    pub fn step_background(&mut self) -> bool {
        let Some(run) = self
            .runs
            .iter_mut()
            .find_map(|run| sweep::step(run, &mut self.rows).then_some(run))
        else {
            return false;
        };
        self.changes.runs |= run.row.pending.sweep.is_none();
        self.changes.jobs = true;
        self.review();
        true
    }

    /// Whether the next batch is as large as one should be.
    pub fn has_many_writes(&self) -> bool {
        self.rows.pending()
            + self
                .runs
                .iter()
                .map(|run| run.open.unsaved.len())
                .sum::<usize>()
            >= 1024
    }

    /// Everything that has changed since the last call. An error means that the queue has acted on a
    /// failed read and must be dropped, with its replies.
    pub fn take_writes(&mut self) -> Result<Batch, Error> {
        for run in self.runs.iter_mut().filter(|run| run.is_unsaved()) {
            run.save(&mut self.rows, self.clock.date());
            self.changes.runs |= announce_state(run);
        }
        self.rows.take_writes()
    }

    /// Notes damage that was found outside the queue. The next [`take_writes`](Self::take_writes) fails with it.
    pub fn fail(&mut self, error: Error) -> Error {
        self.rows.fail_batch::<()>(error.clone());
        error
    }

    pub fn take_changes(&mut self) -> Changes {
        mem::take(&mut self.changes)
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.rows.store
    }

    /// Carries on with a copy of the store. No writes may be pending.
    pub fn move_to(&mut self, store: Arc<Store>) {
        self.rows.store = store;
        self.changes.runs = true;
    }

    fn review(&mut self) {
        if review::review(
            &mut self.runs,
            &self.fleet,
            &mut self.rows,
            &mut self.rng,
            self.clock.date(),
        ) {
            self.changes = Changes {
                runs: true,
                jobs: true,
            };
        }
    }

    // A worker's calls.

    pub fn hello(&mut self, caller: Caller) -> Result<(), Error> {
        let id = self.fleet.contact(caller, self.clock.now)?;
        self.admit(id)
    }

    /// Checks a request for jobs, which [`lease`](Self::lease) then answers.
    pub fn check_request(&mut self, request: JobRequest) -> Result<Poll, Error> {
        let JobRequest {
            caller,
            max_jobs,
            sized_for_run,
        } = request;
        if !(1..=MAX_BATCH).contains(&max_jobs) {
            return Err(Error::Invalid(format!(
                "ask for 1 to {MAX_BATCH} jobs at a time, not {max_jobs}"
            )));
        }
        let sizing = sized_for_run.map_or(Sizing::Any, |run| Sizing::Only(self.runs.key_of(&run)));
        Ok(Poll {
            worker: self.fleet.contact(caller, self.clock.now)?,
            max_jobs,
            sizing,
        })
    }

    /// Leases what there is for this worker, or says why there is nothing.
    pub fn lease(&mut self, poll: Poll) -> Result<Offer, Error> {
        let id = poll.worker;
        if !self.fleet.workers.contains_key(&id) {
            // It left while its request was held.
            return Ok(Offer::Idle(Idle::NoFreeJob));
        }
        self.admit(id)?;
        let picked = leases::pick_jobs(&self.runs, &self.fleet, self.clock, poll);
        let Self {
            runs,
            fleet,
            rows,
            rng,
            clock,
            ..
        } = self;
        let offer = match picked {
            Some((key, jobs)) => leases::grant(
                runs.get_mut(key),
                rows,
                (id, fleet.known(id)),
                jobs,
                clock.now,
                rng,
            ),
            None => Offer::Idle(leases::idle_reason(runs, fleet.known(id))),
        };
        let is_done = matches!(offer, Offer::Idle(Idle::Done | Idle::BudgetSpent));
        if mem::replace(&mut fleet.known(id).heard_done, is_done) != is_done {
            fleet.save(rows, id);
        }
        Ok(offer)
    }

    /// Notes that the worker takes jobs, unless its plan versions keep it from that.
    fn admit(&mut self, id: WorkerId) -> Result<(), Error> {
        if let Err(refusal) = leases::check_versions(&self.runs, self.fleet.known(id)) {
            self.fleet.forget(&mut self.rows, id);
            return Err(refusal);
        }
        if self.fleet.set_active(&mut self.rows, id, true) {
            self.review();
        }
        Ok(())
    }

    /// Renews the leases that make progress. Returns the ids of those whose counts are no longer wanted.
    pub fn heartbeat(&mut self, caller: Caller, held: &[Progress]) -> Result<Vec<u64>, Error> {
        if held.len() > MAX_HELD {
            return Err(Error::Invalid(format!(
                "a heartbeat lists at most {MAX_HELD} leases"
            )));
        }
        let id = self.fleet.contact(caller, self.clock.now)?;
        let has_reported = mem::take(&mut self.fleet.known(id).reported_since_heartbeat);
        let is_moving = leases::renew(&mut self.runs, held, has_reported, self.clock.now);
        if is_moving && self.fleet.set_active(&mut self.rows, id, true) {
            self.review();
        }
        let leases = held.iter().map(|progress| &progress.lease);
        Ok(leases
            .filter(|lease| !self.wants_result(id, lease))
            .map(|lease| lease.id)
            .collect())
    }

    /// A result that comes after its lease has ended is good as a first count, unless a doubt would cover it.
    fn wants_result(&mut self, id: WorkerId, lease: &LeaseName) -> bool {
        if leases::find_lease(&mut self.runs, lease).is_some() {
            return true;
        }
        let worker = self.fleet.known(id);
        let Ok(run) = results::check_lease(&self.runs, worker, lease).map(|key| self.runs.get(key))
        else {
            return false;
        };
        !run.has_count(JobId(lease.job))
            && run.bar(&worker.row.source) == trust::Bar::None
            && trust::known_doubts(&run.policy, lease.job, &worker.source_for(run.method))
                .is_empty()
    }

    /// Takes results. All that it does not return are kept.
    pub fn report(
        &mut self,
        caller: Caller,
        reported: &[JobResult],
    ) -> Result<Vec<Refusal>, Error> {
        if reported.len() > MAX_BATCH {
            return Err(Error::Invalid(format!(
                "a report has at most {MAX_BATCH} results"
            )));
        }
        let id = self.fleet.contact(caller, self.clock.now)?;
        let mut refused = Vec::new();
        for result in reported {
            if let Err(reason) = self.take_result(id, result) {
                refused.push(Refusal {
                    lease: result.lease.id,
                    reason,
                });
            }
        }
        let source = &self.fleet.workers[&id].row.source;
        if let Some(first) = refused.first() {
            tracing::warn!(
                worker = source.worker,
                results = refused.len(),
                reason = first.reason,
                "results refused"
            );
        }
        if refused.len() < reported.len() {
            self.fleet.host_lapses.remove(&source.host);
            self.fleet.set_active(&mut self.rows, id, true);
            self.fleet.save(&mut self.rows, id);
            self.review();
        }
        Ok(refused)
    }

    fn take_result(&mut self, id: WorkerId, result: &JobResult) -> Result<(), String> {
        let worker = self.fleet.known(id);
        let run = self
            .runs
            .get_mut(results::check_lease(&self.runs, worker, &result.lease)?);
        let conflicts = run.row.summary.conflicts;
        results::take_result(run, &mut self.rows, (id, worker), result, self.clock)?;
        self.changes.jobs |= run.open.jobs().contains_key(&JobId(result.lease.job));
        self.changes.runs |= run.row.summary.conflicts > conflicts;
        Ok(())
    }

    /// Takes back the leases of a worker that has ended, without holding that against the jobs.
    pub fn leave(&mut self, worker: u64) {
        if let Some(known) = self.fleet.workers.get(&WorkerId(worker)) {
            tracing::info!(worker = known.row.source.worker, "worker left");
        }
        self.forget(WorkerId(worker));
        self.review();
    }

    fn forget(&mut self, worker: WorkerId) {
        self.runs
            .iter_mut()
            .for_each(|run| run.release(&mut self.rows, worker, |_| true));
        self.fleet.forget(&mut self.rows, worker);
        self.changes.jobs = true;
    }

    /// Notes that a worker's connection has closed. It keeps its leases, since it may be counting still.
    pub fn disconnect(&mut self, worker: u64) {
        if let Some(worker) = self.fleet.workers.get_mut(&WorkerId(worker)) {
            worker.disconnected_at = Some(self.clock.now);
        }
    }

    // An operator's calls.

    /// Returns the id of the run that makes this count, and whether it is new. `plan` is the submission's.
    /// A run that is there takes the audit share, the priority and the budget, where they are given.
    pub fn submit(&mut self, wanted: &Submission, plan: &Plan) -> Result<(String, bool), Error> {
        let audit = wanted.audit.unwrap_or(self.default_audit);
        nqueens_ledger::check_audit(audit).map_err(Error::Invalid)?;
        check_budget(wanted.budget)?;
        let same = self
            .runs
            .iter()
            .find(|run| !run.has_ended() && wanted.matches(&run.header()));
        let is_new = same.is_none();
        let key = match same {
            Some(run) => run.key,
            None => {
                let id = wanted.new_id(self.rng.random());
                let header = RunHeader {
                    shard: wanted.shard.clone(),
                    ..RunHeader::new(id, plan)
                };
                tracing::info!(run = header.id, method = %header.method, jobs = header.jobs, "run started");
                self.runs
                    .create(&mut self.rows, &header, plan, self.clock.date())?
            }
        };
        if let Some(priority) = wanted.priority {
            self.runs.set_priority(key, priority);
        }
        let id = self.runs.get(key).row.id.clone();
        if is_new || wanted.audit.is_some() {
            self.set_audit(&id, audit)?;
        }
        self.set_budget(&id, wanted.budget)?;
        self.changes.runs = true;
        Ok((id, is_new))
    }

    /// Sets a run's audit share. It then chooses among all of its jobs, finished or not.
    pub fn set_audit(&mut self, name: &str, share: f64) -> Result<String, Error> {
        nqueens_ledger::check_audit(share).map_err(Error::Invalid)?;
        let run = self.runs.find_uncancelled(name)?;
        let audits_old_counts = run.policy.audits_old_counts || run.row.has_old_counts;
        if (share, audits_old_counts) != (run.policy.audit, run.policy.audits_old_counts) {
            let policy = run.edit_policy();
            policy.audit = share;
            policy.audits_old_counts = audits_old_counts;
            run.start_sweep();
        }
        let id = run.row.id.clone();
        self.review();
        Ok(id)
    }

    /// Changes the limits that `budget` gives. The run is paused for as long as it has reached one.
    pub fn set_budget(&mut self, name: &str, budget: Budget) -> Result<(), Error> {
        check_budget(budget)?;
        let key = self.runs.find(name)?.key;
        let row = &mut self.runs.get_mut(key).row;
        let budget = budget.or(row.budget);
        if budget != row.budget {
            row.edit().budget = budget;
        }
        Ok(())
    }

    pub fn set_paused(&mut self, name: &str, paused: bool) -> Result<String, Error> {
        let run = self.runs.find_unfinished(name)?;
        if let Some(spent) = run.spent_budget().filter(|_| !paused) {
            return Err(Error::Refused(format!(
                "run {} {spent}: give a higher {}",
                run.row.id, spent.option
            )));
        }
        let row = run.row.edit();
        row.state = if paused {
            State::Paused
        } else {
            State::Running
        };
        tracing::info!(
            run = row.id,
            "run {}",
            if paused { "paused" } else { "resumed" }
        );
        Ok(row.id.clone())
    }

    pub fn cancel(&mut self, name: &str) -> Result<String, Error> {
        if let Some(run) = Some(self.runs.find(name)?).filter(|run| run.is_cancelled()) {
            return Ok(run.row.id.clone());
        }
        let run = self.runs.find_unfinished(name)?;
        run.row.edit().state = State::Cancelled {
            at: self.clock.date(),
        };
        for worker in Vec::from_iter(run.open.held.keys().copied()) {
            run.release(&mut self.rows, worker, |_| true);
        }
        tracing::info!(run = run.row.id, "run cancelled");
        Ok(run.row.id.clone())
    }

    /// Raises a doubt. Returns the run's id, and how many of its jobs had only doubted counts before.
    pub fn recount(&mut self, name: &str, about: Subject) -> Result<(String, u64), Error> {
        let run = self.runs.find_uncancelled(name)?;
        doubts::check(run, &self.fleet, &about)?;
        let before = (run.row.id.clone(), run.row.summary.doubted);
        tracing::warn!(
            run = run.row.id,
            "{about} are doubted, and others count their jobs again"
        );
        let doubt = Doubt {
            about,
            at: Some(self.clock.date()),
            pardoned_at: None,
        };
        let added = Policy {
            doubts: [(self.rng.random(), doubt)].into(),
            ..Policy::default()
        };
        doubts::merge_policy(run, &self.fleet, &mut self.rows, added);
        self.changes = Changes {
            runs: true,
            jobs: true,
        };
        self.review();
        Ok(before)
    }

    /// Ends the doubts about a host, name, kernel or version in every run, and pardons the host's miscounts.
    pub fn readmit(&mut self, name: &str) -> Result<(), Error> {
        doubts::readmit(&mut self.runs, &self.rows, name, self.clock.date())?;
        self.changes = Changes {
            runs: true,
            jobs: true,
        };
        self.review();
        Ok(())
    }

    // An import: one call to begin, any number with records, and one to end.

    /// Finds the run that the ledger joins, or if `may_add` makes one. Returns its id and whether it is new.
    /// From now until [`end_import`](Self::end_import), even after a crash, that run has no total.
    pub fn begin_import(
        &mut self,
        ledger: RunHeader,
        plan: &Plan,
        may_add: bool,
    ) -> Result<(String, bool), Error> {
        let found = self.runs.find_for_import(&ledger)?;
        let key = match found {
            Some(key) => key,
            None if may_add => {
                self.runs
                    .create(&mut self.rows, &ledger, plan, self.clock.date())?
            }
            None => {
                return Err(Error::Refused(
                    "a count takes only ledgers of its own plan".into(),
                ));
            }
        };
        self.runs
            .set_priority(key, self.runs.get(key).row.priority.max(ledger.priority));
        let run = self.runs.get_mut(key);
        run.row.edit().pending.imports.insert(ledger.id.clone());
        run.importing = Some(ledger.id);
        if run.is_cancelled() {
            run.row.edit().state = State::Running;
        }
        run.widen(&mut self.rows, ledger.shard.as_ref());
        doubts::merge_policy(run, &self.fleet, &mut self.rows, ledger.policy);
        let id = run.row.id.clone();
        self.changes.runs = true;
        self.review();
        Ok((id, found.is_none()))
    }

    /// Adds the counts that the run lacks. The records are from the ledger that the import began with.
    pub fn import_records(&mut self, name: &str, records: Vec<(u64, Record)>) -> Result<(), Error> {
        let run = self.runs.get_mut(self.runs.find(name)?.key);
        for (job, record) in records {
            run.add_counts(&mut self.rows, JobId(job), record);
        }
        self.review();
        Ok(())
    }

    /// An import that was not whole stays pending, until that ledger is imported again.
    pub fn end_import(&mut self, name: &str, is_whole: bool) -> Result<(), Error> {
        let run = self.runs.get_mut(self.runs.find(name)?.key);
        if let Some(ledger) = run.importing.take().filter(|_| is_whole) {
            run.row.edit().pending.imports.remove(&ledger);
        }
        run.note_urgent_change();
        self.changes = Changes {
            runs: true,
            jobs: true,
        };
        self.review();
        Ok(())
    }

    // The background tasks' calls.

    /// A job that the coordinator is to count itself.
    pub fn next_tie_break(&self) -> Option<TieBreak> {
        results::next_tie_break(&self.runs, &self.fleet, &self.own_source, self.clock)
    }

    /// Takes the coordinator's count of such a job with its time, or why there is none.
    pub fn end_tie_break(&mut self, task: TieBreak, outcome: Result<(Tally, u64), String>) {
        let Some(run) = self
            .runs
            .key_of(&task.run.id)
            .map(|key| self.runs.get_mut(key))
        else {
            return;
        };
        match outcome {
            Ok((tally, micros)) => {
                let counted = (self.rng.random(), tally, micros);
                results::take_tie_break(
                    run,
                    &mut self.rows,
                    task,
                    counted,
                    &self.own_source,
                    self.clock,
                );
                self.changes.jobs = true;
                self.review();
            }
            Err(cause) => {
                tracing::error!(
                    run = run.row.id,
                    job = task.job,
                    "the coordinator cannot count the job in conflict: {cause}"
                );
                if run.open.jobs().contains_key(&JobId(task.job)) {
                    run.failed_tie_breaks
                        .insert(JobId(task.job), (self.clock.now, cause));
                }
            }
        }
    }

    pub fn set_symmetric(&mut self, name: &str, counts: Symmetric) -> Result<(), Error> {
        let run = self.runs.get_mut(self.runs.find(name)?.key);
        run.row.edit().symmetric = Some((counts.half_turn, counts.quarter_turn));
        self.changes.runs = true;
        Ok(())
    }

    /// Notes that the run's ledger file has this revision.
    pub fn set_saved_revision(&mut self, name: &str, revision: u64) -> Result<(), Error> {
        self.runs
            .get_mut(self.runs.find(name)?.key)
            .row
            .edit()
            .revisions
            .saved = Some(revision);
        Ok(())
    }

    // Questions.

    pub fn status(&self) -> Status {
        self.view().status()
    }

    pub fn run_status(&self, name: &str) -> Result<nqueens_proto::status::Run, Error> {
        self.runs.find(name).map(|run| self.view().run(run))
    }

    fn view(&self) -> View<'_> {
        View {
            runs: &self.runs,
            fleet: &self.fleet,
            own_source: &self.own_source,
            clock: self.clock,
        }
    }

    /// Leaves out the stored workers, without changing the store: nobody works for a stopped coordinator.
    pub fn hide_workers(&mut self) {
        self.fleet = Fleet::default();
    }

    /// Whether every worker that is still there has been told that all runs have ended or spent their budgets.
    pub fn all_heard_done(&self) -> bool {
        let Clock { now, term, .. } = self.clock;
        self.fleet
            .workers
            .values()
            .all(|worker| worker.heard_done || worker.is_silent(now, term))
    }

    /// Whether any run's records have yet to be judged by its present doubts.
    pub fn is_sweeping(&self) -> bool {
        self.runs.iter().any(|run| run.row.pending.sweep.is_some())
    }

    /// How many of the run's jobs have only doubted counts.
    pub fn doubted_jobs(&self, name: &str) -> Result<u64, Error> {
        self.runs.find(name).map(|run| run.row.summary.doubted)
    }

    /// In order of submission.
    pub fn headers(&self) -> Vec<RunHeader> {
        self.runs.iter().map(Run::header).collect()
    }

    pub fn header(&self, name: &str) -> Result<RunHeader, Error> {
        self.runs.find(name).map(Run::header)
    }

    /// The run's ledger. Read the records only once the pending writes are committed.
    pub fn ledger(&self, name: &str) -> Result<(RunHeader, Records), Error> {
        self.runs
            .find(name)
            .map(|run| (run.header(), Records::new(self.store(), run.key)))
    }

    pub fn ledger_states(&self) -> Vec<LedgerState> {
        let state = |run: &Run| LedgerState {
            id: run.row.id.clone(),
            revisions: run.row.revisions,
            submitted_at: run.row.submitted_at,
            has_ended: run.has_ended(),
            counts: run.row.summary.counts,
        };
        self.runs.iter().map(state).collect()
    }
}

fn check_budget(budget: Budget) -> Result<(), Error> {
    match budget
        .core_hours
        .into_iter()
        .chain(budget.gpu_hours)
        .all(Budget::is_valid_limit)
    {
        true => Ok(()),
        false => Err(Error::Invalid(
            "a budget must be a number of hours above 0".into(),
        )),
    }
}

/// Logs the run's end, or that of its budget. Returns whether its state has changed since the last call.
fn announce_state(run: &mut Run) -> bool {
    let state = run.state();
    if mem::replace(&mut run.known_state, state) == state {
        return false;
    }
    if let Some(total) = run.total() {
        tracing::info!(run = run.row.id, %total, "run counted");
    } else if let Some(spent) = run.spent_budget() {
        tracing::info!(run = run.row.id, "run paused, since it {spent}");
    } else if state == RunState::Failed {
        for check in run
            .checks()
            .iter()
            .filter(|check| check.outcome == nqueens_ledger::CheckOutcome::Failed)
        {
            tracing::error!(
                run = run.row.id,
                check = check.name,
                "run failed, and has no total: {}",
                check.detail
            );
        }
    }
    true
}
