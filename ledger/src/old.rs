//! Turns what releases before 0.3.0 stored into evidence. Their ledgers and their stores have the same fields.

use std::sync::Arc;

use nqueens_search::{Method, Tally};

use crate::cell::hash_of;
use crate::evidence::{Doubt, JobCount, Marks, Policy, Record, Source, Subject};

/// The name under which a coordinator records its tie-breaks.
pub const TIE_BREAK_NAME: &str = "(coordinator)";

/// All that those releases kept of a job. It is also what the first columns of today's ledger show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Brief {
    /// Its count.
    pub tally: Tally,
    /// The time of that count.
    pub micros: u64,
    /// Who made it.
    pub source: Arc<Source>,
    /// Who counted it again and agreed.
    pub confirmed_by: Option<Arc<Source>>,
    /// Whether it waits for its second count.
    pub audit_due: bool,
    /// Who counted it again and got something else, while that conflict is open.
    pub rival: Option<(Tally, Arc<Source>)>,
}

impl Brief {
    /// Its counts, each marked as old. The time of a second count was not kept.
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

/// Its id follows from what it is, so that two copies are one count. The column comes first, to keep the order.
fn old_count(job: u64, column: u64, tally: Tally, source: Arc<Source>, method: Method) -> JobCount {
    let Source {
        worker,
        host,
        kernel,
        program_version,
        ..
    } = &*source;
    let balance = tally.balance.unwrap_or(0);
    let text = format!("{job}\n{balance}\n{worker}\n{host}\n{kernel}\n{program_version}\n");
    let id = column << 62 | (hash_of(text.as_bytes(), tally.count) >> 66) as u64;
    let mut marks = Marks::OLD;
    marks.set(Marks::TIE_BREAK, worker == TIE_BREAK_NAME);
    let source = Arc::new(Arc::unwrap_or_clone(source).for_method(method));
    JobCount {
        marks,
        ..JobCount::new(id, tally, 0, source)
    }
}

impl Policy {
    /// Adds the doubt that stands for a name which was shut out. It has the same id in every ledger.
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
