//! Who may reach a coordinator, and how.
//!
//! `tokens` and `tls` test the two kinds of credential, `impostors` tests that a token does not leak, and
//! `network` tests addresses and limits on connections. This file has the helpers that they share.

mod impostors;
mod network;
mod tls;
mod tokens;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use crate::support::{Coordinator, Finished, Process, arg, nqueens, total};

/// A count of a few milliseconds, after which the coordinator prints its total and exits.
const SMALL_COUNT: [&str; 4] = ["8", "--jobs", "3", "--exit-when-done"];
const ONE_THREAD_UNTIL_DONE: [&str; 3] = ["--threads", "1", "--exit-when-done"];

const TOKEN: &str = "correct-horse-battery-staple";

/// Runs a command as a *stranger*: a user whose home has no link to any coordinator's token.
fn as_stranger(args: &[&str]) -> Finished {
    let home = tempfile::tempdir().unwrap();
    Process::spawn(nqueens(args).env("XDG_STATE_HOME", home.path())).finish()
}

/// Runs a stranger's worker until it exits.
fn work_as_stranger(args: &[&str]) -> Finished {
    as_stranger(&[&["worker"], &ONE_THREAD_UNTIL_DONE[..], args].concat())
}

/// Asserts that a worker exited for this cause, without a retry.
#[track_caller]
fn assert_refused(worker: Finished, cause: &str) {
    assert_eq!(worker.code, Some(1), "{worker:#?}");
    assert!(worker.last_log_line().contains(cause), "{worker:#?}");
    assert!(!worker.stderr.contains("cannot reach"), "{worker:#?}");
}

/// Waits for a coordinator of [`SMALL_COUNT`] to exit, and checks its total.
#[track_caller]
fn assert_counted(coordinator: Coordinator) {
    assert_eq!(coordinator.process.finish().ok(), total(8));
}

/// A shell that has `nqueens` on its path and none of the user's settings.
fn shell(script: &str) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_nqueens")).parent().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", script])
        .env_clear()
        .env("PATH", arg(programs));
    shell.env(
        "XDG_STATE_HOME",
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("shell"),
    );
    shell
}

/// Pastes the command that the coordinator printed into a shell.
fn join_as_printed(coordinator: &Process) -> Command {
    let line = coordinator.logs("add a worker with: ");
    let mut worker = shell(&format!("exec {}", line.split_once(": ").unwrap().1));
    worker
        .env("NQUEENS_THREADS", "1")
        .env("NQUEENS_EXIT_WHEN_DONE", "1");
    worker
}

/// The coordinator's port on 127.0.0.1, whichever address the coordinator printed.
fn on_loopback(coordinator: &Coordinator) -> String {
    format!(
        "127.0.0.1:{}",
        coordinator.address.rsplit(':').next().unwrap()
    )
}

/// The whole plain HTTP reply to a request, such as `GET /status`.
fn http_reply(coordinator: &Coordinator, request: &str, headers: &[&str]) -> String {
    let mut stream = TcpStream::connect(on_loopback(coordinator)).unwrap();
    let headers: String = headers
        .iter()
        .map(|header| format!("{header}\r\n"))
        .collect();
    stream
        .write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n").as_bytes())
        .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

/// The HTTP status code of the reply to a request, such as `GET /status`.
fn http_status(coordinator: &Coordinator, request: &str, headers: &[&str]) -> u16 {
    http_reply(coordinator, request, headers)
        .split(' ')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}
