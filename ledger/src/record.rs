//! What a ledger knows of one finished job.

use nqueens_search::Tally;

use crate::{Entry, Source};

/// One finished job: its count, and who stands behind it. `W` names a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<W = Source> {
    /// The solutions that the job stands for, and its balance. Two counts agree only if both do.
    pub tally: Tally,
    /// The time that one thread spent on it.
    pub micros: u64,
    /// Who counted it.
    pub source: W,
    /// Who counted it again and agreed.
    pub confirmed_by: Option<W>,
    /// Whether it waits for its second count.
    pub audit_due: bool,
    /// Who counted it again and got something else, while that conflict is open.
    pub rival: Option<(Tally, W)>,
}

impl<W> Record<W> {
    /// A count that nobody has made again.
    pub fn new(tally: Tally, micros: u64, source: W) -> Self {
        Self { tally, micros, source, confirmed_by: None, audit_due: false, rival: None }
    }

    /// The same record, with its workers named another way.
    pub fn try_rename<V, E>(self, mut rename: impl FnMut(W) -> Result<V, E>) -> Result<Record<V>, E> {
        Ok(Record {
            tally: self.tally,
            micros: self.micros,
            source: rename(self.source)?,
            confirmed_by: self.confirmed_by.map(&mut rename).transpose()?,
            audit_due: self.audit_due,
            rival: self.rival.map(|(tally, by)| rename(by).map(|by| (tally, by))).transpose()?,
        })
    }
}

impl From<Entry> for Record {
    fn from(Entry { job: _, count, micros, source, confirmed_by, audit_due, rival }: Entry) -> Self {
        let tally = |count| Tally { count, balance: None };
        let rival = rival.map(|(count, by)| (tally(count), by));
        Self { tally: tally(count), micros, source, confirmed_by, audit_due, rival }
    }
}

impl Record {
    /// Whether one host made both of its counts. A host that is always wrong agrees with itself.
    pub fn is_self_confirmed(&self) -> bool {
        self.rival.is_none()
            && self.confirmed_by.as_ref().is_some_and(|second| second.host == self.source.host)
    }

    /// The entry of this job, which leaves out the balances.
    pub fn into_entry(self, job: u64) -> Entry {
        let Self { tally, micros, source, confirmed_by, audit_due, rival } = self;
        let rival = rival.map(|(tally, by)| (tally.count, by));
        Entry { job, count: tally.count, micros, source, confirmed_by, audit_due, rival }
    }
}
