//! End-to-end cases in which a faulty machine must not reach a total, and nothing may be lost.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::made_up::{self, miscount};
use crate::support::{Coordinator, Process, arg, eventually, nqueens, run, total};

/// A board with no published total, so that only audits and doubts can catch a miscount.
const BOARD: [&str; 3] = ["14", "--block", "0,0"];
const TOTAL: &str = "353704";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data/ledgers")
        .join(name)
}

/// Merges the files, imports the result, counts what is left, and returns the total.
fn merge_and_finish(files: &[impl AsRef<Path>]) -> String {
    let merged = Process::spawn(nqueens(&["merge"]).args(files.iter().map(AsRef::as_ref))).finish();
    let state = tempdir().unwrap();
    made_up::import(state.path(), &merged.stdout);
    run(&[
        &["count", "--host", "here", "--state", arg(state.path())],
        &BOARD[..],
    ]
    .concat())
    .ok()
    .to_owned()
}

fn in_every_order<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    if items.is_empty() {
        return vec![vec![]];
    }

    let mut orders = Vec::new();
    for first in 0..items.len() {
        let rest = [&items[..first], &items[first + 1..]].concat();
        for order in in_every_order(&rest) {
            orders.push([&items[first..=first], &order].concat());
        }
    }
    orders
}

#[test]
fn ledgers_with_miscounts_lead_to_the_total_in_every_order() {
    for names in [
        &["audit-share/east.csv", "audit-share/west.csv"][..],
        &["three-way/good.csv", "three-way/w1.csv", "three-way/w2.csv"],
        &["joined/old.csv", "joined/new.csv"],
    ] {
        for order in in_every_order(names) {
            assert_eq!(
                merge_and_finish(&Vec::from_iter(order.iter().map(|name| fixture(name)))),
                TOTAL,
                "{order:?}"
            );
        }
    }
}

/// Writes these fixtures of `joined/` into one file in `dir`, as `cat` would.
fn concatenate(dir: &Path, names: &[&str]) -> PathBuf {
    let mut text = String::new();
    for name in names {
        text += &fs::read_to_string(fixture(&format!("joined/{name}.csv"))).unwrap();
    }
    let file = dir.join("joined");
    fs::write(&file, text).unwrap();
    file
}

#[test]
fn files_that_were_joined_are_read_as_several_ledgers() {
    let dir = tempdir().unwrap();

    for order in in_every_order(&["old", "new"]) {
        assert_eq!(merge_and_finish(&[concatenate(dir.path(), &order)]), TOTAL);
    }

    let shards = concatenate(dir.path(), &["s2", "s1", "s3"]);
    run(&["verify", arg(&shards)]).fails(1, "second header");

    fs::write(dir.path().join("all"), run(&["merge", arg(&shards)]).ok()).unwrap();
    assert_eq!(
        run(&["verify", arg(&dir.path().join("all")), "--json"]).json()["total"],
        total(15)
    );
}

fn export_to(coordinator: &Coordinator, file: PathBuf) -> PathBuf {
    fs::write(&file, coordinator.run(&["export"]).ok()).unwrap();
    file
}

#[test]
fn a_doubt_travels_with_its_ledger() {
    let state = tempdir().unwrap();
    let dir = tempdir().unwrap();
    let coordinator = Coordinator::start(
        state.path(),
        &[&BOARD[..], &["--jobs", "30", "--audit", "0%"]].concat(),
    );
    miscount(&coordinator, made_up::worker("bad", "bad"), 5);

    let monday = export_to(&coordinator, dir.path().join("monday"));
    coordinator
        .run(&["recount", "14", "--host", "typo"])
        .fails(1, ": bad");
    coordinator.run(&["recount", "14", "--host", "bad"]).ok();
    let tuesday = export_to(&coordinator, dir.path().join("tuesday"));
    for order in in_every_order(&[monday, tuesday]) {
        assert_eq!(merge_and_finish(&order), TOTAL);
    }
}

fn jobs_and_total(coordinator: &Coordinator) -> Value {
    let run = &coordinator.status()["runs"][0];
    json!([run["jobs"]["done"], run["total"]])
}

#[test]
fn a_finished_run_keeps_every_result_through_a_faulty_namesake_a_recount_and_a_readmit() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["13", "--jobs", "200"]);
    coordinator
        .worker(&["--name", "ubuntu", "--host", "alice", "--exit-when-done"])
        .finish()
        .ok();

    miscount(&coordinator, made_up::worker("ubuntu", "bob"), 1);
    assert_eq!(coordinator.run(&["wait"]).ok(), total(13));
    assert_eq!(jobs_and_total(&coordinator), json!([200, total(13)]));
    assert_eq!(coordinator.status()["shut_out"], json!(["bob"]));

    coordinator.run(&["recount", "13", "--host", "alice"]).ok();
    assert_eq!(jobs_and_total(&coordinator), json!([200, null]));
    coordinator.process.logs("1 of 200 checked, 0 differ");
    assert_eq!(
        coordinator.run(&["readmit", "alice", "--json"]).json()["unchecked"],
        199
    );
    assert_eq!(coordinator.run(&["wait"]).ok(), total(13));

    let id = coordinator.status()["runs"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    coordinator.process.end_with(Signal::TERM).ok();
    let report = run(&[
        "verify",
        arg(&state.path().join(format!("ledger-{id}.csv"))),
    ]);
    for said in [
        "host alice; raised 20",
        ": host bob counted ",
        "total    73712",
    ] {
        assert!(report.ok().contains(said), "{report:#?}");
    }
}

