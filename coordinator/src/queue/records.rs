//! Reads and changes the stored ledger. Neighbouring jobs share a row, and a record names its workers by id.

use std::collections::{HashMap, btree_map};
use std::sync::Arc;

use nqueens_ledger::Shard;

use super::ids::{JobId, RunKey, WorkerId};
use super::rows::{Rows, Scan, read};
use super::stored::{Author, LedgerBlock, SourceRow, Table};
use crate::store::Store;
use crate::{Entry, Error, Source};

pub type Record = nqueens_ledger::Record<WorkerId>;

/// A block's records with their job ids.
pub fn records(number: u64, block: LedgerBlock) -> impl Iterator<Item = (JobId, Record)> {
    block.0.into_iter().map(move |(place, record)| (JobId::in_block(number, place), record))
}

impl Rows {
    pub fn block(&mut self, run: RunKey, number: u64) -> LedgerBlock {
        let changed = self.blocks.get(&(run, number)).cloned();
        changed.or_else(|| self.get(&Table::Ledger.of_run(run).number(number))).unwrap_or_default()
    }

    pub fn record(&mut self, run: RunKey, job: JobId) -> Option<Record> {
        match self.blocks.get(&(run, job.block())) {
            Some(block) => block.0.get(&job.place()).copied(),
            None => self.block(run, job.block()).0.remove(&job.place()),
        }
    }

    /// Sets or removes a job's record, and returns the one that it had.
    pub fn replace_record(&mut self, run: RunKey, job: JobId, record: Option<Record>) -> Option<Record> {
        let number = job.block();
        let stored = (!self.blocks.contains_key(&(run, number))).then(|| self.block(run, number));
        let block = self.blocks.entry((run, number)).or_insert(stored.unwrap_or_default());
        match record {
            Some(record) => block.0.insert(job.place(), record),
            None => block.0.remove(&job.place()),
        }
    }

    pub fn source(&mut self, worker: WorkerId) -> Source {
        let source = self.get(&Table::Sources.of_worker(worker)).map(|SourceRow(source)| source);
        source.or_else(|| self.fail_batch(no_source(&self.store))).unwrap_or_default()
    }

    pub fn put_source(&mut self, worker: WorkerId, source: &Source) {
        self.put(Table::Sources.of_worker(worker), &SourceRow(source.clone()));
    }

    pub fn author(&mut self, record: &Record) -> Author {
        Author { host: self.source(record.source).host, worker: record.source }
    }
}

fn no_source(store: &Store) -> Error {
    store.damaged("a result's worker is missing")
}

/// A run's entries in the order of their jobs. It reads the store as it goes, so it blocks, and a
/// job that finishes meanwhile may or may not be among them.
pub struct Entries {
    shard: Option<Shard>,
    blocks: Scan,
    number: u64,
    block: btree_map::IntoIter<u8, Record>,
    sources: HashMap<WorkerId, Source>,
}

impl Entries {
    const MAX_CACHED_SOURCES: usize = 1 << 16;

    pub(super) fn new(store: &Arc<Store>, run: RunKey, shard: Option<Shard>) -> Self {
        let blocks = Scan::new(store, Table::Ledger.of_run(run));
        Self { shard, blocks, number: 0, block: Default::default(), sources: HashMap::new() }
    }

    /// The shard that the run counts, if it is not the whole plan.
    pub fn shard(&self) -> Option<Shard> {
        self.shard
    }

    /// The same jobs as records, which have the balances too.
    pub fn records(mut self) -> impl Iterator<Item = Result<(u64, nqueens_ledger::Record), Error>> {
        std::iter::from_fn(move || self.read_record().transpose())
    }

    fn read_record(&mut self) -> Result<Option<(u64, nqueens_ledger::Record)>, Error> {
        let (place, record) = loop {
            if let Some(next) = self.block.next() {
                break next;
            }
            let Some((number, block)) = self.blocks.next::<LedgerBlock>()? else { return Ok(None) };
            (self.number, self.block) = (number, block.0.into_iter());
        };
        let job = JobId::in_block(self.number, place);
        Ok(Some((job.0, record.try_rename(|worker| self.source(worker))?)))
    }

    fn source(&mut self, worker: WorkerId) -> Result<Source, Error> {
        if let Some(source) = self.sources.get(&worker) {
            return Ok(source.clone());
        }
        if self.sources.len() == Self::MAX_CACHED_SOURCES {
            self.sources.clear();
        }
        let store = &self.blocks.store;
        let SourceRow(source) =
            read(store, &Table::Sources.of_worker(worker))?.ok_or_else(|| no_source(store))?;
        self.sources.insert(worker, source.clone());
        Ok(source)
    }
}

impl Iterator for Entries {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.read_record().transpose()?.map(|(job, record)| record.into_entry(job)))
    }
}
