//! Guesses the cost of a join from its first chains, by the engine's own model of a table.

use crate::join::expected_cycles;
use crate::plan::v1::join::Prefixes;

/// Enough jobs for a good forecast and for many workers.
const MANY_JOBS: u64 = 4096;

const NANOSECONDS_PER_CYCLE: f64 = 0.33;

/// Jobs of a few milliseconds until there are many, and then of up to a minute.
pub(super) fn default_jobs(prefixes: &Prefixes) -> u64 {
    let seconds = nanoseconds(prefixes) / 1e9;
    let short = ((seconds / 2e-3) as u64).clamp(prefixes.least_splits(), MANY_JOBS);
    // Fewer than eight parts to a job would spend much of its time on listing.
    short.min(prefixes.splits() * prefixes.parts().div_ceil(8)).max((seconds / 60.0) as u64)
}

/// The whole count's time on one core.
pub(super) fn nanoseconds(prefixes: &Prefixes) -> f64 {
    let sample = prefixes.splits().min(if prefixes.uses_symmetry() { 128 } else { 16 });
    let chains = (0..sample).filter_map(|number| prefixes.chain(number, 0..prefixes.parts()));
    chains.map(|chain| expected_cycles(&chain)).sum::<f64>() / sample.max(1) as f64
        * prefixes.splits() as f64
        * NANOSECONDS_PER_CYCLE
}
