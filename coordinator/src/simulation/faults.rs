//! How likely each fault is.

use rand::Rng;
use rand::rngs::SmallRng;

/// A seed leaves some kinds out, so that the others are not drowned.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    // For each message.
    pub loss: f64,
    pub delay: f64,
    pub repeat: f64,
    // For each turn of the engine.
    pub store: f64,
    pub slow_sync: f64,
    // For each step.
    pub crash: f64,
    pub clock_jump: f64,
    pub ailment: f64,
    pub turnover: f64,
    pub operator: f64,
    pub import: f64,
    // For each machine that joins, and each line of a ledger from elsewhere.
    pub wrong_host: f64,
    /// For each count by the flaky name.
    pub miscount: f64,
}

impl Faults {
    pub fn pick(rng: &mut SmallRng) -> Self {
        let mut up_to = |most: f64| {
            if rng.random_bool(0.6) {
                rng.random_range(0.0..most)
            } else {
                0.0
            }
        };
        Self {
            loss: up_to(0.2),
            delay: up_to(0.2),
            repeat: up_to(0.2),
            store: up_to(0.1),
            slow_sync: up_to(0.5),
            crash: up_to(0.1),
            clock_jump: up_to(0.1),
            ailment: up_to(0.2),
            turnover: up_to(0.3),
            operator: up_to(0.4),
            import: up_to(0.1),
            wrong_host: up_to(0.8),
            miscount: up_to(0.5),
        }
    }
}
