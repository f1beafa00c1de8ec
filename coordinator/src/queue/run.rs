//! One run. Each of its jobs is unissued, open without a count, or in the ledger. Only
//! [`Run::set_record`] changes the ledger, so the summary always matches it.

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
use crate::store::ids::{JobId, PAGE_JOBS, RunKey, WorkerId};
use crate::store::records::Records;
use crate::store::rows::{Rows, Scan, read};
use crate::store::stored::{Need, OpenJob, Pending, Reason, RunRow, State, Table};

/// With this many jobs open for another count, a run opens no more and issues no new jobs. That bounds
/// its memory, and keeps a host from outrunning its auditors for ever.
pub const MAX_OPEN_CHECKS: usize = if cfg!(test) { 1200 } else { 100_000 };

pub struct Run {
    pub key: RunKey,
    pub board: Board,
    pub method: Method,
    pub shard: Option<Shard>,
    /// The jobs that it counts: the plan's, or its shard's.
    pub ids: RangeSet<u64>,
    /// Those that it was started with, before it took in other shards.
    first_ids: RangeSet<u64>,
    /// The plan, if its jobs have a balance. It knows the class of each.
    balance_plan: Option<Plan>,
    plan_hash: u128,
    max_count: u128,
    pub row: Tracked<RunRow>,
    pub policy: Tracked<Policy>,
    /// The hosts whose figures in the summary have changed.
    unsaved_hosts: BTreeSet<String>,
    /// Follows from the summary and the policy. The queue's review keeps it up to date.
    pub suspects: Suspects,
    /// Those of them that had lost in this run, at the last review.
    pub own_suspects: BTreeSet<String>,
    pub unissued: Unissued,
    pub open: OpenJobs,
    /// It numbers the jobs from [`first_job`](Self::first_job).
    pub forecast: Forecast,
    /// The conflicts that the coordinator has failed to count: when it last tried, and why.
    pub failed_tie_breaks: BTreeMap<JobId, (Duration, String)>,
    /// The id of the ledger that this process is importing into it.
    pub importing: Option<String>,
    /// The state that was last announced.
    pub known_state: RunState,
    /// For each host whose results others check, how many were checked when the log last said so.
    pub logged_checks: BTreeMap<String, u64>,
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
        run.ids
            .iter()
            .for_each(|ids| run.unissued.set(rows, ids.clone()));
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
            known_state: RunState::Running,
            logged_checks: BTreeMap::new(),
        }
    }

    pub fn load(rows: &Rows, key: RunKey, mut row: RunRow) -> Result<Self, Error> {
        let store = &rows.store;
        let id = row.id.clone();
        let damaged = |what: &str| store.damaged(format!("{what} of run {id}"));
        let policy = read(store, &Table::Policies.of_run(key))?
            .ok_or_else(|| damaged("it has lost the doubts"))?;
        let header = stored_header(&row, policy).ok_or_else(|| damaged("it has lost the plan"))?;
        let classes = row.summary.balances.len();
        let fits =
            |plan: &Plan| (plan.len(), plan.balance_classes() as usize) == (row.jobs, classes);
        let plan = || {
            header
                .plan()
                .ok()
                .filter(fits)
                .ok_or_else(|| damaged("it has lost the plan"))
        };
        let balance_plan = (classes > 0).then(plan).transpose()?;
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
        run.known_state = run.state();
        let beyond_sample = JobId(run.first_job() + run.row.sample.jobs());
        for stored in Records::new(store, key).starting_at(beyond_sample.page()) {
            let (job, record) = stored?;
            run.add_to_forecast(JobId(job), &record);
        }
        let uncounted = run
            .unissued
            .ranges()
            .map(|jobs| jobs.end - jobs.start)
            .sum::<u64>()
            + (run.open.jobs().len() - run.open.checks) as u64;
        let by_hosts: u64 = run.row.summary.hosts.values().map(|host| host.jobs).sum();
        if uncounted + run.row.summary.counted != run.job_count()
            || by_hosts < run.row.summary.counted
        {
            return Err(damaged("it has lost jobs"));
        }
        Ok(run)
    }

    pub fn is_unsaved(&self) -> bool {
        self.row.is_unsaved() || self.policy.is_unsaved() || !self.open.unsaved.is_empty()
    }

    /// Writes what has changed.
    pub fn save(&mut self, rows: &mut Rows, now: u64) {
        self.open.save(rows, self.key);
        let is_paused = self.row.state == State::Paused;
        if self.has_ended() && !self.is_cancelled() && (self.row.finished_at.is_none() || is_paused)
        {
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

    /// The id after its last job.
    pub fn end_of_jobs(&self) -> u64 {
        self.ids.last().map_or(0, |ids| ids.end)
    }

    /// The page after its last one.
    pub fn end_of_pages(&self) -> u64 {
        self.end_of_jobs().div_ceil(PAGE_JOBS)
    }

    pub fn job_count(&self) -> u64 {
        self.ids.iter().map(|ids| ids.end - ids.start).sum()
    }

    /// The unissued jobs, in the order in which they are given out. Those of shards that it has taken in come
    /// last and from the top, since their own sites may still be counting them from the bottom.
    pub fn fresh_jobs(&self) -> impl Iterator<Item = JobId> {
        let own = self
            .first_ids
            .iter()
            .flat_map(|ids| self.unissued.within(ids.clone()));
        let from_the_top = self.unissued.ranges().flatten().rev();
        own.chain(from_the_top.filter(|job| !self.first_ids.contains(job)))
            .map(JobId)
    }

    /// Whether the evidence believes every job, and the queue wants no further count.
    pub fn is_counted(&self) -> bool {
        self.open.jobs().is_empty()
            && self.row.pending == Pending::default()
            && self
                .row
                .summary
                .believes(self.job_count(), &self.suspects.keys().cloned().collect())
    }

    /// The classes of jobs that do not sum to 0. A shard has none: its partial sums need not be 0.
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

    /// The limit that keeps it from going on, if one does.
    pub fn spent_budget(&self) -> Option<SpentBudget> {
        let summary = &self.row.summary;
        let spent = self
            .row
            .budget
            .spent(summary.micros as f64 / 1e6, summary.gpu_micros as f64 / 1e6);
        spent.filter(|_| !self.has_ended())
    }

    /// Whether its budget is spent, and the jobs that were leased before that have come back.
    pub fn is_stopped_by_budget(&self) -> bool {
        self.spent_budget().is_some() && self.open.held.is_empty()
    }

    pub fn has_ended(&self) -> bool {
        let is_searched = |class| self.row.searched_classes.contains(&class);
        self.is_cancelled() || self.is_counted() && self.unbalanced_classes().all(is_searched)
    }

    pub fn is_running(&self) -> bool {
        !self.has_ended() && !self.is_paused()
    }

    pub fn state(&self) -> RunState {
        match self.row.state {
            State::Cancelled { .. } => RunState::Cancelled,
            _ if self.is_running() => RunState::Running,
            _ if !self.has_ended() => RunState::Paused,
            _ if self
                .checks()
                .iter()
                .any(|check| check.outcome == CheckOutcome::Failed) =>
            {
                RunState::Failed
            }
            _ => RunState::Done,
        }
    }

    /// The sum, once the run is done. A shard never has one.
    pub fn total(&self) -> Option<u128> {
        (self.shard.is_none() && self.state() == RunState::Done).then_some(self.row.summary.sum)
    }

    /// The checks of the sum, as far as they can be made.
    pub fn checks(&self) -> Vec<Check> {
        let summary = &self.row.summary;
        let is_whole = self.shard.is_none() && !self.is_cancelled();
        let mut found = Vec::new();
        if is_whole && self.has_ended() && summary.is_balanced() {
            found.extend(checks::check(&self.board, summary.sum, self.symmetric()));
            found.extend(checks::too_large(&self.board, summary.sum));
        }
        if is_whole
            && self.balance_plan.is_some()
            && (self.has_ended() || !self.row.searched_classes.is_empty())
        {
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
        found.extend(checks::of_one_word(summary));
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

    /// The mean time of a count by the wall clock, once there is one.
    pub fn usual_time(&self) -> Option<Duration> {
        let RunRow {
            wall_micros,
            results,
            summary,
            ..
        } = &*self.row;
        let micros = wall_micros
            .checked_div((*results).into())
            .or((summary.micros + summary.gpu_micros).checked_div(summary.counts.into()))?;
        Some(Duration::from_micros(micros.try_into().unwrap_or(u64::MAX)))
    }

    /// Says why this cannot be the count of a job of this run.
    pub fn check_tally(&self, job: JobId, tally: Tally) -> Result<(), String> {
        match (tally.balance, &self.balance_plan) {
            _ if tally.count > self.max_count => Err(format!(
                "the count of job {job} is impossible: it must be from 0 to {}",
                self.max_count
            )),
            (None, Some(_)) => Err(format!("the count of job {job} lacks its balance")),
            (Some(_), None) => Err(format!(
                "job {job} has a balance, which {} does not give",
                self.method
            )),
            _ => Ok(()),
        }
    }

    pub fn class_of(&self, job: JobId) -> Option<u32> {
        self.balance_plan.as_ref()?.balance_class(job.0)
    }

    /// Which of the run's jobs a worker may not take.
    pub fn bar(&self, worker: &Source) -> Bar {
        trust::bar(&self.policy, &self.suspects, worker, self.method)
    }

    /// The hosts whose results others check, because they are suspect or a recount has named them.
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

    /// Changes an open job, or opens an unissued one.
    pub fn change_job(&mut self, rows: &mut Rows, job: JobId, change: impl FnOnce(&mut OpenJob)) {
        let mut open = self.open.remove(job).unwrap_or_else(|| {
            self.unissued.remove(rows, job);
            OpenJob::default()
        });
        change(&mut open);
        self.open.insert(job, open);
    }

    /// Ends the leases that a worker holds, of the jobs whose need `ends` accepts.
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

    /// Judges a job by the present policy, with its `old` record and these counts `added`. The summary
    /// follows, and the job is opened for the count that it wants, or closed.
    pub fn set_record(&mut self, rows: &mut Rows, job: JobId, old: Record, added: Record) {
        let mut new = old.clone();
        // By the marks that it has, which are from before the pardon ended any doubt.
        self.row
            .pending
            .pardons
            .iter()
            .for_each(|host| new.pardon(host));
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
        if let Some(before) = old.verdict() {
            row.summary.remove(job.0, class, before);
        }
        row.summary.add(job.0, class, verdict);
        row.revisions.current += 1;
        if new.counts().len() > old.counts().len() {
            if old
                .verdict()
                .is_none_or(|before| before.shown.tally != verdict.shown.tally)
            {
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

    /// The job's leases stay for as long as it wants any count.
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
            Some(need) if self.has_room_for_checks() => {
                self.open.insert(
                    job,
                    OpenJob {
                        need,
                        leases,
                        ..OpenJob::default()
                    },
                );
            }
            Some(_) => self.look_again_from(job.page()),
            None => {}
        }
    }

    pub fn has_room_for_checks(&self) -> bool {
        self.open.checks < MAX_OPEN_CHECKS
    }

    /// Has the jobs from this page on opened, as they want it and as there is room.
    pub fn look_again_from(&mut self, page: u64) {
        let backlog = &mut self.row.edit().pending.backlog;
        *backlog = Some(backlog.map_or(page, |first| first.min(page)));
    }

    /// Has every record judged again, after a change in whom the run trusts.
    pub fn start_sweep(&mut self) {
        let first_page = JobId(self.first_job()).page();
        if self.row.summary.counted > 0 {
            self.row.edit().pending.sweep = Some(first_page);
        }
    }

    /// The policy, for a change. The ledger file is then written again at once.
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
        // A miscount elsewhere covers no count. The review sweeps if it changes the suspects.
        if !matches!(doubt.about, Subject::Miscount { .. }) {
            self.start_sweep();
        }
    }

    pub fn note_urgent_change(&mut self) {
        let revisions = &mut self.row.edit().revisions;
        revisions.current += 1;
        revisions.urgent = revisions.current;
    }

    /// Takes on the jobs of another shard too, or with `None` those of the whole plan.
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
        // The first job may be another now. The sweep tells the new forecast of every record.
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
    shard.map_or_else(
        || std::iter::once(0..plan_jobs).collect(),
        |shard| shard.jobs(plan_jobs),
    )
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
