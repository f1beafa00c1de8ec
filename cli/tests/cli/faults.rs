//! Faults of real processes that need no root. scripts/faults.sh has the long versions.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::SystemTime;

use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{Coordinator, Process, SLOW_PLAN, arg, logged_jobs, slow_worker, total};

fn slow_plan_with_lease(lease: &str) -> Vec<&str> {
    [
        &SLOW_PLAN[..],
        &["--audit", "0%", "--exit-when-done", "--lease", lease],
    ]
    .concat()
}

#[test]
fn a_killed_worker_and_a_killed_coordinator_lose_nothing() {
    let state = tempdir().unwrap();
    let Coordinator { process, address } =
        Coordinator::start(state.path(), &slow_plan_with_lease("10s"));
    let [victim, second, third] = [(); 3].map(|()| slow_worker(&["--coordinator", &address]));
    for worker in [&victim, &second, &third] {
        worker.logs("acknowledged");
    }

    let victim = victim.end_with(Signal::KILL).stderr;
    assert_eq!(process.end_with(Signal::KILL).stdout, "");

    let acknowledged = logged_jobs(
        &(victim.clone() + &second.log() + &third.log()),
        "acknowledged",
    );

    let again = Coordinator::start_at(
        &address,
        state.path(),
        &["--exit-when-done", "--lease", "10s"],
    )
    .process
    .finish();
    assert_eq!(again.ok(), total(16));
    assert!(again.stderr.contains("resuming"), "{again:?}");

    let survivors = [second.finish(), third.finish()];
    assert!(
        survivors.iter().all(|worker| worker.code == Some(0)),
        "{survivors:?}"
    );

    let counted = logged_jobs(
        &(victim + &survivors[0].stderr + &survivors[1].stderr),
        "counted",
    );
    for job in acknowledged {
        assert_eq!(
            counted.iter().filter(|&&other| other == job).count(),
            1,
            "job {job}"
        );
    }
}

/// The files of a state directory and of its store, with the time at which each was last modified.
fn modification_times(state: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let mut times = Vec::new();
    for dir in [state.to_owned(), state.join("store")] {
        let Ok(entries) = dir.read_dir() else {
            continue;
        };
        for entry in entries.flatten() {
            let modified = entry.metadata().and_then(|file| file.modified());
            times.push((entry.path(), modified.ok()));
        }
    }
    times
}

#[test]
fn kills_at_any_moment_of_the_start_need_no_repair() {
    let state = tempdir().unwrap();
    let _worker = slow_worker(&["--coordinator-file", arg(&state.path().join("address"))]);
    let args = [
        &[
            "coordinator",
            "--listen",
            "127.0.0.1:0",
            "--state",
            arg(state.path()),
        ],
        &slow_plan_with_lease("1s")[..],
    ]
    .concat();
    for step in 0..20 {
        let mut seen = modification_times(state.path());
        let mut coordinator = Process::start(&args);
        // Kill each start after one more change to the directory than the start before.
        for _ in 0..step {
            while modification_times(state.path()) == seen && coordinator.is_running() {
                thread::yield_now();
            }
            seen = modification_times(state.path());
        }

        let killed = coordinator.end_with(Signal::KILL);
        assert!(matches!(killed.code, None | Some(0)), "{killed:?}");
    }
    assert_eq!(Process::start(&args).finish().ok(), total(16));
}

#[test]
fn the_jobs_of_a_frozen_worker_go_to_another() {
    let state = tempdir().unwrap();
    let coordinator =
        Coordinator::start(state.path(), &[&SLOW_PLAN[..], &["--lease", "1s"]].concat());
    let frozen = slow_worker(&["--coordinator", &coordinator.address]);
    frozen.logs("acknowledged");
    frozen.signal(Signal::STOP);
    let _other = coordinator.worker(&[]);
    assert_eq!(coordinator.run(&["wait"]).ok(), total(16));
    frozen.end_with(Signal::CONT).ok();
    assert_eq!(coordinator.status()["runs"][0]["solutions"], total(16));
}

#[test]
fn a_worker_carries_on_after_a_silence_longer_than_its_leases() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &slow_plan_with_lease("1s"));
    let gate = Arc::new(RwLock::new(()));
    let address = relay(coordinator.address.clone(), Arc::clone(&gate));
    let worker = slow_worker(&[
        "--coordinator",
        &address,
        "--token-file",
        arg(&state.path().join("token")),
    ]);
    worker.logs("acknowledged");
    let silence = gate.write().unwrap();
    coordinator.status_when("the leases to lapse", |status| {
        status["runs"][0]["jobs"]["leased"] == 0
    });
    drop(silence);
    assert_eq!(coordinator.process.finish().ok(), total(16));
}

/// Starts a TCP proxy to `target`, and returns its address. The proxy stalls while `gate` is locked for writing.
fn relay(target: String, gate: Arc<RwLock<()>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming() {
            let Ok(client) = client else { return };
            let Ok(server) = TcpStream::connect(&target) else {
                return;
            };
            forward(
                client.try_clone().unwrap(),
                server.try_clone().unwrap(),
                Arc::clone(&gate),
            );
            forward(server, client, Arc::clone(&gate));
        }
    });
    address
}

fn forward(mut from: TcpStream, mut to: TcpStream, gate: Arc<RwLock<()>>) {
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut bytes = [0; 1 << 14];
        while let Ok(length @ 1..) = from.read(&mut bytes) {
            drop(gate.read());
            let _ = to.write_all(&bytes[..length]);
        }
        to.shutdown(Shutdown::Both)
    });
}

#[test]
fn a_failed_write_ends_the_coordinator_and_a_restart_finishes() {
    let state = tempdir().unwrap();
    let worker = slow_worker(&["--coordinator-file", arg(&state.path().join("address"))]);
    // A limit on the size of files stands in for a full disk.
    let mut limited = Command::new("/bin/sh");
    limited
        .env_clear()
        .env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR"))
        .args([
            "-c",
            r#"trap "" XFSZ; ulimit -f 64; exec "$@""#,
            "sh",
            env!("CARGO_BIN_EXE_nqueens"),
        ]);
    limited
        .args([
            "coordinator",
            "--listen",
            "127.0.0.1:0",
            "--state",
            arg(state.path()),
        ])
        .args(slow_plan_with_lease("1s"));
    let full = Process::spawn(&mut limited).finish();
    assert_eq!(full.code, Some(1), "{full:?}");
    assert_eq!(full.stdout, "", "{full:?}");
    assert!(full.last_log_line().contains(arg(state.path())), "{full:?}");
    assert!(!logged_jobs(&worker.log(), "acknowledged").is_empty());
    assert_eq!(
        Coordinator::start(state.path(), &slow_plan_with_lease("1s"))
            .process
            .finish()
            .ok(),
        total(16)
    );
}
