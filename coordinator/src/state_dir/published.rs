//! Files in the state directory that other processes read at any moment.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use crate::files::{is_at, replace};

/// A file that is removed on drop, so that nobody goes to an address that another server has taken over.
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
        // The next coordinator may have the directory already.
        if is_at(&self.file, &self.path) {
            // Clients cope with one that stays, as they must after a kill.
            let _ = fs::remove_file(&self.path);
        }
    }
}
