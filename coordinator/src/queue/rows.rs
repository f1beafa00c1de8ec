//! The queue's view of the store: its keys, and the writes that have not been committed yet.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ids::{RunKey, WorkerId};
use super::stored::{LedgerBlock, Table};
use crate::Error;
use crate::store::{Batch, Store};

impl Table {
    pub fn key(self) -> Key {
        Key(vec![self as u8])
    }

    pub fn of_run(self, run: RunKey) -> Key {
        self.key().number(run.0)
    }

    pub fn of_worker(self, worker: WorkerId) -> Key {
        self.key().number(worker.0)
    }
}

/// A key, or the start of many. Numbers are big-endian, so keys sort as their numbers do.
#[derive(Clone)]
pub struct Key(Vec<u8>);

impl Key {
    pub fn number(mut self, number: u64) -> Self {
        self.0.extend(number.to_be_bytes());
        self
    }

    pub fn text(mut self, text: &str) -> Self {
        self.0.extend(text.bytes().chain([0]));
        self
    }
}

/// Reads the committed rows whose keys have a prefix. Each comes with the number that follows it.
pub struct Scan {
    pub store: Arc<Store>,
    prefix: Key,
    from: Key,
}

impl Scan {
    pub fn new(store: &Arc<Store>, prefix: Key) -> Self {
        Self { store: Arc::clone(store), from: prefix.clone(), prefix }
    }

    pub fn starting_at(self, number: u64) -> Self {
        Self { from: self.prefix.clone().number(number), ..self }
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<(u64, T)>, Error> {
        let Some((key, value)) = self.store.first_from(&self.from.0)? else { return Ok(None) };
        let Some(rest) = key.strip_prefix(&self.prefix.0[..]) else { return Ok(None) };
        let number = rest.first_chunk().copied().map_or(0, u64::from_be_bytes);
        self.from = Key(key).text("");
        Ok(Some((number, decode(&self.store, &value)?)))
    }
}

/// The committed value of a key.
pub fn read<T: DeserializeOwned>(store: &Store, key: &Key) -> Result<Option<T>, Error> {
    store.get(&key.0)?.map(|value| decode(store, &value)).transpose()
}

fn decode<T: DeserializeOwned>(store: &Store, value: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(value).map_err(|_| store.damaged("a row cannot be decoded"))
}

/// Reads see the writes made so far. A read that fails gives nothing and fails the batch, so that
/// no decision made on it is ever committed or sent.
pub struct Rows {
    pub store: Arc<Store>,
    writes: Batch,
    /// Ledger blocks that have changed. They are encoded once for each batch, not for each result.
    pub(super) blocks: BTreeMap<(RunKey, u64), LedgerBlock>,
    fault: Option<Error>,
}

impl Rows {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, writes: Batch::new(), blocks: BTreeMap::new(), fault: None }
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &Key) -> Option<T> {
        let value = match self.writes.get(&key.0) {
            Some(value) => value.as_ref().map(|value| decode(&self.store, value)).transpose(),
            None => read(&self.store, key),
        };
        value.unwrap_or_else(|error| self.fail_batch(error))
    }

    pub fn fail_batch<T>(&mut self, error: Error) -> Option<T> {
        self.fault.get_or_insert(error);
        None
    }

    /// Fails if a read has failed the batch.
    pub fn check(&self) -> Result<(), Error> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    pub fn put(&mut self, key: Key, value: &impl Serialize) {
        let value = postcard::to_stdvec(value).expect("rows hold only what postcard can encode");
        self.writes.insert(key.0, Some(value));
    }

    pub fn remove(&mut self, key: Key) {
        self.writes.insert(key.0, None);
    }

    /// Roughly how many rows the next batch has.
    pub fn pending(&self) -> usize {
        self.writes.len() + self.blocks.len()
    }

    pub fn take_writes(&mut self) -> Result<Batch, Error> {
        for ((run, number), block) in mem::take(&mut self.blocks) {
            self.put(Table::Ledger.of_run(run).number(number), &block);
        }
        self.check().map(|()| mem::take(&mut self.writes))
    }
}
