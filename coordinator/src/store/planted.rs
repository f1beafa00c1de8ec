//! Makes one of this thread's next uses of a store fail, for the simulation.

use std::cell::Cell;
use std::path::Path;

use crate::error::Error;
use crate::state_dir;

thread_local! {
    static USES_LEFT: Cell<Option<u32>> = const { Cell::new(None) };
    static HAS_STRUCK: Cell<bool> = const { Cell::new(false) };
}

/// A read is one use. A commit is two, since it may fail before or after it has reached the disk.
pub(crate) fn fail_after(uses: u32) {
    USES_LEFT.set(Some(uses));
}

/// Ends the fault, and says whether it has struck.
pub(crate) fn take_back() -> bool {
    USES_LEFT.set(None);
    HAS_STRUCK.take()
}

pub(super) fn fault() -> Result<(), Error> {
    if USES_LEFT.replace(USES_LEFT.get().and_then(|left| left.checked_sub(1))) != Some(0) {
        return Ok(());
    }
    HAS_STRUCK.set(true);
    Err(state_dir::damaged(Path::new("memory"), "a planted fault"))
}
