//! Reads a stopped state directory through a temporary copy, because sled writes to whatever it
//! opens.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::SystemTime;

use tempfile::TempDir;

use super::disk::Disk;
use crate::error::Error;
use crate::state_dir::{FORMAT_FILE, STORE, damaged, file_names, holds_state, is_locked};

/// A directory in memory, for when the temporary directory is on a full disk.
const FALLBACK_DIR: &str = "/dev/shm";

/// Opens a copy of the state directory. It takes no lock, so it never keeps a coordinator from
/// starting, but it fails if one runs during the copy.
pub(super) fn open(dir: &Path) -> Result<Disk, Error> {
    if !holds_state(dir) {
        return Err(Error::NoState(dir.into()));
    }

    match open_in(&std::env::temp_dir(), dir) {
        Err(first @ Error::Io { .. }) => match open_in(Path::new(FALLBACK_DIR), dir) {
            // The first error is about TMPDIR, which the user can change.
            Err(Error::Io { .. }) => Err(first),
            second => second,
        },
        opened => opened,
    }
}

/// Copies the state directory `dir` to a new directory under `place`, and opens the copy.
fn open_in(place: &Path, dir: &Path) -> Result<Disk, Error> {
    let before = last_change(dir)?;
    let copied = copy_state(place, dir);
    if last_change(dir)? != before {
        return Err(Error::Locked(dir.into()));
    }

    let copy = copied.map_err(|error| copy_error(place, dir, error.to_string()))?;

    // Errors must name the original directory, not the copy.
    let disk = Disk::open(copy.path()).map_err(|error| match error {
        Error::Damaged { cause, .. } => damaged(dir, cause),
        Error::Newer { found, known, .. } => Error::Newer {
            dir: dir.into(),
            found,
            known,
        },
        Error::NotOurs(_) => Error::NoState(dir.into()),
        Error::Io { cause, .. } => copy_error(place, dir, cause),
        other => other,
    })?;

    // sled has these files open or is done with them. Unlink them, so that a killed process leaves
    // no copy behind.
    let store = copy.path().join(STORE);
    for name in file_names(&store).unwrap_or_default() {
        let _ = fs::remove_file(store.join(name));
    }

    Ok(disk.into_copy_of(dir, copy))
}

fn copy_state(place: &Path, dir: &Path) -> io::Result<TempDir> {
    let copy = TempDir::with_prefix_in("nqueens-", place)?;
    for name in [FORMAT_FILE, STORE] {
        copy_all(&dir.join(name), &copy.path().join(name))?;
    }
    Ok(copy)
}

fn copy_error(place: &Path, dir: &Path, cause: String) -> Error {
    Error::Io {
        dir: dir.into(),
        cause: format!("cannot copy it to {} to read it: {cause}", place.display()),
        remedy: "make its files readable, or set TMPDIR to a directory with room",
    }
}

/// A value that changes with every commit. Fails while a process has the directory locked.
fn last_change(dir: &Path) -> Result<(Option<Vec<u8>>, Option<SystemTime>), Error> {
    if is_locked(dir) {
        return Err(Error::Locked(dir.into()));
    }

    let store = dir.join(STORE);
    let commits = fs::read(store.join("commits")).ok();
    let modified = fs::metadata(store.join("db")).and_then(|db| db.modified());
    Ok((commits, modified.ok()))
}

/// Copies a file or directory, without its permissions, since sled writes even to the copy of a
/// read-only store. A missing file is skipped here, and reported when the copy is opened.
fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    match File::open(from) {
        Ok(_) if from.is_dir() => {
            fs::create_dir(to)?;
            for name in file_names(from)? {
                copy_all(&from.join(&name), &to.join(&name))?;
            }
            Ok(())
        }
        Ok(mut file) => io::copy(&mut file, &mut File::create(to)?).map(drop),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(io::Error::new(
            error.kind(),
            format!("{}: {error}", from.display()),
        )),
    }
}
