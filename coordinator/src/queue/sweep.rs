//! The pass over a run's stored records, which judges them again by the current doubts and
//! suspects.
//!
//! A ledger can have millions of records, so the pass goes in steps, between other requests. Its
//! position is stored, and the run has no total until the pass ends. The same pass works off the
//! *backlog*: the jobs that need an extra count, but were not opened.

use nqueens_ledger::Record;

use super::run::{MAX_EXTRA_COUNTS, Run};
use crate::store::ids::JobId;
use crate::store::rows::Rows;

const PAGES_PER_STEP: u64 = 32;

/// Does one step of the run's sweep, or else of its backlog if there is room for more open jobs.
/// Returns whether there was a step to do.
pub fn step(run: &mut Run, rows: &mut Rows) -> bool {
    if let Some(page) = run.row.pending.sweep {
        let next = judge_pages(run, rows, page);
        let pending = &mut run.row.edit().pending;
        pending.sweep = next;
        if next.is_none() && !pending.pardons.is_empty() {
            // Every record has its pardons now.
            pending.pardons.clear();
            run.note_urgent_change();
        }
        return true;
    }

    let Some(page) = run.row.pending.backlog else {
        return false;
    };

    if !has_room(run) {
        return false;
    }

    run.row.edit().pending.backlog = None;
    if let Some(next) = judge_pages(run, rows, page) {
        run.add_to_backlog(next);
    }
    true
}

/// Whether the run can open enough jobs to make reading its backlog worthwhile.
pub fn has_room(run: &Run) -> bool {
    run.open.extra_counts <= MAX_EXTRA_COUNTS / 2 && !run.is_cancelled()
}

/// Judges up to [`PAGES_PER_STEP`] pages of records. Returns the next page, or `None` after the
/// last.
fn judge_pages(run: &mut Run, rows: &mut Rows, mut page: u64) -> Option<u64> {
    for _ in 0..PAGES_PER_STEP {
        page = skip_uncounted(run, page);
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

/// If `page` starts in a range of jobs that are unissued or outside the run's shard, returns the
/// page in which that range ends. Otherwise returns `page`.
fn skip_uncounted(run: &Run, page: u64) -> u64 {
    let first = JobId::in_page(page, 0);
    let next_gap = run.ids.gaps(&(first.0..u64::MAX)).next();
    let outside_shard = next_gap.filter(|gap| gap.start == first.0);
    match outside_shard.or_else(|| run.unissued.range_with(first)) {
        Some(range) => JobId(range.end).page(),
        None => page,
    }
}
