//! The plan of `stars` sizes its numbers by effort, so one figure for each n gives the cost.

use crate::plan::v1::stars::Prefixes;

/// From this n, `stars` counts the full board sooner than `join`.
pub(super) const QUICKEST_FROM: usize = 23;

/// The milliseconds that one of the plan's numbers takes, from n = 16 up. Sampled with AVX2 on Zen 3.
const MILLISECONDS_PER_NUMBER: [f64; 17] =
    [0.5, 0.7, 0.9, 1.6, 1.7, 3.5, 4.0, 8.0, 10.0, 22.0, 35.0, 75.0, 125.0, 350.0, 800.0, 2500.0, 5000.0];

/// A default job takes about this long on average, in nanoseconds. The longest take three times that.
const LONG_JOB: f64 = 20e9;
const SHORT_JOB: f64 = 2e6;
/// Enough jobs for a good forecast and for many workers.
const MANY_JOBS: f64 = 4096.0;

/// The nanoseconds that one core needs for the whole board.
pub(super) fn nanoseconds(prefixes: &Prefixes) -> f64 {
    1e6 * MILLISECONDS_PER_NUMBER[prefixes.lines.n.saturating_sub(16)] * prefixes.len() as f64
}

pub(super) fn default_jobs(prefixes: &Prefixes) -> u64 {
    let nanoseconds = nanoseconds(prefixes);
    let jobs = (nanoseconds / LONG_JOB).max(MANY_JOBS.min(nanoseconds / SHORT_JOB));
    // With a job for each class, each has a balance of its own.
    (jobs as u64).max(prefixes.balance_classes(u64::MAX).into())
}
