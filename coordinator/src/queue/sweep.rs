//! The one pass over a run's stored records, which judges them by its present doubts and suspects.
//!
//! A ledger can have millions of records, so the pass goes in steps, between other requests. Its place is
//! stored, and its run has no total until it has reached the end.

use nqueens_ledger::Record;

use super::run::{MAX_OPEN_CHECKS, Run};
use crate::store::ids::JobId;
use crate::store::rows::Rows;

const PAGES_PER_STEP: u64 = 32;

/// Takes the run's sweep one step further, or else its backlog if there is room. Returns whether it did.
pub fn step(run: &mut Run, rows: &mut Rows) -> bool {
    if let Some(page) = run.row.pending.sweep {
        let next = judge_pages(run, rows, page);
        let pending = &mut run.row.edit().pending;
        pending.sweep = next;
        if next.is_none() && !std::mem::take(&mut pending.pardons).is_empty() {
            run.note_urgent_change();
        }
        return true;
    }
    let Some(page) = run.row.pending.backlog.filter(|_| has_room(run)) else {
        return false;
    };
    run.row.edit().pending.backlog = None;
    if let Some(next) = judge_pages(run, rows, page) {
        run.look_again_from(next);
    }
    true
}

/// Whether the run can open enough jobs to be worth a look at its backlog.
pub fn has_room(run: &Run) -> bool {
    run.open.checks <= MAX_OPEN_CHECKS / 2 && !run.is_cancelled()
}

/// Returns the page at which to go on, unless the last one is done.
fn judge_pages(run: &mut Run, rows: &mut Rows, mut page: u64) -> Option<u64> {
    for _ in 0..PAGES_PER_STEP {
        let first = JobId::in_page(page, 0);
        let outside = run
            .ids
            .gaps(&(first.0..u64::MAX))
            .next()
            .filter(|gap| gap.start == first.0);
        if let Some(without_records) = outside.or_else(|| run.unissued.range_with(first)) {
            page = JobId(without_records.end).page();
        }
        if page >= run.end_of_pages() {
            return None;
        }
        for (job, record) in rows.records(run.key, page) {
            run.set_record(rows, job, record, Record::default());
        }
        page += 1;
    }
    (page < run.end_of_pages()).then_some(page)
}
