//! The queue's view of the store: its keys, and the writes that have not been committed yet.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use nqueens_ledger::{Record, Sources};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ids::{JobId, RunKey, WorkerId};
use super::stored::{LedgerPage, Table};
use crate::error::Error;
use crate::store::{Batch, Store, key_after};

impl Table {
    pub fn key(self) -> Key {
        Key::of_letter(self as u8)
    }

    pub fn of_run(self, run: RunKey) -> Key {
        self.key().number(run.0)
    }

    pub fn of_worker(self, worker: WorkerId) -> Key {
        self.key().number(worker.0)
    }
}

/// A key, or a prefix of keys. Numbers are big-endian, so keys sort as their numbers do.
#[derive(Clone)]
pub struct Key(Vec<u8>);

impl Key {
    /// The prefix of every key of a table.
    pub fn of_letter(letter: u8) -> Self {
        Self(vec![letter])
    }

    /// Appends a number.
    pub fn number(mut self, number: u64) -> Self {
        self.0.extend(number.to_be_bytes());
        self
    }

    /// Appends text and a terminating zero byte.
    pub fn text(mut self, text: &str) -> Self {
        self.0.extend(text.bytes().chain([0]));
        self
    }
}

/// Reads, in order, the committed rows whose keys have a prefix. Each row comes with the number
/// that follows the prefix in its key.
pub struct Scan {
    pub store: Arc<Store>,
    prefix: Key,
    from: Key,
}

impl Scan {
    pub fn new(store: &Arc<Store>, prefix: Key) -> Self {
        Self {
            store: Arc::clone(store),
            from: prefix.clone(),
            prefix,
        }
    }

    pub fn starting_at(self, number: u64) -> Self {
        Self {
            from: self.prefix.clone().number(number),
            ..self
        }
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<(u64, T)>, Error> {
        let Some((number, value)) = self.next_bytes()? else {
            return Ok(None);
        };
        Ok(Some((number, decode(&self.store, &value)?)))
    }

    pub fn next_bytes(&mut self) -> Result<Option<(u64, Vec<u8>)>, Error> {
        let Some((key, value)) = self.store.first_from(&self.from.0)? else {
            return Ok(None);
        };

        let Some(rest) = key.strip_prefix(&self.prefix.0[..]) else {
            return Ok(None);
        };

        let number = rest.first_chunk().copied().map_or(0, u64::from_be_bytes);
        self.from = Key(key_after(&key));
        Ok(Some((number, value)))
    }

    /// The rows that are left, each with its number.
    pub fn all<T: DeserializeOwned, C: FromIterator<(u64, T)>>(mut self) -> Result<C, Error> {
        std::iter::from_fn(|| self.next().transpose()).collect()
    }
}

/// Reads the table of sources, which stored records refer to by number.
pub fn read_sources(store: &Arc<Store>) -> Result<Sources, Error> {
    let mut sources = Sources::default();
    let mut scan = Scan::new(store, Table::Sources.key());
    while let Some((number, source)) = scan.next()? {
        if sources.number(Arc::new(source)) as u64 != number {
            return Err(missing_source(store));
        }
    }
    Ok(sources)
}

pub fn missing_source(store: &Store) -> Error {
    store.damaged("a result's worker is missing")
}

/// The committed value of a key.
pub fn read<T: DeserializeOwned>(store: &Store, key: &Key) -> Result<Option<T>, Error> {
    store
        .get(&key.0)?
        .map(|value| decode(store, &value))
        .transpose()
}

pub fn decode<T: DeserializeOwned>(store: &Store, value: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(value).map_err(|_| store.damaged("a row cannot be decoded"))
}

/// The queue's access to the store: it buffers writes, and its reads see those writes.
/// [`take_writes`](Self::take_writes) turns them into a batch to commit.
///
/// Reads return no error. A failed read returns an empty value and makes `take_writes` fail, so
/// that no decision that was based on it is ever committed or sent.
pub struct Rows {
    pub store: Arc<Store>,
    writes: Batch,
    /// Ledger pages that have changed. They are encoded once for each batch, not for each result.
    pages: BTreeMap<(RunKey, u64), LedgerPage>,
    sources: Sources,
    /// How many of `sources` have been written to the store. The others go into the next batch.
    stored_sources: usize,
    /// The first failed read.
    read_error: Option<Error>,
}

impl Rows {
    pub fn new(store: Arc<Store>) -> Result<Self, Error> {
        let sources = read_sources(&store)?;
        let stored_sources = sources.all().len();
        Ok(Self {
            store,
            writes: Batch::new(),
            pages: BTreeMap::new(),
            sources,
            stored_sources,
            read_error: None,
        })
    }

