//! The state directory: the names of its files, its lock, and how to [`find`] the process that holds it.
//!
//! The `format` file marks the directory as ours, gives the store's format version, and is the lock. It is
//! checked and locked before sled opens anything.
//!
//! `holder` finds the process of a directory, and [`own_ports`] finds the directory of a port. `published` has
//! the files that exist only while a port is open.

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

/// The store's format version. Raise it with any change to `store/stored.rs` or to sled's own format.
pub(crate) const FORMAT_VERSION: u32 = 3;
const FORMAT_PREFIX: &str = "nqueens state ";
pub(crate) const FORMAT_FILE: &str = "format";
/// The subdirectory that holds sled's files.
pub(crate) const STORE: &str = "store";
/// Holds the address of the coordinator's port while that is served.
pub const ADDRESS_FILE: &str = "address";
/// Holds the admin token.
pub const ADMIN_TOKEN_FILE: &str = "admin-token";
/// Holds the worker token, unless the user gave one.
pub(crate) const WORKER_TOKEN_FILE: &str = "token";
/// Holds the token that only reads, under `--private`.
pub(crate) const READ_TOKEN_FILE: &str = "read-token";
/// The Unix socket through which the directory's owner reaches the process that holds it.
pub(crate) const SOCKET_FILE: &str = "socket";
/// Identifies the process that listens at the published address. See [`find`].
const HOLDER_FILE: &str = "holder";

/// Where a run's ledger is kept.
pub fn ledger_path(dir: &Path, run: &str) -> PathBuf {
    dir.join(format!("ledger-{run}.csv"))
}

/// Whether a process holds the directory's lock. The test briefly takes a shared lock, which does no harm
/// because a starting coordinator retries.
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

/// Deletes a state directory, unless a process holds its lock.
pub fn remove_state(dir: &Path) -> Result<(), Error> {
    let _lock = lock_format(dir)?;
    // Rename first, so that a crash cannot leave a half-deleted directory under the original name.
    let renamed = dir.with_extension(format!("removed-{}", std::process::id()));
    fs::rename(dir, &renamed)
        .and_then(|()| fs::remove_dir_all(renamed))
        .map_err(|error| io_error(dir, error))
}

/// A state directory that this process has locked, until the value is dropped.
pub(crate) struct Directory {
    pub path: PathBuf,
    /// Whether the `format` file was empty: the store is not created yet, its creation was interrupted, or the
    /// file was lost.
    pub is_new: bool,
    format: File,
}

impl Directory {
    /// Locks the directory, creating it if need be, and checks its format version.
    pub fn lock(dir: &Path) -> Result<Self, Error> {
        let format = lock_format(dir)?;
        let mut text = Vec::new();
        (&format)
            .take(64)
            .read_to_end(&mut text)
            .map_err(|error| io_error(dir, error))?;
        if !text.is_empty() {
            check_version(dir, &String::from_utf8_lossy(&text))?;
        }

        // Stale files from a killed process would send commands to whatever has its port now.
        for name in [ADDRESS_FILE, HOLDER_FILE] {
            let _ = fs::remove_file(dir.join(name));
        }
        Ok(Self {
            path: dir.into(),
            is_new: text.is_empty(),
            format,
        })
    }

    /// Writes the format version, once the store exists. From then on an empty store counts as damaged, and
    /// older programs refuse the directory.
    pub fn write_format_version(&mut self) -> io::Result<()> {
        // Write in place: replacing the file would lose the lock.
        self.format
            .write_all_at(format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n").as_bytes(), 0)?;
        self.format.sync_all()
    }
}

/// Opens and locks the `format` file. Creates the directory and the file if need be.
fn lock_format(dir: &Path) -> Result<File, Error> {
    let path = dir.join(FORMAT_FILE);
    loop {
        fs::create_dir_all(dir).map_err(|error| io_error(dir, error))?;
        if !holds_state(dir) && holds_foreign_files(dir).map_err(|error| io_error(dir, error))? {
            return Err(Error::NotOurs(dir.into()));
        }

        let format = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .map_err(|error| io_error(dir, error))?;
        retry_for_a_second(|| format.try_lock()).map_err(|error| lock_error(dir, error))?;

        // Start again if the lock's previous holder removed the directory.
        if is_at(&format, &path) {
            return Ok(format);
        }
    }
}

fn lock_error(dir: &Path, error: TryLockError) -> Error {
    match error {
        TryLockError::WouldBlock => Error::Locked(dir.into()),
        TryLockError::Error(error) => Error::Io {
            dir: dir.into(),
            cause: format!("cannot lock it: {error}"),
            remedy: "use a file system that has file locks, such as a local disk, or Lustre mounted with `flock`",
        },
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

/// Whether `dir` is no state directory and has files of something else. `lost+found` is allowed, for a fresh
/// volume. So are the address and token files, which may be put in place before the first start.
fn holds_foreign_files(dir: &Path) -> io::Result<bool> {
    let names = file_names(dir)?;
    let all_expected = names
        .iter()
        .all(|name| name == "lost+found" || name == ADDRESS_FILE || name.contains("token"));
    // Another process may have made the directory since the caller looked.
    Ok(!holds_state(dir) && !all_expected)
}

pub(crate) fn file_names(dir: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(dir)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

/// Retries `attempt` for up to a second. Used for locks, which can briefly outlive a killed process.
pub(crate) fn retry_for_a_second<T, E>(mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    for _ in 0..50 {
        if let Ok(value) = attempt() {
            return Ok(value);
        }
        thread::sleep(Duration::from_millis(20));
    }
    attempt()
}

/// An [`Error::Io`] with a remedy that suits the kind of error.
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

/// An [`Error::Damaged`] whose remedy names the ledger files to restore from.
pub(crate) fn damaged(dir: &Path, cause: impl ToString) -> Error {
    let mut ledgers = file_names(dir).unwrap_or_default();
    ledgers.retain(|name| name.starts_with("ledger-") && name.ends_with(".csv"));
    ledgers.sort();

    let remedy = match &ledgers[..] {
        [] => String::from(
            "it has no ledger file, so restore an exported one with \
             `nqueens import LEDGER --state NEW_DIR` or start again in a new directory",
        ),
        [only] => format!("restore its run with {}", import_command(dir, only)),
        [first, ..] => format!(
            "restore a run with {}, and likewise from each ledger file",
            import_command(dir, first)
        ),
    };
    Error::Damaged {
        dir: dir.into(),
        cause: cause.to_string(),
        remedy,
    }
}

fn import_command(dir: &Path, ledger: &str) -> String {
    let path = dir.join(ledger);
    format!("`nqueens import {} --state NEW_DIR`", path.display())
}
