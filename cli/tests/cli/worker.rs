//! A worker's life: starting first, idling, stopping and giving up.

use std::net::TcpListener;
use std::thread;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{Coordinator, Process, arg, eventually, run, slow_worker, total};

/// Each job of this plan takes years.
const ENDLESS_PLAN: [&str; 5] = ["30", "--method", "dfs", "--jobs", "5"];

fn leased(status: &Value) -> u64 {
    status["runs"][0]["jobs"]["leased"].as_u64().unwrap()
}

/// The most jobs of a run that its only worker holds at once. Watches until the worker has held two jobs
/// and made three more calls, which gives it time to take too many.
fn max_jobs_held(coordinator: &Coordinator, run: usize) -> u64 {
    let mut most = 0;
    let mut last_silence = 0.0;
    let mut calls = 0;
    eventually("two leases and three more calls", || {
        let status = coordinator.status();
        most = most.max(status["runs"][run]["jobs"]["leased"].as_u64()?);
        let silence = status["workers"][0]["last_contact_seconds"].as_f64()?;
        // The time since the last contact drops when the worker calls.
        if most >= 2 && silence < last_silence {
            calls += 1;
        }
        last_silence = silence;
        (calls > 2).then_some(most)
    })
}

#[test]
fn a_worker_may_start_first_and_both_exit_when_done() {
    let state = tempdir().unwrap();
    let worker = slow_worker(&[
        "--coordinator-file",
        arg(&state.path().join("address")),
        "--name",
        "early",
    ]);
    worker.logs("still trying");
    let coordinator = Coordinator::start(state.path(), &["12", "--exit-when-done"]);
    assert_eq!(coordinator.process.finish().stdout, total(12) + "\n");
    assert_eq!(run(&["wait", "--state", arg(state.path())]).ok(), total(12));

    let worker = worker.finish();
    assert_eq!(worker.ok(), "");

    let lines: Vec<Value> = worker
        .stderr
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let counted = lines
        .iter()
        .find(|line| line["message"] == "counted")
        .unwrap();
    assert!(counted["run"].is_string());
    assert!(counted["job"].is_u64());
    assert_eq!(counted["span"]["worker"], "early");
}

#[test]
fn a_worker_holds_one_spare_job() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(
        state.path(),
        &[&ENDLESS_PLAN[..], &["--lease", "1s"]].concat(),
    );
    let _worker = coordinator.worker(&[]);
    assert_eq!(max_jobs_held(&coordinator, 0), 2);
}

#[test]
fn a_worker_hands_back_its_jobs_on_sigterm() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(
        state.path(),
        &[&ENDLESS_PLAN[..], &["--lease", "1h"]].concat(),
    );
    let worker = coordinator.worker(&[]);
    coordinator.status_when("leases", |status| leased(status) >= 2);
    worker.end_with(Signal::TERM).ok();
    coordinator.status_when("no leases", |status| leased(status) == 0);
}

#[test]
fn the_pace_of_short_jobs_does_not_order_many_long_ones() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(
        state.path(),
        &["12", "--method", "dfs", "--jobs", "300", "--lease", "1s"],
    );
    let _worker = coordinator.worker(&[]);
    coordinator.run(&["wait"]).ok();
    coordinator
        .run(&[&["submit"], &ENDLESS_PLAN[..]].concat())
        .ok();
    assert_eq!(max_jobs_held(&coordinator, 1), 2);
}

#[test]
fn a_worker_says_why_it_is_idle_and_drops_the_jobs_of_a_cancelled_run() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["--lease", "2s"]);
    let worker = coordinator.worker(&[]);
    worker.logs("no run");
    coordinator
        .run(&[&["submit"], &ENDLESS_PLAN[..]].concat())
        .ok();
    worker.logs("counting");
    coordinator.run(&["cancel", "30"]).ok();
    worker.logs("has ended");
}

#[test]
fn a_worker_says_so_when_its_idleness_ends() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["8"]);
    let worker = coordinator.worker(&["--kernel", "portable"]);
    worker.logs("has ended");
    coordinator
        .run(&["recount", "8", "--kernel", "portable"])
        .ok();
    eventually("the end of its idleness", || {
        let log = worker.log();
        log.split_once("has ended")?
            .1
            .contains("counting")
            .then_some(())
    });
}

#[test]
fn a_worker_stops_while_its_coordinator_is_frozen() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &ENDLESS_PLAN);
    let worker = coordinator.worker(&[]);
    worker.logs("counting");
    coordinator.process.signal(Signal::STOP);
    let worker = worker.end_with(Signal::INT);
    assert_eq!(worker.code, Some(0), "{worker:?}");
    assert!(worker.stderr.contains("could not reach"), "{worker:?}");
}

#[test]
fn a_worker_gives_up_only_when_told_to() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().for_each(drop));
    let patient = Process::start(&["worker", "--coordinator", &address]);
    let impatient = run(&["worker", "--coordinator", &address, "--give-up-after", "1s"]);
    let last_line = impatient.last_log_line();
    assert_eq!(impatient.code, Some(1));
    assert!(last_line.contains("after 1s"));
    assert!(last_line.contains(&address));
    assert!(patient.logs("still trying").contains(&address));
    patient.end_with(Signal::TERM).ok();
    run(&["wait", "--coordinator", &address]).fails(1, &address);
}
