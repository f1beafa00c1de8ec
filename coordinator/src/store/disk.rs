//! The store on disk: sled, with the care that it needs to be durable.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, Write};
use std::panic;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::TempDir;

use crate::error::Error;
use crate::state_dir::{Directory, STORE, damaged, file_names, io_error, retry_for_a_second};

/// The new value of each key, or `None` to remove it.
pub(crate) type Batch = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// A key and its value.
pub(crate) type Row = (Vec<u8>, Vec<u8>);

/// The key of the number of commits. It sorts after every key of the queue.
const COMMITS: &[u8] = b"~commits";
/// Where sled puts a page that is too large for its log.
const BLOBS: &str = "blobs";
const CACHE_BYTES: u64 = 16 << 20;

pub(crate) struct Disk {
    db: sled::Db,
    /// sled's log. Its own flush does not make the drive keep the data, so we sync the file.
    log: File,
    commits: AtomicU64,
    /// Holds the number of commits too, written after each. sled takes damage for a torn write and
    /// drops what follows without a word, which shows as a store that is behind this file.
    commits_file: File,
    /// The first damage that a read has met, on any thread.
    damage: OnceLock<Error>,
    /// After `db`, so that the lock is released once sled has closed.
    directory: Directory,
    /// The state directory that this is a copy of, and the place of the copy.
    original: Option<(PathBuf, TempDir)>,
}

impl Disk {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let failed = |error| io_error(dir, error);
        let directory = Directory::lock(dir)?;
        let store = dir.join(STORE);
        if !directory.is_new && !store.join("db").is_file() {
            return Err(damaged(dir, "store/db is missing"));
        }
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        let recorded_commits = fs::read(store.join("commits")).ok().and_then(number);
        let (db, is_rebuilt) = match open_sled(&directory) {
            // The recorded commits will show whether that has lost anything.
            Err(Error::Damaged { .. })
                if recorded_commits.is_some() && clear_summaries(&store).map_err(failed)? =>
            {
                (open_sled(&directory)?, true)
            }
            opened => (opened?, false),
        };
        let (commits, expected) = (
            commits_in(&db, dir)?,
            recorded_commits
                .unwrap_or(0)
                .max(u64::from(!directory.is_new)),
        );
        if commits < expected {
            return Err(damaged(
                dir,
                format!("it has {commits} of its {expected} commits"),
            ));
        }
        if is_rebuilt {
            tracing::warn!("the store was damaged, and is rebuilt from its log with nothing lost");
        }
        if recorded_commits.is_none() && !directory.is_new {
            tracing::warn!(
                "store/commits was lost, so nothing shows whether the newest results are there; any that are not will be counted again"
            );
        }
        let mut disk = Self {
            commits: AtomicU64::new(commits),
            db,
            log: options.open(store.join("db")).map_err(failed)?,
            commits_file: options.open(store.join("commits")).map_err(failed)?,
            damage: OnceLock::new(),
            directory,
            original: None,
        };
        // Syncs what the last process wrote but had not synced, before anything is promised on it.
        disk.commit(Batch::new())?;
        sync_names(&store).map_err(failed)?;
        disk.directory.mark_as_made().map_err(failed)?;
        Ok(disk)
    }

    /// Makes the store in `copy` go by the name of its `original`, and go away when it is dropped.
    pub fn standing_for(self, original: &Path, copy: TempDir) -> Self {
        Self {
            original: Some((original.into(), copy)),
            ..self
        }
    }

    pub fn is_copy(&self) -> bool {
        self.original.is_some()
    }

    pub fn dir(&self) -> &Path {
        self.original
            .as_ref()
            .map_or(&self.directory.path, |(original, _)| original)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.read(|| self.db.get(key))?.map(|value| value.to_vec()))
    }

    pub fn first_from(&self, from: &[u8]) -> Result<Option<Row>, Error> {
        let row = self.read(|| self.db.range(from..COMMITS).next().transpose())?;
        Ok(row.map(|(key, value)| (key.to_vec(), value.to_vec())))
    }

    fn read<T>(&self, read: impl FnOnce() -> sled::Result<T>) -> Result<T, Error> {
        in_sled(self.dir(), read).map_err(|error| self.note(error))
    }

    /// Remembers an error that is damage.
    pub fn note(&self, error: Error) -> Error {
        if matches!(error, Error::Damaged { .. }) {
            self.damage.get_or_init(|| error.clone());
        }
        error
    }

    /// Fails once any read has met damage.
    pub fn check(&self) -> Result<(), Error> {
        self.damage.get().cloned().map_or(Ok(()), Err)
    }

    pub fn commit(&self, changes: Batch) -> Result<(), Error> {
        let commits = (self.commits.fetch_add(1, Ordering::Relaxed) + 1).to_le_bytes();
        let mut batch = sled::Batch::default();
        batch.insert(COMMITS, &commits);
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }
        in_sled(self.dir(), || {
            self.db.apply_batch(batch).and_then(|()| self.db.flush())
        })?;
        let mut commits_file = &self.commits_file;
        let synced = sync_blobs(&self.directory.path.join(STORE).join(BLOBS))
            .and_then(|()| self.log.sync_data())
            .and_then(|()| commits_file.rewind())
            .and_then(|()| commits_file.write_all(&commits));
        synced.map_err(|error| io_error(self.dir(), error))
    }
}

