//! What a long count on several sites needs: budgets, `wait --stalled-after`, and each host's share of the work.

use std::fs;
use std::path::Path;

use nqueens_ledger::{JobCount, Record, RunHeader};
use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan, Tally};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, tempdir};

use crate::made_up;
use crate::support::{Coordinator, Finished, Process, SLOW_PLAN, arg, run, total, unique, words};

/// A budget so small that the first result exhausts it.
const TINY_BUDGET: [&str; 2] = ["--max-core-hours", "1e-12"];

fn is_stopped_by_budget(status: &Value) -> bool {
    status["runs"][0]["stopped_by_budget"] == true
}

fn count_with_budget(state: &Path, budget: &[&str]) -> Finished {
    run(&[&["count", "--state", arg(state)], &SLOW_PLAN[..], budget].concat())
}

fn jobs_done(state: &Path) -> Value {
    let status = run(&["status", "--json", "--state", arg(state)]).json();
    status["runs"][0]["jobs"]["done"].clone()
}

#[test]
fn a_count_ends_when_its_budget_is_spent_and_a_higher_one_carries_on() {
    let state = tempdir().unwrap();

    count_with_budget(state.path(), &TINY_BUDGET).fails(1, "--max-core-hours");

    let kept = jobs_done(state.path());
    assert!(
        kept.as_u64().is_some_and(|jobs| jobs > 0 && jobs < 2000),
        "{kept}"
    );
    count_with_budget(state.path(), &[]).fails(1, "--max-core-hours");
    assert_eq!(jobs_done(state.path()), kept);
    assert_eq!(
        count_with_budget(state.path(), &["--max-core-hours", "100"]).ok(),
        total(16)
    );
}

#[test]
fn a_spent_budget_sends_workers_home_and_wakes_a_waiter_until_resume_raises_it() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &[&SLOW_PLAN[..], &TINY_BUDGET].concat());
    coordinator.worker(&["--exit-when-done"]).finish().ok();
    assert!(is_stopped_by_budget(&coordinator.status()));

    let metrics = coordinator.get("/metrics");
    assert!(
        metrics
            .lines()
            .any(|line| line.starts_with("nqueens_run_budget_spent{") && line.ends_with(" 1"))
    );
    coordinator
        .run(&["wait", "--stalled-after", "2s"])
        .fails(1, "--max-core-hours");

    coordinator
        .run(&["resume", "16"])
        .fails(1, "--max-core-hours");
    coordinator
        .run(&["resume", "16", "--max-core-hours", "100"])
        .ok();
    let _worker = coordinator.worker(&[]);
    assert_eq!(
        coordinator.run(&["wait", "--stalled-after", "1h"]).ok(),
        total(16)
    );
}

#[test]
fn a_stall_names_a_missing_worker_or_a_missing_coordinator() {
    let idle = tempdir().unwrap();
    let stopped = tempdir().unwrap();
    let _coordinator = Coordinator::start(idle.path(), &["12"]);
    let killed = Coordinator::start(stopped.path(), &["12"]);
    // It answers only once its run is stored.
    killed.status();
    killed.process.end_with(Signal::KILL);
    let waiters = [&idle, &stopped]
        .map(|dir| Process::start(&["wait", "--stalled-after", "2s", "--state", arg(dir.path())]));
    for (waiter, cause) in waiters.into_iter().zip(["No worker", "no coordinator"]) {
        let woken = waiter.finish();
        assert_eq!(woken.code, Some(1), "{woken:?}");
        assert!(woken.last_log_line().contains(cause), "{woken:?}");
    }
}

#[test]
fn what_cannot_be_a_budget_or_a_stall_is_refused() {
    for (line, cause) in [
        ("count 8 --max-core-hours 0", "above 0"),
        ("count 8 --max-core-hours -5", "above 0"),
        ("count 8 --max-gpu-hours inf", "above 0"),
        ("count 8 --max-core-hours 50,000", "plain number"),
        ("count 4..8 --max-core-hours 1", "one N"),
        (
            "count 8 --symmetry half-turn --max-core-hours 1",
            "--max-core-hours",
        ),
        ("wait --stalled-after 60", "1h"),
        ("estimate 8 --cores 0", "--cores"),
        ("verify none.csv --host a", "--recount"),
    ] {
        run(&words(line)).fails(2, cause);
    }
}

#[test]
fn an_estimate_shares_its_core_hours_among_the_cores() {
    let estimate = run(&[
        "estimate", "13", "--method", "stars", "--cores", "2", "--json",
    ])
    .json();
    let core_hours = estimate["core_hours"]["estimate"].as_f64().unwrap();
    let seconds = estimate["seconds_on_cores"]["estimate"].as_f64().unwrap();
    assert!(estimate["jobs"].as_u64().unwrap() >= 2, "{estimate}");
    assert!(core_hours > 0.0, "{estimate}");

    let ratio = seconds * 2.0 / 3600.0 / core_hours;
    assert!((ratio - 1.0).abs() < 1e-9, "{estimate}");
}

/// Counts a shard of n = 13, and leaves its coordinator running.
fn finish_shard(state: &Path, shard: &str) -> Coordinator {
    let coordinator = Coordinator::start(state, &["13", "--jobs", "40", "--shard", shard]);
    coordinator.worker(&["--exit-when-done"]).finish().ok();
    coordinator
}

