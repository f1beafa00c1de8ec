//! One run: its jobs, its state and the sum of its counts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nqueens_ledger::checks::{self, Check, CheckOutcome};
use nqueens_ledger::{
    HostSummary, Marks, Policy, Record, RunHeader, RunState, Shard, Source, Subject, Summary,
    max_count,
};
use nqueens_proto::SpentBudget;
use nqueens_search::{Board, Method, Plan, Symmetric, Tally};
use rangemap::RangeSet;

use super::open::OpenJobs;
use super::tracked::Tracked;
use super::trust::{self, Bar, Suspects};
use super::unissued::Unissued;
use crate::error::Error;
use crate::report::forecast::Forecast;
use crate::store::Store;
use crate::store::ids::{JobId, PAGE_JOBS, RunKey, WorkerId};
use crate::store::records::Records;
use crate::store::rows::{Rows, Scan, read};
use crate::store::stored::{Need, OpenJob, Pending, Reason, RunRow, State, Table};

/// Once this many jobs are open for an extra count, a run opens no more and issues no new jobs.
/// That bounds memory, and keeps a fast host from outrunning its auditors for ever.
pub const MAX_EXTRA_COUNTS: usize = if cfg!(test) { 1200 } else { 100_000 };

/// One count of one board. Each job is [`unissued`](Self::unissued), [`open`](Self::open) without a
/// count, or has a record in the ledger. A job with a record may also be open, for an extra count.
///
/// A run comes from [`new`](Self::new) or [`load`](Self::load). Leases change through
/// [`change_job`](Self::change_job). Records change only through [`set_record`](Self::set_record),
/// so the summary always matches the ledger. Call [`save`](Self::save) before each commit.
pub struct Run {
    pub key: RunKey,
    pub board: Board,
    pub method: Method,
    pub shard: Option<Shard>,
    /// The jobs that this run counts: the whole plan's, or its shard's.
    pub ids: RangeSet<u64>,
    /// The jobs that the run was started with, before it imported other shards.
    first_ids: RangeSet<u64>,
    /// The plan, if its jobs have a balance (a checksum). The plan gives each job's balance class.
    balance_plan: Option<Plan>,
    plan_hash: u128,
    max_count: u128,
    pub row: Tracked<RunRow>,
    pub policy: Tracked<Policy>,
    /// The hosts whose figures in the summary have changed.
    unsaved_hosts: BTreeSet<String>,
    /// The suspect hosts, derived from the summary and the policy. Each review updates them.
    pub suspects: Suspects,
    /// The hosts that were suspect at the last review for a miscount in this run, rather than
    /// another.
    pub own_suspects: BTreeSet<String>,
    pub unissued: Unissued,
    pub open: OpenJobs,
    /// Estimates the total and the time left. Its job numbers start at
    /// [`first_job`](Self::first_job).
    pub forecast: Forecast,
    /// The jobs whose tie-break has failed, each with the time of the last attempt and the cause.
    pub failed_tie_breaks: BTreeMap<JobId, (Duration, String)>,
    /// The id of the ledger that this process is importing into the run.
    pub importing: Option<String>,
    /// The state that was last logged and reported as a change.
    pub announced_state: RunState,
    /// For each of the [`checked_hosts`](Self::checked_hosts), the number of checked jobs that was
    /// last logged.
    pub logged_checks: BTreeMap<String, u64>,
    /// How often a job has been left with only doubted counts since the run was loaded.
    pub times_doubted: u64,
}

impl Run {
    /// A run with no results. It is not in the store until it is saved.
    pub fn new(rows: &mut Rows, key: RunKey, header: &RunHeader, plan: &Plan, now: u64) -> Self {
        let shard = header.shard.as_ref().map(Shard::to_string);
        let row = RunRow {
            id: header.id.clone(),
            board: header.board.rows().to_vec(),
            method: header.method.to_string(),
            jobs: header.jobs,
            plan_version: header.plan_version,
            first_shard: shard.clone(),
            shard,
            priority: header.priority,
            submitted_at: now,
            summary: Summary::new(plan.balance_classes()),
            ..RunRow::default()
        };

        let balance_plan = (plan.balance_classes() > 0).then(|| plan.clone());
        let mut run = Self::from_parts(key, header, balance_plan, Tracked::new(row));
        run.policy = Tracked::new(header.policy.clone());
        for ids in run.ids.iter() {
            run.unissued.set(rows, ids.clone());
        }
        run
    }

