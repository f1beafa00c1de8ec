//! Estimates the cost of `stars`. Its plan gives every prefix number about the same work, so the cost
//! is the count of numbers times one measured figure for each n.

use crate::plan::v1::stars::Prefixes;

/// Whether `stars` counts the full board sooner than `join`, for which odd n cost relatively more.
pub(super) fn is_quickest(n: usize) -> bool {
    n == 21 || n >= 23
}

/// The milliseconds that one of the plan's numbers takes, from n = 16 up. Sampled with AVX2 on Zen 3.
const MILLISECONDS_PER_NUMBER: [f64; 17] = [
    0.5, 0.7, 0.9, 1.6, 1.7, 3.5, 4.0, 8.0, 10.0, 22.0, 35.0, 75.0, 125.0, 350.0, 800.0, 2500.0,
    5000.0,
];

/// The nanoseconds that one core needs for the whole board.
pub(super) fn nanoseconds(prefixes: &Prefixes) -> f64 {
    1e6 * MILLISECONDS_PER_NUMBER[prefixes.lines.n.saturating_sub(16)] * prefixes.len() as f64
}
