//! The store on disk: sled, plus the syncs and checks that it needs to be durable.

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

/// A sled database in a locked state directory. Each [`commit`](Self::commit) is synced and
/// numbered, and [`open`](Self::open) uses the number to detect lost commits.
pub(crate) struct Disk {
    db: sled::Db,
    /// sled's log. Its own flush does not make the drive keep the data, so we sync the file.
    log: File,
    commits: AtomicU64,
    /// A second copy of the number of commits, written after each commit. sled treats damage as a
    /// torn write and silently drops what follows, which shows as a store with fewer commits than
    /// this file.
    commits_file: File,
    /// The first damage that a read has found, on any thread.
    damage: OnceLock<Error>,
    /// Declared after `db`, so that the lock is released only once sled has closed.
    directory: Directory,
    /// For a copy: the original state directory, and the temporary directory that holds the copy.
    original: Option<(PathBuf, TempDir)>,
}

impl Disk {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let directory = Directory::lock(dir)?;
        let store = dir.join(STORE);
        if !directory.is_new && !store.join("db").is_file() {
            return Err(damaged(dir, "store/db is missing"));
        }

        let recorded_commits = fs::read(store.join("commits")).ok().and_then(decode_u64);
        let (db, is_rebuilt) = match open_sled(&directory) {
            // Retry from the log alone. The recorded number of commits will show whether anything
            // is lost.
            Err(Error::Damaged { .. })
                if recorded_commits.is_some()
                    && remove_rebuildable_files(&store)
                        .map_err(|error| io_error(dir, error))? =>
            {
                (open_sled(&directory)?, true)
            }
            opened => (opened?, false),
        };

        let commits = commits_in(&db, dir)?;

        // Every open commits, so a store that is not new has at least one commit.
        let expected = recorded_commits
            .unwrap_or(0)
            .max(u64::from(!directory.is_new));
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
                "store/commits was lost, so the store cannot be checked for missing results; any that are missing will be counted again"
            );
        }

        let mut disk = Self {
            commits: AtomicU64::new(commits),
            db,
            log: open_file(&store.join("db")).map_err(|error| io_error(dir, error))?,
            commits_file: open_file(&store.join("commits"))
                .map_err(|error| io_error(dir, error))?,
            damage: OnceLock::new(),
            directory,
            original: None,
        };

        // Sync what the last process wrote but had not synced, before any reply relies on it.
        disk.commit(Batch::new())?;
        sync_directories(&store).map_err(|error| io_error(dir, error))?;
        disk.directory
            .write_format_version()
            .map_err(|error| io_error(dir, error))?;
        Ok(disk)
    }

    /// Marks this store as a copy: errors name the `original` directory, and `copy` is deleted on
    /// drop.
    pub fn into_copy_of(self, original: &Path, copy: TempDir) -> Self {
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
        call_sled(self.dir(), read).map_err(|error| self.remember_damage(error))
    }

    /// Returns the error. If it is damage, also remembers it, so that [`check`](Self::check) fails
    /// from now on.
    pub fn remember_damage(&self, error: Error) -> Error {
        if matches!(error, Error::Damaged { .. }) {
            self.damage.get_or_init(|| error.clone());
        }
        error
    }

    /// Fails once any read has found damage.
    pub fn check(&self) -> Result<(), Error> {
        self.damage.get().cloned().map_or(Ok(()), Err)
    }

    pub fn commit(&self, changes: Batch) -> Result<(), Error> {
        let commits = self.commits.fetch_add(1, Ordering::Relaxed) + 1;
        let mut batch = sled::Batch::default();
        batch.insert(COMMITS, &commits.to_le_bytes());
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }

        call_sled(self.dir(), || {
            self.db.apply_batch(batch).and_then(|()| self.db.flush())
        })?;
        self.sync_commit(commits)
            .map_err(|error| io_error(self.dir(), error))
    }

    /// Syncs sled's files, and only then records the number of commits, so that the record is never
    /// ahead.
    fn sync_commit(&self, commits: u64) -> io::Result<()> {
        sync_blobs(&self.directory.path.join(STORE).join(BLOBS))?;
        self.log.sync_data()?;

        let mut commits_file = &self.commits_file;
        commits_file.rewind()?;
        commits_file.write_all(&commits.to_le_bytes())
    }
}

/// Opens a file for reading and writing, and creates it if it is missing.
fn open_file(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

fn open_sled(directory: &Directory) -> Result<sled::Db, Error> {
    let dir = &directory.path;
    let store = directory.path.join(STORE);
    clear_leftovers(&store, directory.is_new).map_err(|error| io_error(dir, error))?;
    let config = sled::Config::new()
        .path(&store)
        .cache_capacity(CACHE_BYTES)
        .flush_every_ms(None);
    call_sled(dir, || config.open())
}

fn commits_in(db: &sled::Db, dir: &Path) -> Result<u64, Error> {
    let bytes = call_sled(dir, || db.get(COMMITS))?;
    Ok(bytes
        .and_then(|bytes| decode_u64(bytes.to_vec()))
        .unwrap_or(0))
}

fn decode_u64(bytes: Vec<u8>) -> Option<u64> {
    bytes.try_into().ok().map(u64::from_le_bytes)
}

/// Removes the files that sled can rebuild: its settings, and the snapshots of its log. Returns
/// whether there were any.
fn remove_rebuildable_files(store: &Path) -> io::Result<bool> {
    let mut names = file_names(store)?;
    names.retain(|name| name == "conf" || name.starts_with("snap."));
    for name in &names {
        fs::remove_file(store.join(name))?;
    }

    Ok(!names.is_empty())
}

/// Removes the half-written files of a process that was killed while sled was opening. sled would
/// treat them as damage.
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
        if name.ends_with(".generating") || (is_empty && name == "conf") {
            fs::remove_file(store.join(name))?;
        }
    }
    Ok(())
}

/// Syncs sled's blob files, which sled itself never does. Usually there are none: a blob takes many
/// rows with long names.
fn sync_blobs(dir: &Path) -> io::Result<()> {
    let names = file_names(dir)?;
    if names.is_empty() {
        return Ok(());
    }

    for name in &names {
        match File::open(dir.join(name)).and_then(|file| file.sync_data()) {
            // sled may have removed the file since it was listed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            synced => synced?,
        }
    }

    File::open(dir)?.sync_all()
}

/// Syncs sled's settings and the directory entries of the store's files, the store and the state
/// directory, so that they survive a power cut.
fn sync_directories(store: &Path) -> io::Result<()> {
    File::open(store.join("conf"))?.sync_all()?;
    let store = store.canonicalize()?;
    for dir in store.ancestors().take(3) {
        // We did not create a parent that we cannot open, so it needs no sync.
        if let Ok(dir) = File::open(dir) {
            dir.sync_all()?;
        }
    }
    Ok(())
}

/// Calls sled and converts its errors. sled panics on some damage, so a panic becomes an error too.
fn call_sled<T>(dir: &Path, call: impl FnOnce() -> sled::Result<T>) -> Result<T, Error> {
    thread_local!(static IS_IN_SLED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();

    // Silence such a panic: its text would come before the message about the damage, and look like
    // a bug.
    HOOK.call_once(|| {
        let usual_hook = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // A failure to spawn a thread is not damage, so that panic is still shown.
            let is_spawn_failure = panic
                .payload_as_str()
                .is_some_and(|text| text.contains("spawn"));
            if IS_IN_SLED.get() && !is_spawn_failure {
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
