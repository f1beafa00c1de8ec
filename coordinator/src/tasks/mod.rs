//! A coordinator's background tasks, which are independent of each other. Each calls the queue through a
//! [`Handle`](crate::Handle), and [`Coordinator`](crate::Coordinator) starts and stops them.
//!
//! `backup` writes the ledger files, `symmetric` counts the solutions that the check of a total needs, and
//! `tiebreak` decides conflicts that no worker can.

pub mod backup;
pub mod symmetric;
pub mod tiebreak;

use std::sync::Arc;

use nqueens_search::Control;

/// Stops a count on another thread when dropped, as when the task that waits for it is cancelled.
struct StopOnDrop(Arc<Control>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}
