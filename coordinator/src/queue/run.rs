//! One run. Each of its jobs is unissued, open without a count, or in the ledger, and only the
//! methods here move a job between those, so the sums always match the ledger.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use nqueens_ledger::Shard;
use nqueens_proto::status::RunState;
use nqueens_proto::v1;
use nqueens_search::{Board, Method, Plan, Symmetric, Tally};

use super::ids::{BLOCK_JOBS, JobId, RunKey, WorkerId};
use super::open::OpenJobs;
use super::records::{Record, records};
use super::rows::{Rows, Scan};
use super::stored::{Need, OpenJob, RunRow, State, Table};
use super::tracked::Tracked;
use super::unissued::Unissued;
use crate::forecast::Forecast;
use crate::store::FORMAT_VERSION;
use crate::{Error, RunHeader};

pub struct Run {
    pub key: RunKey,
    pub board: Board,
    pub method: Method,
    pub shard: Option<Shard>,
    /// The plan, if its jobs have a balance. It knows the class of each.
    pub balance_plan: Option<Plan>,
    pub row: Tracked<RunRow>,
    pub unissued: Unissued,
    pub open: OpenJobs,
    /// It numbers the jobs from the first of [`ids`](Self::ids).
    pub forecast: Forecast,
    /// How many results recounts have struck from the ledger since the queue was loaded.
    pub struck: u64,
    /// How often each host has had self-made audits reopened for it since its last result.
    pub unanswered: BTreeMap<String, u32>,
    /// The conflicts that the referee has failed to count: when it last tried, and why.
    pub unsettled: BTreeMap<JobId, (Duration, String)>,
}

impl Run {
    /// A run with no results. It is not in the store until it is saved.
    pub fn new(rows: &mut Rows, header: &RunHeader, plan: &Plan, shard: Option<Shard>, now: u64) -> Self {
        let key = RunKey(rows.get(&Table::NextRun.key()).unwrap_or(0));
        rows.put(Table::NextRun.key(), &(key.0 + 1));
        rows.put(Table::Format.key(), &FORMAT_VERSION);
        let row = RunRow {
            id: header.id.clone(),
            board: header.board.rows().to_vec(),
            method: header.method.to_string(),
            jobs: header.jobs,
            shard: shard.map(|shard| (shard.index(), shard.of())),
            plan_version: header.plan_version,
            audit: header.audit,
            priority: header.priority,
            state: match header.state {
                RunState::Paused => State::Paused,
                RunState::Cancelled => State::Cancelled { at: now },
                _ => State::Running,
            },
            balances: vec![0; plan.balance_classes() as usize],
            submitted_at: now,
            symmetric: header.symmetric.map(|counts| (counts.half_turn, counts.quarter_turn)),
            ..RunRow::default()
        };
        let unissued = Unissued::new(rows, key, ids(shard, header.jobs));
        let (open, forecast) = Default::default();
        Self {
            key,
            board: header.board,
            method: header.method,
            shard,
            balance_plan: (plan.balance_classes() > 0).then(|| plan.clone()),
            row: Tracked::new(row),
            unissued,
            open,
            forecast,
            struck: 0,
            unanswered: BTreeMap::new(),
            unsettled: BTreeMap::new(),
        }
    }

    pub fn load(rows: &Rows, key: RunKey, row: RunRow) -> Result<Self, Error> {
        let board = Board::from_rows(&row.board).map_err(|error| rows.store.damaged(error))?;
        let method = row.method.parse().map_err(|error| rows.store.damaged(error))?;
        let plan = || {
            let fits =
                |plan: &Plan| (plan.len(), plan.balance_classes() as usize) == (row.jobs, row.balances.len());
            let plan = Plan::with_version(board, method, row.jobs, row.plan_version).ok().filter(fits);
            plan.ok_or_else(|| rows.store.damaged(format!("the plan of run {} cannot be made", row.id)))
        };
        let balance_plan = (!row.balances.is_empty()).then(plan).transpose()?;
        let (unissued, open) = (Unissued::load(rows, key)?, OpenJobs::load(rows, key)?);
        let shard = row
            .shard
            .map(|(index, of)| Shard::new(index, of))
            .transpose()
            .map_err(|error| rows.store.damaged(error))?;
        let ids = ids(shard, row.jobs);
        let mut forecast = Forecast::resume(row.sample);
        let mut beyond = Scan::new(&rows.store, Table::Ledger.of_run(key))
            .starting_at((ids.start + row.sample.jobs()) / BLOCK_JOBS);
        while let Some((number, block)) = beyond.next()? {
            for (job, record) in records(number, block) {
                forecast.job_done(
                    job.0 - ids.start,
                    record.tally.count,
                    Duration::from_micros(record.micros),
                );
            }
        }
        let uncounted = open.jobs().values().filter(|job| job.need == Need::Count).count() as u64;
        if unissued.ranges().map(|jobs| jobs.end - jobs.start).sum::<u64>() + uncounted + row.done
            != ids.end - ids.start
        {
            return Err(rows.store.damaged(format!("the jobs of run {} do not add up", row.id)));
        }
        Ok(Self {
            key,
            board,
            method,
            shard,
            balance_plan,
            row: Tracked::loaded(row),
            unissued,
            open,
            forecast,
            struck: 0,
            unanswered: BTreeMap::new(),
            unsettled: BTreeMap::new(),
        })
    }

