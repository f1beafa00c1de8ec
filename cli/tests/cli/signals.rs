//! A container's first process ignores any signal that it has no handler for, so every
//! long-running command needs a handler.

use std::fs::File;
use std::net::TcpListener;
use std::process::Command;

use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{Process, arg};

#[test]
fn verify_and_import_handle_a_signal_while_they_read() {
    let dir = tempdir().unwrap();
    let pipe = dir.path().join("pipe");
    let state = dir.path().join("state");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );

    for args in [
        &["verify", arg(&pipe)][..],
        &["import", arg(&pipe), "--state", arg(&state)],
    ] {
        let process = Process::start(args);
        // This returns once the command has opened the other end.
        let _writer = File::create(&pipe).unwrap();
        assert_eq!(process.end_with(Signal::TERM).code, Some(130), "{args:?}");
    }
}

#[test]
fn export_handles_a_signal_while_it_waits() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let process = Process::start(&[
        "export",
        "--coordinator",
        &silent.local_addr().unwrap().to_string(),
    ]);
    let _connection = silent.accept().unwrap();
    assert_eq!(process.end_with(Signal::INT).code, Some(130));
}
