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

fn plan(lease: &str) -> Vec<&str> {
    [
        &SLOW_PLAN[..],
        &["--audit", "0%", "--exit-when-done", "--lease", lease],
    ]
    .concat()
}

#[test]
fn a_killed_worker_and_a_killed_coordinator_lose_nothing() {
    let state = tempdir().unwrap();
    let Coordinator { process, address } = Coordinator::start(state.path(), &plan("10s"));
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
    assert!(again.stderr.contains("resuming run"), "{again:?}");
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

/// The files of a state directory and its store, with their times.
fn listing(state: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let entries = [state.to_owned(), state.join("store")]
        .into_iter()
        .flat_map(|dir| dir.read_dir())
        .flatten();
    entries
        .flatten()
        .map(|entry| {
            (
                entry.path(),
                entry.metadata().and_then(|file| file.modified()).ok(),
            )
        })
        .collect()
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
        &plan("1s")[..],
    ]
    .concat();
    for step in 0..20 {
        let mut seen = listing(state.path());
        let mut coordinator = Process::start(&args);
        // Each start gets one change of its directory further than the last.
        for _ in 0..step {
            while listing(state.path()) == seen && coordinator.is_running() {
                thread::yield_now();
            }
            seen = listing(state.path());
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
    let coordinator = Coordinator::start(state.path(), &plan("1s"));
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

/// Passes bytes to and from `target` while nobody holds `gate`, and gives its own address.
fn relay(target: String, gate: Arc<RwLock<()>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let pass = move |mut from: TcpStream, mut to: TcpStream| {
        let (gate, mut bytes) = (Arc::clone(&gate), [0; 1 << 14]);
        to.set_nodelay(true).unwrap();
        thread::spawn(move || {
            while let Ok(length @ 1..) = from.read(&mut bytes) {
                drop(gate.read());
                let _ = to.write_all(&bytes[..length]);
            }
            to.shutdown(Shutdown::Both)
        });
    };
    thread::spawn(move || {
        for (near, far) in listener
            .incoming()
            .map_while(|near| near.ok().zip(TcpStream::connect(&target).ok()))
        {
            pass(near.try_clone().unwrap(), far.try_clone().unwrap());
            pass(far, near);
        }
    });
    address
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
        .args(plan("1s"));
    let full = Process::spawn(&mut limited).finish();
    assert_eq!((full.code, full.stdout.as_str()), (Some(1), ""), "{full:?}");
    assert!(
        full.stderr
            .lines()
            .last()
            .unwrap()
            .contains(arg(state.path())),
        "{full:?}"
    );
    assert!(!logged_jobs(&worker.log(), "acknowledged").is_empty());
    assert_eq!(
        Coordinator::start(state.path(), &plan("1s"))
            .process
            .finish()
            .ok(),
        total(16)
    );
}
