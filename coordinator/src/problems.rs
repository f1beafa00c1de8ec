//! Says in words what needs a person, so that the page and the terminal agree.

use std::collections::BTreeSet;
use std::fmt::Display;

use nqueens_proto::detailed::{Connection, Run, Status, Worker, shortened};
use nqueens_proto::status::{CheckOutcome, Problem, RunState, Trouble};
use nqueens_search::Method;

use crate::checks;

/// The problems that the status shows and the `others`, worst first.
pub fn find(status: &Status, others: impl IntoIterator<Item = Problem>) -> Vec<Problem> {
    let mut problems: Vec<Problem> = status.runs.iter().flat_map(of_run).chain(others).collect();
    problems.extend(of_workers(status));
    problems.sort_by_key(|problem| !problem.serious);
    problems
}

pub fn run_name(id: &str, n: impl Display) -> String {
    format!("Run {id} (n = {n})")
}

/// Wrong counts that the balance led to, each with its job and its worker's name.
pub fn miscounts<'a>(run: &str, found: impl ExactSizeIterator<Item = (u64, &'a str)>) -> Problem {
    let count = found.len() as u64;
    let which = some_of(found.map(|(job, worker)| format!("job {job} by {worker}")), count);
    let advice =
        "The total does not rest on that. Check the hardware: a name that is wrong twice is shut out.";
    serious(format!("{run} had {} replaced: {which}.", plural(count, "wrong count")), advice)
}

pub fn unsettled(run: &str, job: u64, cause: &str) -> Problem {
    let advice =
        "It keeps trying. Suspect the coordinator's machine or its program, and move the run if need be.";
    serious(
        format!("{run} has a conflict over job {job}, which the coordinator cannot count: {cause}."),
        advice,
    )
}

/// The hosts that recounts have barred from a run.
pub fn suspects(run: &str, hosts: BTreeSet<String>) -> Problem {
    let which = some_of(hosts.iter().cloned(), hosts.len() as u64);
    let advice = "Once the fault is mended, `nqueens readmit HOST` lets it back in.";
    minor(format!("{run} gives no jobs to {which}, after a recount."), advice)
}

/// The workers that sit a run out, if there are any.
pub fn too_old<'a>(run: &str, method: Method, workers: impl Iterator<Item = &'a str>) -> Option<Problem> {
    let names: BTreeSet<_> = workers.collect();
    let which = some_of(names.iter().map(|name| name.to_string()), names.len() as u64);
    let advice = "Upgrade nqueens there, or cancel the run and submit it with `--method join`.";
    (!names.is_empty()).then(|| {
        minor(format!("{run} needs the method {method}, which these workers lack: {which}."), advice)
    })
}

fn of_run(run: &Run) -> Vec<Problem> {
    let name = run_name(&run.id, run.n);
    let mut problems = Vec::new();
    if run.state == RunState::Failed {
        let advice = "Do not trust the total. `nqueens recount` counts a suspect host's jobs again.";
        problems.push(serious(format!("{name} failed a check of its total."), advice));
    }
    if run.state == RunState::Cancelled {
        return problems;
    }
    let balance = run.checks.iter().find(|check| check.name == checks::BALANCE);
    if balance.is_some_and(|check| check.outcome == CheckOutcome::Pending) {
        let advice = "Its unconfirmed jobs are counted again until it does. Until then there is no total.";
        problems.push(serious(format!("{name} has a class of jobs that does not balance."), advice));
    }
    if run.conflicts.open > 0 {
        let what = format!("{name} has two different counts for {}.", plural(run.conflicts.open, "job"));
        problems
            .push(serious(what, "The coordinator counts such a job itself. Until then there is no total."));
    }
    if run.waits_for_silent > 0 {
        let what =
            format!("{name} waits for {} that silent workers hold.", plural(run.waits_for_silent, "job"));
        problems.push(minor(what, "Others take them over when their leases lapse, if not before."));
    }
    if run.flagged > 0 {
        let ids = some_of(run.flagged_jobs.iter().map(|flagged| flagged.job.to_string()), run.flagged);
        let what = format!("{name} keeps losing the lease of {}: {ids}.", plural(run.flagged, "job"));
        problems.push(minor(what, "Each is retried with a growing delay. See the logs of the workers."));
    }
    problems
}

