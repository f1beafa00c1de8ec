//! Describes the problems that need a person's attention. The page and the terminal show the same sentences.

use std::collections::BTreeSet;
use std::fmt::Display;

use nqueens_ledger::{CheckOutcome, GPU_KERNEL, RunState, checks};
use nqueens_proto::status::{
    Connection, HostCheck, Problem, Run, Status, Trouble, Worker, shortened,
};
use nqueens_search::Method;

/// The most jobs, hosts or workers that one problem lists.
const MOST_LISTED: usize = 5;

/// The problems that follow from the status, together with `others`. Serious problems come first.
pub fn find(status: &Status, others: impl IntoIterator<Item = Problem>) -> Vec<Problem> {
    let of_runs = status
        .runs
        .iter()
        .flat_map(|run| of_run(run, &status.shut_out));
    let mut problems: Vec<Problem> = of_runs.chain(others).collect();
    problems.extend(of_workers(status));
    problems.sort_by_key(|problem| !problem.serious);
    problems
}

/// How a problem's sentence names a run.
pub fn run_name(id: &str, n: impl Display) -> String {
    format!("Run {id} (n = {n})")
}

/// The problem of wrong counts that were corrected without shutting out a host. `found` has the job of each
/// count and who made it.
pub fn miscounts(run: &str, found: Vec<(u64, &String)>) -> Option<Problem> {
    if found.is_empty() {
        return None;
    }

    let count = plural(found.len() as u64, "wrong count");
    let which = list_first(
        found.iter().map(|(job, by)| format!("job {job} by {by}")),
        MOST_LISTED,
    );
    let advice = "The total uses the corrected counts. Check the hardware: a machine that is wrong twice gets no more jobs.";
    Some(serious(
        format!("{run} had {count} replaced: {which}."),
        advice,
    ))
}

/// The reason and the remedy for a run that is blocked by an interrupted import.
pub fn unfinished_import(ledger: &str) -> String {
    format!("the import of the ledger of run {ledger} was cut short: import that ledger again")
}

/// The reason and the remedy for a run that is blocked because every worker is shut out. `name` is the
/// argument to `readmit` for one of those workers.
pub fn all_shut_out(name: &str) -> String {
    let name = shlex::try_quote(name).unwrap_or_default();
    format!(
        "every worker is shut out, since its counts are no longer trusted: add another machine, or check the hardware \
         and run `nqueens readmit {name}`"
    )
}

/// The reason and the remedy for a run that is blocked because every host has already counted an undecided job.
pub fn undecided(run: &str, job: u64) -> String {
    format!(
        "job {job} needs a count by a host that has not counted it: add another machine, or have it \
         counted afresh with `nqueens recount {run} --job {job}`"
    )
}

/// The problem of a tie-break that the coordinator has failed to count.
pub fn failed_tie_break(run: &str, job: u64, cause: &str) -> Problem {
    let advice = "The coordinator keeps trying. Check its machine and its program, or move the run to another machine.";
    serious(
        format!(
            "{run} has different counts for job {job}, and the coordinator cannot count that job to decide: {cause}."
        ),
        advice,
    )
}

fn of_run(run: &Run, shut_out: &[String]) -> Vec<Problem> {
    let name = run_name(&run.id, run.n);
    let mut problems = Vec::new();
    if run.state == RunState::Failed {
        let advice = "Start a worker on another machine. If the run does not resume, have jobs counted again \
                      with `nqueens recount`.";
        problems.push(serious(
            format!("{name} failed a check of its sum, and has no total."),
            advice,
        ));
    }
    if run.state == RunState::Cancelled {
        return problems;
    }

    if let Some(spent) = run.spent_budget() {
        let advice = format!(
            "Give a higher {} to `nqueens resume`, or to the command that started it.",
            spent.option
        );
        problems.push(serious(format!("{name} is paused: it {spent}."), &advice));
    }
    if let Some(why) = &run.blocked {
        let mut advice = format!("{why}.");
        advice[..1].make_ascii_uppercase();
        problems.push(serious(format!("{name} cannot go on by itself."), &advice));
    }

    for check in listed_hosts(run) {
        let has_miscounted = shut_out.contains(&check.host);
        problems.push(distrusted(run, check, has_miscounted));
    }

    let balance = run
        .checks
        .iter()
        .find(|check| check.name == checks::BALANCE);
    if balance.is_some_and(|check| check.outcome == CheckOutcome::Pending) {
        let advice =
            "Jobs are counted again until the wrong count is found. Until then there is no total.";
        problems.push(serious(
            format!("{name} fails its self-check: the checksums of its jobs do not cancel out."),
            advice,
        ));
    }
    if run.conflicts.open > 0 {
        let what = format!(
            "{name} has two different counts for {}.",
            plural(run.conflicts.open, "job")
        );
        problems.push(serious(
            what,
            "A machine has made a mistake. Another machine, or else the coordinator, counts again to decide. \
             Until then there is no total.",
        ));
    }

    if run.waits_for_silent > 0 {
        let what = format!(
            "{name} waits for {} that silent workers hold.",
            plural(run.waits_for_silent, "job")
        );
        problems.push(minor(
            what,
            "Those workers have stopped answering. Their jobs go to other workers after a timeout, if not before.",
        ));
    }
    if run.flagged > 0 {
        let listed = run.flagged_jobs.iter().take(MOST_LISTED);
        let mut ids = Vec::from_iter(listed.map(|flagged| flagged.job.to_string())).join(", ");
        if run.flagged > MOST_LISTED as u64 {
            ids += " and others";
        }
        let what = format!(
            "{name} has {} that workers keep failing to finish: {ids}.",
            plural(run.flagged, "job")
        );
        problems.push(minor(
            what,
            "Each is retried with a growing delay. See the logs of the workers.",
        ));
    }
    problems
}

