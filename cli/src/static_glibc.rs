//! Keeps a statically linked glibc from loading the host's name-service modules.
//!
//! It would load whichever `/etc/nsswitch.conf` names. They bring a second C library with them, and
//! some then crash the program, as `myhostname` does.
#![allow(unsafe_code, reason = "glibc offers this switch only as a function")]

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// Restricts lookups to `files` and `dns`, which are built in from glibc 2.34 on. Call this before any thread starts.
pub fn use_built_in_lookups() {
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that last for ever, and no other thread is looking a name up.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
