//! The jobs that `verify` counts again: with progress, and with nothing lost to an interruption.

use std::io;

use nqueens_ledger::Recount;
use nqueens_search::{Control, Plan, Pool, PoolError};

use super::journal::Journal;
use crate::term::progress::Progress;
use crate::term::{logging, text};

/// Counts the jobs that are left, until `control` is stopped. The run took `job_seconds` for each.
pub fn count(
    recount: &mut Recount,
    plan: &Plan,
    pool: &Pool,
    job_seconds: f64,
    control: &Control,
) -> Result<(), PoolError> {
    let mut journal = Journal::resume(plan, pool.kernel(plan.method()), recount).map_err(note_loss).ok();
    let (left, mut done) = (recount.jobs_left(), recount.jobs_done().len() as u64);
    let (all, seconds) = (done + left.len() as u64, job_seconds * left.len() as f64);
    if done > 0 {
        logging::note(format_args!("resuming: this machine has counted {done} of the {all} jobs already"));
    }
    if seconds >= 5.0 {
        let (jobs, time) = (left.len(), text::duration(seconds));
        logging::note(format_args!(
            "counting {jobs} jobs again, which took the run about {time} of one core"
        ));
    }
    let mut progress = Progress::new();
    let counted = pool.count(plan, left.into_iter(), control, |counted| {
        recount.take(counted.job, counted.tally);
        journal.take_if(|journal| journal.add(counted.job, counted.tally).map_err(note_loss).is_err());
        tracing::debug!(job = counted.job, "counted");
        done += 1;
        progress.update_task("recount", done, all, "jobs");
    });
    if let Some(journal) = journal {
        journal.end(counted.is_ok());
    }
    counted.or_else(|error| if matches!(error, PoolError::Stopped(_)) { Ok(()) } else { Err(error) })
}

fn note_loss(cause: io::Error) {
    logging::note(format_args!(
        "an interrupted recount will start over, since its counts cannot be kept: {cause}"
    ));
}