/// The hosts that get a problem of their own in this run.
fn listed_hosts(run: &Run) -> impl Iterator<Item = &HostCheck> {
    let limit = if run.state == RunState::Cancelled {
        0
    } else {
        MOST_LISTED
    };
    run.host_checks.iter().take(limit)
}

/// The problem of a host that is shut out, for a wrong count or by the operator's `recount`.
fn distrusted(run: &Run, check: &HostCheck, has_miscounted: bool) -> Problem {
    let HostCheck {
        host,
        jobs,
        checked,
        differ,
    } = check;
    let reason = if has_miscounted {
        "which gave a wrong count"
    } else {
        "whose counts the operator has asked to repeat"
    };
    let effect = if run.state == RunState::Done || checked == jobs {
        "the result does not depend on its untrusted counts"
    } else {
        "there is no total until other machines have repeated its untrusted counts"
    };
    let run = run_name(&run.id, run.n);
    // A backtick would end the command early on the page.
    let argument = shlex::try_quote(host)
        .ok()
        .filter(|_| !host.contains('`'))
        .unwrap_or("HOST".into());
    Problem {
        serious: has_miscounted || *differ > 0,
        what: format!(
            "{run} does not trust the machine {}, {reason}.",
            shortened(host)
        ),
        advice: format!(
            "The machine is shut out, and {effect}. Other machines have checked {checked} \
             of its {}, and got a different count for {differ}. To trust it again, run `nqueens readmit {argument}`.",
            plural(*jobs, "job")
        ),
    }
}

fn of_workers(status: &Status) -> Vec<Problem> {
    let mut problems = Vec::new();
    problems.extend(other_shut_out_names(status));

    if status.runs.iter().any(|run| run.state == RunState::Running) {
        problems.extend(missing_workers(status));
        problems.extend(idle_gpus(status));
        problems.extend(troubled_workers(&status.workers));
    } else if status.runs.iter().any(is_paused_by_operator) {
        problems.push(minor(
            "Every unfinished run is paused.".into(),
            "Continue with `nqueens resume RUN`.",
        ));
    }
    problems
}

fn is_paused_by_operator(run: &Run) -> bool {
    run.state == RunState::Paused && run.spent_budget().is_none()
}

fn lacks_total(run: &Run) -> bool {
    run.state == RunState::Running && run.total.is_none()
}

/// One problem for all the shut-out names that no run's problem already mentions.
fn other_shut_out_names(status: &Status) -> Option<Problem> {
    let checks = status.runs.iter().flat_map(listed_hosts);
    let mentioned = BTreeSet::from_iter(checks.map(|check| &check.host));
    let others = Vec::from_iter(
        status
            .shut_out
            .iter()
            .filter(|name| !mentioned.contains(name)),
    );
    if others.is_empty() {
        return None;
    }

    let names = list_first(others.iter().map(|name| shortened(name)), MOST_LISTED);
    Some(serious(
        format!("Shut out for a wrong count: {names}."),
        "These get no more jobs. Check the hardware, then run `nqueens readmit HOST`.",
    ))
}

fn missing_workers(status: &Status) -> Option<Problem> {
    // A blocked run has a problem of its own, with a more specific remedy.
    let needs_worker = status
        .runs
        .iter()
        .any(|run| lacks_total(run) && run.blocked.is_none());
    let has_healthy_worker = status.workers.iter().any(|worker| worker.trouble.is_none());
    if !needs_worker || has_healthy_worker {
        return None;
    }
    Some(minor(
        "No worker is counting.".into(),
        "Start one with `nqueens worker`.",
    ))
}

