//! Stops a count from another thread, and shows that it is moving.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Lets other threads stop a count and see that it is moving.
#[derive(Debug, Default)]
pub struct Control {
    stop: AtomicBool,
    steps: AtomicU64,
}

/// The count was ended by [`Control::stop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the count was stopped")]
pub struct Stopped;

impl Control {
    /// Ends the counts that use this control, within a fraction of a second.
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// A number that grows many times a second while a count is moving.
    pub fn steps(&self) -> u64 {
        self.steps.load(Ordering::Relaxed)
    }

    /// Kernels call this every few milliseconds.
    pub(crate) fn step(&self) -> Result<(), Stopped> {
        self.steps.fetch_add(1, Ordering::Relaxed);
        self.check()
    }

    /// As [`Control::step`], for a count that is waiting and so must not seem to move.
    pub(crate) fn check(&self) -> Result<(), Stopped> {
        if self.stop.load(Ordering::Relaxed) {
            Err(Stopped)
        } else {
            Ok(())
        }
    }
}
