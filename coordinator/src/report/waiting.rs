//! Says in words what a run is doing and what its total waits for, so that the page and the terminal agree.

use nqueens_ledger::RunState;
use nqueens_proto::status::Run;

use super::problems::plural;

/// The facts about a run that these sentences need, and that its status lacks.
#[derive(Clone, Copy, Default)]
pub struct RunFacts {
    /// Whether a healthy worker holds any of the run's jobs.
    pub has_worker: bool,
    /// Whether the coordinator itself is counting a job to decide a conflict.
    pub has_tie_break: bool,
    /// Whether a sweep or an import is going through the run's records.
    pub is_reviewing: bool,
    /// The jobs whose every count is doubted.
    pub doubted: u64,
    /// The jobs that only a suspect host has counted.
    pub on_suspects: u64,
    /// The jobs that are counted again because their class does not balance.
    pub for_balance: u64,
    /// The jobs that a single host had to decide, and that a newly joined host can now check.
    pub for_new_host: u64,
}

/// A few words on what the run is doing, or `None` unless it is running.
pub fn activity(run: &Run, work: RunFacts) -> Option<&'static str> {
    if run.state != RunState::Running {
        return None;
    }

    let is_counted = run.jobs.done == run.jobs.total;
    let activity = if run.queued {
        "behind another run"
    } else if run.blocked.is_some() {
        "waiting for the operator"
    } else if is_counted && run.conflicts.open > 0 && (work.has_worker || work.has_tie_break) {
        "settling a conflict"
    } else if !work.has_worker && work.is_reviewing {
        "reviewing the stored counts"
    } else if !work.has_worker && run.waits_for_silent > 0 {
        "waiting for a silent worker"
    } else if !work.has_worker {
        "waiting for a worker"
    } else if is_counted {
        "double-checking"
    } else if run.jobs.done == 0 {
        "waiting for the first results"
    } else {
        "counting"
    };
    Some(activity)
}

/// The further counts that an unfinished run needs, each with its reason.
pub fn waits_for(run: &Run, work: RunFacts) -> Vec<String> {
    if !run.state.is_open() {
        return Vec::new();
    }

    // Some audits are always open during a run. They delay the total only once every job is counted.
    let is_counted = run.jobs.done == run.jobs.total;
    let audits = if is_counted {
        run.audits.open.saturating_sub(work.for_new_host)
    } else {
        0
    };

    let reasons = [
        (
            run.conflicts.open,
            "a deciding count",
            "earlier counts of the same work disagree",
        ),
        (
            work.on_suspects,
            "another machine's count",
            "so far only a machine that has made a mistake has counted that work",
        ),
        (
            work.doubted,
            "a new count",
            "the operator no longer trusts the earlier counts",
        ),
        (
            work.for_balance,
            "a second count",
            "the self-check shows that some count is wrong",
        ),
        (
            work.for_new_host,
            "another machine's count",
            "one machine had to check its own work, and another has joined since",
        ),
        (
            audits,
            "a second count",
            "a share of all jobs is counted twice as a routine check",
        ),
    ];

    let mut sentences = Vec::new();
    for (jobs, needed, reason) in reasons {
        if jobs > 0 {
            sentences.push(format!(
                "{needed} of {}, because {reason}",
                plural(jobs, "job")
            ));
        }
    }
    sentences
}
