//! Says in words what needs a person, so that the page and the terminal agree.

use std::collections::BTreeSet;
use std::fmt::Display;

use nqueens_ledger::{CheckOutcome, GPU_KERNEL, RunState};
use nqueens_proto::status::{Connection, HostCheck, Run, Status, Worker, shortened};
use nqueens_proto::status::{Problem, Trouble};
use nqueens_search::Method;

use nqueens_ledger::checks;

/// The most items that a problem names.
const NAMED: usize = 5;

/// The problems that the status shows and the `others`, worst first.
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

pub fn run_name(id: &str, n: impl Display) -> String {
    format!("Run {id} (n = {n})")
}

/// Wrong counts that have made nobody suspect, each with its job and who made it.
pub fn miscounts(run: &str, found: Vec<(u64, &String)>) -> Option<Problem> {
    let count = plural(found.len() as u64, "wrong count");
    let which = some_of(
        found.iter().map(|(job, by)| format!("job {job} by {by}")),
        NAMED,
    );
    let advice = "The total does not rest on that. Check the hardware: a host that is wrong twice is shut out.";
    (!found.is_empty()).then(|| serious(format!("{run} had {count} replaced: {which}."), advice))
}

/// Why a run is blocked, and the way out: an import was cut short.
pub fn unfinished_import(ledger: &str) -> String {
    format!("the import of the ledger of run {ledger} was cut short: import that ledger again")
}

/// The same, when every worker is barred. `name` is what `readmit` takes for one of them.
pub fn all_shut_out(name: &str) -> String {
    let name = shlex::try_quote(name).unwrap_or_default();
    format!(
        "every worker is shut out, since its counts are in doubt: add another machine, or check the hardware \
         and run `nqueens readmit {name}`"
    )
}

/// The same, when every host has had its say on a job.
pub fn undecided(run: &str, job: u64) -> String {
    format!(
        "job {job} needs a count by a host that has not counted it: add another machine, or have it \
         counted afresh with `nqueens recount {run} --job {job}`"
    )
}

pub fn unsettled(run: &str, job: u64, cause: &str) -> Problem {
    let advice = "It keeps trying. Suspect the coordinator's machine or its program, and move the run if need be.";
    serious(
        format!(
            "{run} has a conflict over job {job}, which the coordinator cannot count: {cause}."
        ),
        advice,
    )
}

fn of_run(run: &Run, shut_out: &[String]) -> Vec<Problem> {
    let name = run_name(&run.id, run.n);
    let mut problems = Vec::new();
    if run.state == RunState::Failed {
        let advice = "Start a worker on another machine. If that does not reopen the run, have jobs counted again \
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
    problems.extend(
        named_hosts(run).map(|check| distrusted(run, check, shut_out.contains(&check.host))),
    );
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
            "A machine has made a mistake. A third one counts again to decide, or else the coordinator does. \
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
            "Others take them over when their leases lapse, if not before.",
        ));
    }
    if run.flagged > 0 {
        let ids = Vec::from_iter(
            run.flagged_jobs
                .iter()
                .take(NAMED)
                .map(|flagged| flagged.job.to_string()),
        );
        let ids = ids.join(", ")
            + if run.flagged > NAMED as u64 {
                " and others"
            } else {
                ""
            };
        let what = format!(
            "{name} keeps losing the lease of {}: {ids}.",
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
fn named_hosts(run: &Run) -> impl Iterator<Item = &HostCheck> {
    run.host_checks
        .iter()
        .take(if run.state == RunState::Cancelled {
            0
        } else {
            NAMED
        })
}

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
        "which the operator has put in doubt"
    };
    let effect = if run.state == RunState::Done || checked == jobs {
        "the result does not depend on the counts that are in doubt"
    } else {
        "there is no total until other machines have repeated the counts that are in doubt"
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
            "It is shut out, and {effect}. Others have checked {checked} \
             of its {}, and disagree on {differ}. To trust it again, run `nqueens readmit {argument}`.",
            plural(*jobs, "job")
        ),
    }
}

fn of_workers(status: &Status) -> Vec<Problem> {
    let mut problems = Vec::new();
    let named = BTreeSet::from_iter(
        status
            .runs
            .iter()
            .flat_map(named_hosts)
            .map(|check| &check.host),
    );
    let unnamed = Vec::from_iter(status.shut_out.iter().filter(|name| !named.contains(name)));
    if !unnamed.is_empty() {
        let names = some_of(unnamed.iter().map(|name| shortened(name)), NAMED);
        let advice = "Check the hardware, then run `nqueens readmit HOST`.";
        problems.push(serious(
            format!("Shut out for a wrong count: {names}."),
            advice,
        ));
    }
    if !status.runs.iter().any(|run| run.state == RunState::Running) {
        if status
            .runs
            .iter()
            .any(|run| run.state == RunState::Paused && run.spent_budget().is_none())
        {
            problems.push(minor(
                "Every unfinished run is paused.".into(),
                "Go on with `nqueens resume RUN`.",
            ));
        }
        return problems;
    }
    let waiting = |run: &Run| run.state == RunState::Running && run.total.is_none();
    // A blocked run has a problem of its own, which names the way out.
    let wants_worker = status
        .runs
        .iter()
        .any(|run| waiting(run) && run.blocked.is_none());
    if wants_worker && status.workers.iter().all(|worker| worker.trouble.is_some()) {
        problems.push(minor(
            "No worker is counting.".into(),
            "Start one with `nqueens worker`.",
        ));
    }
    let has_stars = status
        .runs
        .iter()
        .any(|run| waiting(run) && run.method == Method::Stars.name());
    if !has_stars
        && status
            .workers
            .iter()
            .any(|worker| worker.kernel == GPU_KERNEL)
    {
        let advice = "Submit a full board with `--method stars`.";
        problems.push(minor(
            "The GPUs are idle, since they count only by stars.".into(),
            advice,
        ));
    }
    let network = "Their jobs go to others. Check the machines and the network.";
    for (trouble, connection, how, advice) in [
        (
            Trouble::Silent,
            Connection::Dropped,
            "disconnected",
            network,
        ),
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
            let names = some_of(
                troubled().map(|worker| name_among(worker, &status.workers)),
                NAMED,
            );
            let verb = if count == 1 { "has" } else { "have" };
            problems.push(minor(
                format!("{} {verb} {how}: {names}.", plural(count, "worker")),
                advice,
            ));
        }
    }
    problems
}

fn name_among(worker: &Worker, all: &[Worker]) -> String {
    worker.label(all.iter().filter(|other| other.name == worker.name).count() > 1)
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

pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `limit` items, and how many more there are.
pub fn some_of(mut items: impl Iterator<Item = impl Display>, limit: usize) -> String {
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

    fn said(runs: Vec<Run>, troubles: &[Option<Trouble>]) -> Vec<String> {
        let worker = |(i, &trouble)| Worker {
            name: format!("w{i}"),
            trouble,
            ..Worker::default()
        };
        let workers = troubles.iter().enumerate().map(worker).collect();
        let status = Status {
            workers,
            runs,
            ..Status::default()
        };
        find(&status, [])
            .into_iter()
            .map(|problem| problem.what)
            .collect()
    }

    #[test]
    fn workers_are_missed_only_while_there_is_work() {
        assert_eq!(said(vec![Run::default()], &[]), ["No worker is counting."]);
        assert!(said(vec![Run::default()], &[None]).is_empty());
        let paused = Run {
            state: RunState::Paused,
            ..Run::default()
        };
        assert_eq!(
            said(vec![paused], &[Some(Trouble::Silent)]),
            ["Every unfinished run is paused."]
        );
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
