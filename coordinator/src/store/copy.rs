//! Reads a stopped state directory through a temporary copy, because sled writes to whatever it opens.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::SystemTime;

use tempfile::TempDir;

use super::disk::Disk;
use crate::error::Error;
use crate::state_dir::{FORMAT_FILE, STORE, damaged, file_names, holds_state, is_locked};

/// Memory, for when the temporary directory is on the very disk that is full.
const SPARE_PLACE: &str = "/dev/shm";

/// Takes no lock, so it never keeps a coordinator from starting. It notices one that does.
pub(super) fn open(dir: &Path) -> Result<Disk, Error> {
    if !holds_state(dir) {
        return Err(Error::NoState(dir.into()));
    }
    match open_in(&std::env::temp_dir(), dir) {
        Err(first @ Error::Io { .. }) => {
            open_in(Path::new(SPARE_PLACE), dir).map_err(|second| match second {
                Error::Io { .. } => first,
                _ => second,
            })
        }
        opened => opened,
    }
}

fn open_in(place: &Path, dir: &Path) -> Result<Disk, Error> {
    let no_room = |cause: String| Error::Io {
        dir: dir.into(),
        cause: format!("cannot copy it to {} to read it: {cause}", place.display()),
        remedy: "make its files readable, or set TMPDIR to a directory with room",
    };
    let before = last_change(dir)?;
    let copied = TempDir::with_prefix_in("nqueens-", place).and_then(|copy| {
        [FORMAT_FILE, STORE]
            .iter()
            .try_for_each(|name| copy_all(&dir.join(name), &copy.path().join(name)))?;
        Ok(copy)
    });
    if last_change(dir)? != before {
        return Err(Error::Locked(dir.into()));
    }
    let copy = copied.map_err(|error| no_room(error.to_string()))?;
    let disk = Disk::open(copy.path()).map_err(|error| match error {
        Error::Damaged { cause, .. } => damaged(dir, cause),
        Error::Newer { found, known, .. } => Error::Newer {
            dir: dir.into(),
            found,
            known,
        },
        Error::NotOurs(_) => Error::NoState(dir.into()),
        Error::Io { cause, .. } => no_room(cause),
        other => other,
    })?;
    // sled has these open or is done with them. Without names they take no room after a kill.
    let store = copy.path().join(STORE);
    for name in file_names(&store).unwrap_or_default() {
        let _ = fs::remove_file(store.join(name));
    }
    Ok(disk.standing_for(dir, copy))
}

/// Differs after any commit. Fails while a process has the directory.
fn last_change(dir: &Path) -> Result<(Option<Vec<u8>>, Option<SystemTime>), Error> {
    if is_locked(dir) {
        return Err(Error::Locked(dir.into()));
    }
    let store = dir.join(STORE);
    Ok((
        fs::read(store.join("commits")).ok(),
        fs::metadata(store.join("db"))
            .and_then(|db| db.modified())
            .ok(),
    ))
}

/// Copies no permissions, since the copy of a read-only store is written to. Opening it finds what is missing.
fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    match File::open(from) {
        Ok(_) if from.is_dir() => {
            fs::create_dir(to)?;
            file_names(from)?
                .iter()
                .try_for_each(|name| copy_all(&from.join(name), &to.join(name)))
        }
        Ok(mut file) => io::copy(&mut file, &mut File::create(to)?).map(drop),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(io::Error::new(
            error.kind(),
            format!("{}: {error}", from.display()),
        )),
    }
}
