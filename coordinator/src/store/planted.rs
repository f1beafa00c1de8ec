//! Fault injection for tests: makes one later store operation on this thread fail.

use std::cell::Cell;
use std::path::Path;

use crate::error::Error;
use crate::state_dir;

thread_local! {
    static USES_LEFT: Cell<Option<u32>> = const { Cell::new(None) };
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

/// Lets this many uses of a store succeed, and fails the next. A read is one use. A commit is two,
/// since it may fail before or after it has reached the disk.
pub(crate) fn fail_after(uses: u32) {
    USES_LEFT.set(Some(uses));
}

/// Cancels the planted fault, and returns whether it has already made an operation fail.
pub(crate) fn cancel_fault() -> bool {
    USES_LEFT.set(None);
    HAS_FAILED.take()
}

/// Counts one use of a store, and fails if the planted fault is due.
pub(super) fn fault() -> Result<(), Error> {
    let Some(uses_left) = USES_LEFT.get() else {
        return Ok(());
    };

    USES_LEFT.set(uses_left.checked_sub(1));
    if uses_left > 0 {
        return Ok(());
    }

    HAS_FAILED.set(true);
    Err(state_dir::damaged(Path::new("memory"), "a planted fault"))
}
