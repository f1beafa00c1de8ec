//! Records in few bytes, for a store and for a temporary file. Each source is kept once, under a number.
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

/// The sources that have a number. The numbers go up from 0.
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

    /// The source's number, which is the next one if it has none yet.
    pub fn number(&mut self, source: Arc<Source>) -> usize {
        *self.numbers.entry(source).or_insert_with_key(|source| {
            self.by_number.push(Arc::clone(source));
            self.by_number.len() - 1
        })
    }

    /// Packs a record, and numbers the sources that are new.
    pub fn pack(&mut self, record: Record) -> PackedRecord {
        PackedRecord(
            record
                .into_iter()
                .map(|count| self.pack_count(count))
                .collect(),
        )
    }

    fn pack_count(
        &mut self,
        JobCount {
            id,
            tally,
            micros,
            at,
            source,
            marks,
            after,
        }: JobCount,
    ) -> PackedCount {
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

    /// `None` if it names a source that is not here.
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