    /// Writes the run's row. Returns whether the run has finished or reopened since the last time.
    pub fn save(&mut self, rows: &mut Rows, now: u64) -> bool {
        let before = self.row.state;
        self.row.edit().state = match before {
            State::Running | State::Paused if self.has_ended() => State::Finished { at: now },
            State::Finished { .. } if !self.has_ended() => State::Running,
            same => same,
        };
        self.row.edit().sample = self.forecast.sample();
        rows.put(Table::Runs.of_run(self.key), self.row.take_for_saving());
        self.row.state != before
    }

    /// The jobs that it counts: the plan's, or its shard's.
    pub fn ids(&self) -> Range<u64> {
        ids(self.shard, self.row.jobs)
    }

    pub fn job_count(&self) -> u64 {
        self.ids().end - self.ids().start
    }

    /// Whether every job is counted, and no second count, conflict or review is open.
    pub fn is_counted(&self) -> bool {
        self.row.done == self.job_count() && self.open.jobs().is_empty() && self.row.reviews.is_empty()
    }

    /// Whether its sum is beyond doubt.
    pub fn is_complete(&self) -> bool {
        self.is_counted() && self.is_balanced() && !self.is_cancelled()
    }

    /// A shard never has one.
    pub fn total(&self) -> Option<u128> {
        (self.is_complete() && self.shard.is_none()).then_some(self.row.sum)
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self.row.state, State::Cancelled { .. })
    }

    pub fn has_ended(&self) -> bool {
        self.is_cancelled() || self.is_complete() || self.never_balances()
    }

    pub fn is_running(&self) -> bool {
        !self.has_ended() && self.row.state != State::Paused
    }

    /// How many blocks its ledger can have.
    pub fn blocks(&self) -> u64 {
        self.ids().end.div_ceil(BLOCK_JOBS)
    }

    pub fn symmetric(&self) -> Option<Symmetric> {
        self.row.symmetric.map(|(half_turn, quarter_turn)| Symmetric {
            n: self.board.n(),
            half_turn,
            quarter_turn,
        })
    }

    pub fn plan_message(&self) -> v1::Plan {
        let RunRow { jobs, plan_version, .. } = *self.row;
        v1::Plan {
            board: Some((&self.board).into()),
            method: self.row.method.clone(),
            jobs,
            version: plan_version,
        }
    }

    /// The mean time of a count, once there is one.
    pub fn usual_time(&self) -> Option<Duration> {
        let micros = self.row.micros.checked_div((self.row.done + self.row.confirmed).into())?;
        Some(Duration::from_micros(micros.try_into().unwrap_or(u64::MAX)))
    }

    /// No job stands for more solutions than there are ways to give each row a column. Nor for more
    /// than 2^95, which is far beyond any estimate of Q(32) and keeps 2^32 jobs from overflowing.
    fn max_count(&self) -> u128 {
        let permutations: u128 = (1..=self.board.n() as u128).product();
        let squares = self.board.rows().iter().map(|row| u128::from(row.count_ones()));
        squares.fold(1, u128::saturating_mul).min(permutations).min(1 << 95)
    }

    /// Says why this cannot be the count of a job of this run.
    pub fn check_tally(&self, job: JobId, tally: Tally) -> Result<(), String> {
        let most = self.max_count();
        match tally.balance {
            _ if tally.count > most => {
                Err(format!("the count of job {job} is impossible: it must be from 0 to {most}"))
            }
            None if self.has_balance() => Err(format!("the count of job {job} lacks its balance")),
            Some(_) if !self.has_balance() => {
                Err(format!("job {job} has a balance, which {} does not give", self.method))
            }
            _ => Ok(()),
        }
    }

    pub fn has_count(&self, job: JobId) -> bool {
        match self.open.jobs().get(&job) {
            Some(open) => open.need != Need::Count,
            None => self.unissued.range_with(job).is_none(),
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

    /// Ends the leases that a worker holds.
    pub fn release(&mut self, rows: &mut Rows, worker: WorkerId) {
        for job in self.open.held.get(&worker).cloned().unwrap_or_default() {
            self.change_job(rows, job, |open| open.leases.retain(|lease| lease.worker != worker));
        }
    }

    /// Puts a record in the ledger or strikes it. The job's leases end, and it needs what the record says.
    pub fn set_record(&mut self, rows: &mut Rows, job: JobId, new: Option<Record>) {
        let old = rows.replace_record(self.key, job, new);
        let count = |record: Option<Record>| record.map_or(0, |record| record.tally.count);
        let confirmed = |record: Option<Record>| u64::from(record.is_some_and(|r| r.confirmed_by.is_some()));
        let row = self.row.edit();
        row.sum = row.sum - count(old) + count(new);
        row.done = row.done - u64::from(old.is_some()) + u64::from(new.is_some());
        row.confirmed = row.confirmed - confirmed(old) + confirmed(new);
        self.count_self_confirmed(rows, old, new);
        let place = job.0 - self.ids().start;
        self.forecast.correct(place, count(old), count(new));

        self.open.remove(job);
        self.unsettled.remove(&job);
        self.rebalance(job, old, new);
        let Some(record) = new else { return self.unissued.insert(rows, job) };
        self.forecast.job_done(place, record.tally.count, Duration::from_micros(record.micros));
        self.unissued.remove(rows, job);
        if record.rival.is_some() {
            self.change_job(rows, job, |open| open.need = Need::Referee);
        } else if record.audit_due {
            let author = rows.author(&record);
            self.change_job(rows, job, |open| open.need = Need::Audit(author));
        }
    }
}

fn ids(shard: Option<Shard>, plan_jobs: u64) -> Range<u64> {
    shard.map_or(0..plan_jobs, |shard| shard.jobs(plan_jobs))
}