fn open_sled(directory: &Directory) -> Result<sled::Db, Error> {
    let (dir, store) = (&directory.path, directory.path.join(STORE));
    clear_leftovers(&store, directory.is_new).map_err(|error| io_error(dir, error))?;
    let config = sled::Config::new()
        .path(&store)
        .cache_capacity(CACHE_BYTES)
        .flush_every_ms(None);
    in_sled(dir, || config.open())
}

fn commits_in(db: &sled::Db, dir: &Path) -> Result<u64, Error> {
    Ok(in_sled(dir, || db.get(COMMITS))?
        .and_then(|bytes| number(bytes.to_vec()))
        .unwrap_or(0))
}

fn number(bytes: Vec<u8>) -> Option<u64> {
    bytes.try_into().ok().map(u64::from_le_bytes)
}

/// Removes the files that sled can make again: its settings, and the snapshots that sum up its log.
/// Returns whether there were any.
fn clear_summaries(store: &Path) -> io::Result<bool> {
    let mut names = file_names(store)?;
    names.retain(|name| name == "conf" || name.starts_with("snap."));
    names
        .iter()
        .try_for_each(|name| fs::remove_file(store.join(name)))?;
    Ok(!names.is_empty())
}

/// Removes what a process that was killed while sled opened has left, and sled would take for damage.
fn clear_leftovers(store: &Path, is_new: bool) -> io::Result<()> {
    fs::create_dir_all(store)?;
    let log = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(store.join("db"))?;
    // sled's own lock is released by one of its threads, a moment after it is closed.
    retry_for_a_second(|| log.try_lock()).map_err(<io::Error as From<TryLockError>>::from)?;
    log.unlock()?;
    let is_empty = is_new && log.metadata()?.len() == 0;
    for name in file_names(store)? {
        if name.ends_with(".generating") || is_empty && name == "conf" {
            fs::remove_file(store.join(name))?;
        }
    }
    Ok(())
}

/// sled never syncs these files. Nearly always there are none: it takes many rows of long names.
fn sync_blobs(dir: &Path) -> io::Result<()> {
    // sled removes a file once it is done with it.
    let unless_gone = |synced: io::Result<()>| {
        synced.or_else(|error| {
            if error.kind() == io::ErrorKind::NotFound {
                Ok(())
            } else {
                Err(error)
            }
        })
    };
    let names = file_names(dir)?;
    names.iter().try_for_each(|name| {
        unless_gone(File::open(dir.join(name)).and_then(|file| file.sync_data()))
    })?;
    if names.is_empty() {
        Ok(())
    } else {
        File::open(dir)?.sync_all()
    }
}

/// Makes the names of the store, of its files and of the state directory survive a power cut.
fn sync_names(store: &Path) -> io::Result<()> {
    File::open(store.join("conf"))?.sync_all()?;
    // A parent that we may not read is not one that we made.
    let store = store.canonicalize()?;
    store
        .ancestors()
        .take(3)
        .filter_map(|dir| File::open(dir).ok())
        .try_for_each(|dir| dir.sync_all())
}

/// sled answers some damage with a panic.
fn in_sled<T>(dir: &Path, call: impl FnOnce() -> sled::Result<T>) -> Result<T, Error> {
    thread_local!(static IS_IN_SLED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    // The panic's own text would come before the message about the damage, and look like a bug.
    HOOK.call_once(|| {
        let usual_hook = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let is_of_threads = panic
                .payload_as_str()
                .is_some_and(|text| text.contains("spawn"));
            if IS_IN_SLED.get() && !is_of_threads {
                tracing::debug!("sled: {panic}")
            } else {
                usual_hook(panic)
            }
        }));
    });
    IS_IN_SLED.set(true);
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(call));
    IS_IN_SLED.set(false);
    outcome
        .map_err(|_| damaged(dir, "sled cannot read it"))?
        .map_err(|error| sled_error(dir, error))
}

fn sled_error(dir: &Path, error: sled::Error) -> Error {
    match error {
        sled::Error::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            damaged(dir, error)
        }
        // An error that sled has cloned keeps its kind, but its text is a debug dump.
        sled::Error::Io(error) if error.to_string().contains("Os {") => {
            io_error(dir, error.kind().into())
        }
        sled::Error::Io(error) => io_error(dir, error),
        sled::Error::Corruption { .. } => damaged(dir, "sled found corrupt data"),
        other => damaged(dir, other),
    }
}