#[test]
fn merge_takes_a_running_site_and_a_killed_one() {
    let sites = [tempdir().unwrap(), tempdir().unwrap()];

    let _running = finish_shard(sites[0].path(), "1-3/4");
    let part = run(&["merge", arg(sites[0].path())]);
    assert_eq!(part.code, Some(0), "{part:?}");
    assert!(part.stderr.contains("75.0%"), "{part:?}");

    finish_shard(sites[1].path(), "4/4")
        .process
        .end_with(Signal::KILL);
    // A killed site's ledger file may be behind its store.
    for file in sites[1].path().read_dir().unwrap().flatten() {
        if file.file_name().to_string_lossy().starts_with("ledger-") {
            fs::remove_file(file.path()).unwrap();
        }
    }

    let merged = NamedTempFile::new().unwrap();
    fs::write(
        &merged,
        run(&["merge", arg(sites[0].path()), arg(sites[1].path())]).ok(),
    )
    .unwrap();
    assert_eq!(
        run(&["verify", arg(merged.path()), "--json"]).json()["total"],
        total(13)
    );

    run(&[
        "import",
        arg(sites[1].path()),
        "--state",
        arg(sites[0].path()),
    ])
    .ok();
    assert_eq!(
        run(&["wait", "--state", arg(sites[0].path())]).ok(),
        total(13)
    );
}

/// A ledger of n = 10 with a job for each list of hosts. A name that ends in `!` miscounts there.
fn ledger_by(hosts_of_jobs: &[&[&str]]) -> NamedTempFile {
    let plan = Plan::with_jobs(
        Board::full(10).unwrap(),
        Method::Dfs,
        hosts_of_jobs.len() as u64,
    )
    .unwrap();
    let mut counter = Counter::new(Kernel::best()).unwrap();

    let mut records = Vec::new();
    for (job, hosts) in (0..).zip(hosts_of_jobs) {
        let right = counter
            .tally(&plan.job(job).unwrap(), &Control::default())
            .unwrap();
        let mut counts = Vec::new();
        for (id, host) in (0..).zip(*hosts) {
            let tally = Tally {
                count: right.count + u128::from(host.ends_with('!')),
                ..right
            };
            let mut count = JobCount {
                id,
                at: Some(86_400 * job + id),
                micros: 1_800_000_000,
                ..made_up::count_by(host.trim_end_matches('!'), tally)
            };
            // A third count is a tie-break.
            if id >= 2 {
                count.marks = nqueens_ledger::Marks::DECIDING;
            }
            counts.push(count);
        }
        records.push((job, Record::from_iter(counts)));
    }

    let file = NamedTempFile::new().unwrap();
    fs::write(
        &file,
        made_up::ledger(&RunHeader::new("q10-test", &plan), records),
    )
    .unwrap();
    file
}

#[test]
fn verify_gives_each_hosts_share_of_the_work() {
    let ledger = ledger_by(&[&["a"], &["a", "a"], &["a", "b"], &["c!", "a", "b"], &["b"]]);
    let report = run(&["verify", arg(ledger.path()), "--json"]).json();
    let mut rows = Vec::new();
    for host in report["hosts"].as_array().unwrap() {
        let cells = ["host", "jobs", "confirmed", "wrong", "core_seconds"].map(|name| &host[name]);
        rows.push(json!(cells));
    }
    assert_eq!(
        json!(rows),
        json!([
            ["a", 4, 2, 0, 9000.0],
            ["b", 3, 2, 0, 5400.0],
            ["c", 1, 0, 1, 1800.0]
        ])
    );
    assert_eq!(report["core_seconds"], 16_200.0);
    assert_eq!(report["unique"], unique(10));

    let text = run(&["verify", arg(ledger.path())]);
    let lines = Vec::from_iter(
        text.ok()
            .lines()
            .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    for line in [
        "b - - - 1970-01-03 1970-01-05 3 2 0 1.5",
        &format!("unique {}", unique(10)),
    ] {
        assert!(lines.iter().any(|shown| shown == line), "{text:#?}");
    }
}

fn recount_host(ledger: &Path, host: &str) -> Finished {
    run(&[
        "verify",
        arg(ledger),
        "--recount",
        "9",
        "--host",
        host,
        "--json",
    ])
}

#[test]
fn a_recount_of_one_host_draws_only_its_jobs() {
    let ledger = ledger_by(&[&["a"], &["b!"], &["a"], &["a", "b"], &["b"], &["a"]]);
    let a: Value = serde_json::from_str(&recount_host(ledger.path(), "a").stdout).unwrap();
    let b: Value = serde_json::from_str(&recount_host(ledger.path(), "b").stdout).unwrap();
    assert_eq!(
        [&a["recount"]["jobs"], &b["recount"]["jobs"]],
        [&json!([0, 2, 3, 5]), &json!([1, 3, 4])]
    );
    assert_eq!(b["faults"]["named"][0]["job"], 1);
    assert_eq!(a["faults"]["named"], json!([]), "{a} {b}");
    assert!(b["unique"].is_null(), "{a} {b}");
    recount_host(ledger.path(), "nobody").fails(1, "nobody");
}
