//! Reads a run's committed records, on any thread.

use std::collections::btree_map;
use std::sync::Arc;

use nqueens_ledger::{PackedRecord, Record, Sources};

use super::Store;
use super::ids::{JobId, RunKey};
use super::rows::{Scan, missing_source, read};
use super::stored::{LedgerPage, Table};
use crate::error::Error;

/// An iterator over a run's records, in the order of their jobs. It reads the store as it goes, so
/// it blocks, and it may or may not include a count that is committed meanwhile.
pub struct Records {
    pages: Scan,
    /// The number of the current page.
    number: u64,
    /// The records that are left in the current page.
    page: btree_map::IntoIter<u8, PackedRecord>,
    /// The sources that have been read so far.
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
            if let Some((offset, packed)) = self.page.next() {
                let job = JobId::in_page(self.number, offset);
                let record = self.unpack(&packed)?;
                return Ok(Some((job.0, record)));
            }
            let Some((number, page)) = self.pages.next::<LedgerPage>()? else {
                return Ok(None);
            };
            self.number = number;
            self.page = page.into_iter();
        }
    }

    /// Unpacks a record, reading further sources from the store until all of the record's are
    /// known.
    fn unpack(&mut self, packed: &PackedRecord) -> Result<Record, Error> {
        let store = &self.pages.store;
        loop {
            if let Some(record) = self.sources.unpack(packed) {
                return Ok(record);
            }
            let next = self.sources.all().len();
            let key = Table::Sources.key().number(next as u64);
            let Some(source) = read(store, &key)? else {
                return Err(missing_source(store));
            };
            // A duplicate source would get an earlier number, and this loop would never end.
            if self.sources.number(Arc::new(source)) != next {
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
