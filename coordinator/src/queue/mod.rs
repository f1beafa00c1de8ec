//! The queue: a state machine with no sockets, threads or clock.
//!
//! [`Queue`] has a method for every event, and delegates to these modules:
//!
//! - State: `runs` holds each `run`, whose uncounted jobs are `unissued` or `open`. `fleet` holds
//!   the workers. `tracked` notes which values need saving, and `clock` has the time.
//! - Events: `leases` grants, renews and expires leases, `results` records counts, and `doubts`
//!   raises and pardons doubts. `calls` has the types that workers send and receive.
//! - After an event: `review` updates the suspects by the rules in `trust`, and `sweep` applies any
//!   change to the stored records.
//! - `status` builds the status, and `migrate` upgrades an older store.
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

use nqueens_ledger::{
    CheckOutcome, Doubt, JobCount, Policy, Record, RunHeader, RunState, Source, Subject,
};
use nqueens_proto::Budget;
use nqueens_proto::limits::{MAX_BATCH, MAX_HELD};
use nqueens_proto::status::Status;
use nqueens_search::{Plan, Symmetric, Tally};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::calls::{Caller, Idle, JobRequest, JobResult, LeaseRef, Offer, Progress, Refusal};
use self::clock::Clock;
use self::fleet::Fleet;
pub use self::leases::CheckedRequest;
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

/// A batch should be committed once it has about this many rows.
const BATCH_ROWS: usize = 1024;

/// What has changed since [`Queue::take_changes`], so that the driver can wake waiting requests.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    /// A run was added or changed its state, or has a new conflict, suspect or finished sweep.
    pub runs: bool,
    /// A job may have become free to lease.
    pub jobs: bool,
}

impl Changes {
    const ALL: Self = Self {
        runs: true,
        jobs: true,
    };
}

/// What a backup needs to know of a run.
pub struct LedgerState {
    pub id: String,
    pub revisions: Revisions,
    pub submitted_at: u64,
    pub has_ended: bool,
    /// How many counts the run's jobs have in all, including second counts.
    pub counts: u64,
}

/// The state of a coordinator: every run and every worker, and all decisions about them.
///
/// Once loaded, a `Queue` reads its store, but never commits, sends a reply or reads a clock. Its
/// *driver* (the engine's thread, the simulation or a test) does those, so the same logic runs in
/// virtual time.
///
/// # Kinds of method
///
/// - **Driving** methods move time forward and collect what must be written. See the loop below.
/// - **Events** change the state. They come from:
///   - a worker: [`hello`](Self::hello), then repeatedly [`check_request`](Self::check_request) and
///     [`lease`](Self::lease), [`heartbeat`](Self::heartbeat) while it counts, and
///     [`report`](Self::report); finally [`leave`](Self::leave). `lease` may be retried with the
///     same [`CheckedRequest`] until there is a job.
///   - an operator, in any order: [`submit`](Self::submit), [`set_audit`](Self::set_audit),
///     [`set_budget`](Self::set_budget), [`set_paused`](Self::set_paused),
///     [`cancel`](Self::cancel), [`recount`](Self::recount) and [`readmit`](Self::readmit).
///   - an import: [`begin_import`](Self::begin_import), [`import_records`](Self::import_records)
///     any number of times, then [`end_import`](Self::end_import).
///   - a background task: [`end_tie_break`](Self::end_tie_break) for a job from
///     [`next_tie_break`](Self::next_tie_break), [`set_symmetric`](Self::set_symmetric) and
///     [`set_saved_revision`](Self::set_saved_revision).
/// - **Queries** take `&self`, such as [`status`](Self::status) and [`ledger`](Self::ledger).
///
/// # Order of calls
///
/// After [`load`](Self::load), the driver repeats these steps, at least once every
/// [`max_wait`](Self::max_wait):
///
/// 1. [`advance`](Self::advance) the time, which expires leases.
/// 2. Call events and queries, but do not send their replies yet. Stop early if the queue
///    [`has_many_writes`](Self::has_many_writes).
/// 3. Call [`step_background`](Self::step_background).
/// 4. Commit [`take_writes`](Self::take_writes) to the store, and only then send the replies, so
///    that a crash cannot lose anything that was acknowledged. If this fails, drop the queue and
///    the replies.
///
/// [`take_changes`](Self::take_changes) tells the driver which waiting requests are worth retrying.
///
/// # Naming a run
///
/// A run's `name` is its id, its n if only one run has that n, or an empty string for the only run.
/// An event that returns a `String` returns the id of the run that it found.
pub struct Queue {
    clock: Clock,
    /// When to look for expired leases and silent workers next, by [`Clock::now`].
    next_expiry: Duration,
    /// The audit share of a submission that gives none.
    default_audit: f64,
    /// The worker name and host that are recorded with the coordinator's tie-breaks.
    own_source: Arc<Source>,
    rng: SmallRng,
    rows: Rows,
    runs: Runs,
    fleet: Fleet,
    changes: Changes,
}

