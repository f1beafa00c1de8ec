//! Everything that is stored. A [`Store`] is an ordered key-value table that changes only by atomic
//! batches.
//!
//! - `disk` keeps a store in sled, and `copy` reads a stopped state directory without changing it.
//! - `stored` has the tables and the types of their rows, and `ids` the numbers in their keys.
//! - `rows` is how the queue reads rows and collects its writes. `records` streams a ledger on any
//!   thread.
//! - `old` reads the rows of older formats, for a migration.
//! - `planted` injects faults, in tests.

mod copy;
mod disk;
pub mod ids;
pub mod old;
#[cfg(test)]
pub(crate) mod planted;
pub mod records;
pub mod rows;
pub mod stored;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::disk::Batch;
use self::disk::{Disk, Row};

use crate::error::Error;
use crate::state_dir;

type MemoryTable = BTreeMap<Vec<u8>, Vec<u8>>;

/// An ordered key-value table, in memory or on disk. Any thread may read it, with
/// [`get`](Self::get) and [`first_from`](Self::first_from). Only the engine's thread may
/// [`commit`](Self::commit).
pub(crate) enum Store {
    Memory(Mutex<MemoryTable>),
    Disk(Disk),
}

impl Store {
    pub fn in_memory() -> Self {
        Self::Memory(Mutex::default())
    }

    /// Opens and locks a state directory, creating it if need be.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        Disk::open(dir).map(Self::Disk)
    }

    /// Opens a temporary copy of a state directory that no process has locked. Commits go to the
    /// copy.
    pub fn open_copy(dir: &Path) -> Result<Self, Error> {
        copy::open(dir).map(Self::Disk)
    }

    /// Reads every row into a store in memory.
    pub fn into_memory(self) -> Result<Self, Error> {
        let mut table = MemoryTable::new();
        let mut from = Vec::new();
        while let Some((key, value)) = self.first_from(&from)? {
            from = key_after(&key);
            table.insert(key, value);
        }

        Ok(Self::Memory(Mutex::new(table)))
    }

    /// The state directory, if this process may write to it.
    pub fn writable_dir(&self) -> Option<&Path> {
        match self {
            Self::Disk(disk) if !disk.is_copy() => Some(disk.dir()),
            _ => None,
        }
    }

    /// The state directory that the rows come from, even if this store is only a copy of it.
    pub fn dir(&self) -> Option<&Path> {
        match self {
            Self::Memory(_) => None,
            Self::Disk(disk) => Some(disk.dir()),
        }
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        #[cfg(test)]
        planted::fault()?;
        match self {
            Self::Memory(table) => Ok(lock(table).get(key).cloned()),
            Self::Disk(disk) => disk.get(key),
        }
    }

    /// The first row whose key is not below `from`.
    pub fn first_from(&self, from: &[u8]) -> Result<Option<Row>, Error> {
        #[cfg(test)]
        planted::fault()?;
        match self {
            Self::Memory(table) => Ok(lock(table)
                .range(from.to_vec()..)
                .next()
                .map(|(key, value)| (key.clone(), value.clone()))),
            Self::Disk(disk) => disk.first_from(from),
        }
    }

    /// Makes all of the changes or none. Once this returns, they survive a power cut. After any
    /// read has found damage, even an empty batch fails, which stops the engine within a tick.
    pub fn commit(&self, batch: Batch) -> Result<(), Error> {
        #[cfg(test)]
        planted::fault()?;
        if let Self::Disk(disk) = self {
            disk.check()?;
        }

        match self {
            _ if batch.is_empty() => {}
            Self::Memory(table) => {
                let mut table = lock(table);
                for (key, value) in batch {
                    match value {
                        Some(value) => table.insert(key, value),
                        None => table.remove(&key),
                    };
                }
            }
            Self::Disk(disk) => disk.commit(batch)?,
        }

        #[cfg(test)]
        planted::fault()?;
        Ok(())
    }

    /// Removes every row of the tables with these letters. It takes several commits, so it is not
    /// atomic.
    pub fn clear(&self, letters: &[u8]) -> Result<(), Error> {
        for &letter in letters {
            let mut batch = Batch::new();
            let mut from = vec![letter];
            while let Some((key, _)) = self.first_from(&from)?.filter(|(key, _)| key[0] == letter) {
                from = key_after(&key);
                batch.insert(key, None);
                if batch.len() == 1024 {
                    self.commit(std::mem::take(&mut batch))?;
                }
            }
            self.commit(batch)?;
        }
        Ok(())
    }

    /// Copies a store in memory into a state directory that holds nothing yet.
    pub fn copy_to(&self, dir: &Path) -> Result<Self, Error> {
        let Self::Memory(table) = self else {
            return Err(Error::Refused(
                "the coordinator has a state directory already".into(),
            ));
        };

        let copy = Self::open(dir)?;
        if copy.first_from(&[])?.is_some() {
            let dir = dir.display();
            return Err(Error::Refused(format!(
                "{dir} holds another count: use another state directory"
            )));
        }

        let batch = lock(table)
            .iter()
            .map(|(key, value)| (key.clone(), Some(value.clone())))
            .collect();
        copy.commit(batch)?;
        Ok(copy)
    }

    /// Builds the error for a row that is missing or corrupt. A store on disk also refuses all
    /// later commits.
    pub fn damaged(&self, cause: impl ToString) -> Error {
        match self {
            Self::Memory(_) => state_dir::damaged(Path::new("memory"), cause),
            Self::Disk(disk) => disk.remember_damage(state_dir::damaged(disk.dir(), cause)),
        }
    }
}

/// The smallest key that sorts after `key`.
fn key_after(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

fn lock(table: &Mutex<MemoryTable>) -> MutexGuard<'_, MemoryTable> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}