    fn from_parts(
        key: RunKey,
        header: &RunHeader,
        balance_plan: Option<Plan>,
        row: Tracked<RunRow>,
    ) -> Self {
        let first_shard = row
            .first_shard
            .as_ref()
            .and_then(|shard| shard.parse().ok());
        Self {
            key,
            board: header.board,
            method: header.method,
            shard: header.shard.clone(),
            ids: ids(header.shard.as_ref(), header.jobs),
            first_ids: ids(first_shard.as_ref(), header.jobs),
            balance_plan,
            plan_hash: header.plan_hash(),
            max_count: max_count(&header.board),
            forecast: Forecast::resume(row.sample),
            row,
            policy: Tracked::loaded(header.policy.clone()),
            unsaved_hosts: BTreeSet::new(),
            suspects: Suspects::new(),
            own_suspects: BTreeSet::new(),
            unissued: Unissued::empty(key),
            open: OpenJobs::default(),
            failed_tie_breaks: BTreeMap::new(),
            importing: None,
            announced_state: RunState::Running,
            logged_checks: BTreeMap::new(),
            times_doubted: 0,
        }
    }

    /// Loads the rest of the run that has this row, and checks that no job is missing.
    pub fn load(rows: &Rows, key: RunKey, mut row: RunRow) -> Result<Self, Error> {
        let store = &rows.store;
        let id = row.id.clone();
        let Some(policy) = read(store, &Table::Policies.of_run(key))? else {
            return Err(store.damaged(format!("it has lost the doubts of run {id}")));
        };

        let Some(header) = stored_header(&row, policy) else {
            return Err(lost_plan(store, &row));
        };

        let balance_plan = load_balance_plan(store, &header, &row)?;
        let hosts: Vec<_> = Scan::new(store, Table::Hosts.of_run(key)).all()?;
        row.summary.hosts = hosts.into_iter().map(|(_, host)| host).collect();

        let mut run = Self::from_parts(key, &header, balance_plan, Tracked::loaded(row));
        run.unissued = Unissued::load(rows, key)?;
        run.open = OpenJobs::load(rows, key)?;
        run.suspects = trust::suspects(
            &run.row.summary,
            &run.policy,
            run.row.jobs,
            &BTreeSet::new(),
        );
        run.announced_state = run.state();

        // The stored forecast covers only the first jobs, so add the records that follow those.
        let beyond_sample = JobId(run.first_job() + run.row.sample.jobs());
        for stored in Records::new(store, key).starting_at(beyond_sample.page()) {
            let (job, record) = stored?;
            run.add_to_forecast(JobId(job), &record);
        }

        if !run.accounts_for_every_job() {
            return Err(store.damaged(format!("it has lost jobs of run {id}")));
        }
        Ok(run)
    }

    /// Whether every job is either waiting for its first count, or counted and credited to a host.
    fn accounts_for_every_job(&self) -> bool {
        let summary = &self.row.summary;
        let unissued: u64 = self
            .unissued
            .ranges()
            .map(|jobs| jobs.end - jobs.start)
            .sum();
        let open_uncounted = (self.open.jobs().len() - self.open.extra_counts) as u64;
        let by_hosts: u64 = summary.hosts.values().map(|host| host.jobs).sum();

        unissued + open_uncounted + summary.counted == self.job_count()
            && by_hosts >= summary.counted
    }

    pub fn is_unsaved(&self) -> bool {
        self.row.is_unsaved() || self.policy.is_unsaved() || !self.open.unsaved.is_empty()
    }

    /// Adds the run's changes to the next batch, and records when the run finished.
    pub fn save(&mut self, rows: &mut Rows, now: u64) {
        self.open.save(rows, self.key);

        // Finishing clears a pause, so that the run goes on if a recount reopens it.
        let is_paused = self.row.state == State::Paused;
        let has_finished = self.has_ended() && !self.is_cancelled();
        if has_finished && (self.row.finished_at.is_none() || is_paused) {
            let row = self.row.edit();
            row.finished_at.get_or_insert(now);
            row.state = State::Running;
        }

        if self.row.is_unsaved() {
            self.row.edit().sample = self.forecast.sample();
            rows.put(Table::Runs.of_run(self.key), self.row.take_for_saving());
        }

        if self.policy.is_unsaved() {
            rows.put(
                Table::Policies.of_run(self.key),
                self.policy.take_for_saving(),
            );
        }

        for host in std::mem::take(&mut self.unsaved_hosts) {
            rows.put(
                Table::Hosts.of_run(self.key).text(&host),
                &(&host, self.row.summary.hosts[&host]),
            );
        }
    }