    /// Every source that a record may name.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// The records of one page, with their jobs.
    pub fn records(&mut self, run: RunKey, number: u64) -> Vec<(JobId, Record)> {
        let changed = self.pages.get(&(run, number)).cloned();
        let page = changed
            .or_else(|| self.get(&Table::Ledger.of_run(run).number(number)))
            .unwrap_or_default();

        let mut records = Vec::new();
        for (&offset, packed) in &page {
            let Some(record) = self.sources.unpack(packed) else {
                self.fail_batch(missing_source(&self.store));
                return Vec::new();
            };
            records.push((JobId::in_page(number, offset), record));
        }
        records
    }

    /// The record of a job that has a count.
    pub fn record(&mut self, run: RunKey, job: JobId) -> Record {
        let packed = self
            .changed_page(run, job.page())
            .get(&job.offset())
            .cloned();
        match packed.and_then(|packed| self.sources.unpack(&packed)) {
            Some(record) => record,
            None => {
                self.fail_batch(self.store.damaged("a finished job has no record"));
                Record::default()
            }
        }
    }

    pub fn put_record(&mut self, run: RunKey, job: JobId, record: Record) {
        let packed = self.sources.pack(record);
        self.changed_page(run, job.page())
            .insert(job.offset(), packed);
    }

    /// Borrows a ledger page, reading it first if need be. The page will be in the next batch.
    fn changed_page(&mut self, run: RunKey, number: u64) -> &mut LedgerPage {
        let is_loaded = self.pages.contains_key(&(run, number));
        let stored = if is_loaded {
            None
        } else {
            self.get(&Table::Ledger.of_run(run).number(number))
        };

        self.pages
            .entry((run, number))
            .or_insert(stored.unwrap_or_default())
    }

    /// The value of a key, including uncommitted writes. `None` if there is none, or the read
    /// fails.
    pub fn get<T: DeserializeOwned>(&mut self, key: &Key) -> Option<T> {
        let value = match self.writes.get(&key.0) {
            Some(Some(written)) => decode(&self.store, written).map(Some),
            Some(None) => Ok(None),
            None => read(&self.store, key),
        };

        match value {
            Ok(value) => value,
            Err(error) => {
                self.fail_batch(error);
                None
            }
        }
    }

    /// Makes [`take_writes`](Self::take_writes) fail from now on. The first error is kept.
    pub fn fail_batch(&mut self, error: Error) {
        self.read_error.get_or_insert(error);
    }

    /// Fails if any read has failed.
    pub fn check(&self) -> Result<(), Error> {
        self.read_error.clone().map_or(Ok(()), Err)
    }

    pub fn put(&mut self, key: Key, value: &impl Serialize) {
        let value = postcard::to_stdvec(value).expect("rows hold only what postcard can encode");
        self.writes.insert(key.0, Some(value));
    }

    pub fn remove(&mut self, key: Key) {
        self.writes.insert(key.0, None);
    }

    /// Roughly how many rows the next batch has.
    pub fn pending_rows(&self) -> usize {
        self.writes.len() + self.pages.len()
    }

    /// Takes the buffered writes as a batch, unless a read has failed.
    pub fn take_writes(&mut self) -> Result<Batch, Error> {
        for ((run, number), page) in mem::take(&mut self.pages) {
            self.put(Table::Ledger.of_run(run).number(number), &page);
        }

        let source_count = self.sources.all().len();
        for number in self.stored_sources..source_count {
            let source = Arc::clone(&self.sources.all()[number]);
            self.put(Table::Sources.key().number(number as u64), &*source);
        }

        self.stored_sources = source_count;

        self.check()?;
        Ok(mem::take(&mut self.writes))
    }
}
