//! The plan of `stars` sizes its numbers by effort, so one figure for each n gives the cost.

use crate::plan::v1::stars::Prefixes;

/// From this n, `stars` counts the full board sooner than `join`.
pub(super) const QUICKEST_FROM: usize = 21;

/// A default job takes about this long on average, in nanoseconds. The longest take three times that.
const LONG_JOB: f64 = 20e9;
const SHORT_JOB: f64 = 2e6;
/// Enough jobs for a good forecast and for many workers.
const MANY_JOBS: f64 = 4096.0;

/// The nanoseconds that one core needs for the whole board.
pub(super) fn nanoseconds(prefixes: &Prefixes) -> f64 {
    let per_number = (0..prefixes.lines.n).fold(1.0, |time, _| time * 1.9);
    per_number * prefixes.len() as f64
}

pub(super) fn default_jobs(prefixes: &Prefixes) -> u64 {
    let nanoseconds = nanoseconds(prefixes);
    let jobs = (nanoseconds / LONG_JOB).max(MANY_JOBS.min(nanoseconds / SHORT_JOB));
    // With a job for each class, each has a balance of its own.
    (jobs as u64).max(prefixes.balance_classes(u64::MAX).into())
}