    pub fn header(&self) -> RunHeader {
        RunHeader {
            id: self.row.id.clone(),
            board: self.board,
            method: self.method,
            jobs: self.row.jobs,
            plan_version: self.row.plan_version,
            shard: self.shard.clone(),
            first_shard: self
                .row
                .first_shard
                .as_ref()
                .and_then(|shard| shard.parse().ok()),
            policy: Policy::clone(&self.policy),
            priority: self.row.priority,
            state: self.state(),
            symmetric: self.symmetric(),
        }
    }

    pub fn first_job(&self) -> u64 {
        self.ids.first().map_or(0, |ids| ids.start)
    }

    /// One more than the id of the run's last job.
    pub fn end_of_jobs(&self) -> u64 {
        self.ids.last().map_or(0, |ids| ids.end)
    }

    /// One more than the number of the run's last page.
    pub fn end_of_pages(&self) -> u64 {
        self.end_of_jobs().div_ceil(PAGE_JOBS)
    }

    pub fn job_count(&self) -> u64 {
        self.ids.iter().map(|ids| ids.end - ids.start).sum()
    }

    /// The unissued jobs, in the order in which they are leased. Jobs of imported shards come last
    /// and in descending order, since those shards' own sites may still be counting upwards.
    pub fn fresh_jobs(&self) -> impl Iterator<Item = JobId> {
        let own = self
            .first_ids
            .iter()
            .flat_map(|ids| self.unissued.within(ids.clone()));
        let from_the_top = self.unissued.ranges().flatten().rev();
        own.chain(from_the_top.filter(|job| !self.first_ids.contains(job)))
            .map(JobId)
    }

    /// Whether every job has a believed value, no job is open and no background work is pending.
    pub fn is_counted(&self) -> bool {
        if !self.open.jobs().is_empty() || self.row.pending != Pending::default() {
            return false;
        }

        let suspects = self.suspects.keys().cloned().collect();
        self.row.summary.believes(self.job_count(), &suspects)
    }

