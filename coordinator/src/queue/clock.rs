//! The queue's time, which its driver moves.

use std::time::Duration;

/// The queue's two times, and the lease term that its timeouts are measured in.
#[derive(Clone, Copy)]
pub struct Clock {
    /// How long a lease lasts unless it is renewed.
    pub term: Duration,
    /// The time since the Unix epoch. It may jump, so it is used for timestamps and never for
    /// timeouts.
    pub wall: Duration,
    /// The monotonic time since the queue was loaded. Timeouts use this.
    pub now: Duration,
}

impl Clock {
    /// Sets the time since the Unix epoch. A long step means that the system clock was set or the
    /// coordinator was suspended. That should not expire leases, so `now` moves by at most a
    /// quarter term.
    pub fn advance(&mut self, wall: Duration) {
        self.now += wall.saturating_sub(self.wall).min(self.term / 4);
        self.wall = wall;
    }

    /// Seconds since the Unix epoch.
    pub fn date(&self) -> u64 {
        self.wall.as_secs()
    }
}
