//! Everything that is stored. A [`Store`] is an ordered table that changes only by whole batches, in
//! memory or on `disk`. `stored` has the types of its rows, `rows` and `records` read and write those, and
//! `old` reads the rows of older formats.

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

type Table = BTreeMap<Vec<u8>, Vec<u8>>;

/// Any thread may read it. Only the engine's thread commits.
pub(crate) enum Store {
    Memory(Mutex<Table>),
    Disk(Disk),
}

impl Store {
    pub fn in_memory() -> Self {
        Self::Memory(Mutex::default())
    }

    /// Opens a state directory, or makes one.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        Disk::open(dir).map(Self::Disk)
    }

    /// Opens a copy of a state directory that no process has. Commits go to the copy.
    pub fn open_copy(dir: &Path) -> Result<Self, Error> {
        copy::open(dir).map(Self::Disk)
    }

    /// The same rows, in memory.
    pub fn into_memory(self) -> Result<Self, Error> {
        let (mut table, mut from) = (Table::new(), Vec::new());
        while let Some((key, value)) = self.first_from(&from)? {
            from = [&key[..], &[0]].concat();
            table.insert(key, value);
        }
        Ok(Self::Memory(Mutex::new(table)))
    }

    /// The state directory, if this process may write to it.
    pub fn own_dir(&self) -> Option<&Path> {
        self.dir()
            .filter(|_| matches!(self, Self::Disk(disk) if !disk.is_copy()))
    }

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

    /// Makes all of the changes or none. Once it returns, they survive a power cut. After a read has
    /// met damage even an empty batch fails, which ends the engine within a tick.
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

    /// Removes every row of these tables, in several commits.
    pub fn clear(&self, letters: &[u8]) -> Result<(), Error> {
        for &letter in letters {
            let mut batch = Batch::new();
            let mut from = vec![letter];
            while let Some((key, _)) = self.first_from(&from)?.filter(|(key, _)| key[0] == letter) {
                from = [&key[..], &[0]].concat();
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
        copy.commit(
            lock(table)
                .iter()
                .map(|(key, value)| (key.clone(), Some(value.clone())))
                .collect(),
        )?;
        Ok(copy)
    }

    /// The error for a row that is not what was written.
    pub fn damaged(&self, cause: impl ToString) -> Error {
        match self {
            Self::Memory(_) => state_dir::damaged(Path::new("memory"), cause),
            Self::Disk(disk) => disk.note(state_dir::damaged(disk.dir(), cause)),
        }
    }
}

fn lock(table: &Mutex<Table>) -> MutexGuard<'_, Table> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}
