//! The jobs that have no count and no lease to wait for, as ranges. A new run has one range, whose
//! start is its cursor. The gaps of an imported ledger add more.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::Error;
use crate::store::ids::{JobId, RunKey};
use crate::store::rows::{Rows, Scan};
use crate::store::stored::Table;

pub struct Unissued {
    run: RunKey,
    /// By their ends, so that taking the first job changes a row and does not replace it.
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

    /// The jobs among `ids`, in ascending order.
    pub fn within(&self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        let ranges = self.starts.range(ids.start + 1..);
        let shared = ranges.map(move |(&end, &start)| start.max(ids.start)..end.min(ids.end));
        shared.take_while(|jobs| !jobs.is_empty()).flatten()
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

    /// Adds a range, in place of any with the same end. An empty one only removes that.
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
