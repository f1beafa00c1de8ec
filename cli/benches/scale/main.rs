//! A real coordinator under a load of workers that do no counting, on loopback. Linux only.
//!
//! `cargo bench --bench scale [-- rate|start|large|crowd...] [--small]` prints each figure and whether
//! its target held. `--small` is a hundredth of the load, to try the benchmark itself. The exit status
//! is 3 if a target is missed.

mod crowd;
mod rig;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rig::{Coordinator, FakeWorker};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinSet;

static ANY_TARGET_MISSED: AtomicBool = AtomicBool::new(false);

/// What a figure must reach.
enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

/// Prints a figure and whether it meets its target, and remembers a miss for the exit status.
fn show(what: &str, figure: f64, unit: &str, target: Target) {
    let (held, bound) = match target {
        Target::AtLeast(bound) => (figure >= bound, format!("at least {bound}")),
        Target::AtMost(bound) => (figure <= bound, format!("at most {bound}")),
        Target::None => return println!("{what}: {figure:.1} {unit}"),
    };
    ANY_TARGET_MISSED.fetch_or(!held, Ordering::Relaxed);
    println!(
        "{what}: {figure:.1} {unit} ({bound}: {})",
        if held { "held" } else { "MISSED" }
    );
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Whether to run this part. With no part named, all of them run.
fn is_wanted(named: &[String], part: &str) -> bool {
    named.is_empty() || named.iter().any(|name| name == part)
}

fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let limit = Rlimit {
        current: maximum,
        maximum,
    };
    setrlimit(Resource::Nofile, limit).expect("a higher limit of open files");
}

#[tokio::main]
async fn main() -> ExitCode {
    let (flags, parts): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|arg| arg.starts_with('-'));
    let shrink = if flags.iter().any(|flag| flag == "--small") {
        100
    } else {
        1
    };
    raise_open_file_limit();

    if is_wanted(&parts, "rate") {
        rate(shrink).await;
    }
    if is_wanted(&parts, "start") {
        start().await;
    }
    if is_wanted(&parts, "large") {
        large(shrink).await;
    }
    if is_wanted(&parts, "crowd") {
        crowd::run(shrink).await;
    }
    if ANY_TARGET_MISSED.load(Ordering::Relaxed) {
        ExitCode::from(3)
    } else {
        ExitCode::SUCCESS
    }
}

/// Has `workers` lease and report `batch` jobs at a time until `results` are acknowledged. Returns the rate.
async fn submit_results(coordinator: &Coordinator, workers: u64, batch: u32, results: u64) -> f64 {
    let started = Instant::now();
    let acknowledged = Arc::new(AtomicU64::new(0));
    let mut tasks = JoinSet::new();
    for number in 0..workers {
        let worker = FakeWorker::new(coordinator, number);
        let acknowledged = Arc::clone(&acknowledged);
        tasks.spawn(async move {
            while acknowledged.load(Ordering::Relaxed) < results {
                let leases = worker.lease(batch).await;
                worker.report(&leases).await;
                acknowledged.fetch_add(leases.len() as u64, Ordering::Relaxed);
            }
        });
    }
    tasks.join_all().await;
    acknowledged.load(Ordering::Relaxed) as f64 / started.elapsed().as_secs_f64()
}

/// Measures how many results a second the coordinator stores.
async fn rate(shrink: u64) {
    for (batch, results, target) in [
        (16, 300_000, Target::AtLeast(10_000.0)),
        (1, 30_000, Target::None),
    ] {
        let coordinator = Coordinator::with_long_run();
        let rate = submit_results(&coordinator, 64, batch, results / shrink).await;
        show(
            &format!("durable results, 64 workers, {batch} a call"),
            rate,
            "a second",
            target,
        );
    }
}

/// Measures the time until a large run gives its first lease.
async fn start() {
    let started = Instant::now();
    let coordinator = Coordinator::start(&["30"]);
    assert_eq!(FakeWorker::new(&coordinator, 0).lease(1).await.len(), 1);
    show(
        "from the start of a run of n = 30 to its first lease",
        millis(started.elapsed()),
        "ms",
        Target::AtMost(1000.0),
    );
}

/// Measures the restart, `/status`, memory and disk of a run with millions of finished jobs.
async fn large(shrink: u64) {
    let jobs = 5_000_000 / shrink;
    let mut coordinator = Coordinator::with_long_run();
    // Audits are results too, so finishing `jobs` jobs takes a few more results than that.
    submit_results(&coordinator, 16, 128, jobs + jobs / 50).await;
    let done = coordinator.status().runs[0].jobs.done;
    assert!(done >= jobs);
    let memory = coordinator.peak_megabytes();
    coordinator.kill();

    let started = Instant::now();
    coordinator.restart();
    assert_eq!(coordinator.status().runs[0].jobs.done, done);
    show(
        &format!("restart after SIGKILL with {done} finished jobs"),
        millis(started.elapsed()),
        "ms",
        Target::AtMost(5000.0),
    );

    let mut slowest = Duration::ZERO;
    for _ in 0..100 {
        let started = Instant::now();
        coordinator.status();
        slowest = slowest.max(started.elapsed());
    }
    show(
        "slowest of 100 calls of /status",
        millis(slowest),
        "ms",
        Target::AtMost(20.0),
    );
    show(
        "peak memory, before or after",
        memory.max(coordinator.peak_megabytes()),
        "MB",
        Target::AtMost(400.0),
    );
    show(
        "store on disk",
        coordinator.store_megabytes(),
        "MB",
        Target::None,
    );
}
