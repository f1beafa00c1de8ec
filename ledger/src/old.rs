//! Turns what releases before 0.3.0 stored into evidence. Their ledgers and their stores have the same fields.

use std::sync::Arc;

use nqueens_search::{Method, Tally};

use crate::cell::hash_of;
use crate::evidence::{Doubt, JobCount, Marks, Policy, Record, Source, Subject};

/// The name under which a coordinator records its tie-breaks.
pub const TIE_BREAK_NAME: &str = "(coordinator)";

/// A job's counts in short: all that releases before 0.3.0 kept, and what the first columns of a ledger show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Brief {
    /// The job's shown value.
    pub tally: Tally,
    /// The processor time of the shown count, in microseconds.
    pub micros: u64,
    /// Who made the shown count.
    pub source: Arc<Source>,
    /// Who counted the job again and agreed.
    pub confirmed_by: Option<Arc<Source>>,
    /// Whether the job waits for its second count.
    pub audit_due: bool,
    /// Who counted the job again and got something else, while that conflict is open.
    pub rival: Option<(Tally, Arc<Source>)>,
}

impl Brief {
    /// Converts to a record whose counts are marked [`OLD`](Marks::OLD). Only the first count has a time.
    pub fn into_record(self, job: u64, method: Method) -> Record {
        let mut first = old_count(job, 0, self.tally, self.source, method);
        first.micros = self.micros;
        first.marks.set(Marks::DUE, self.audit_due);
        let second = self
            .confirmed_by
            .map(|source| old_count(job, 1, self.tally, source, method));
        let rival = self
            .rival
            .map(|(tally, source)| old_count(job, 2, tally, source, method));
        [first].into_iter().chain(second).chain(rival).collect()
    }
}

/// Builds a count whose id is a hash of its contents, so that two copies merge into one count. `position`
/// goes into the id's top two bits, so that the first, confirming and rival counts sort in that order.
fn old_count(
    job: u64,
    position: u64,
    tally: Tally,
    source: Arc<Source>,
    method: Method,
) -> JobCount {
    let Source {
        worker,
        host,
        kernel,
        program_version,
        ..
    } = &*source;
    let balance = tally.balance.unwrap_or(0);
    let text = format!("{job}\n{balance}\n{worker}\n{host}\n{kernel}\n{program_version}\n");
    let id = position << 62 | (hash_of(text.as_bytes(), tally.count) >> 66) as u64;
    let mut marks = Marks::OLD;
    marks.set(Marks::TIE_BREAK, worker == TIE_BREAK_NAME);
    let source = Arc::new(Arc::unwrap_or_clone(source).for_method(method));
    JobCount {
        marks,
        ..JobCount::new(id, tally, 0, source)
    }
}

impl Policy {
    /// Doubts a worker name that a release before 0.3.0 shut out. The doubt has the same id in every ledger.
    pub fn shut_out(&mut self, name: &str) {
        let id = (hash_of(name.as_bytes(), 0) >> 64) as u64;
        let doubt = Doubt {
            about: Subject::Name(name.into()),
            at: None,
            pardoned_at: None,
        };
        self.doubts.entry(id).or_insert(doubt);
    }
}
