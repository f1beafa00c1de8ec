//! The jobs that have no count and no lease to wait for, as ranges. A new run has one range, whose
//! start is its cursor. Recounts and the gaps of a restored ledger add more.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ids::{JobId, RunKey};
use super::rows::{Rows, Scan};
use super::stored::Table;
use crate::Error;

pub struct Unissued {
    run: RunKey,
    /// By their ends, so that taking the first job changes a row and does not replace it.
    starts: BTreeMap<u64, u64>,
}

impl Unissued {
    pub fn new(rows: &mut Rows, run: RunKey, jobs: Range<u64>) -> Self {
        let mut unissued = Self { run, starts: BTreeMap::new() };
        unissued.set(rows, jobs);
        unissued
    }

    pub fn load(rows: &Rows, run: RunKey) -> Result<Self, Error> {
        let mut scan = Scan::new(&rows.store, Table::Unissued.of_run(run));
        let starts = std::iter::from_fn(|| scan.next().transpose()).collect::<Result<_, _>>()?;
        Ok(Self { run, starts })
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.starts.iter().map(|(&end, &start)| start..end)
    }

    pub fn first(&self) -> Option<u64> {
        self.starts.values().next().copied()
    }

    pub fn range_with(&self, JobId(job): JobId) -> Option<Range<u64>> {
        let (&end, &start) = self.starts.range(job + 1..).next()?;
        (start <= job).then_some(start..end)
    }

    pub fn remove(&mut self, rows: &mut Rows, JobId(job): JobId) {
        if let Some(range) = self.range_with(JobId(job)) {
            self.set(rows, job + 1..range.end);
            if range.start < job {
                self.set(rows, range.start..job);
            }
        }
    }

    /// Adds a job that is not there.
    pub fn insert(&mut self, rows: &mut Rows, JobId(job): JobId) {
        let start = self.starts.get(&job).copied().unwrap_or(job);
        let end = self.range_with(JobId(job + 1)).map_or(job + 1, |next| next.end);
        if start < job {
            self.set(rows, job..job);
        }
        self.set(rows, start..end);
    }

    /// Replaces the range with the same end, or removes it if this one is empty.
    fn set(&mut self, rows: &mut Rows, range: Range<u64>) {
        let key = Table::Unissued.of_run(self.run).number(range.end);
        if range.is_empty() {
            self.starts.remove(&range.end);
            rows.remove(key);
        } else {
            self.starts.insert(range.end, range.start);
            rows.put(key, &range.start);
        }
    }
}