fn of_workers(status: &Status) -> Vec<Problem> {
    let mut problems = Vec::new();
    if !status.shut_out.is_empty() {
        let names = some_of(status.shut_out.iter().map(|name| shortened(name)), status.shut_out.len() as u64);
        let advice = "Check the hardware, then run `nqueens readmit NAME`.";
        problems.push(serious(format!("Shut out for a wrong count: {names}."), advice));
    }
    if !status.runs.iter().any(|run| run.state == RunState::Running) {
        if status.runs.iter().any(|run| run.state == RunState::Paused) {
            problems
                .push(minor("Every unfinished run is paused.".into(), "Go on with `nqueens resume RUN`."));
        }
        return problems;
    }
    let waiting = |run: &Run| run.state == RunState::Running && run.total.is_none();
    if status.runs.iter().any(waiting) && status.workers.iter().all(|worker| worker.trouble.is_some()) {
        problems.push(minor("No worker is counting.".into(), "Start one with `nqueens worker`."));
    }
    let network = "Their jobs go to others. Check the machines and the network.";
    for (trouble, connection, how, advice) in [
        (Trouble::Silent, Connection::Dropped, "disconnected", network),
        (Trouble::Silent, Connection::Open, "gone silent", network),
        (
            Trouble::Silent,
            Connection::None,
            "not called since the restart",
            "Those that still run call within a third of a lease.",
        ),
        (
            Trouble::Stuck,
            Connection::Open,
            "made no progress",
            "Their jobs go to others. Check the machines' load and memory.",
        ),
    ] {
        let troubled = || {
            status
                .workers
                .iter()
                .filter(|worker| (worker.trouble, worker.connection) == (Some(trouble), connection))
        };
        let count = troubled().count() as u64;
        if count > 0 {
            let names = some_of(troubled().map(|worker| name_among(worker, &status.workers)), count);
            let verb = if count == 1 { "has" } else { "have" };
            problems.push(minor(format!("{} {verb} {how}: {names}.", plural(count, "worker")), advice));
        }
    }
    problems
}

fn name_among(worker: &Worker, all: &[Worker]) -> String {
    worker.label(all.iter().filter(|other| other.name == worker.name).count() > 1)
}

fn serious(what: String, advice: &str) -> Problem {
    Problem { serious: true, what, advice: advice.into() }
}

fn minor(what: String, advice: &str) -> Problem {
    Problem { serious: false, what, advice: advice.into() }
}

fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `count` items.
fn some_of(items: impl Iterator<Item = String>, count: u64) -> String {
    let shown: Vec<String> = items.take(5).collect();
    match count.saturating_sub(shown.len() as u64) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use nqueens_proto::status::{Conflicts, FlaggedJob, Run, Worker};

    use super::*;

    fn said(runs: Vec<Run>, troubles: &[Option<Trouble>]) -> Vec<String> {
        let worker = |(i, &trouble)| Worker { name: format!("w{i}"), trouble, ..Worker::default() }.into();
        let mut status = Status::default();
        status.workers = troubles.iter().enumerate().map(worker).collect();
        status.runs = runs.into_iter().map(Run::into).collect();
        find(&status, []).into_iter().map(|problem| problem.what).collect()
    }

    #[test]
    fn workers_are_missed_only_while_there_is_work() {
        assert_eq!(said(vec![Run::default()], &[]), ["No worker is counting."]);
        assert!(said(vec![Run::default()], &[None]).is_empty());
        let paused = Run { state: RunState::Paused, ..Run::default() };
        assert_eq!(said(vec![paused], &[Some(Trouble::Silent)]), ["Every unfinished run is paused."]);
    }

    #[test]
    fn wrong_counts_come_before_late_ones_and_long_lists_are_cut() {
        let flagged_jobs = vec![FlaggedJob { job: 17, lapses: 3 }];
        let late = Run { id: "a".into(), n: 8, flagged: 1, flagged_jobs, ..Run::default() };
        let wrong =
            Run { id: "b".into(), n: 9, conflicts: Conflicts { open: 2, settled: 0 }, ..Run::default() };
        assert_eq!(
            said(vec![late, wrong], &[Some(Trouble::Silent); 7]),
            [
                "Run b (n = 9) has two different counts for 2 jobs.",
                "Run a (n = 8) keeps losing the lease of 1 job: 17.",
                "No worker is counting.",
                "7 workers have gone silent: w0, w1, w2, w3, w4 and 2 more.",
            ]
        );
    }
}
