//! Guesses the cost of a join from its first chains, by the engine's own model of a table.

use crate::join::expected_cycles;
use crate::plan::v1::join::Prefixes;

const NANOSECONDS_PER_CYCLE: f64 = 0.33;

/// The whole count's time on one core.
pub(super) fn nanoseconds(prefixes: &Prefixes) -> f64 {
    let sample = prefixes
        .splits()
        .min(if prefixes.uses_symmetry() { 128 } else { 16 });
    let chains = (0..sample).filter_map(|number| prefixes.chain(number, 0..prefixes.parts()));
    chains.map(|chain| expected_cycles(&chain)).sum::<f64>() / sample.max(1) as f64
        * prefixes.splits() as f64
        * NANOSECONDS_PER_CYCLE
}
