//! The jobs that have no count and have never been leased, as ranges. A new run has one range,
//! which shrinks from the front. The gaps in an imported ledger add more ranges.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::Error;
use crate::store::ids::{JobId, RunKey};
use crate::store::rows::{Rows, Scan};
use crate::store::stored::Table;

/// A run's unissued jobs. Each change is also added to the next batch.
pub struct Unissued {
    run: RunKey,
    /// The start of each range, keyed by its end, so that issuing its first job updates one row in
    /// place.
    starts: BTreeMap<u64, u64>,
}

impl Unissued {
    pub fn empty(run: RunKey) -> Self {
        Self {
            run,
            starts: BTreeMap::new(),
        }
    }

    pub fn load(rows: &Rows, run: RunKey) -> Result<Self, Error> {
        Ok(Self {
            run,
            starts: Scan::new(&rows.store, Table::Unissued.of_run(run)).all()?,
        })
    }

    pub fn ranges(&self) -> impl DoubleEndedIterator<Item = Range<u64>> {
        self.starts.iter().map(|(&end, &start)| start..end)
    }

    /// The unissued jobs among `ids`, in ascending order.
    pub fn within(&self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        let ranges = self.starts.range(ids.start + 1..);
        let shared = ranges.map(move |(&end, &start)| start.max(ids.start)..end.min(ids.end));
        shared.take_while(|jobs| !jobs.is_empty()).flatten()
    }

    pub fn first(&self) -> Option<u64> {
        self.starts.values().next().copied()
    }

    /// The range that contains this job, if the job is unissued.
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

    /// Adds a range, replacing any range with the same end. An empty range just removes that range.
    pub fn set(&mut self, rows: &mut Rows, range: Range<u64>) {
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
