//! Shares stderr between lines of text and the progress bar, which stays below them.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;

fn shown_bar() -> MutexGuard<'static, Option<ProgressBar>> {
    static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bar that is on the screen, which is made if there is none.
pub fn bar(make: impl FnOnce() -> ProgressBar) -> ProgressBar {
    shown_bar().get_or_insert_with(make).clone()
}

pub fn clear_bar() {
    if let Some(bar) = shown_bar().take() {
        bar.finish_and_clear();
    }
}

/// A writer to stderr that prints above the progress bar, so that the two do not overwrite each other.
pub struct AboveBar;

impl Write for AboveBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &*shown_bar() {
            Some(bar) => bar.suspend(|| io::stderr().write_all(bytes))?,
            None => io::stderr().write_all(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
