//! A fixed part of a plan, for a site that cannot reach the others.

use std::fmt;
use std::str::FromStr;

use nqueens_search::MAX_JOBS;
use rangemap::RangeSet;

/// Some of K equal parts of a plan: `2/8`, `1-7/8` or `1+3/8`, with parts from 1.
///
/// Each part is a range of job ids. A plan's ids are shuffled, so that is a fair part of the work.
///
/// ```
/// let shard: nqueens_ledger::Shard = "2/3".parse()?;
/// assert_eq!(Vec::from_iter(shard.jobs(10)), [3..6]);
/// # Ok::<(), nqueens_ledger::InvalidShard>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    /// The shard's parts, numbered from 0. Never empty.
    parts: RangeSet<u64>,
    of: u64,
}

/// The error for text or numbers that are not a valid shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a shard is I/K with I from 1 to K, such as 2/3, or several parts, such as 1-7/8")]
pub struct InvalidShard;

impl Shard {
    /// Part `index` of `of`, which is at most [`MAX_JOBS`].
    pub fn new(index: u64, of: u64) -> Result<Self, InvalidShard> {
        format!("{index}/{of}").parse()
    }

    /// The number of the shard's first part, from 1.
    pub fn index(&self) -> u64 {
        self.parts.first().map_or(0, |parts| parts.start + 1)
    }

    /// How many parts the plan has.
    pub fn of(&self) -> u64 {
        self.of
    }

    /// As in `2of8` or `1-3_5of8`, for the name of a file or a run.
    pub fn file_name(&self) -> String {
        self.to_string().replace('/', "of").replace('+', "_")
    }

    /// Which of `of` parts holds this job of a plan of `plan_jobs`.
    pub(crate) fn index_holding(job: u64, plan_jobs: u64, of: u64) -> u64 {
        (u128::from(job + 1) * u128::from(of)).div_ceil(plan_jobs.into()) as u64
    }

    /// The shard's job ids in a plan of `plan_jobs` jobs. Ledgers depend on this formula, so it must never change.
    pub fn jobs(&self, plan_jobs: u64) -> RangeSet<u64> {
        let mut jobs = RangeSet::new();
        for parts in self.parts.iter() {
            let start = self.first_job_of(parts.start, plan_jobs);
            let end = self.first_job_of(parts.end, plan_jobs);
            if start < end {
                jobs.insert(start..end);
            }
        }
        jobs
    }

    fn first_job_of(&self, part: u64, plan_jobs: u64) -> u64 {
        (u128::from(part) * u128::from(plan_jobs) / u128::from(self.of)) as u64
    }

    /// The shard that has the jobs of both. `None` stands for the whole plan, here and in the result.
    pub fn union(one: Option<&Self>, other: Option<&Self>) -> Option<Self> {
        let (one, other) = one.zip(other)?;

        // Cut both shards into the same number of parts: the least common multiple.
        let of = (one.of / greatest_common_divisor(one.of, other.of)).checked_mul(other.of)?;
        let own_parts = one.jobs(of);
        let parts = &own_parts | &other.jobs(of);
        if parts == own_parts {
            return Some(one.clone());
        }
        let is_whole = parts.first() == Some(&(0..of));
        (!is_whole && of <= MAX_JOBS).then_some(Self { parts, of })
    }
}

fn greatest_common_divisor(one: u64, other: u64) -> u64 {
    if other == 0 {
        one
    } else {
        greatest_common_divisor(other, one % other)
    }
}

impl FromStr for Shard {
    type Err = InvalidShard;

    fn from_str(text: &str) -> Result<Self, InvalidShard> {
        let (listed, of) = text.split_once('/').ok_or(InvalidShard)?;
        let of = number(of)?;
        let mut parts = RangeSet::new();
        for range in listed.split(['+', ',']) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let first = number(first)?;
            let last = number(last)?;
            if first == 0 || first > last || last > of || of > MAX_JOBS {
                return Err(InvalidShard);
            }
            parts.insert(first - 1..last);
        }
        Ok(Self { parts, of })
    }
}

fn number(digits: &str) -> Result<u64, InvalidShard> {
    digits.trim().parse().or(Err(InvalidShard))
}

/// Joins parts with `+`, since a spreadsheet would split a ledger's header line at a comma.
impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self
            .parts
            .iter()
            .map(|parts| match parts.end - parts.start {
                1 => parts.end.to_string(),
                _ => format!("{}-{}", parts.start + 1, parts.end),
            });
        write!(f, "{}/{}", Vec::from_iter(ranges).join("+"), self.of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shards_hold_each_job_once_and_differ_by_one_job_at_most() {
        for (jobs, of) in [(1, 1), (10, 3), (7, 7), (4096, 1000), (MAX_JOBS, 999)] {
            let mut next = 0;
            for ids in (1..=of).flat_map(|index| Shard::new(index, of).unwrap().jobs(jobs)) {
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
                let mut ids = Shard::new(index, of)
                    .unwrap()
                    .jobs(jobs)
                    .into_iter()
                    .flatten();
                assert!(
                    ids.all(|job| Shard::index_holding(job, jobs, of) == index),
                    "{index}/{of} of {jobs}"
                );
            }
        }
    }

    #[test]
    fn a_union_has_the_jobs_of_both() {
        for (one, other, both) in [
            ("1/3", "2/3", Some("1-2/3")),
            ("1/3", "3/3", Some("1+3/3")),
            ("1/2", "1/4", Some("1/2")),
            ("1/2", "2/3", Some("1-4/6")),
            ("1/1", "1/1", Some("1/1")),
            ("1,3/3", "2/3", None),
        ] {
            let one: Shard = one.parse().unwrap();
            let other: Shard = other.parse().unwrap();
            let union = Shard::union(Some(&one), Some(&other));
            assert_eq!(union.as_ref().map(Shard::to_string).as_deref(), both);
            assert!(union.is_none_or(|union| union.jobs(187) == &one.jobs(187) | &other.jobs(187)));
        }
    }

    #[test]
    fn only_parts_that_exist_are_read() {
        assert_eq!(" 3 / 3".parse::<Shard>().unwrap().to_string(), "3/3");
        for text in [
            "0/3",
            "4/3",
            "1/0",
            "2",
            "1/2/3",
            "-1/3",
            "3-2/3",
            "2-4/3",
            "1/99999999999",
            "",
        ] {
            assert_eq!(text.parse::<Shard>(), Err(InvalidShard), "{text}");
        }
    }
}
