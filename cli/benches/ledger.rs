//! The time and memory that `export`, `verify` and `import` take for 5 million lines, and `merge` for twice
//! as many. Linux only.
//!
//! `cargo bench --bench ledger [-- --small]`. `--small` is a hundredth of the lines.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nqueens_coordinator::{Entry, Error, RunHeader, Source, restore};
use nqueens_proto::status::RunState;
use nqueens_search::{Board, Method, PLAN_VERSIONS};

/// What a coordinator with as many finished jobs may take.
const MOST_MEGABYTES: f64 = 400.0;
const MOST_MERGE_MEGABYTES: f64 = 200.0;

fn main() -> ExitCode {
    let jobs = if std::env::args().any(|arg| arg == "--small") { 50_000 } else { 5_000_000 };
    let dir = tempfile::tempdir().expect("a directory");
    make_run(&dir.path().join("old"), jobs);

    let ledger = File::create(dir.path().join("ledger.csv")).expect("a file");
    let held = [
        measure(dir.path(), "export --state old", ledger.into(), MOST_MEGABYTES),
        measure(dir.path(), "verify ledger.csv", Stdio::null(), MOST_MEGABYTES),
        measure(dir.path(), "import ledger.csv --state new", Stdio::null(), MOST_MEGABYTES),
        measure(dir.path(), "merge ledger.csv ledger.csv", Stdio::null(), MOST_MERGE_MEGABYTES),
    ];
    let bytes = fs::metadata(dir.path().join("ledger.csv")).expect("a ledger").len();
    println!("{jobs} lines, {:.0} MB", bytes as f64 / 1e6);
    if held.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// A finished run of made-up counts from 500 hosts. A blocked square leaves it no total to check.
fn make_run(state: &Path, jobs: u64) {
    let header = RunHeader {
        id: "q28-bench".into(),
        board: Board::full(28).and_then(|board| board.with_blocked(0, 0)).expect("a board"),
        method: Method::Dfs,
        jobs,
        plan_version: *PLAN_VERSIONS.end(),
        audit: 0.0,
        priority: 0,
        state: RunState::Running,
        symmetric: None,
        shut_out: Vec::new(),
    };
    let entries = (0..jobs).map(|job| {
        let host = format!("node{}", job % 500);
        let source =
            Source { worker: host.clone(), host, kernel: "avx512".into(), program_version: "0.1.0".into() };
        Ok(Entry {
            job,
            count: 500_000_000_000 + u128::from(job),
            micros: 60_000_000,
            source,
            ..Entry::default()
        })
    });
    restore::<Error>(state, &header, entries).expect("a state directory");
}

/// Prints the command's time and peak memory, and says whether that is within the limit.
fn measure(dir: &Path, args: &str, stdout: Stdio, most: f64) -> bool {
    let started = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_nqueens"));
    let mut child = command.args(args.split(' ')).current_dir(dir).stdout(stdout).spawn().expect("a process");
    let mut megabytes = f64::NAN;
    while let Some(peak) = peak_megabytes(child.id()) {
        megabytes = peak;
        thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait().expect("an exit status").success(), "{args} failed");
    let held = megabytes <= most;
    let (seconds, verdict) = (started.elapsed().as_secs_f64(), if held { "held" } else { "MISSED" });
    println!("{args}: {seconds:.1} s, {megabytes:.0} MB (at most {most}: {verdict})");
    held
}

/// None once the process has ended.
fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    Some(rest.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}