fn idle_gpus(status: &Status) -> Option<Problem> {
    let has_stars_run = status
        .runs
        .iter()
        .any(|run| lacks_total(run) && run.method == Method::Stars.name());
    let has_gpu = status
        .workers
        .iter()
        .any(|worker| worker.kernel == GPU_KERNEL);
    if has_stars_run || !has_gpu {
        return None;
    }
    Some(minor(
        "The GPUs are idle, since they support only the method `stars`, which no active run uses."
            .into(),
        "Submit a full board with `--method stars`.",
    ))
}

/// One problem for each way in which workers are failing.
fn troubled_workers(workers: &[Worker]) -> Vec<Problem> {
    let check_network = "Their jobs go to other workers. Check the machines and the network.";
    let kinds = [
        (
            Trouble::Silent,
            Connection::Dropped,
            "disconnected",
            check_network,
        ),
        (
            Trouble::Silent,
            Connection::Open,
            "gone silent",
            check_network,
        ),
        (
            Trouble::Silent,
            Connection::None,
            "not called since the restart",
            "The coordinator was restarted. Workers that are still running reconnect by themselves.",
        ),
        (
            Trouble::Stuck,
            Connection::Open,
            "made no progress",
            "Their jobs go to other workers. Check the machines' load and memory.",
        ),
    ];

    let mut problems = Vec::new();
    for (trouble, connection, symptom, advice) in kinds {
        let troubled =
            Vec::from_iter(workers.iter().filter(|worker| {
                worker.trouble == Some(trouble) && worker.connection == connection
            }));
        if troubled.is_empty() {
            continue;
        }

        let count = plural(troubled.len() as u64, "worker");
        let verb = if troubled.len() == 1 { "has" } else { "have" };
        let labels = troubled.iter().map(|worker| label_among(worker, workers));
        let names = list_first(labels, MOST_LISTED);
        problems.push(minor(format!("{count} {verb} {symptom}: {names}."), advice));
    }
    problems
}

fn label_among(worker: &Worker, all: &[Worker]) -> String {
    let shares_name = all.iter().filter(|other| other.name == worker.name).count() > 1;
    worker.label(shares_name)
}

fn serious(what: String, advice: &str) -> Problem {
    Problem {
        serious: true,
        what,
        advice: advice.into(),
    }
}

fn minor(what: String, advice: &str) -> Problem {
    Problem {
        serious: false,
        what,
        advice: advice.into(),
    }
}

/// A number with its noun, such as "1 job" or "2 jobs".
pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `limit` items, and how many more there are.
pub fn list_first(mut items: impl Iterator<Item = impl Display>, limit: usize) -> String {
    let shown = Vec::from_iter(items.by_ref().take(limit).map(|item| item.to_string())).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use nqueens_proto::status::{Conflicts, FlaggedJob};

    use super::*;

    /// The problems of these runs, with one worker for each entry of `troubles`.
    fn problems_of(runs: Vec<Run>, troubles: &[Option<Trouble>]) -> Vec<Problem> {
        let mut workers = Vec::new();
        for (i, &trouble) in troubles.iter().enumerate() {
            workers.push(Worker {
                name: format!("w{i}"),
                trouble,
                ..Worker::default()
            });
        }
        let status = Status {
            workers,
            runs,
            ..Status::default()
        };
        find(&status, [])
    }

    #[test]
    fn workers_are_missed_only_while_there_is_work() {
        let problems = problems_of(vec![Run::default()], &[]);
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert!(problems[0].advice.contains("`nqueens worker`"));
        assert!(problems_of(vec![Run::default()], &[None]).is_empty());

        let paused = Run {
            state: RunState::Paused,
            ..Run::default()
        };
        let problems = problems_of(vec![paused], &[Some(Trouble::Silent)]);
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert!(problems[0].advice.contains("`nqueens resume"));
    }

    #[test]
    fn wrong_counts_come_before_late_ones_and_long_lists_are_cut() {
        let flagged_jobs = vec![FlaggedJob { job: 17, lapses: 3 }];
        let late = Run {
            id: "a".into(),
            n: 8,
            flagged: 1,
            flagged_jobs,
            ..Run::default()
        };
        let wrong = Run {
            id: "b".into(),
            n: 9,
            conflicts: Conflicts {
                open: 2,
                settled: 0,
            },
            ..Run::default()
        };

        let problems = problems_of(vec![late, wrong], &[Some(Trouble::Silent); 7]);
        let [conflict, flagged, no_worker, silent] = &problems[..] else {
            panic!("{problems:?}");
        };
        assert!(conflict.serious && !flagged.serious);
        assert!(conflict.what.contains("Run b") && conflict.what.contains("2 jobs"));
        assert!(flagged.what.contains("Run a") && flagged.what.contains("17"));
        assert!(no_worker.advice.contains("`nqueens worker`"));
        assert!(silent.what.contains("7 workers"));
        assert!(silent.what.contains("w0, w1, w2, w3, w4 and 2 more"));
    }
}
