//! The queue's time, which its driver moves.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Clock {
    /// How long a lease lasts unless it is renewed.
    pub term: Duration,
    /// The time since the Unix epoch, as last told. It only labels events.
    pub wall: Duration,
    /// The time for which this queue has been running. It never jumps.
    pub now: Duration,
}

impl Clock {
    /// Moves on to this time since the Unix epoch. A long step means that the clock was set or the
    /// coordinator stood still. Neither is the workers' fault, so it counts as a short one.
    pub fn advance(&mut self, wall: Duration) {
        self.now += wall.saturating_sub(self.wall).min(self.term / 4);
        self.wall = wall;
    }

    /// Seconds since the Unix epoch.
    pub fn date(&self) -> u64 {
        self.wall.as_secs()
    }
}
