//! What a long count on several sites needs: a budget, a wake-up at a stall, and the table of who counted.

use std::fs;

use nqueens_ledger::{JobCount, Record, RunHeader};
use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan, Tally};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, tempdir};

use crate::made_up;
use crate::support::{Coordinator, Process, SLOW_PLAN, arg, run, total, unique};

/// A budget that the first result of any job spends.
const TINY_BUDGET: [&str; 2] = ["--max-core-hours", "1e-12"];

fn is_stopped_by_budget(status: &Value) -> bool {
    status["runs"][0]["stopped_by_budget"] == true
}

#[test]
fn a_count_ends_when_its_budget_is_spent_and_a_higher_one_carries_on() {
    let state = tempdir().unwrap();
    let count = |budget: &[&str]| {
        run(&[
            &["count", "--state", arg(state.path())],
            &SLOW_PLAN[..],
            budget,
        ]
        .concat())
    };
    let done = || {
        run(&["status", "--json", "--state", arg(state.path())]).json()["runs"][0]["jobs"]["done"]
            .clone()
    };

    count(&TINY_BUDGET).fails(1, "--max-core-hours");
    let kept = done();
    assert!(
        kept.as_u64().is_some_and(|jobs| jobs > 0 && jobs < 2000),
        "{kept}"
    );
    count(&[]).fails(1, "--max-core-hours");
    assert_eq!(done(), kept);
    assert_eq!(count(&["--max-core-hours", "100"]).ok(), total(16));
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
    let (idle, stopped) = (tempdir().unwrap(), tempdir().unwrap());
    let _coordinator = Coordinator::start(idle.path(), &["12"]);
    Coordinator::start(stopped.path(), &["12"])
        .process
        .end_with(Signal::KILL);
    let waiters = [&idle, &stopped]
        .map(|dir| Process::start(&["wait", "--stalled-after", "2s", "--state", arg(dir.path())]));
    for (waiter, cause) in waiters.into_iter().zip(["No worker", "no coordinator"]) {
        let woken = waiter.finish();
        assert!(
            woken.code == Some(1) && woken.stderr.lines().last().unwrap().contains(cause),
            "{woken:?}"
        );
    }
}

#[test]
fn what_cannot_be_a_budget_or_a_stall_is_refused() {
    for (words, cause) in [
        ("count 8 --max-core-hours 0", "above 0"),
        ("count 8 --max-core-hours -5", "above 0"),
        ("count 8 --max-gpu-hours inf", "above 0"),
        ("count 8 --max-core-hours 50,000", "plain number"),
        ("count 4..8 --max-core-hours 1", "give one N"),
        (
            "count 8 --symmetry half-turn --max-core-hours 1",
            "--max-core-hours",
        ),
        ("wait --stalled-after 60", "such as 1h"),
        ("estimate 8 --cores 0", "--cores"),
        ("verify none.csv --host a", "--recount"),
    ] {
        run(&Vec::from_iter(words.split(' '))).fails(2, cause);
    }
}

#[test]
fn an_estimate_shares_its_core_hours_among_the_cores() {
    let estimate = run(&[
        "estimate", "13", "--method", "stars", "--cores", "2", "--json",
    ])
    .json();
    let figure = |name: &str| estimate[name]["estimate"].as_f64().unwrap();
    assert!(
        estimate["jobs"].as_u64().unwrap() >= 2 && figure("core_hours") > 0.0,
        "{estimate}"
    );
    assert!(
        (figure("seconds_on_cores") * 2.0 / 3600.0 / figure("core_hours") - 1.0).abs() < 1e-9,
        "{estimate}"
    );
}

#[test]
fn merge_takes_a_running_site_and_a_killed_one() {
    let sites = [tempdir().unwrap(), tempdir().unwrap()];
    let start = |site: usize, shard| {
        let coordinator = Coordinator::start(
            sites[site].path(),
            &["13", "--jobs", "40", "--shard", shard],
        );
        coordinator.worker(&["--exit-when-done"]).finish().ok();
        coordinator
    };
    let _running = start(0, "1-3/4");
    let part = run(&["merge", arg(sites[0].path())]);
    assert!(
        part.code == Some(0) && part.stderr.contains("75.0%"),
        "{part:?}"
    );

    start(1, "4/4").process.end_with(Signal::KILL);
    // A killed site's ledger file may be behind its store.
    let is_ledger = |file: &fs::DirEntry| file.file_name().to_string_lossy().starts_with("ledger-");
    for file in sites[1]
        .path()
        .read_dir()
        .unwrap()
        .flatten()
        .filter(is_ledger)
    {
        fs::remove_file(file.path()).unwrap();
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
    let records = (0..).zip(hosts_of_jobs).map(|(job, hosts)| {
        let right = counter
            .tally(&plan.job(job).unwrap(), &Control::default())
            .unwrap();
        let counts = (0..).zip(*hosts).map(|(id, host)| {
            let tally = Tally {
                count: right.count + u128::from(host.ends_with('!')),
                ..right
            };
            let at = Some(86_400 * job + id);
            JobCount {
                id,
                at,
                micros: 1_800_000_000,
                ..made_up::count_by(host.trim_end_matches('!'), tally)
            }
        });
        let mut counts = Vec::from_iter(counts);
        counts
            .iter_mut()
            .skip(2)
            .for_each(|count| count.marks = nqueens_ledger::Marks::DECIDING);
        (job, Record::from_iter(counts))
    });
    let file = NamedTempFile::new().unwrap();
    fs::write(
        &file,
        made_up::ledger(&RunHeader::new("q10-test", &plan), Vec::from_iter(records)),
    )
    .unwrap();
    file
}

#[test]
fn verify_gives_each_hosts_share_of_the_work() {
    let ledger = ledger_by(&[&["a"], &["a", "a"], &["a", "b"], &["c!", "a", "b"], &["b"]]);
    let report = run(&["verify", arg(ledger.path()), "--json"]).json();
    let row = |host: &Value| {
        json!(["host", "jobs", "confirmed", "wrong", "core_seconds"].map(|name| &host[name]))
    };
    let rows = Vec::from_iter(report["hosts"].as_array().unwrap().iter().map(row));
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

#[test]
fn a_recount_of_one_host_draws_only_its_jobs() {
    let ledger = ledger_by(&[&["a"], &["b!"], &["a"], &["a", "b"], &["b"], &["a"]]);
    let recount = |host| {
        run(&[
            "verify",
            arg(ledger.path()),
            "--recount",
            "9",
            "--host",
            host,
            "--json",
        ])
    };
    let report = |host| serde_json::from_str::<Value>(&recount(host).stdout).unwrap();
    let [a, b] = ["a", "b"].map(report);
    assert_eq!(
        [&a["recount"]["jobs"], &b["recount"]["jobs"]],
        [&json!([0, 2, 3, 5]), &json!([1, 3, 4])]
    );
    assert_eq!(b["faults"]["named"][0]["job"], 1);
    assert!(
        a["faults"]["named"] == json!([]) && b["unique"].is_null(),
        "{a} {b}"
    );
    recount("nobody").fails(1, "nobody");
}