    /// The classes whose balances do not sum to 0. A shard has none: its partial sums need not be
    /// 0.
    pub fn unbalanced_classes(&self) -> impl Iterator<Item = u32> {
        let sums = (0..).zip(&self.row.summary.balances);
        sums.filter(|&(_, &sum)| sum != 0 && self.shard.is_none())
            .map(|(class, _)| class)
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self.row.state, State::Cancelled { .. })
    }

    fn is_paused(&self) -> bool {
        self.row.state == State::Paused || self.spent_budget().is_some()
    }

    /// The budget limit that the run has reached, unless the run has ended.
    pub fn spent_budget(&self) -> Option<SpentBudget> {
        if self.has_ended() {
            return None;
        }

        let core_seconds = self.row.summary.micros as f64 / 1e6;
        let gpu_seconds = self.row.summary.gpu_micros as f64 / 1e6;
        self.row.budget.spent(core_seconds, gpu_seconds)
    }

    /// Whether the run's budget is spent and all of its leases have ended.
    pub fn is_stopped_by_budget(&self) -> bool {
        self.spent_budget().is_some() && self.open.held.is_empty()
    }

    /// Whether the run is cancelled, or is counted and has no unbalanced class left to search.
    pub fn has_ended(&self) -> bool {
        if self.is_cancelled() {
            return true;
        }

        let searched = &self.row.searched_classes;
        let mut unbalanced = self.unbalanced_classes();
        self.is_counted() && unbalanced.all(|class| searched.contains(&class))
    }

    pub fn is_running(&self) -> bool {
        !self.has_ended() && !self.is_paused()
    }

    pub fn state(&self) -> RunState {
        if self.is_cancelled() {
            RunState::Cancelled
        } else if self.is_running() {
            RunState::Running
        } else if !self.has_ended() {
            RunState::Paused
        } else if self.has_failed_check() {
            RunState::Failed
        } else {
            RunState::Done
        }
    }

    fn has_failed_check(&self) -> bool {
        self.checks()
            .iter()
            .any(|check| check.outcome == CheckOutcome::Failed)
    }

    /// The number of solutions, once the run is done. A shard has no total.
    pub fn total(&self) -> Option<u128> {
        (self.shard.is_none() && self.state() == RunState::Done).then_some(self.row.summary.sum)
    }

    /// The checks of the sum that can be made so far, with their outcomes.
    pub fn checks(&self) -> Vec<Check> {
        let summary = &self.row.summary;
        let is_whole = self.shard.is_none() && !self.is_cancelled();
        let mut found = Vec::new();
        if is_whole && self.has_ended() && summary.is_balanced() {
            found.extend(checks::check(&self.board, summary.sum, self.symmetric()));
            found.extend(checks::too_large(&self.board, summary.sum));
        }

        let has_balance_result = self.has_ended() || !self.row.searched_classes.is_empty();
        if is_whole && self.balance_plan.is_some() && has_balance_result {
            let mut balance = checks::balance(&summary.balances);
            if !self.has_ended() {
                balance.outcome = CheckOutcome::Pending;
                balance.summary =
                    "The jobs' checksums do not cancel out, so the wrong count is being sought."
                        .into();
                balance.proves = "Jobs are counted again until the wrong count is found.".into();
            }
            found.push(balance);
        }

        found.extend(checks::of_agreement(summary));
        found.extend(checks::of_single_host(summary));
        found
    }

    fn symmetric(&self) -> Option<Symmetric> {
        let (half_turn, quarter_turn) = self.row.symmetric?;
        Some(Symmetric {
            n: self.board.n(),
            half_turn,
            quarter_turn,
        })
    }

    /// The mean wall-clock time of a job. If every count was imported, the mean recorded time
    /// instead. `None` if nothing has been counted.
    pub fn mean_job_time(&self) -> Option<Duration> {
        let summary = &self.row.summary;
        let micros = if self.row.results > 0 {
            self.row.wall_micros / u128::from(self.row.results)
        } else {
            (summary.micros + summary.gpu_micros).checked_div(summary.counts.into())?
        };
        Some(Duration::from_micros(micros.try_into().unwrap_or(u64::MAX)))
    }

    /// Rejects a tally that no job of this run can have: the count is too large, or the balance is
    /// missing or unexpected.
    pub fn check_tally(&self, job: JobId, tally: Tally) -> Result<(), String> {
        if tally.count > self.max_count {
            return Err(format!(
                "the count of job {job} is impossible: it must be from 0 to {}",
                self.max_count
            ));
        }

        match (tally.balance, &self.balance_plan) {
            (None, Some(_)) => Err(format!("the count of job {job} lacks its balance")),
            (Some(_), None) => Err(format!(
                "job {job} has a balance, which {} does not give",
                self.method
            )),
            _ => Ok(()),
        }
    }

    /// The job's balance class, if it has one.
    pub fn class_of(&self, job: JobId) -> Option<u32> {
        self.balance_plan.as_ref()?.balance_class(job.0)
    }

    /// Which of the run's jobs a worker may not take.
    pub fn bar(&self, worker: &Source) -> Bar {
        trust::bar(&self.policy, &self.suspects, worker, self.method)
    }

    /// The hosts whose results are being checked by other hosts, because they are suspect or a
    /// recount has named them.
    pub fn checked_hosts(&self) -> impl Iterator<Item = (&String, HostSummary)> {
        let doubted = self
            .policy
            .open_doubts()
            .filter_map(|(_, about)| match about {
                Subject::Source { host, .. } => host.as_ref(),
                _ => None,
            });
        let hosts = BTreeSet::from_iter(self.suspects.keys().chain(doubted));
        hosts
            .into_iter()
            .filter_map(|host| Some((host, *self.row.summary.hosts.get(host)?)))
    }

    pub fn has_count(&self, job: JobId) -> bool {
        match self.open.jobs().get(&job) {
            Some(open) => open.need.reason != Reason::FirstCount,
            None => self.unissued.range_with(job).is_none(),
        }
    }

    /// The job's counts, which may be none.
    pub fn record(&self, rows: &mut Rows, job: JobId) -> Record {
        if self.has_count(job) {
            rows.record(self.key, job)
        } else {
            Record::default()
        }
    }

    /// Applies `change` to an open job and updates the indexes. An unissued job is opened first.
    pub fn change_job(&mut self, rows: &mut Rows, job: JobId, change: impl FnOnce(&mut OpenJob)) {
        let mut open = match self.open.remove(job) {
            Some(open) => open,
            None => {
                self.unissued.remove(rows, job);
                OpenJob::default()
            }
        };

        change(&mut open);
        self.open.insert(job, open);
    }

    /// Ends the worker's leases on the jobs for whose need `ends` returns true.
    pub fn release(&mut self, rows: &mut Rows, worker: WorkerId, ends: impl Fn(&Need) -> bool) {
        for job in self.open.held.get(&worker).cloned().unwrap_or_default() {
            if ends(&self.open.jobs()[&job].need) {
                self.change_job(rows, job, |open| {
                    open.leases.retain(|lease| lease.worker != worker)
                });
            }
        }
    }

    /// Adds the counts that the job does not have yet.
    pub fn add_counts(&mut self, rows: &mut Rows, job: JobId, counts: Record) {
        let old = self.record(rows, job);
        self.set_record(rows, job, old, counts);
    }

    /// Adds the `added` counts to the job's `old` record, and judges the result by the current
    /// policy. Updates the summary and the forecast, and opens the job if it needs another count or
    /// else closes it.
    pub fn set_record(&mut self, rows: &mut Rows, job: JobId, old: Record, added: Record) {
        let mut new = old.clone();

        // Pardon before `mark` runs, so that the pardon sees the marks from before its doubts
        // ended.
        for host in &self.row.pending.pardons {
            new.pardon(host);
        }

        new.extend(added);
        self.policy.mark(self.plan_hash, job.0, &mut new);
        let Some(verdict) = new.verdict() else { return };

        let class = self.class_of(job);
        let is_searched = class.is_some_and(|class| self.row.searched_classes.contains(&class));
        let need = trust::need(&new, verdict, &self.suspects, is_searched);
        self.set_need(rows, job, need);
        if let Some(before) = old.verdict() {
            self.forecast.correct(
                job.0 - self.first_job(),
                before.shown.tally.count,
                verdict.shown.tally.count,
            );
        }

        self.add_to_forecast(job, &new);
        if new == old {
            return;
        }

        let row = self.row.edit();
        let doubted_before = row.summary.doubted;
        if let Some(before) = old.verdict() {
            row.summary.remove(job.0, class, before);
        }

        row.summary.add(job.0, class, verdict);
        self.times_doubted += u64::from(row.summary.doubted > doubted_before);
        row.revisions.current += 1;
        if new.counts().len() > old.counts().len() {
            let is_new_value = old
                .verdict()
                .is_none_or(|before| before.shown.tally != verdict.shown.tally);
            if is_new_value {
                row.finished_at = None;
            }
            row.has_old_counts |= new
                .counts()
                .iter()
                .any(|count| count.marks.contains(Marks::OLD));
        }

        self.unsaved_hosts
            .extend(new.counts().iter().map(|count| count.host().to_owned()));
        rows.put_record(self.key, job, new);
    }

    /// Opens the job for this need, or closes it for `None`. A job that stays open keeps its
    /// leases. If too many jobs are open, the job goes to the backlog.
    fn set_need(&mut self, rows: &mut Rows, job: JobId, need: Option<Need>) {
        let known = self.open.jobs().get(&job).map(|open| &open.need);
        if known.is_some() && known == need.as_ref() {
            return;
        }

        self.unissued.remove(rows, job);
        self.failed_tie_breaks.remove(&job);
        let leases = self
            .open
            .remove(job)
            .map(|open| open.leases)
            .unwrap_or_default();
        match need {
            Some(need) if self.has_room_for_extra_counts() => {
                self.open.insert(
                    job,
                    OpenJob {
                        need,
                        leases,
                        ..OpenJob::default()
                    },
                );
            }
            Some(_) => self.add_to_backlog(job.page()),
            None => {}
        }
    }

    pub fn has_room_for_extra_counts(&self) -> bool {
        self.open.extra_counts < MAX_EXTRA_COUNTS
    }

    /// Adds the pages from `page` onwards to the backlog. The sweep later opens those of their jobs
    /// that need another count, when there is room.
    pub fn add_to_backlog(&mut self, page: u64) {
        let backlog = &mut self.row.edit().pending.backlog;
        *backlog = Some(backlog.map_or(page, |first| first.min(page)));
    }

    /// Starts judging every stored record again, after a change of the policy or the suspects.
    pub fn start_sweep(&mut self) {
        let first_page = JobId(self.first_job()).page();
        if self.row.summary.counted > 0 {
            self.row.edit().pending.sweep = Some(first_page);
        }
    }

    /// Borrows the policy in order to change it, and marks the ledger file for an immediate
    /// rewrite.
    pub fn edit_policy(&mut self) -> &mut Policy {
        self.note_urgent_change();
        self.policy.edit()
    }

    /// Pardons an open doubt.
    pub fn end_doubt(&mut self, id: u64, now: u64) {
        let doubt = self
            .edit_policy()
            .doubts
            .get_mut(&id)
            .expect("the id of a doubt");
        doubt.pardoned_at = Some(now);

        // A `Miscount` doubt covers no count, and only makes a host suspect. The review starts a
        // sweep if the suspects change.
        if !matches!(doubt.about, Subject::Miscount { .. }) {
            self.start_sweep();
        }
    }

    /// Has the ledger file rewritten at once, rather than at the next regular backup.
    pub fn note_urgent_change(&mut self) {
        let revisions = &mut self.row.edit().revisions;
        revisions.current += 1;
        revisions.urgent = revisions.current;
    }

    /// Adds another shard's jobs to the run, or for `None` all of the plan's jobs.
    pub fn widen(&mut self, rows: &mut Rows, other: Option<&Shard>) {
        let shard = Shard::union(self.shard.as_ref(), other);
        if shard == self.shard {
            return;
        }

        let wider = ids(shard.as_ref(), self.row.jobs);
        for added in wider.iter().flat_map(|ids| self.ids.gaps(ids)) {
            self.unissued.set(rows, added);
        }

        self.row.edit().shard = shard.as_ref().map(Shard::to_string);
        self.shard = shard;
        self.ids = wider;

        // The forecast counts from the first job, which may have changed. The sweep refills it.
        self.forecast = Forecast::default();
        self.start_sweep();
        self.note_urgent_change();
    }

    fn add_to_forecast(&mut self, job: JobId, record: &Record) {
        if let Some(shown) = record.verdict().map(|verdict| verdict.shown) {
            self.forecast.job_done(
                job.0 - self.first_job(),
                shown.tally.count,
                Duration::from_micros(shown.micros),
            );
        }
    }
}

