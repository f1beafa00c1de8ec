//! What crosses the wire, and what another server on the coordinator's port gets.

use std::fs;
use std::net::{Shutdown, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::process::Signal;
use tempfile::tempdir;

use super::*;
use crate::support::run;

/// A TCP proxy that records every byte in both directions.
struct Relay {
    address: String,
    seen: Arc<Mutex<Vec<u8>>>,
}

impl Relay {
    fn start(listen: &str, target: String) -> Self {
        let listener = TcpListener::bind(listen).unwrap();
        let relay = Self {
            address: listener.local_addr().unwrap().to_string(),
            seen: Arc::default(),
        };
        let seen = Arc::clone(&relay.seen);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&target) else {
                    return;
                };
                forward(
                    client.try_clone().unwrap(),
                    server.try_clone().unwrap(),
                    Arc::clone(&seen),
                );
                forward(server, client, Arc::clone(&seen));
            }
        });
        relay
    }

    fn has_seen(&self, text: &str) -> bool {
        self.seen
            .lock()
            .unwrap()
            .windows(text.len())
            .any(|bytes| bytes == text.as_bytes())
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, seen: Arc<Mutex<Vec<u8>>>) {
    thread::spawn(move || {
        let mut bytes = [0; 1 << 14];
        while let Ok(length @ 1..) = from.read(&mut bytes) {
            seen.lock().unwrap().extend(&bytes[..length]);
            let _ = to.write_all(&bytes[..length]);
        }
        to.shutdown(Shutdown::Both)
    });
}

/// The first bytes of an unencrypted HTTP/2 connection. Tests search for these and not for the token,
/// because HTTP/2 compresses its headers.
const PLAIN_HTTP2: &str = "PRI * HTTP/2.0";

#[test]
fn a_client_with_a_token_sends_nothing_in_the_clear() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start_at("0.0.0.0:0", state.path(), &SMALL_COUNT);
    let relay = Relay::start("127.0.0.1:0", on_loopback(&coordinator));
    let url = format!("http://{}", relay.address);
    let admin_token = state.path().join("admin-token");
    for command in ["pause", "resume"] {
        as_stranger(&[
            command,
            "8",
            "--coordinator",
            &url,
            "--token-file",
            arg(&admin_token),
        ])
        .ok();
    }

    let token = state.path().join("token");
    work_as_stranger(&[
        "--coordinator",
        &url,
        "--token-file",
        arg(&token),
        "--name",
        "a-telling-name",
    ])
    .ok();
    assert_counted(coordinator);
    assert!(relay.has_seen(".nqueens.invalid"));
    assert!(!relay.has_seen(PLAIN_HTTP2));
    assert!(!relay.has_seen("a-telling-name"));
}

#[test]
fn a_holder_of_the_worker_token_cannot_pose_as_the_coordinator_to_its_admin() {
    let state = tempdir().unwrap();
    let other_state = tempdir().unwrap();
    let _coordinator = Coordinator::start(state.path(), &["9"]);
    let token = state.path().join("token");
    let impostor = Coordinator::start(other_state.path(), &["9", "--token-file", arg(&token)]);
    let relay = Relay::start("127.0.0.1:0", impostor.address.clone());
    let admin_token = state.path().join("admin-token");
    for command in [&["status"][..], &["cancel", "9"]] {
        let options = [
            "--coordinator",
            &relay.address,
            "--token-file",
            arg(&admin_token),
        ];
        as_stranger(&[command, &options].concat()).fails(1, "token is wrong");
    }
    assert!(relay.has_seen(".nqueens.invalid"));
    assert!(!relay.has_seen(PLAIN_HTTP2));
}

fn start_as_owner(home: &Path, args: &[&str]) -> Process {
    Process::spawn(nqueens(args).env("XDG_STATE_HOME", home))
}

#[test]
fn whoever_takes_the_port_of_a_killed_coordinator_gets_no_token() {
    let home = tempdir().unwrap();
    let state = tempdir().unwrap();
    let other_state = tempdir().unwrap();

    let other = Coordinator::start(other_state.path(), &["10"]);
    let own = start_as_owner(
        home.path(),
        &[
            "coordinator",
            "9",
            "--listen",
            "0",
            "--state",
            arg(state.path()),
        ],
    );
    let Coordinator { process, address } = Coordinator::listening(own);
    process.end_with(Signal::KILL);

    let relay = Relay::start(&address, other.address.clone());
    start_as_owner(home.path(), &["cancel", "10", "--coordinator", &address])
        .finish()
        .fails(1, "admin token");

    // If the token had been sent, the error would say that the token is wrong.
    assert_refused(
        start_as_owner(home.path(), &["worker", "--coordinator", &address]).finish(),
        "token is needed",
    );
    assert!(
        relay.has_seen(".nqueens.invalid"),
        "the token was found and tried"
    );
    assert_eq!(other.status()["runs"][0]["state"], "running");

    // The next coordinator removes the killed one's link from the port to the token.
    let own = start_as_owner(
        home.path(),
        &["coordinator", "--listen", "0", "--state", arg(state.path())],
    );
    Coordinator::listening(own)
        .process
        .end_with(Signal::TERM)
        .ok();
    assert_eq!(
        fs::read_dir(home.path().join("nqueens")).unwrap().count(),
        0
    );
}

#[test]
fn a_local_relay_admits_nobody() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["9"]);
    let relay = Relay::start("127.0.0.1:0", coordinator.address.clone());
    assert_refused(
        work_as_stranger(&["--coordinator", &relay.address]),
        "token is needed",
    );
    run(&["status", "--coordinator", &relay.address]).ok();
    assert!(relay.has_seen(PLAIN_HTTP2), "a public status needs no TLS");
}
