//! Whole stories in which a faulty machine must not reach a total, and nothing may be lost.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::made_up::{self, miscount};
use crate::support::{Coordinator, Process, arg, eventually, nqueens, run, total};

/// A board that no published value guards, and its total.
const BOARD: [&str; 3] = ["14", "--block", "0,0"];
const TOTAL: &str = "353704";

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data/ledgers")
        .join(name)
}

/// Merges the files, imports the result and counts what is left.
fn finish(files: &[impl AsRef<Path>]) -> String {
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
    let starting_with = |first: usize| {
        let rest = [&items[..first], &items[first + 1..]].concat();
        in_every_order(&rest)
            .into_iter()
            .map(move |order| [&items[first..=first], &order].concat())
    };
    if items.is_empty() {
        vec![vec![]]
    } else {
        (0..items.len()).flat_map(starting_with).collect()
    }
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
                finish(&Vec::from_iter(order.iter().map(|name| case(name)))),
                TOTAL,
                "{order:?}"
            );
        }
    }
}

#[test]
fn files_that_were_joined_are_read_as_several_ledgers() {
    let dir = tempdir().unwrap();
    let join = |names: &[&str]| {
        let texts = names
            .iter()
            .map(|name| fs::read_to_string(case(&format!("joined/{name}.csv"))).unwrap());
        fs::write(dir.path().join("joined"), String::from_iter(texts)).unwrap();
        dir.path().join("joined")
    };
    for order in in_every_order(&["old", "new"]) {
        assert_eq!(finish(&[join(&order)]), TOTAL);
    }
    let shards = join(&["s2", "s1", "s3"]);
    run(&["verify", arg(&shards)]).fails(1, "a second header begins at line");
    fs::write(dir.path().join("all"), run(&["merge", arg(&shards)]).ok()).unwrap();
    assert_eq!(
        run(&["verify", arg(&dir.path().join("all")), "--json"]).json()["total"],
        total(15)
    );
}

#[test]
fn a_doubt_travels_with_its_ledger() {
    let (state, dir) = (tempdir().unwrap(), tempdir().unwrap());
    let coordinator = Coordinator::start(
        state.path(),
        &[&BOARD[..], &["--jobs", "30", "--audit", "0%"]].concat(),
    );
    miscount(&coordinator, made_up::worker("bad", "bad"), 5);
    let export = |name: &str| {
        fs::write(dir.path().join(name), coordinator.run(&["export"]).ok()).unwrap();
        dir.path().join(name)
    };
    let monday = export("monday");
    coordinator
        .run(&["recount", "14", "--host", "typo"])
        .fails(1, "its hosts: bad");
    coordinator.run(&["recount", "14", "--host", "bad"]).ok();
    for order in in_every_order(&[monday, export("tuesday")]) {
        assert_eq!(finish(&order), TOTAL);
    }
}

#[test]
fn a_finished_run_keeps_every_result_through_a_faulty_namesake_a_recount_and_a_readmit() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["13", "--jobs", "200"]);
    coordinator
        .worker(&["--name", "ubuntu", "--host", "alice", "--exit-when-done"])
        .finish()
        .ok();
    let jobs_and_total = || {
        let run = &coordinator.status()["runs"][0];
        json!([run["jobs"]["done"], run["total"]])
    };

    miscount(&coordinator, made_up::worker("ubuntu", "bob"), 1);
    assert_eq!(coordinator.run(&["wait"]).ok(), total(13));
    assert_eq!(
        (jobs_and_total(), &coordinator.status()["shut_out"]),
        (json!([200, total(13)]), &json!(["bob"]))
    );

    coordinator.run(&["recount", "13", "--host", "alice"]).ok();
    assert_eq!(jobs_and_total(), json!([200, null]));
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
        "incident a doubt about the counts of host alice; raised 20",
        ": host bob counted ",
        "total    73712",
    ] {
        assert!(report.ok().contains(said), "{report:#?}");
    }
}

#[test]
fn a_running_coordinator_merges_the_ledgers_of_other_shards_into_its_run() {
    let state = tempdir().unwrap();
    let shard = |index| case(&format!("joined/s{index}.csv"));
    run(&["import", arg(&shard(3)), "--state", arg(state.path())]).ok();
    let coordinator = Coordinator::start(state.path(), &[]);
    let second = run(&["import", arg(&shard(1)), "--state", arg(state.path())]);
    assert!(
        second.ok().ends_with("-3of3") && second.stderr.contains("counts shard 1+3/3"),
        "{second:#?}"
    );
    coordinator
        .run(&["import", arg(&case("README.md"))])
        .fails(1, "this is no ledger");
    coordinator
        .run(&["import", "absent.csv"])
        .fails(1, "No such file");
    assert!(
        coordinator
            .run(&["import", arg(&shard(2))])
            .stderr
            .contains("counts the whole plan")
    );
    assert_eq!(coordinator.run(&["wait"]).ok(), total(15));
    assert_eq!(coordinator.status()["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_count_that_failed_its_balance_is_reopened_by_another_host() {
    let state = tempdir().unwrap();
    let plan = ["12", "--method", "stars", "--jobs", "1"];
    let coordinator = Coordinator::start(state.path(), &[&plan[..], &["--audit", "0%"]].concat());
    (0..2).for_each(|_| miscount(&coordinator, made_up::worker("bad", "bad"), 1));
    let failed = coordinator.run(&["wait"]);
    assert!(
        failed.code == Some(1) && failed.stderr.contains("--ssh HOST"),
        "{failed:#?}"
    );
    assert_eq!(coordinator.status()["runs"][0]["total"], Value::Null);
    assert!(
        !coordinator
            .process
            .end_with(Signal::TERM)
            .stderr
            .contains("total=")
    );

    let count = |host| {
        run(&[
            &["count", "--host", host, "--state", arg(state.path())],
            &plan[..],
        ]
        .concat())
    };
    assert_eq!(count("bad").code, Some(1));
    assert_eq!(count("sound").ok(), total(12));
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
    let cut = run(&["verify", arg(&case("rowsets-cut-short.csv"))]);
    assert!(
        cut.code == Some(1) && cut.stderr.contains("may be cut short"),
        "{cut:#?}"
    );
}
