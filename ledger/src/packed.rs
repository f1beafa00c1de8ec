//! Compact records, for a store or a temporary file. Each source is kept once, and counts refer to it by number.
//!
//! A store holds these types, so a change to them is a new store format.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use nqueens_search::Tally;
use serde::{Deserialize, Serialize};

use crate::evidence::{JobCount, Marks, Record, Source};

/// A [`Record`] that names its sources by number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PackedRecord(Vec<PackedCount>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct PackedCount {
    #[serde(with = "postcard::fixint::le")]
    id: u64,
    count: u128,
    balance: Option<u64>,
    micros: u64,
    at: Option<u64>,
    source: usize,
    marks: u16,
    after: BTreeSet<u64>,
}

/// Numbers the sources from 0, to [`pack`](Self::pack) and [`unpack`](Self::unpack) records.
///
/// To unpack stored records, first [`number`](Self::number) the stored sources in their original order.
#[derive(Default)]
pub struct Sources {
    by_number: Vec<Arc<Source>>,
    numbers: HashMap<Arc<Source>, usize>,
}

impl Sources {
    /// Every source, in the order of their numbers.
    pub fn all(&self) -> &[Arc<Source>] {
        &self.by_number
    }

    /// The source's number. A new source gets the next free number.
    pub fn number(&mut self, source: Arc<Source>) -> usize {
        *self.numbers.entry(source).or_insert_with_key(|source| {
            self.by_number.push(Arc::clone(source));
            self.by_number.len() - 1
        })
    }

    /// Packs a record, and numbers the sources that are new.
    pub fn pack(&mut self, record: Record) -> PackedRecord {
        let mut packed = Vec::with_capacity(record.counts().len());
        for count in record {
            packed.push(self.pack_count(count));
        }
        PackedRecord(packed)
    }

    fn pack_count(&mut self, count: JobCount) -> PackedCount {
        let JobCount {
            id,
            tally,
            micros,
            at,
            source,
            marks,
            after,
        } = count;
        let Tally { count, balance } = tally;
        PackedCount {
            id,
            count,
            balance,
            micros,
            at,
            source: self.number(source),
            marks: marks.bits(),
            after,
        }
    }

    /// Undoes [`pack`](Self::pack). Returns `None` if the record has an unknown source number.
    pub fn unpack(&self, packed: &PackedRecord) -> Option<Record> {
        packed
            .0
            .iter()
            .map(|count| self.unpack_count(count))
            .collect::<Option<_>>()
            .map(Record)
    }

    fn unpack_count(&self, packed: &PackedCount) -> Option<JobCount> {
        Some(JobCount {
            id: packed.id,
            tally: Tally {
                count: packed.count,
                balance: packed.balance,
            },
            micros: packed.micros,
            at: packed.at,
            source: Arc::clone(self.by_number.get(packed.source)?),
            marks: Marks::from_bits_retain(packed.marks),
            after: packed.after.clone(),
        })
    }
}
