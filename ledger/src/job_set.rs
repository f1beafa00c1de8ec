//! A set of job ids whose memory grows with its gaps, so a ledger in order takes next to none.

use std::collections::BTreeMap;
use std::ops::Range;

/// The end of each unbroken range, by its start.
#[derive(Default)]
pub struct JobSet(BTreeMap<u64, u64>);

impl JobSet {
    pub fn contains(&self, job: u64) -> bool {
        self.0.range(..=job).next_back().is_some_and(|(_, &end)| job < end)
    }

    pub fn insert(&mut self, job: u64) {
        if self.contains(job) {
            return;
        }
        let end = self.0.remove(&(job + 1)).unwrap_or(job + 1);
        match self.0.range_mut(..job).next_back() {
            Some((_, before)) if *before == job => *before = end,
            _ => drop(self.0.insert(job, end)),
        }
    }

    /// The ids below `len` that are not in the set.
    pub fn gaps(&self, len: u64) -> impl Iterator<Item = Range<u64>> {
        let starts = std::iter::once(0).chain(self.0.values().copied());
        let ends = self.0.keys().copied().chain([len]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_join_in_any_order() {
        let mut set = JobSet::default();
        [5, 3, 4, 4, 9, 1, 2].into_iter().for_each(|job| set.insert(job));
        assert_eq!(set.0, BTreeMap::from([(1, 6), (9, 10)]));
        assert_eq!(set.gaps(12).collect::<Vec<_>>(), [0..1, 6..9, 10..12]);
        assert_eq!((0..12).filter(|&job| set.contains(job)).collect::<Vec<_>>(), [1, 2, 3, 4, 5, 9]);
    }
}
