//! A fixed part of a plan, for a site that cannot reach the others.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use nqueens_search::MAX_JOBS;

/// Part I of K equal parts of a plan, written `I/K`, with I from 1.
///
/// Its jobs are a range of ids. A plan's ids are shuffled, so that is a fair part of the work.
///
/// ```
/// let shard: nqueens_ledger::Shard = "2/3".parse()?;
/// assert_eq!(shard.jobs(10), 3..6);
/// # Ok::<(), nqueens_ledger::InvalidShard>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shard {
    index: u64,
    of: u64,
}

/// The text or the numbers name no shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a shard is I/K with I from 1 to K, such as 2/3")]
pub struct InvalidShard;

impl Shard {
    /// Part `index` of `of`, which is at most [`MAX_JOBS`].
    pub fn new(index: u64, of: u64) -> Result<Self, InvalidShard> {
        ((1..=of).contains(&index) && of <= MAX_JOBS).then_some(Self { index, of }).ok_or(InvalidShard)
    }

    /// Which part, from 1.
    pub fn index(self) -> u64 {
        self.index
    }

    /// How many parts there are.
    pub fn of(self) -> u64 {
        self.of
    }

    /// Which of `of` parts holds this job of a plan of `plan_jobs`.
    pub(crate) fn index_holding(job: u64, plan_jobs: u64, of: u64) -> u64 {
        (u128::from(job + 1) * u128::from(of)).div_ceil(plan_jobs.into()) as u64
    }

    /// Its ids in a plan of this many jobs. Ledgers depend on the result, so it never changes.
    pub fn jobs(self, plan_jobs: u64) -> Range<u64> {
        let end_of = |index: u64| (u128::from(index) * u128::from(plan_jobs) / u128::from(self.of)) as u64;
        end_of(self.index - 1)..end_of(self.index)
    }
}

impl FromStr for Shard {
    type Err = InvalidShard;

    fn from_str(text: &str) -> Result<Self, InvalidShard> {
        let (index, of) = text.split_once('/').ok_or(InvalidShard)?;
        let number = |digits: &str| digits.trim().parse().or(Err(InvalidShard));
        Self::new(number(index)?, number(of)?)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shards_hold_each_job_once_and_differ_by_one_job_at_most() {
        for (jobs, of) in [(1, 1), (10, 3), (7, 7), (4096, 1000), (MAX_JOBS, 999)] {
            let mut next = 0;
            for ids in (1..=of).map(|index| Shard::new(index, of).unwrap().jobs(jobs)) {
                assert_eq!(ids.start, next);
                assert!((jobs / of..=jobs.div_ceil(of)).contains(&(ids.end - ids.start)));
                next = ids.end;
            }
            assert_eq!(next, jobs);
        }
    }

    #[test]
    fn each_job_leads_back_to_its_shard() {
        for (jobs, of) in [(1, 1), (10, 3), (7, 7), (3, 10), (187, 4)] {
            for index in 1..=of {
                let mut ids = Shard::new(index, of).unwrap().jobs(jobs);
                assert!(
                    ids.all(|job| Shard::index_holding(job, jobs, of) == index),
                    "{index}/{of} of {jobs}"
                );
            }
        }
    }

    #[test]
    fn only_parts_that_exist_are_read() {
        assert_eq!(" 3 / 3".parse::<Shard>().unwrap().to_string(), "3/3");
        for text in ["0/3", "4/3", "1/0", "2", "1/2/3", "-1/3", "1/99999999999", ""] {
            assert_eq!(text.parse::<Shard>(), Err(InvalidShard), "{text}");
        }
    }
}
