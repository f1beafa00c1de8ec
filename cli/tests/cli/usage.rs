//! A mistake in the arguments or the environment gives a one-line error, and loses no data.

use std::fs;
use std::net::TcpListener;

use nqueens_search::Kernel;
use tempfile::tempdir;

use crate::support::{Coordinator, Finished, Process, arg, nqueens, run, run_on_state, words};

#[test]
fn wrong_usage_is_status_2_and_names_the_way_out() {
    for (args, cause) in [
        ("--no-such-option", "--no-such-option"),
        ("cuont 8", "'count'"),
        ("count", "give N"),
        ("count 0", "1 to 32"),
        ("count 33", "1 to 32"),
        ("count -1", "1 to 32"),
        ("count eight", "1 to 32"),
        ("count 1..33", "1 to 32"),
        ("count 9..4", "smaller n"),
        ("count 4..9 --queen 0,0", "one N"),
        ("count 8 --unique --queen 0,0", "full board"),
        ("count 8 --threads 0", "--threads"),
        ("count 8 --jobs -3", "--jobs"),
        ("count 8 --method guess", "join or dfs"),
        ("count 8 --memory 512", "32MiB"),
        ("count 8 --audit 5", "0% to 100%"),
        ("count 8 --audit nan", "0% to 100%"),
        ("coordinator 8", "--state"),
        ("coordinator 8 --lease 60", "60s"),
        ("recount 8", "--host"),
    ] {
        run(&words(args)).fails(2, cause);
    }
}

#[test]
fn a_kernel_that_the_processor_lacks_is_refused() {
    let lacking = Kernel::ALL
        .iter()
        .find(|kernel| kernel.check().is_err())
        .expect("no processor has all");
    run(&["count", "8", "--kernel", lacking.name()]).fails(2, "lacks");
}

fn count_with_variable(name: &str, value: &str) -> Finished {
    Process::spawn(nqueens(&["count", "8", "--json"]).env(name, value)).finish()
}

#[test]
fn variables_set_options_and_an_empty_one_is_unset() {
    assert_eq!(count_with_variable("NQUEENS_JOBS", "3").json()["jobs"], 3);
    assert_eq!(
        count_with_variable("NQUEENS_THREADS", "").json()["total"],
        "92"
    );
    count_with_variable("NQUEENS_THREADS", "many").fails(2, "NQUEENS_THREADS");

    let ignoring = count_with_variable("NQUEENS_LISTEN", "127.0.0.1:0");
    assert_eq!(ignoring.json()["total"], "92");
    assert!(!ignoring.stderr.contains("listening"));
}

#[test]
fn a_port_in_use_starts_no_run() {
    let state = tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for command in ["coordinator", "count"] {
        run(&[
            command,
            "8",
            "--state",
            arg(state.path()),
            "--listen",
            &address,
        ])
        .fails(1, "--listen");
    }
    assert_eq!(run(&["count", "6", "--state", arg(state.path())]).ok(), "4");
}

#[test]
fn a_state_directory_that_is_locked_foreign_or_impossible_is_left_alone() {
    let locked = tempdir().unwrap();
    let foreign = tempdir().unwrap();
    let holder = Coordinator::start(locked.path(), &["8"]);
    let notes = foreign.path().join("notes.txt");
    fs::write(&notes, "mine").unwrap();
    for dir in [locked.path(), foreign.path(), &notes, &notes.join("below")] {
        // Run both at the same time, since each waits a second for a lock to be released.
        let count = Process::start(&["count", "8", "--fresh", "--state", arg(dir)]);
        run(&[
            "coordinator",
            "8",
            "--listen",
            "127.0.0.1:0",
            "--state",
            arg(dir),
        ])
        .fails(1, arg(dir));
        count.finish().fails(1, arg(dir));
    }
    assert_eq!(fs::read_dir(foreign.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    assert_eq!(holder.status()["runs"][0]["state"], "running");
}

#[test]
fn a_state_directory_of_another_count_is_neither_used_nor_wiped() {
    let state = tempdir().unwrap();

    assert_eq!(
        run_on_state(state.path(), "count 10 --method dfs --jobs 5").ok(),
        "724"
    );

    for other in [
        "count 9",
        "count 9 --fresh",
        "count 10 --queen 0,0",
        "count 10 --method join",
        "count 10 --jobs 6",
        "coordinator 9 --listen 127.0.0.1:0",
    ] {
        run_on_state(state.path(), other).fails(1, "another count");
    }
    assert!(
        run_on_state(state.path(), "count 10")
            .stderr
            .contains("stored one")
    );
}
