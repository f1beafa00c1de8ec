//! A plain `count` from a second terminal, and `nqueens checkpoints`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{Coordinator, Finished, Process, SLOW_PLAN, arg, eventually, nqueens, total};

/// A count that is too long for a test to finish.
const ENDLESS: [&str; 6] = ["count", "24", "--method", "dfs", "--threads", "1"];

fn start(home: &Path, args: &[&str]) -> Process {
    Process::spawn(nqueens(args).env("XDG_STATE_HOME", home).current_dir(home))
}

fn run(home: &Path, args: &[&str]) -> Finished {
    start(home, args).finish()
}

fn run_on(home: &Path, state: &str, args: &[&str]) -> Finished {
    run(home, &[args, &["--state", state]].concat())
}

/// Waits until the first entry of `checkpoints` is a running count that answers, and returns that entry.
fn running_checkpoint(home: &Path) -> Value {
    eventually("a running count", || {
        let listed = run(home, &["checkpoints", "--json"]).json()[0].clone();
        let answers = listed["running"] == true && listed["run"].is_object();
        answers.then_some(listed)
    })
}

#[test]
fn a_plain_count_is_watched_and_steered_without_a_port() {
    // This path is too long for the address of a Unix socket.
    let home = tempfile::Builder::new()
        .prefix(&"x".repeat(if cfg!(target_os = "linux") { 120 } else { 1 }))
        .tempdir()
        .unwrap();
    let home = home.path();
    let count = start(
        home,
        &[&ENDLESS[..], &["--checkpoint-after", "0s"]].concat(),
    );
    let listed = running_checkpoint(home);
    let dir = listed["dir"].as_str().unwrap();

    assert!(!Path::new(dir).join("address").exists());
    assert_eq!(
        fs::metadata(Path::new(dir).join("socket"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    eventually("its worker", || {
        (run_on(home, dir, &["status", "--json"]).json()["workers"][0]["threads"] == 1)
            .then_some(())
    });
    assert!(run_on(home, dir, &["pause", "24"]).ok().ends_with("paused"));
    assert!(run(home, &["checkpoints"]).ok().contains("jobs), paused"));
    assert!(
        run_on(home, dir, &["export"])
            .ok()
            .contains(listed["run"]["id"].as_str().unwrap())
    );
    run_on(home, dir, &["readmit", "nobody"]).fails(1, "nobody");
    run_on(home, dir, &["submit", "8"]).fails(1, "no other runs");

    // The socket that a killed count leaves does not block later commands.
    count.end_with(Signal::KILL);
    run_on(home, dir, &["pause", "24"]).fails(1, "no coordinator");

    let count = start(home, &ENDLESS);
    running_checkpoint(home);
    run_on(home, dir, &["cancel", "24"]).ok();
    assert!(count.finish().stderr.contains("cancelled"));
    assert!(!Path::new(dir).join("socket").exists());
}

#[test]
fn wait_gets_the_total_of_a_count_that_removes_its_checkpoint() {
    let home = tempdir().unwrap();
    let dir = home.path().join("nqueens/q16-dfs-j2000");

    let slowly = [
        "--threads",
        "1",
        "--kernel",
        "portable",
        "--checkpoint-after",
        "0s",
    ];
    let count = start(home.path(), &[&["count"], &SLOW_PLAN[..], &slowly].concat());
    eventually("the socket", || dir.join("socket").exists().then_some(()));
    run_on(home.path(), arg(&dir), &["pause", "16"]).ok();
    let mut waiter = nqueens(&["wait", "--state", arg(&dir)]);
    let waiter = Process::spawn(waiter.env("RUST_LOG", "nqueens=debug"));
    waiter.logs("waiting for run");
    run_on(home.path(), arg(&dir), &["resume", "16"]).ok();
    assert_eq!(waiter.finish().ok(), total(16));
    assert_eq!(count.finish().ok(), total(16));
    assert!(!dir.exists());
}

/// Pastes the command that `checkpoints` lists for the first count into a shell.
fn run_listed_command(home: &Path) -> Process {
    let listed = run(home, &["checkpoints", "--json"]).json();
    let command = listed[0]["command"].as_str().unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_nqueens")).with_file_name("");

    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", &command.replacen("nqueens", "exec nqueens", 1)])
        .env_clear()
        .env("PATH", programs)
        .env("XDG_STATE_HOME", home);
    Process::spawn(&mut shell)
}

#[test]
fn the_listed_command_resumes_a_stopped_count() {
    let home = tempdir().unwrap();
    let home = home.path();
    assert!(run(home, &["checkpoints"]).ok().contains("No counts"));

    fs::write(
        home.join("it's $HOME.txt"),
        "Q.....x.\n".to_owned() + &"........\n".repeat(7),
    )
    .unwrap();
    let listen = ["--threads", "0", "--listen", "127.0.0.1:0"];
    let count = start(
        home,
        &[
            &[
                "count",
                "--board",
                "it's $HOME.txt",
                "--fresh",
                "--state",
                "my count",
            ],
            &listen[..],
        ]
        .concat(),
    );
    let id = running_checkpoint(home)["run"]["id"].take();
    count.end_with(Signal::INT);
    assert!(run(home, &["checkpoints"]).ok().contains("jobs), stopped"));

    let resumed = run_listed_command(home);
    resumed.logs(&format!("resuming run {}", id.as_str().unwrap()));
    resumed.end_with(Signal::KILL);

    // The checkpoint of an older release has no file `command`.
    fs::remove_file(home.join("my count/command")).unwrap();
    let finished = run_listed_command(home).finish();
    assert_eq!(finished.ok(), "4", "{finished:?}");
    assert!(finished.stderr.contains("resuming"), "{finished:?}");
    assert_eq!(run(home, &["checkpoints", "--json"]).ok(), "[]");
}

fn remove(home: &Path, name: &str) -> Finished {
    run(home, &["checkpoints", "--remove", name])
}

#[test]
fn only_a_stopped_automatic_checkpoint_that_is_named_beyond_doubt_is_deleted() {
    let home = tempdir().unwrap();
    let home = home.path();

    let count = start(
        home,
        &[&ENDLESS[..], &["--checkpoint-after", "0s"]].concat(),
    );
    let automatic = running_checkpoint(home)["dir"].as_str().unwrap().to_owned();
    remove(home, "24").fails(1, "is running");
    count.end_with(Signal::KILL);

    let count = start(home, &[&ENDLESS[..], &["--state", "mine"]].concat());
    eventually("both counts", || {
        run(home, &["checkpoints", "--json"])
            .json()
            .get(1)
            .map(drop)
    });
    count.end_with(Signal::KILL);
    remove(home, "24").fails(1, &automatic);
    remove(home, "23").fails(1, "23");
    remove(home, arg(home)).fails(1, "none of the counts");
    remove(home, "mine").ok();
    assert!(home.join("mine/store").exists());
    assert!(Path::new(&automatic).exists());
    remove(home, "24").ok();
    assert_eq!(fs::read_dir(home.join("nqueens")).unwrap().count(), 0);
}

#[test]
fn a_damaged_checkpoint_is_listed_beside_the_others() {
    let home = tempdir().unwrap();
    for n in ["9", "10"] {
        run(
            home.path(),
            &["count", n, "--state", &format!("nqueens/q{n}")],
        )
        .ok();
    }

    fs::write(home.path().join("nqueens/q9/format"), "garbage").unwrap();
    let listed = run(home.path(), &["checkpoints", "--json"]).json();
    assert!(
        listed[0]["error"].as_str().unwrap().contains("damaged"),
        "{listed}"
    );
    assert_eq!(listed[1]["run"]["total"], total(10));
}

fn count_without_threads(home: &Path, n: &str, listen: &str) -> Process {
    start(home, &["count", n, "--threads", "0", "--listen", listen])
}

#[test]
fn a_worker_stays_from_one_count_to_the_next() {
    let home = tempdir().unwrap();

    let first = Coordinator::listening(count_without_threads(home.path(), "9", "127.0.0.1:0"));
    let token = home.path().join("nqueens/token");
    first.process.logs(arg(&token));
    let _worker = first.worker(&["--token-file", arg(&token)]);
    assert_eq!(first.process.finish().ok(), total(9));
    assert_eq!(
        count_without_threads(home.path(), "10", &first.address)
            .finish()
            .ok(),
        total(10)
    );
}

#[test]
fn the_user_s_own_worker_finds_the_token_of_each_count() {
    let home = tempdir().unwrap();

    let first = Coordinator::listening(count_without_threads(home.path(), "9", "127.0.0.1:0"));
    let address = ["--coordinator", &first.address];
    for shard in [&[][..], &["--shard", "1/2"]] {
        run(home.path(), &[&["submit", "8"], shard, &address].concat()).fails(1, "no other runs");
    }

    let _worker = start(
        home.path(),
        &[&["worker", "--threads", "1"], &address[..]].concat(),
    );
    assert_eq!(first.process.finish().ok(), total(9));
    assert_eq!(
        count_without_threads(home.path(), "10", &first.address)
            .finish()
            .ok(),
        total(10)
    );
}
