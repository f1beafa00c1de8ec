//! Estimates the cost of `join` from a sample of its chains, by the cycle model in `join::layout`.

use crate::join::expected_cycles;
use crate::plan::v1::join::Prefixes;

const NANOSECONDS_PER_CYCLE: f64 = 0.33;

/// The whole count's time on one core.
pub(super) fn nanoseconds(prefixes: &Prefixes) -> f64 {
    let most_samples = if prefixes.uses_symmetry() { 128 } else { 16 };
    let samples = prefixes.splits().min(most_samples);
    let chains = (0..samples).filter_map(|number| prefixes.chain(number, 0..prefixes.parts()));
    let cycles: f64 = chains.map(|chain| expected_cycles(&chain)).sum();

    cycles / samples.max(1) as f64 * prefixes.splits() as f64 * NANOSECONDS_PER_CYCLE
}
