//! Files in the state directory that other processes read at any moment.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use crate::files::{is_at, replace};

/// A file that tells clients how to reach this process. It is removed on drop, so that no client connects to
/// an address that another server has since taken.
pub struct Published {
    path: PathBuf,
    file: File,
}

impl Published {
    pub fn new(path: PathBuf, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<Self> {
        Ok(Self {
            file: replace(&path, 0o644, fill)?,
            path,
        })
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        // The next coordinator may already have replaced the file with its own.
        if is_at(&self.file, &self.path) {
            // A failure is harmless: clients must handle a stale file anyway, since a kill leaves one.
            let _ = fs::remove_file(&self.path);
        }
    }
}
