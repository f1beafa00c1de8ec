//! Several runs on one coordinator, and correcting wrong counts.

use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use crate::made_up;
use crate::support::{Coordinator, Finished, Process, arg, run, run_on_state, total};

fn miscount_one_job(coordinator: &Coordinator) {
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

fn steer(state: &Path, args: &[&str]) -> Finished {
    run(&[args, &["--state", arg(state)]].concat())
}

#[test]
fn runs_and_their_states_survive_restarts() {
    let state = tempdir().unwrap();

    let coordinator = Coordinator::start(state.path(), &[]);
    let id = steer(state.path(), &["submit", "9"]).ok().to_owned();
    assert_eq!(
        steer(state.path(), &["submit", "9", "--json"]).json()["id"],
        id
    );

    for n in ["10", "11"] {
        steer(state.path(), &["submit", n]).ok();
    }

    let paused = steer(state.path(), &["pause", &id]);
    assert!(paused.ok().contains(&id), "{paused:?}");
    assert!(paused.ok().contains("paused"), "{paused:?}");
    assert_eq!(
        steer(state.path(), &["cancel", "10", "--json"]).json()["state"],
        "cancelled"
    );
    steer(state.path(), &["pause", "12"]).fails(1, "12");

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
    assert_eq!(
        steer(state.path(), &["wait", "11", "--json"]).json()["total"],
        total(11)
    );
    steer(state.path(), &["wait", "10"]).fails(1, "cancelled");
    worker.logs("paused");
    coordinator.process.end_with(Signal::TERM).ok();

    let _coordinator = Coordinator::start(state.path(), &[]);
    steer(state.path(), &["resume", "9"]).ok();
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
    miscount_one_job(&coordinator);
    let worker = coordinator.worker(&["--exit-when-done"]);
    for failed in [
        coordinator.process.finish(),
        run(&["count", "10", "--state", arg(state.path())]),
    ] {
        assert_eq!(failed.code, Some(1));
        assert_eq!(failed.stdout, "");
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
    miscount_one_job(&coordinator);
    let honest = coordinator.worker(&["--exit-when-done"]);
    assert_eq!(coordinator.run(&["wait"]).ok(), total(10));
    honest.finish().ok();
    coordinator.run(&["submit", "8"]).ok();
    let mended = coordinator.worker(&["--host", "bad-host"]);
    mended.logs("shut out");
    assert!(coordinator.run(&["readmit", "liar"]).ok().contains("liar"));
    assert_eq!(coordinator.run(&["wait", "8"]).ok(), "92");
}

fn submit_11(coordinator: &Coordinator, options: &[&str]) -> Finished {
    coordinator.run(&[&["submit", "11", "--json"], options].concat())
}

fn share_and_priority(submitted: &Finished) -> (f64, i64) {
    let run = submitted.json();
    let share = run["audits"]["share"].as_f64().unwrap();
    let priority = run["priority"].as_i64().unwrap();
    (share, priority)
}

#[test]
fn an_audit_share_or_priority_that_is_given_reaches_a_run_that_is_there() {
    let state = tempdir().unwrap();
    run_on_state(state.path(), "count 10 --jobs 5").ok();
    let audited = run_on_state(state.path(), "count 10 --jobs 5 --audit 100%");
    assert!(audited.stderr.contains("100%, not 0%"), "{audited:?}");

    let coordinator = Coordinator::start(state.path(), &[]);
    assert_eq!(coordinator.status()["runs"][0]["audits"]["confirmed"], 5);

    submit_11(&coordinator, &[]).ok();
    let raised = submit_11(&coordinator, &["--audit", "50%", "--priority", "9"]);
    assert_eq!(share_and_priority(&raised), (0.5, 9));
    assert!(raised.stderr.contains("now 50%"), "{raised:?}");

    let unchanged = submit_11(&coordinator, &[]);
    assert_eq!(share_and_priority(&unchanged), (0.5, 9));
    assert!(unchanged.stderr.contains("stays 9"), "{unchanged:?}");

    let lowered = submit_11(&coordinator, &["--priority", "0"]);
    assert_eq!(share_and_priority(&lowered), (0.5, 0));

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
