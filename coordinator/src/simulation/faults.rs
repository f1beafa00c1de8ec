//! How likely each fault is.

use rand::Rng;
use rand::rngs::SmallRng;

/// The probability of each fault. A seed sets some to 0, so that frequent faults do not hide the others.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    // Per message.
    pub loss: f64,
    pub delay: f64,
    pub repeat: f64,
    // Per turn of the engine.
    pub store_failure: f64,
    pub slow_sync: f64,
    // Per step of the simulation.
    pub crash: f64,
    pub clock_jump: f64,
    pub ailment: f64,
    pub turnover: f64,
    pub operator: f64,
    pub import: f64,
    // Per machine that joins, and per job of a ledger from another coordinator.
    pub wrong_host: f64,
    // Per count by the flaky worker.
    pub miscount: f64,
}

impl Faults {
    pub fn pick(rng: &mut SmallRng) -> Self {
        Self {
            loss: probability(rng, 0.2),
            delay: probability(rng, 0.2),
            repeat: probability(rng, 0.2),
            store_failure: probability(rng, 0.1),
            slow_sync: probability(rng, 0.5),
            crash: probability(rng, 0.1),
            clock_jump: probability(rng, 0.1),
            ailment: probability(rng, 0.2),
            turnover: probability(rng, 0.3),
            operator: probability(rng, 0.4),
            import: probability(rng, 0.1),
            wrong_host: probability(rng, 0.8),
            miscount: probability(rng, 0.5),
        }
    }
}

/// A random probability below `most`, or 0 four times in ten.
fn probability(rng: &mut SmallRng, most: f64) -> f64 {
    if rng.random_bool(0.6) {
        rng.random_range(0.0..most)
    } else {
        0.0
    }
}
