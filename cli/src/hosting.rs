//! What `count` and `coordinator` share for resuming a stored run: notes, errors and the audit share.

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;
use nqueens_coordinator::{Coordinator, Submission};
use nqueens_ledger::{RunHeader, RunState};
use nqueens_proto::SpentBudget;
use nqueens_proto::status::Run;

use crate::args::options::percent;
use crate::shell;
use crate::term::logging;

/// How long a blocked run waits for another machine to join through `--listen` or `--ssh`.
pub const TIME_TO_JOIN: Duration = Duration::from_secs(60);

/// The error for a directory that holds `other` instead of the wanted count. `advice` says what to do.
pub fn wrong_directory(
    wanted: &Submission,
    dir: &Path,
    other: &RunHeader,
    advice: &str,
) -> anyhow::Error {
    let RunHeader {
        id, method, jobs, ..
    } = other;
    let n = other.board.n();
    let shard = match (&other.shard, &wanted.shard) {
        (Some(shard), _) => format!(", --shard {shard}"),
        (None, Some(_)) => ", not a shard".into(),
        (None, None) => String::new(),
    };
    let board = if n == wanted.board.n() && other.board != wanted.board {
        " with other squares"
    } else {
        ""
    };
    anyhow!(
        "{} belongs to another count (run {id}: n = {n}{board}, --method {method}, --jobs {jobs}{shard}): {advice}",
        dir.display()
    )
}

/// The error for a run that cannot continue because its budget is spent.
pub fn out_of_budget(run: &str, spent: SpentBudget) -> anyhow::Error {
    anyhow!(
        "run {run} {spent}: the same command with a higher {} carries on",
        spent.option
    )
}

/// The error for a run that no worker may continue. If `why` ends with a command in backticks, that gets
/// `--state DIR`, so that it can be pasted.
pub fn blocked(run: &str, why: &str, dir: Option<&Path>) -> anyhow::Error {
    let why = match why.strip_suffix('`').zip(dir) {
        Some((start, dir)) => format!("{start} --state {}`", shell::quote(&dir.to_string_lossy())),
        None => why.into(),
    };
    anyhow!("run {run} cannot go on: {why}. Then count again")
}

/// Sets a stored run's audit share, if one is given, and tells the user if it changed.
pub async fn apply_audit(
    coordinator: &Coordinator,
    run: &RunHeader,
    share: Option<f64>,
) -> anyhow::Result<()> {
    let Some(share) = share.filter(|_| run.state != RunState::Cancelled) else {
        return Ok(());
    };
    // Set even an unchanged share: that extends the audits to results from releases before 0.3.0.
    coordinator.set_audit(&run.id, share).await?;
    if share != run.policy.audit {
        let new = percent(share);
        let old = percent(run.policy.audit);
        logging::note(format!(
            "run {} now audits {new}, not {old}, of its jobs, finished or not",
            run.id
        ));
    }
    Ok(())
}

/// Tells the user if an import has added other shards to the stored run of the wanted shard.
pub fn note_widened(wanted: &Submission, run: &RunHeader) {
    if run.shard != wanted.shard {
        let scope = run
            .shard
            .as_ref()
            .map_or("the whole plan".into(), |shard| format!("shard {shard}"));
        logging::note(format!(
            "other shards were imported into run {}, which now counts {scope}",
            run.id
        ));
    }
}

/// Tells the user the state of a stored run that was found in `dir`.
pub fn note_found(run: &Run, dir: &Path) {
    let id = &run.id;
    let dir = dir.display();
    let jobs = run.jobs;
    logging::note(match run.state {
        RunState::Running => {
            format!(
                "resuming run {id} from {dir}: {} of {} jobs are done",
                jobs.done, jobs.total
            )
        }
        RunState::Done if run.total.is_none() => {
            format!("the shard is counted already, as run {id} in {dir}")
        }
        RunState::Done | RunState::Failed => {
            format!("the answer is the stored one, of run {id} in {dir}")
        }
        RunState::Paused | RunState::Cancelled => {
            format!("run {id} in {dir} is {}", run.state)
        }
    });
}
