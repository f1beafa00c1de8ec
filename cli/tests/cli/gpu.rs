//! `--gpu`, through every command.
//!
//! `NQUEENS_TEST_DEVICE` gives the device's index. Without it the tests take device 0, or say that they
//! were skipped if there is none.

use std::io::{self, Write};
use std::process::Command;
use std::{env, fs, thread};

use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{
    Coordinator, Finished, Process, arg, logged_jobs, nqueens, run, total, words,
};

/// The variables that the OpenCL loader and PoCL need. PoCL finds its linker on `PATH`.
const DRIVER_VARIABLES: [&str; 6] = [
    "OCL_ICD_VENDORS",
    "POCL_DEVICES",
    "POCL_CACHE_DIR",
    "HOME",
    "PATH",
    "LD_LIBRARY_PATH",
];

/// The device under test, by its index.
struct Gpu(String);

impl Gpu {
    fn find() -> Option<Self> {
        if let Ok(index) = env::var("NQUEENS_TEST_DEVICE") {
            return Some(Self(index));
        }
        let Err(error) = nqueens_gpu::devices() else {
            return Some(Self("0".into()));
        };
        note_skip(&error.to_string());
        None
    }

    fn option(&self) -> String {
        format!("--gpu={}", self.0)
    }

    /// The program with this command line, and with `--gpu` for this device.
    fn command(&self, line: &str) -> Command {
        let mut command = with_driver(line);
        command.arg(self.option());
        command
    }

    fn run(&self, line: &str) -> Finished {
        Process::spawn(&mut self.command(line)).finish()
    }
}

#[expect(
    clippy::explicit_write,
    reason = "the test harness would hide what `eprintln!` prints"
)]
fn note_skip(why: &str) {
    writeln!(
        io::stderr(),
        "skipped {}: {why}",
        thread::current().name().unwrap_or("a test")
    )
    .unwrap();
}

/// The program with this command line, in an environment where it finds the OpenCL driver.
fn with_driver(line: &str) -> Command {
    let mut command = nqueens(&words(line));
    // Share PoCL's cache of compiled kernels, even with tests that change XDG_CACHE_HOME.
    command.env(
        "POCL_CACHE_DIR",
        concat!(env!("CARGO_TARGET_TMPDIR"), "/pocl"),
    );
    command.envs(
        DRIVER_VARIABLES
            .iter()
            .filter_map(|name| Some((name, env::var_os(name)?))),
    );
    command
}

fn is_positive(figure: &serde_json::Value) -> bool {
    figure.as_f64().unwrap() > 0.0
}

#[test]
fn what_rules_a_gpu_out_is_named() {
    for (line, cause) in [
        ("count 12 --gpu --method join", "by stars"),
        ("count 1..5 --gpu --method dfs", "by stars"),
        ("count 12 --gpu --queen 0,3", "full board"),
        ("estimate --gpu 12 --block 0,3", "full board"),
        ("count 12 --gpu --symmetry half-turn", "--symmetry"),
        ("count 12 --gpu=first", "--gpu=0,2"),
        ("count 12 --gpu=", "--gpu"),
        ("worker --threads 0", "--gpu"),
        ("estimate 12 --threads 0", "--gpu"),
        ("bench --threads 0", "--gpu"),
        ("verify none.csv --threads 0", "--gpu"),
    ] {
        run(&words(line)).fails(2, cause);
    }
}

#[test]
fn a_missing_driver_is_one_error_and_leaves_no_state() {
    let empty = tempdir().unwrap();
    let state = empty.path().join("state");
    for line in [
        &format!("count 12 --state {}", arg(&state)),
        "worker",
        "estimate 12",
        "bench",
    ] {
        let mut command = with_driver(line);
        command.arg("--gpu").env("OCL_ICD_VENDORS", empty.path());
        Process::spawn(&mut command)
            .finish()
            .fails(1, "no OpenCL driver");
    }
    assert!(!state.exists());
}

#[test]
fn a_card_with_a_pci_address_has_that_in_its_host_s_name() {
    let Some(gpu) = Gpu::find() else { return };
    let dir = tempdir().unwrap();
    let loader = dir.path().join("loader.so");
    let mut cc = Command::new("cc");
    cc.args(words("-shared -fPIC -Wall -Werror -o"))
        .arg(&loader)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock-opencl.c"))
        .args(words("-Wl,--no-as-needed -l:libOpenCL.so.1 -ldl"));
    Process::spawn(&mut cc).finish().ok();

    let state = format!("--state {}", arg(&dir.path().join("state")));
    let mut count = gpu.command(&format!("count 9 --threads 0 --host lab1 {state}"));
    count.env("OPENCL_DYLIB_PATH", loader);
    assert_eq!(Process::spawn(&mut count).finish().ok(), total(9));

    let ledger = dir.path().join("ledger.csv");
    fs::write(&ledger, run(&words(&format!("export {state}"))).ok()).unwrap();
    let report = run(&["verify", arg(&ledger)]);
    assert!(report.ok().contains("lab1/gpu-0001:3b:00.0"), "{report:#?}");
}

