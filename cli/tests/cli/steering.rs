//! Several runs on one coordinator, and putting wrong counts right.

use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use crate::made_up;
use crate::support::{Coordinator, Process, arg, run, total};

fn lie(coordinator: &Coordinator) {
    made_up::miscount(coordinator, made_up::worker("liar", "bad-host"), 1);
}

fn states(status: &Value) -> Vec<&str> {
    status["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["state"].as_str().unwrap())
        .collect()
}

#[test]
fn runs_and_their_states_survive_restarts() {
    let state = tempdir().unwrap();
    let steer = |args: &[&str]| run(&[args, &["--state", arg(state.path())]].concat());
    let coordinator = Coordinator::start(state.path(), &[]);
    let id = steer(&["submit", "9"]).ok().to_owned();
    assert_eq!(steer(&["submit", "9", "--json"]).json()["id"], id);
    for n in ["10", "11"] {
        steer(&["submit", n]).ok();
    }
    assert_eq!(steer(&["pause", &id]).ok(), format!("run {id} is paused"));
    assert_eq!(
        steer(&["cancel", "10", "--json"]).json()["state"],
        "cancelled"
    );
    steer(&["pause", "12"]).fails(1, "12");
    let waiter = Process::start(&["wait", "9", "--state", arg(state.path())]);
    waiter.logs("paused");
    coordinator.process.end_with(Signal::KILL);
    waiter.logs("still waiting");

    let coordinator = Coordinator::start(state.path(), &[]);
    assert_eq!(
        states(&coordinator.status()),
        ["paused", "cancelled", "running"]
    );
    let address_file = state.path().join("address");
    let worker = Process::start(&[
        "worker",
        "--threads",
        "1",
        "--exit-when-done",
        "--coordinator-file",
        arg(&address_file),
    ]);
    assert_eq!(steer(&["wait", "11", "--json"]).json()["total"], total(11));
    steer(&["wait", "10"]).fails(1, "cancelled");
    worker.logs("idle: every unfinished run is paused");
    coordinator.process.end_with(Signal::TERM).ok();

    let _coordinator = Coordinator::start(state.path(), &[]);
    steer(&["resume", "9"]).ok();
    assert_eq!(waiter.finish().ok(), total(9));
    worker.finish().ok();
}

#[test]
fn a_failed_check_is_status_1_until_a_recount_mends_the_total() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(
        state.path(),
        &["10", "--jobs", "3", "--audit", "0%", "--exit-when-done"],
    );
    lie(&coordinator);
    let worker = coordinator.worker(&["--exit-when-done"]);
    for failed in [
        coordinator.process.finish(),
        run(&["count", "10", "--state", arg(state.path())]),
    ] {
        assert_eq!((failed.code, failed.stdout.as_str()), (Some(1), ""));
        assert!(
            failed.stderr.contains("published value check FAILED"),
            "{failed:?}"
        );
    }
    worker.finish().ok();

    let coordinator = Coordinator::start(state.path(), &[]);
    assert_eq!(coordinator.run(&["wait"]).code, Some(1));
    assert_eq!(
        coordinator
            .run(&["recount", "10", "--host", "bad-host", "--json"])
            .json()["jobs"],
        1
    );
    let _worker = coordinator.worker(&[]);
    assert_eq!(coordinator.run(&["wait"]).ok(), total(10));
}

#[test]
fn a_host_that_was_shut_out_works_again_once_readmitted() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["10", "--jobs", "3", "--audit", "100%"]);
    lie(&coordinator);
    let honest = coordinator.worker(&["--exit-when-done"]);
    assert_eq!(coordinator.run(&["wait"]).ok(), total(10));
    honest.finish().ok();
    coordinator.run(&["submit", "8"]).ok();
    let mended = coordinator.worker(&["--host", "bad-host"]);
    mended.logs("shut out");
    assert_eq!(
        coordinator.run(&["readmit", "liar"]).ok(),
        "liar is readmitted"
    );
    assert_eq!(coordinator.run(&["wait", "8"]).ok(), "92");
}

#[test]
fn an_audit_share_or_priority_that_is_given_reaches_a_run_that_is_there() {
    let state = tempdir().unwrap();
    let count = |audit: &[&str]| {
        run(&[
            &["count", "10", "--jobs", "5", "--state", arg(state.path())],
            audit,
        ]
        .concat())
    };
    count(&[]).ok();
    let audited = count(&["--audit", "100%"]);
    assert!(
        audited.stderr.contains("now audits 100%, not 0%"),
        "{audited:?}"
    );
    let coordinator = Coordinator::start(state.path(), &[]);
    assert_eq!(coordinator.status()["runs"][0]["audits"]["confirmed"], 5);

    let submit = |options: &[&str]| {
        let submitted = coordinator.run(&[&["submit", "11", "--json"], options].concat());
        let run = submitted.json();
        (
            run["audits"]["share"].as_f64().unwrap(),
            run["priority"].as_i64().unwrap(),
            submitted.stderr,
        )
    };
    submit(&[]);
    assert!(
        matches!(submit(&["--audit", "50%", "--priority", "9"]), (0.5, 9, said) if said.contains("is now 50%"))
    );
    assert!(matches!(submit(&[]), (0.5, 9, said) if said.contains("priority stays 9")));
    assert!(matches!(submit(&["--priority", "0"]), (0.5, 0, _)));
    coordinator.process.end_with(Signal::TERM).ok();
    for (audit, share) in [("10%", 0.5), ("75%", 0.75)] {
        let coordinator = Coordinator::start(state.path(), &["--audit", audit]);
        assert_eq!(coordinator.status()["runs"][1]["audits"]["share"], share);
        coordinator.process.end_with(Signal::TERM).ok();
    }
}

#[test]
fn a_second_host_audits_what_the_first_confirmed_for_itself() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["10", "--jobs", "3", "--audit", "100%"]);
    for (host, is_alone) in [("one", true), ("two", false)] {
        coordinator
            .worker(&["--host", host, "--exit-when-done"])
            .finish()
            .ok();
        assert_eq!(coordinator.run(&["wait"]).ok(), total(10));
        assert_eq!(
            coordinator
                .run(&["status"])
                .stdout
                .contains("No other machine"),
            is_alone
        );
    }
}