fn shard_ledger(index: u32) -> PathBuf {
    fixture(&format!("joined/s{index}.csv"))
}

#[test]
fn a_running_coordinator_merges_the_ledgers_of_other_shards_into_its_run() {
    let state = tempdir().unwrap();

    run(&[
        "import",
        arg(&shard_ledger(3)),
        "--state",
        arg(state.path()),
    ])
    .ok();
    let coordinator = Coordinator::start(state.path(), &[]);
    let second = run(&[
        "import",
        arg(&shard_ledger(1)),
        "--state",
        arg(state.path()),
    ]);
    assert!(second.ok().ends_with("-3of3"), "{second:#?}");
    assert!(second.stderr.contains("1+3/3"), "{second:#?}");
    coordinator
        .run(&["import", arg(&fixture("README.md"))])
        .fails(1, "no ledger");
    coordinator
        .run(&["import", "absent.csv"])
        .fails(1, "No such file");
    assert!(
        coordinator
            .run(&["import", arg(&shard_ledger(2))])
            .stderr
            .contains("whole plan")
    );
    assert_eq!(coordinator.run(&["wait"]).ok(), total(15));
    assert_eq!(coordinator.status()["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_count_that_failed_its_balance_is_reopened_by_another_host() {
    let state = tempdir().unwrap();
    let plan = ["12", "--method", "stars", "--jobs", "1"];
    let coordinator = Coordinator::start(state.path(), &[&plan[..], &["--audit", "0%"]].concat());
    for _ in 0..2 {
        miscount(&coordinator, made_up::worker("bad", "bad"), 1);
    }

    let failed = coordinator.run(&["wait"]);
    assert_eq!(failed.code, Some(1), "{failed:#?}");
    assert!(failed.stderr.contains("--ssh HOST"), "{failed:#?}");
    assert_eq!(coordinator.status()["runs"][0]["total"], Value::Null);
    assert!(
        !coordinator
            .process
            .end_with(Signal::TERM)
            .stderr
            .contains("total=")
    );

    let count = [&["count", "--state", arg(state.path())], &plan[..]].concat();
    let on_same_host = run(&[&count[..], &["--host", "bad"]].concat());
    assert_eq!(on_same_host.code, Some(1));

    let on_other_host = run(&[&count[..], &["--host", "sound"]].concat());
    assert_eq!(on_other_host.ok(), total(12));
}

#[test]
fn a_count_audits_once_another_machine_can_join() {
    for (open, share) in [(&[][..], 0.0), (&["--listen", "127.0.0.1:0"], 0.01)] {
        let state = tempdir().unwrap();
        let counted = run(&[
            &[
                "count",
                "10",
                "--queen",
                "0,3",
                "--state",
                arg(state.path()),
            ],
            open,
        ]
        .concat());
        let status = run(&["status", "--json", "--state", arg(state.path())]).json();
        assert_eq!(status["runs"][0]["audits"]["share"], share);
        assert_eq!(
            counted.stderr.contains("No other machine"),
            share > 0.0,
            "{counted:#?}"
        );
    }
}

#[test]
fn a_finished_count_that_one_host_has_audited_is_checked_by_the_next_host() {
    let state = tempdir().unwrap();
    for (host, confirmed) in [("first", 0), ("first", 0), ("second", 3)] {
        let count = [
            "count",
            "10",
            "--jobs",
            "3",
            "--audit",
            "100%",
            "--host",
            host,
            "--state",
            arg(state.path()),
        ];
        assert_eq!(run(&count).ok(), total(10));

        let status = run(&["status", "--json", "--state", arg(state.path())]).json();
        assert_eq!(status["runs"][0]["confirmed_by_other_host"], confirmed);
    }
}

#[test]
fn a_coordinator_audits_the_run_that_a_count_has_begun() {
    let state = tempdir().unwrap();
    let count = Process::start(&[
        "count",
        "22",
        "--threads",
        "1",
        "--state",
        arg(state.path()),
    ]);
    eventually("the run", || {
        state.path().join("command").exists().then_some(())
    });
    count.end_with(Signal::INT);
    assert_eq!(
        Coordinator::start(state.path(), &[]).status()["runs"][0]["audits"]["share"],
        0.01
    );
}

#[test]
fn a_file_of_pnqueens_that_ends_inside_a_count_does_not_verify() {
    let cut = run(&["verify", arg(&fixture("rowsets-cut-short.csv"))]);
    assert_eq!(cut.code, Some(1), "{cut:#?}");
    assert!(cut.stderr.contains("cut short"), "{cut:#?}");
}