/// The jobs of a shard, or with `None` of the whole plan.
pub fn ids(shard: Option<&Shard>, plan_jobs: u64) -> RangeSet<u64> {
    match shard {
        Some(shard) => shard.jobs(plan_jobs),
        None => std::iter::once(0..plan_jobs).collect(),
    }
}

/// Rebuilds the plan if the run has a balance, and checks that the plan matches the stored row.
fn load_balance_plan(
    store: &Store,
    header: &RunHeader,
    row: &RunRow,
) -> Result<Option<Plan>, Error> {
    let classes = row.summary.balances.len();
    if classes == 0 {
        return Ok(None);
    }

    match header.plan() {
        Ok(plan) if plan.len() == row.jobs && plan.balance_classes() as usize == classes => {
            Ok(Some(plan))
        }
        _ => Err(lost_plan(store, row)),
    }
}

fn lost_plan(store: &Store, row: &RunRow) -> Error {
    store.damaged(format!("it has lost the plan of run {}", row.id))
}

fn stored_header(row: &RunRow, policy: Policy) -> Option<RunHeader> {
    Some(RunHeader {
        id: row.id.clone(),
        board: Board::from_rows(&row.board).ok()?,
        method: row.method.parse().ok()?,
        jobs: row.jobs,
        plan_version: row.plan_version,
        shard: row.shard.as_deref().map(str::parse).transpose().ok()?,
        first_shard: None,
        policy,
        priority: row.priority,
        state: RunState::Running,
        symmetric: None,
    })
}
