//! Ends a process that has loaded a driver.

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use crate::listing::DRIVERS_LOADED;

// SAFETY: this is the C library's signature, and the call is sound with any status.
unsafe extern "C" {
    safe fn _exit(status: c_int) -> !;
}

/// Ends the process at once if it has loaded a driver. Flush any output first.
///
/// A normal exit runs the driver's destructors. After a stop, the driver's threads may still be compiling
/// or counting, and the destructors would wait for those threads or free memory that they use.
pub fn exit_if_loaded(status: u8) {
    if DRIVERS_LOADED.load(Ordering::Relaxed) {
        _exit(status.into());
    }
}
