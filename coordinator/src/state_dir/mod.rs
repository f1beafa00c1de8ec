//! The state directory: the names of its files, its lock, and how to [`find`] the process that has it.
//!
//! The `format` file marks the directory as ours, gives the version of what is in it, and is the lock.
//! All of that is settled before sled sees the directory.

mod holder;
pub mod own_ports;
pub(crate) mod published;

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

pub(crate) use self::holder::publish_holder;
pub use self::holder::{Holder, find};
use crate::error::Error;
use crate::files::is_at;

/// Goes up with any change to `store/stored.rs` or to sled's own format.
pub(crate) const FORMAT_VERSION: u32 = 3;
const FORMAT_PREFIX: &str = "nqueens state ";
pub(crate) const FORMAT_FILE: &str = "format";
pub(crate) const STORE: &str = "store";
/// Holds the address of the coordinator's port while that is served.
pub const ADDRESS_FILE: &str = "address";
/// Holds the admin token.
pub const ADMIN_TOKEN_FILE: &str = "admin-token";
/// Holds the worker token, unless that is given.
pub(crate) const WORKER_TOKEN_FILE: &str = "token";
/// Holds the token that only reads, under `--private`.
pub(crate) const READ_TOKEN_FILE: &str = "read-token";
/// The Unix socket through which the directory's owner reaches the process that has it.
pub(crate) const SOCKET_FILE: &str = "socket";
/// Tells the process behind the address from any other. See [`find`].
const HOLDER_FILE: &str = "holder";

/// Where a run's ledger is kept.
pub fn ledger_path(dir: &Path, run: &str) -> PathBuf {
    dir.join(format!("ledger-{run}.csv"))
}

/// Whether a process has the directory's lock. The test takes a shared lock for a moment, which a
/// starting coordinator waits out.
pub fn is_locked(dir: &Path) -> bool {
    let format = File::open(dir.join(FORMAT_FILE));
    format.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Whether `dir` is a state directory, even one that has lost its `format` file.
pub fn holds_state(dir: &Path) -> bool {
    dir.join(FORMAT_FILE).is_file()
        || ["db", "commits"]
            .iter()
            .all(|name| dir.join(STORE).join(name).is_file())
}

/// Deletes a state directory, unless a process has it.
pub fn remove_state(dir: &Path) -> Result<(), Error> {
    let _lock = lock_format(dir)?;
    // Renamed first, so that a crash cannot leave half of it under its name.
    let doomed = dir.with_extension(format!("removed-{}", std::process::id()));
    fs::rename(dir, &doomed)
        .and_then(|()| fs::remove_dir_all(doomed))
        .map_err(|error| io_error(dir, error))
}

/// A state directory that this process has locked, until the value is dropped.
pub(crate) struct Directory {
    pub path: PathBuf,
    /// The store is yet to be made, or making it was cut short, or `format` was lost.
    pub is_new: bool,
    format: File,
}

impl Directory {
    pub fn lock(dir: &Path) -> Result<Self, Error> {
        let failed = |error| io_error(dir, error);
        let format = lock_format(dir)?;
        let mut text = Vec::new();
        (&format).take(64).read_to_end(&mut text).map_err(failed)?;
        if !text.is_empty() {
            check_version(dir, &String::from_utf8_lossy(&text))?;
        }
        // What a killed process left of these would lead commands to whoever has its port now.
        for name in [ADDRESS_FILE, HOLDER_FILE] {
            let _ = fs::remove_file(dir.join(name));
        }
        Ok(Self {
            path: dir.into(),
            is_new: text.is_empty(),
            format,
        })
    }

    /// Notes that the store is made, and may have rows of this program's format. From now on an empty
    /// store is a damaged one, and an older program keeps out.
    pub fn mark_as_made(&mut self) -> io::Result<()> {
        // In place, because the file is the lock.
        self.format
            .write_all_at(format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n").as_bytes(), 0)?;
        self.format.sync_all()
    }
}

/// Makes the directory and the file if need be.
fn lock_format(dir: &Path) -> Result<File, Error> {
    let (path, failed) = (dir.join(FORMAT_FILE), |error| io_error(dir, error));
    loop {
        fs::create_dir_all(dir).map_err(failed)?;
        if !holds_state(dir) && holds_foreign_files(dir).map_err(failed)? {
            return Err(Error::NotOurs(dir.into()));
        }
        let format = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .map_err(failed)?;
        retry_for_a_second(|| format.try_lock()).map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(dir.into()),
            TryLockError::Error(error) => Error::Io {
                dir: dir.into(),
                cause: format!("cannot lock it: {error}"),
                remedy: "use a file system that has file locks, such as a local disk, or Lustre mounted with `flock`",
            },
        })?;
        // Whoever had the lock may have removed the directory.
        if is_at(&format, &path) {
            return Ok(format);
        }
    }
}

fn check_version(dir: &Path, text: &str) -> Result<(), Error> {
    let version = text
        .strip_prefix(FORMAT_PREFIX)
        .and_then(|rest| rest.split_whitespace().next()?.parse().ok());
    match version {
        Some(1..=FORMAT_VERSION) => Ok(()),
        Some(found) if found > FORMAT_VERSION => Err(Error::Newer {
            dir: dir.into(),
            found,
            known: FORMAT_VERSION,
        }),
        _ if dir.join(STORE).is_dir() => Err(damaged(dir, "its format file is unreadable")),
        _ => Err(Error::NotOurs(dir.into())),
    }
}

/// A fresh volume has `lost+found`, and the files that give access may be put in place before the first start.
fn holds_foreign_files(dir: &Path) -> io::Result<bool> {
    let names = file_names(dir)?;
    let expected =
        |name: &String| name == "lost+found" || name == ADDRESS_FILE || name.contains("token");
    // Another process may have made the directory since the caller looked.
    Ok(!holds_state(dir) && !names.iter().all(expected))
}

pub(crate) fn file_names(dir: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(dir)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

/// For locks, since one can outlive a killed process for a moment.
pub(crate) fn retry_for_a_second<T, E>(mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    for _ in 0..50 {
        if let Ok(value) = attempt() {
            return Ok(value);
        }
        thread::sleep(Duration::from_millis(20));
    }
    attempt()
}

pub(crate) fn io_error(dir: &Path, error: io::Error) -> Error {
    let remedy = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "free some space and start again to resume"
        }
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => "give a directory, not a file",
        _ => "make it writable and give it space, or use another directory",
    };
    Error::Io {
        dir: dir.into(),
        cause: error.to_string(),
        remedy,
    }
}

pub(crate) fn damaged(dir: &Path, cause: impl ToString) -> Error {
    let mut ledgers = file_names(dir).unwrap_or_default();
    ledgers.retain(|name| name.starts_with("ledger-") && name.ends_with(".csv"));
    ledgers.sort();
    let import = |name| {
        format!(
            "`nqueens import {} --state NEW_DIR`",
            dir.join(name).display()
        )
    };
    let remedy = match &ledgers[..] {
        [] => {
            "it has no ledger file, so restore an exported one with `nqueens import LEDGER --state NEW_DIR` \
               or start again in a new directory"
                .into()
        }
        [only] => format!("restore its run with {}", import(only)),
        [first, ..] => format!("restore a run with {}, and likewise from each ledger file", import(first)),
    };
    Error::Damaged {
        dir: dir.into(),
        cause: cause.to_string(),
        remedy,
    }
}