#[test]
fn a_missing_device_is_answered_with_the_list() {
    let Some(_) = Gpu::find() else { return };
    Process::spawn(&mut with_driver("count 12 --gpu=999"))
        .finish()
        .fails(2, "has device 0");
}

#[test]
fn a_device_alone_counts_resumes_after_a_kill_and_verifies() {
    let Some(gpu) = Gpu::find() else { return };
    let state = tempdir().unwrap();
    let count = format!(
        "count 13 --threads 0 --host lab --json --state {}",
        arg(state.path())
    );
    let mut first = gpu.command(&format!("{count} --jobs 40 --log-format json"));
    let first = Process::spawn(first.env("RUST_LOG", "nqueens_worker=debug"));
    first.logs("acknowledged");
    let kept = logged_jobs(&first.end_with(Signal::KILL).stderr, "acknowledged");

    let mut second = gpu.command(&format!("{count} --log-format json"));
    let second = Process::spawn(second.env("RUST_LOG", "nqueens_worker=debug")).finish();
    let outcome = second.json();
    assert_eq!(outcome["total"], total(13));
    assert_eq!(outcome["method"], "stars");
    assert_eq!(outcome["core_seconds"], 0.0, "{outcome}");
    assert!(is_positive(&outcome["gpu_seconds"]), "{outcome}");

    // A job that was acknowledged before the kill is counted again only as an audit.
    let counted = logged_jobs(&second.stderr, "counted");
    assert!(
        kept.iter()
            .all(|kept| counted.iter().filter(|&job| job == kept).count() <= 1),
        "{counted:?}"
    );

    let ledger = run(&["export", "--state", arg(state.path())]).stdout;
    let cells = match nqueens_gpu::device(gpu.0.parse().unwrap()).unwrap().address {
        None => format!("'lab%2Fgpu{},'opencl,", gpu.0),
        Some(address) => format!("'lab%2Fgpu-{},'opencl,", address.replace(':', "%3A")),
    };
    assert!(ledger.contains(&cells), "{ledger}");

    let file = state.path().join("exported.csv");
    fs::write(&file, ledger).unwrap();
    let report = gpu
        .run(&format!(
            "verify {} --threads 0 --recount 5 --json",
            arg(&file)
        ))
        .json();
    assert_eq!(report["total"], total(13));
    assert_eq!(report["recount"]["kernel"], "opencl");
    assert_eq!(report["gpu_seconds"], outcome["gpu_seconds"]);
    assert!(
        report["confirmed"].as_u64() >= Some(1),
        "with a GPU, count audits: {report}"
    );

    let recount = run(&[
        "recount",
        "13",
        "--kernel",
        "opencl",
        "--json",
        "--state",
        arg(state.path()),
    ]);
    assert_eq!(recount.json()["jobs"], outcome["jobs"]);
}

#[test]
fn a_worker_counts_stars_on_both_and_leaves_other_methods_to_its_threads() {
    let Some(gpu) = Gpu::find() else { return };
    let state = tempdir().unwrap();
    let coordinator =
        Coordinator::start(state.path(), &["12", "--method", "join", "--audit", "100%"]);
    let worker = format!(
        "worker --threads 1 --host lab --coordinator {}",
        coordinator.address
    );
    let worker = Process::spawn(&mut gpu.command(&worker));
    let joined = coordinator.run(&["wait", "12", "--json"]).json();
    assert_eq!(joined["total"], total(12));
    assert_eq!(joined["gpu_seconds"], 0.0);

    coordinator.status_when("both to join", |status| {
        status["workers"].as_array().unwrap().len() == 2
    });
    assert!(
        coordinator
            .get("/metrics")
            .contains("nqueens_threads{kernel=\"opencl\"} 1\n")
    );
    coordinator
        .run(&[
            "submit", "13", "--method", "stars", "--jobs", "20", "--audit", "100%",
        ])
        .ok();
    assert_eq!(coordinator.run(&["wait", "13"]).ok(), total(13));

    let stars = &coordinator.status()["runs"][1];
    assert_eq!(stars["confirmed_by_other_host"], stars["jobs"]["total"]);
    assert!(is_positive(&stars["core_seconds"]), "{stars}");
    assert!(is_positive(&stars["gpu_seconds"]), "{stars}");
    assert!(coordinator.run(&["status"]).ok().contains("GPU-hours"));

    worker.end_with(Signal::TERM).ok();
    assert_eq!(coordinator.status()["workers"], serde_json::json!([]));
}

