//! Says in words what a run is doing and what its total waits for, so that the page and the terminal agree.

use nqueens_ledger::RunState;
use nqueens_proto::status::Run;

use super::problems::plural;

/// What the queue knows of a run beyond its status.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// Whether a worker that is in no trouble holds any of its jobs.
    pub has_worker: bool,
    /// Whether the coordinator counts one of its conflicts.
    pub has_tie_break: bool,
    /// Whether a sweep or an import is going through its records.
    pub is_reviewing: bool,
    /// The jobs whose every count is doubted.
    pub doubted: u64,
    /// The jobs that rest on a suspect host alone.
    pub on_suspects: u64,
    /// The jobs that are counted again because their class does not balance.
    pub for_balance: u64,
    /// The jobs that one host's word has decided, and that another host has come to count.
    pub for_new_host: u64,
}

/// A few words on what a running run is doing.
pub fn activity(run: &Run, work: Work) -> Option<&'static str> {
    let is_counted = run.jobs.done == run.jobs.total;
    let activity = if run.state != RunState::Running {
        return None;
    } else if run.queued {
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
pub fn waits_for(run: &Run, work: Work) -> Vec<String> {
    if !run.state.is_open() {
        return Vec::new();
    }
    // Audits come and go all the time, and hold the total up only at the end.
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
            "the counts so far differ",
        ),
        (
            work.on_suspects,
            "another machine's count",
            "the only count is by a machine that has made a mistake",
        ),
        (
            work.doubted,
            "a new count",
            "the operator has put the earlier counts in doubt",
        ),
        (
            work.for_balance,
            "a second count",
            "the self-check shows that some count is wrong",
        ),
        (
            work.for_new_host,
            "another machine's count",
            "a machine has joined that can check what one machine alone had checked",
        ),
        (
            audits,
            "a second count",
            "a share of all jobs is counted twice as a routine check",
        ),
    ];
    let wanted = reasons.into_iter().filter(|&(jobs, ..)| jobs > 0);
    wanted
        .map(|(jobs, count, reason)| {
            format!("{count} of {}, because {reason}", plural(jobs, "job"))
        })
        .collect()
}