impl Queue {
    // Driving the queue.

    /// Loads the queue from a store, which may be empty. An older format is migrated first. `wall`
    /// is the time since the Unix epoch.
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
            queue.remove_all_workers();
        }

        queue.review();
        Ok(queue)
    }

    /// How long a lease lasts unless it is renewed.
    pub fn term(&self) -> Duration {
        self.clock.term
    }

    /// The longest that the driver may wait between calls of [`advance`](Self::advance).
    pub fn max_wait(&self) -> Duration {
        (self.clock.term / 8).min(Duration::from_millis(250))
    }

    /// Sets the time since the Unix epoch, and expires overdue leases and silent workers.
    pub fn advance(&mut self, wall: Duration) {
        self.clock.advance(wall);
        let clock = self.clock;
        if clock.now < self.next_expiry {
            return;
        }

        self.next_expiry = clock.now + clock.term / 8;

        self.changes.jobs |= leases::lapse_overdue(
            &mut self.runs,
            &mut self.fleet,
            &mut self.rows,
            clock,
            &mut self.rng,
        );
        self.fleet
            .expire_workers(&mut self.rows, clock.now, clock.term);
        self.review();
    }

    /// Does one step of one run's sweep or backlog. Returns whether there was any such work.
    pub fn step_background(&mut self) -> bool {
        let mut has_stepped = false;
        for run in self.runs.iter_mut() {
            if sweep::step(run, &mut self.rows) {
                self.changes.runs |= run.row.pending.sweep.is_none();
                has_stepped = true;
                break;
            }
        }

        if has_stepped {
            self.changes.jobs = true;
            self.review();
        }
        has_stepped
    }

    /// Whether so many rows have changed that the driver should commit before it calls more events.
    pub fn has_many_writes(&self) -> bool {
        let open_pages: usize = self.runs.iter().map(|run| run.open.unsaved.len()).sum();
        self.rows.pending_rows() + open_pages >= BATCH_ROWS
    }

    /// Takes the rows that have changed since the last call, for the driver to commit. An error
    /// means that the queue has acted on a failed read, so it must be dropped and its replies must
    /// not be sent.
    pub fn take_writes(&mut self) -> Result<Batch, Error> {
        for run in self.runs.iter_mut().filter(|run| run.is_unsaved()) {
            run.save(&mut self.rows, self.clock.date());
            self.changes.runs |= announce_state(run);
        }

        self.rows.take_writes()
    }

    /// Records store damage that was found outside the queue, and returns the error. The next
    /// [`take_writes`](Self::take_writes) fails with that error too.
    pub fn report_damage(&mut self, error: Error) -> Error {
        self.rows.fail_batch(error.clone());
        error
    }

    /// What has changed since the last call.
    pub fn take_changes(&mut self) -> Changes {
        mem::take(&mut self.changes)
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.rows.store
    }

    /// Switches to a copy of the store. No writes may be pending.
    pub fn switch_store(&mut self, store: Arc<Store>) {
        self.rows.store = store;
        self.changes.runs = true;
    }

    /// Updates the suspects, and the jobs that need another count. See the `review` module.
    fn review(&mut self) {
        let now = self.clock.date();
        if review::review(
            &mut self.runs,
            &self.fleet,
            &mut self.rows,
            &mut self.rng,
            now,
        ) {
            self.changes = Changes::ALL;
        }
    }

    // A worker's calls.

    /// Registers a worker. Fails if the worker supports the plan version of no running run.
    pub fn hello(&mut self, caller: Caller) -> Result<(), Error> {
        let id = self.fleet.record_call(caller, self.clock.now)?;
        self.admit(id)
    }

    /// Validates a request for jobs and registers its worker. [`lease`](Self::lease) answers the
    /// request.
    pub fn check_request(&mut self, request: JobRequest) -> Result<CheckedRequest, Error> {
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

        let sizing = match sized_for_run {
            Some(run) => Sizing::Only(self.runs.key_of(&run)),
            None => Sizing::Any,
        };

        let worker = self.fleet.record_call(caller, self.clock.now)?;
        Ok(CheckedRequest {
            worker,
            max_jobs,
            sizing,
        })
    }

    /// Leases jobs to the worker, or says why it gets none.
    pub fn lease(&mut self, poll: CheckedRequest) -> Result<Offer, Error> {
        let id = poll.worker;
        if !self.fleet.workers.contains_key(&id) {
            // The worker left while its request was waiting for a job.
            return Ok(Offer::Idle(Idle::NoFreeJob));
        }

        self.admit(id)?;

        let picked = leases::pick_jobs(&self.runs, &self.fleet, self.clock, poll);
        let worker = self.fleet.worker_mut(id);
        let offer = match picked {
            Some((key, jobs)) => {
                let run = self.runs.get_mut(key);
                leases::grant(
                    run,
                    &mut self.rows,
                    id,
                    worker,
                    jobs,
                    self.clock.now,
                    &mut self.rng,
                )
            }
            None => Offer::Idle(leases::idle_reason(&self.runs, worker)),
        };

        let is_done = matches!(offer, Offer::Idle(Idle::Done | Idle::BudgetSpent));
        if worker.heard_done != is_done {
            worker.heard_done = is_done;
            self.fleet.save(&mut self.rows, id);
        }
        Ok(offer)
    }

    /// Marks the worker as active, or removes it if it supports the plan version of no running run.
    fn admit(&mut self, id: WorkerId) -> Result<(), Error> {
        if let Err(refusal) = leases::check_versions(&self.runs, self.fleet.worker_mut(id)) {
            self.fleet.forget(&mut self.rows, id);
            return Err(refusal);
        }

        if self.fleet.set_active(&mut self.rows, id, true) {
            self.review();
        }
        Ok(())
    }

    /// Renews the leases that make progress. Returns the ids of the leases whose results are no
    /// longer wanted, so that the worker can stop counting them.
    pub fn heartbeat(&mut self, caller: Caller, held: &[Progress]) -> Result<Vec<u64>, Error> {
        if held.len() > MAX_HELD {
            return Err(Error::Invalid(format!(
                "a heartbeat lists at most {MAX_HELD} leases"
            )));
        }

        let id = self.fleet.record_call(caller, self.clock.now)?;
        let has_reported = mem::take(&mut self.fleet.worker_mut(id).reported_since_heartbeat);
        let has_progress = leases::renew(&mut self.runs, held, has_reported, self.clock.now);
        if has_progress && self.fleet.set_active(&mut self.rows, id, true) {
            self.review();
        }

        let mut cancelled = Vec::new();
        for Progress { lease, .. } in held {
            if !self.wants_result(id, lease) {
                cancelled.push(lease.id);
            }
        }
        Ok(cancelled)
    }

    /// Whether the worker should keep counting this job. After the lease has ended, the result is
    /// still useful if it would be the job's first count and no doubt would cover it.
    fn wants_result(&mut self, id: WorkerId, lease: &LeaseRef) -> bool {
        if leases::find_lease(&mut self.runs, lease).is_some() {
            return true;
        }

        let worker = self.fleet.worker_mut(id);
        let Ok(key) = results::check_lease(&self.runs, worker, lease) else {
            return false;
        };

        let run = self.runs.get(key);
        !run.has_count(JobId(lease.job))
            && run.bar(&worker.row.source) == trust::Bar::None
            && trust::earlier_doubts(&run.policy, lease.job, &worker.source_for(run.method))
                .is_empty()
    }

    /// Records a worker's results. Returns the refused ones; all others are kept.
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

        let id = self.fleet.record_call(caller, self.clock.now)?;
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
        let worker = self.fleet.worker_mut(id);
        let key = results::check_lease(&self.runs, worker, &result.lease)?;
        let run = self.runs.get_mut(key);
        let conflicts = run.row.summary.conflicts;
        results::take_result(run, &mut self.rows, id, worker, result, self.clock)?;
        self.changes.jobs |= run.open.jobs().contains_key(&JobId(result.lease.job));
        self.changes.runs |= run.row.summary.conflicts > conflicts;
        Ok(())
    }

    /// Removes a worker that has shut down and frees its jobs. This does not count as a lapse.
    pub fn leave(&mut self, worker: u64) {
        if let Some(known) = self.fleet.workers.get(&WorkerId(worker)) {
            tracing::info!(worker = known.row.source.worker, "worker left");
        }

        self.remove_worker(WorkerId(worker));
        self.review();
    }

    fn remove_worker(&mut self, worker: WorkerId) {
        for run in self.runs.iter_mut() {
            run.release(&mut self.rows, worker, |_| true);
        }

        self.fleet.forget(&mut self.rows, worker);
        self.changes.jobs = true;
    }

    /// Removes every worker and every lease. A lease's holder may be missing from the fleet.
    fn remove_all_workers(&mut self) {
        let holders = self.runs.iter().flat_map(|run| run.open.held.keys());
        let workers = Vec::from_iter(holders.chain(self.fleet.workers.keys()).copied());
        for worker in workers {
            self.remove_worker(worker);
        }
    }

    /// Notes that a worker's connection has closed. The worker keeps its leases, since it may still
    /// be counting.
    pub fn disconnect(&mut self, worker: u64) {
        if let Some(worker) = self.fleet.workers.get_mut(&WorkerId(worker)) {
            worker.disconnected_at = Some(self.clock.now);
        }
    }

    // An operator's calls.

    /// Starts a run, unless an unfinished run matches the submission. Returns the run's id, and
    /// whether the run is new. `plan` must be the submission's plan.
    ///
    /// A matching run takes the submission's audit share, priority and budget, where those are
    /// given.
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

    /// Sets a run's audit share. The share applies to all of the run's jobs, including finished
    /// ones.
    pub fn set_audit(&mut self, name: &str, share: f64) -> Result<String, Error> {
        nqueens_ledger::check_audit(share).map_err(Error::Invalid)?;
        let run = self.runs.find_uncancelled(name)?;
        let audits_old_counts = run.policy.audits_old_counts || run.row.has_old_counts;
        if share != run.policy.audit || audits_old_counts != run.policy.audits_old_counts {
            let policy = run.edit_policy();
            policy.audit = share;
            policy.audits_old_counts = audits_old_counts;
            run.start_sweep();
        }

        let id = run.row.id.clone();
        self.review();
        Ok(id)
    }

    /// Sets the limits that `budget` has, and keeps the others. A run is paused while it is at a
    /// limit.
    pub fn set_budget(&mut self, name: &str, budget: Budget) -> Result<(), Error> {
        check_budget(budget)?;
        let row = &mut self.runs.find_mut(name)?.row;
        let budget = budget.or(row.budget);
        if budget != row.budget {
            row.edit().budget = budget;
        }
        Ok(())
    }

    /// Pauses or resumes a run. A run that has spent its budget cannot be resumed.
    pub fn set_paused(&mut self, name: &str, paused: bool) -> Result<String, Error> {
        let run = self.runs.find_unfinished(name)?;
        if !paused && let Some(spent) = run.spent_budget() {
            return Err(Error::Refused(format!(
                "run {} {spent}: give a higher {}",
                run.row.id, spent.option
            )));
        }

        let row = run.row.edit();
        if paused {
            row.state = State::Paused;
            tracing::info!(run = row.id, "run paused");
        } else {
            row.state = State::Running;
            tracing::info!(run = row.id, "run resumed");
        }

        Ok(row.id.clone())
    }

    /// Cancels a run and ends its leases. Cancelling a run twice is not an error.
    pub fn cancel(&mut self, name: &str) -> Result<String, Error> {
        let run = self.runs.find(name)?;
        if run.is_cancelled() {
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

    /// Raises a doubt, so that the jobs which it covers are counted again. Returns the run's id,
    /// and the value of [`times_doubted`](Self::times_doubted) before the doubt.
    pub fn recount(&mut self, name: &str, about: Subject) -> Result<(String, u64), Error> {
        let run = self.runs.find_uncancelled(name)?;
        doubts::check(run, &self.fleet, &about)?;
        let id = run.row.id.clone();
        let doubted_before = run.times_doubted;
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
        self.changes = Changes::ALL;
        self.review();
        Ok((id, doubted_before))
    }

    /// Ends the doubts about a host, name, kernel or version in every run, and pardons the host's
    /// miscounts.
    pub fn readmit(&mut self, name: &str) -> Result<(), Error> {
        doubts::readmit(&mut self.runs, &self.rows, name, self.clock.date())?;
        self.changes = Changes::ALL;
        self.review();
        Ok(())
    }

    // An import: one call to begin, any number with records, and one to end.

    /// Finds the run to import a ledger into, or creates that run if `may_add`. Returns the run's
    /// id, and whether the run is new. The run has no total until [`end_import`](Self::end_import),
    /// even after a crash.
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
                    "the ledger has a different plan from this count's".into(),
                ));
            }
        };

        let priority = self.runs.get(key).row.priority.max(ledger.priority);
        self.runs.set_priority(key, priority);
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

    /// Adds the counts that the run lacks. The records are from the ledger that the import began
    /// with.
    pub fn import_records(&mut self, name: &str, records: Vec<(u64, Record)>) -> Result<(), Error> {
        let run = self.runs.find_mut(name)?;
        for (job, record) in records {
            run.add_counts(&mut self.rows, JobId(job), record);
        }

        self.review();
        Ok(())
    }

    /// Ends an import. Unless it `is_whole`, the run has no total until that ledger is imported
    /// again.
    pub fn end_import(&mut self, name: &str, is_whole: bool) -> Result<(), Error> {
        let run = self.runs.find_mut(name)?;
        let importing = run.importing.take();
        if is_whole && let Some(ledger) = importing {
            run.row.edit().pending.imports.remove(&ledger);
        }

        run.note_urgent_change();
        self.changes = Changes::ALL;
        self.review();
        Ok(())
    }

    // The background tasks' calls.

    /// The next job in conflict that the coordinator must count, because no other host can.
    pub fn next_tie_break(&self) -> Option<TieBreak> {
        results::next_tie_break(&self.runs, &self.fleet, &self.own_source, self.clock)
    }

    /// Records the outcome of a tie-break: the tally and its time in microseconds, or why counting
    /// failed.
    pub fn end_tie_break(&mut self, task: TieBreak, outcome: Result<(Tally, u64), String>) {
        let Some(key) = self.runs.key_of(&task.run.id) else {
            return;
        };

        let run = self.runs.get_mut(key);
        match outcome {
            Ok((tally, micros)) => {
                let source = Arc::clone(&self.own_source);
                let count = JobCount::new(self.rng.random(), tally, micros, source);
                results::take_tie_break(run, &mut self.rows, task, count, self.clock);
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

    /// Stores the numbers of symmetric solutions, which are used to check the run's total.
    pub fn set_symmetric(&mut self, name: &str, counts: Symmetric) -> Result<(), Error> {
        let run = self.runs.find_mut(name)?;
        run.row.edit().symmetric = Some((counts.half_turn, counts.quarter_turn));
        self.changes.runs = true;
        Ok(())
    }

    /// Notes that the run's ledger file has this revision.
    pub fn set_saved_revision(&mut self, name: &str, revision: u64) -> Result<(), Error> {
        let run = self.runs.find_mut(name)?;
        run.row.edit().revisions.saved = Some(revision);
        Ok(())
    }

    // Queries.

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

    /// Drops the workers from memory but not from the store, so that the status of a stopped
    /// coordinator lists none.
    pub fn hide_workers(&mut self) {
        self.fleet = Fleet::default();
    }

    /// Whether every worker is silent, or has been told that all runs have ended or spent their
    /// budgets.
    pub fn all_workers_told_done(&self) -> bool {
        let Clock { now, term, .. } = self.clock;
        self.fleet
            .workers
            .values()
            .all(|worker| worker.heard_done || worker.is_silent(now, term))
    }

    /// Whether any run is still applying a change of doubts or suspects to its stored records.
    pub fn is_sweeping(&self) -> bool {
        self.runs.iter().any(|run| run.row.pending.sweep.is_some())
    }

    /// How often a job of the run has been left with only doubted counts. It never falls, so the jobs
    /// that workers count again during a sweep are not missed.
    pub fn times_doubted(&self, name: &str) -> Result<u64, Error> {
        self.runs.find(name).map(|run| run.times_doubted)
    }

    /// The header of every run, in order of submission.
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

    /// What a backup needs to know of each run, in order of submission.
    pub fn ledger_states(&self) -> Vec<LedgerState> {
        self.runs
            .iter()
            .map(|run| LedgerState {
                id: run.row.id.clone(),
                revisions: run.row.revisions,
                submitted_at: run.row.submitted_at,
                has_ended: run.has_ended(),
                counts: run.row.summary.counts,
            })
            .collect()
    }
}

fn check_budget(budget: Budget) -> Result<(), Error> {
    let mut limits = budget.core_hours.into_iter().chain(budget.gpu_hours);
    if !limits.all(Budget::is_valid_limit) {
        return Err(Error::Invalid(
            "a budget must be a number of hours above 0".into(),
        ));
    }
    Ok(())
}

/// Logs that the run has finished, failed or spent its budget. Returns whether the run's state has
/// changed since the last call.
fn announce_state(run: &mut Run) -> bool {
    let state = run.state();
    if run.announced_state == state {
        return false;
    }

    run.announced_state = state;
    if let Some(total) = run.total() {
        tracing::info!(run = run.row.id, %total, "run counted");
    } else if let Some(spent) = run.spent_budget() {
        tracing::info!(run = run.row.id, "run paused, since it {spent}");
    } else if state == RunState::Failed {
        let checks = run.checks();
        let failed = checks
            .iter()
            .filter(|check| check.outcome == CheckOutcome::Failed);
        for check in failed {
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
