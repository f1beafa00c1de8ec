//! Reads a run's committed records, on any thread.

use std::collections::btree_map;
use std::sync::Arc;

use nqueens_ledger::{PackedRecord, Record, Sources};

use super::Store;
use super::ids::{JobId, RunKey};
use super::rows::{Scan, missing_source, read};
use super::stored::{LedgerPage, Table};
use crate::error::Error;

/// A run's records in the order of their jobs. It reads the store as it goes, so it blocks, and a
/// count that comes meanwhile may or may not be among them.
pub struct Records {
    pages: Scan,
    number: u64,
    page: btree_map::IntoIter<u8, PackedRecord>,
    /// Those that have been needed so far.
    sources: Sources,
}

impl Records {
    pub fn new(store: &Arc<Store>, run: RunKey) -> Self {
        let pages = Scan::new(store, Table::Ledger.of_run(run));
        Self {
            pages,
            number: 0,
            page: Default::default(),
            sources: Sources::default(),
        }
    }

    pub fn starting_at(self, page: u64) -> Self {
        Self {
            pages: self.pages.starting_at(page),
            ..self
        }
    }

    fn read_record(&mut self) -> Result<Option<(u64, Record)>, Error> {
        loop {
            if let Some((place, packed)) = self.page.next() {
                return Ok(Some((
                    JobId::in_page(self.number, place).0,
                    self.unpack(&packed)?,
                )));
            }
            let Some((number, page)) = self.pages.next::<LedgerPage>()? else {
                return Ok(None);
            };
            self.number = number;
            self.page = page.into_iter();
        }
    }

    fn unpack(&mut self, packed: &PackedRecord) -> Result<Record, Error> {
        let store = &self.pages.store;
        loop {
            if let Some(record) = self.sources.unpack(packed) {
                return Ok(record);
            }
            let next = self.sources.all().len();
            let source = read(store, &Table::Sources.key().number(next as u64))?;
            if source.map(|source| self.sources.number(Arc::new(source))) != Some(next) {
                return Err(missing_source(store));
            }
        }
    }
}

impl Iterator for Records {
    type Item = Result<(u64, Record), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_record().transpose()
    }
}
