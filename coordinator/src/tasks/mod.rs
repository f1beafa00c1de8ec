//! A coordinator's background tasks. Each uses the handle, which knows nothing of them.

pub mod backup;
pub mod symmetric;
pub mod tiebreak;

use std::sync::Arc;

use nqueens_search::Control;

/// Ends a count when nobody waits for it any more.
struct StopOnDrop(Arc<Control>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}
