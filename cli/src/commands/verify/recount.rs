//! The jobs that `verify` counts again: with progress, and with nothing lost to an interruption.

use std::io;

use nqueens_ledger::{SpotCheck, Survey};
use nqueens_search::{Control, Plan};

use super::journal::Journal;
use crate::counters::Counters;
use crate::term::progress::Progress;
use crate::term::{logging, text};

/// Counts the jobs that are left, until `control` is stopped. `survey` has the time that the run took.
pub fn count(
    recount: &mut SpotCheck,
    plan: &Plan,
    counters: &mut Counters,
    survey: &Survey,
    control: &Control,
) -> anyhow::Result<()> {
    let mut journal = Journal::resume(plan, &counters.kernel(), recount)
        .map_err(note_journal_error)
        .ok();
    let left = recount.jobs_left();
    let mut done = recount.jobs_done().len() as u64;
    let all = done + left.len() as u64;
    if done > 0 {
        logging::note(format_args!(
            "resuming: this machine has counted {done} of the {all} jobs already"
        ));
    }

    note_cost(left.len(), survey);
    let mut progress = Progress::new();
    let counted = counters.count(plan, left.into_iter(), control, |counted| {
        recount.take(counted.job, counted.tally);
        if let Some(open) = &mut journal
            && let Err(error) = open.add(counted.job, counted.tally)
        {
            note_journal_error(error);
            journal = None;
        }
        tracing::debug!(job = counted.job, "counted");
        done += 1;
        progress.update_task("recount", done, all, "jobs");
    });

    if let Some(journal) = journal {
        journal.end(recount.jobs_left().is_empty());
    }
    counted
}

/// Tells the user how long this many jobs took in the original run, if that is long.
fn note_cost(jobs: usize, survey: &Survey) {
    let share = jobs as f64 / survey.counted.max(1) as f64;
    let mut times = Vec::new();
    for (seconds, counter) in [
        (survey.core_seconds * share, "core"),
        (survey.gpu_seconds * share, "GPU"),
    ] {
        if seconds >= 5.0 {
            times.push(format!("{} of one {counter}", text::duration(seconds)));
        }
    }
    if !times.is_empty() {
        let time = times.join(" and ");
        logging::note(format_args!(
            "counting {jobs} jobs again, which originally took about {time}"
        ));
    }
}

fn note_journal_error(cause: io::Error) {
    logging::note(format_args!(
        "an interrupted recount will start over, since its counts cannot be kept: {cause}"
    ));
}
