//! The balance of a run, and the search for the wrong count when a class does not sum to 0.
//!
//! The search starts once every job is counted. It goes through the ledger once, and has each job of
//! such a class *rechecked* unless another host has confirmed it. A recheck that differs is a conflict
//! like any other, and the referee's count moves the sum.

use nqueens_proto::status::{Check, CheckOutcome};

use super::ids::JobId;
use super::records::{Record, records};
use super::review::BLOCKS_PER_STEP;
use super::rows::Rows;
use super::run::Run;
use super::stored::{Miscount, Need};
use crate::checks;

/// Enough to keep a large fleet busy, and few enough to take back in one batch.
const MAX_OPEN_RECHECKS: usize = 16_384;
/// More wrong counts than this in one run are no rare accident.
const MAX_MISCOUNTS: usize = 16;

impl Run {
    pub fn has_balance(&self) -> bool {
        self.balance_plan.is_some()
    }

    /// A shard has only part of each class, so nothing tells against it.
    pub fn is_balanced(&self) -> bool {
        self.shard.is_some() || self.row.balances.iter().all(|&sum| sum == 0)
    }

    /// Whether the search has ended without finding what is wrong.
    pub fn never_balances(&self) -> bool {
        self.is_counted() && !self.is_balanced() && self.row.search.is_some_and(|next| next >= self.blocks())
    }

    fn class_of(&self, job: JobId) -> Option<usize> {
        Some(self.balance_plan.as_ref()?.balance_class(job.0)? as usize)
    }

    fn is_in_doubt(&self, job: JobId) -> bool {
        self.class_of(job).is_some_and(|class| self.row.balances[class] != 0)
    }

    /// Follows a change of a job's record, and takes back the rechecks that it makes needless.
    pub(super) fn rebalance(&mut self, job: JobId, old: Option<Record>, new: Option<Record>) {
        let Some(class) = self.class_of(job) else { return };
        let balance = |record: Option<Record>| record.and_then(|record| record.tally.balance).unwrap_or(0);
        let sum = &mut self.row.edit().balances[class];
        *sum = sum.wrapping_sub(balance(old)).wrapping_add(balance(new));

        // While a job has no count, the sums say nothing.
        let (is_struck, was_in_conflict) = (new.is_none(), old.is_some_and(|old| old.rival.is_some()));
        if self.row.search.is_some() && (is_struck || was_in_conflict) {
            for job in self.open.rechecks.clone() {
                if is_struck || !self.is_in_doubt(job) {
                    self.open.remove(job);
                }
            }
            if is_struck || self.is_balanced() && self.open.conflicts.is_empty() {
                self.row.edit().search = None;
            }
        }
    }

    /// Starts the search if it is due, and takes it a step further if there is room. Says whether it did.
    pub fn step_search(&mut self, rows: &mut Rows) -> bool {
        if self.is_balanced() || self.is_cancelled() || self.open.rechecks.len() >= MAX_OPEN_RECHECKS {
            return false;
        }
        let first = match self.row.search {
            Some(next) if next < self.blocks() => next,
            None if self.is_counted() => {
                let sums = checks::balance(&self.row.balances).detail;
                tracing::error!(run = self.row.id, "a count is wrong, and jobs are counted again: {sums}");
                0
            }
            _ => return false,
        };
        let end = (first + BLOCKS_PER_STEP).min(self.blocks());
        for number in first..end {
            for (job, record) in records(number, rows.block(self.key, number)) {
                if !self.is_in_doubt(job) || self.open.jobs().contains_key(&job) {
                    continue;
                }
                if record.confirmed_by.is_none() || rows.self_confirming_host(&record).is_some() {
                    let author = rows.author(&record);
                    self.change_job(rows, job, |open| open.need = Need::Recheck(author));
                }
            }
        }
        self.row.edit().search = Some(end);
        true
    }

    /// Notes a wrong count that the search found, if it is that name's first. Says whether it is.
    pub fn excuse(&mut self, job: JobId, worker: &str) -> bool {
        let known = &self.row.miscounts;
        let is_lone = known.len() < MAX_MISCOUNTS && known.iter().all(|miscount| miscount.worker != worker);
        if is_lone {
            tracing::error!(run = self.row.id, %job, worker, "a wrong count was found by the balance and replaced");
            self.row.edit().miscounts.push(Miscount { job, worker: worker.into() });
        }
        is_lone
    }

    /// The check, once every job has a count. It is pending for as long as the search may mend it.
    pub fn balance_check(&self) -> Option<Check> {
        if !self.has_balance()
            || self.shard.is_some()
            || self.is_cancelled()
            || !self.is_counted() && self.row.search.is_none()
        {
            return None;
        }
        let mut check = checks::balance(&self.row.balances);
        if !self.has_ended() {
            check.outcome = CheckOutcome::Pending;
            check.proves = "Jobs are counted again until the wrong count is found.".into();
        }
        for Miscount { job, worker } in &self.row.miscounts {
            check.detail += &format!("; a wrong count of job {job} by {worker} was replaced");
        }
        Some(check)
    }
}
