//! Stops a count from another thread, and shows its progress.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Lets other threads stop a count and watch its progress.
///
/// Pass a reference to the function that counts. Any other thread may then poll [`Control::steps`]
/// and call [`Control::stop`]. A control that has been stopped stays stopped.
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

    /// A number that grows many times a second while a count makes progress.
    pub fn steps(&self) -> u64 {
        self.steps.load(Ordering::Relaxed)
    }

    /// Records progress, and fails if the count was stopped. Kernels call this every few milliseconds.
    pub(crate) fn step(&self) -> Result<(), Stopped> {
        self.steps.fetch_add(1, Ordering::Relaxed);
        self.check()
    }

    /// Fails if the count was stopped. It records no progress, so use it while a count is waiting.
    pub(crate) fn check(&self) -> Result<(), Stopped> {
        if self.stop.load(Ordering::Relaxed) {
            Err(Stopped)
        } else {
            Ok(())
        }
    }
}