#[test]
fn a_device_that_fails_ends_its_worker_and_hands_its_jobs_back() {
    let Some(gpu) = Gpu::find() else { return };
    if nqueens_gpu::device(gpu.0.parse().unwrap()).unwrap().is_gpu {
        return note_skip("only PoCL can be made to fail");
    }
    let state = tempdir().unwrap();
    let coordinator =
        Coordinator::start(state.path(), &["12", "--method", "stars", "--lease", "1h"]);
    let mut worker = gpu.command(&format!(
        "worker --threads 0 --coordinator {}",
        coordinator.address
    ));
    // This breaks a kernel that is compiled only once the worker holds a job.
    let failed = Process::spawn(worker.env("POCL_EXTRA_BUILD_FLAGS", "-Dcounter_value=1")).finish();
    let errors = Vec::from_iter(
        failed
            .stderr
            .lines()
            .filter(|line| line.starts_with("error: ")),
    );
    assert_eq!(failed.code, Some(1), "{failed:#?}");
    assert!(
        matches!(errors[..], [error] if error.contains("cannot compile")),
        "{failed:#?}"
    );

    let jobs = &coordinator.status()["runs"][0]["jobs"];
    assert_eq!(jobs["pending"], jobs["total"]);
}

#[test]
fn a_host_over_ssh_is_given_the_device() {
    let Some(gpu) = Gpu::find() else { return };
    let home = tempdir().unwrap();
    // A script, since the program itself is large to copy.
    let program = home.path().join("program");
    fs::write(
        &program,
        format!(
            "#!/bin/sh\nexec '{}' \"$@\"\n",
            env!("CARGO_BIN_EXE_nqueens")
        ),
    )
    .unwrap();
    let mut count = with_driver(&format!(
        "count 12 --threads 0 --json --ssh lab1 --ssh-program {}",
        arg(&program)
    ));
    count.args(["--ssh-worker", &format!("--threads 0 {}", gpu.option())]);
    count.env(
        "NQUEENS_SSH",
        r#"sh -c 'for last; do :; done; eval "$last"' ssh"#,
    );
    let outcome = Process::spawn(count.env("XDG_CACHE_HOME", home.path()))
        .finish()
        .json();
    assert_eq!(outcome["total"], total(12), "{outcome}");
    assert!(is_positive(&outcome["gpu_seconds"]), "{outcome}");
}

#[test]
fn an_estimate_keeps_the_time_of_a_device_apart() {
    let Some(gpu) = Gpu::find() else { return };
    let alone = gpu
        .run("estimate 12 --threads 0 --seconds 1000 --json")
        .json();
    assert_eq!(alone["total"]["estimate"], total(12));
    assert_eq!(alone["core_hours"]["estimate"], 0.0, "{alone}");
    assert!(is_positive(&alone["gpu_hours"]["estimate"]), "{alone}");

    let both = gpu
        .run("estimate 12 --threads 1 --seconds 1000 --json")
        .json();
    assert_eq!(both["total"]["estimate"], total(12));
}

#[test]
fn bench_gives_the_speed_of_a_device_in_cores() {
    let Some(gpu) = Gpu::find() else { return };
    // A busy machine may need more time to finish enough jobs.
    let measured = ["2", "8", "64"].iter().find_map(|seconds| {
        let speed = gpu
            .run(&format!("bench --threads 0 --json --seconds {seconds}"))
            .json()[0]
            .take();
        assert_eq!(speed["device"].to_string(), gpu.0);
        speed["cores"].as_f64()
    });
    assert!(measured.is_some_and(|cores| cores > 0.0), "{measured:?}");
}

#[test]
fn a_signal_stops_a_range_cleanly_though_the_driver_has_its_own_handlers() {
    let Some(gpu) = Gpu::find() else { return };
    let mut command = gpu.command("count 25..26 --threads 1 --checkpoint-after 1h");
    let count = Process::spawn(command.env("RUST_LOG", "info"));
    count.logs("counting");
    assert_eq!(count.end_with(Signal::TERM).code, Some(130));
}
