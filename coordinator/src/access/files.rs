//! Files in the state directory that other processes read at any moment.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Error;
use crate::files::{is_at, replace};

/// Puts a file that only its owner can read at `path`.
pub(super) fn write_secret(path: &Path, text: &str) -> Result<(), Error> {
    write(path, 0o600, |mut file| file.write_all(text.as_bytes())).map(drop)
}

fn write(path: &Path, mode: u32, fill: impl FnOnce(&File) -> io::Result<()>) -> Result<File, Error> {
    replace(path, mode, fill).map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

/// A file that is removed on drop, so that nobody goes to an address that another server has taken over.
pub(super) struct Published {
    path: PathBuf,
    file: File,
}

impl Published {
    pub(super) fn new(path: PathBuf, fill: impl FnOnce(&File) -> io::Result<()>) -> Result<Self, Error> {
        Ok(Self { file: write(&path, 0o644, fill)?, path })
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
