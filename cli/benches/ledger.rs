//! The time and memory that `verify` and `merge` take for 15 million lines, and `import` and `export` for
//! 5 million. Linux only.
//!
//! `cargo bench --bench ledger [-- --small]`. `--small` is a hundredth of the lines. The exit status is 3 if a
//! target is missed.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use nqueens_ledger::{JobCount, LedgerError, Record, RunHeader, Source, chunks};
use nqueens_search::{Board, Method, Plan, Tally};

/// The memory target of `import` and `export`. It is the same as for a coordinator with as many finished jobs.
const MAX_STORE_MEGABYTES: f64 = 400.0;
/// The memory target of `verify` and `merge`, which stream their input.
const MAX_STREAM_MEGABYTES: f64 = 100.0;

fn main() -> ExitCode {
    let jobs = if std::env::args().any(|arg| arg == "--small") {
        50_000
    } else {
        5_000_000
    };
    let dir = tempfile::tempdir().expect("a directory");
    let dir = dir.path();
    write_ledger(&dir.join("long.csv"), 3 * jobs);
    write_ledger(&dir.join("short.csv"), jobs);

    let is_met = [
        measure(dir, "verify long.csv", MAX_STREAM_MEGABYTES),
        measure(dir, "merge long.csv", MAX_STREAM_MEGABYTES),
        measure(dir, "import short.csv --state state", MAX_STORE_MEGABYTES),
        measure(dir, "export --state state", MAX_STORE_MEGABYTES),
    ];
    if is_met.contains(&false) {
        ExitCode::from(3)
    } else {
        ExitCode::SUCCESS
    }
}

/// Writes a finished run of made-up counts from 500 hosts. One square is blocked, so that there is
/// no published total for the counts to contradict.
fn write_ledger(path: &Path, jobs: u64) {
    let board = Board::full(28)
        .and_then(|board| board.with_blocked(0, 0))
        .expect("a board");
    let header = RunHeader::new(
        "q28-bench",
        &Plan::with_jobs(board, Method::Dfs, jobs).expect("a plan"),
    );
    let sources = Vec::from_iter((0..500).map(source));
    let records = (0..jobs).map(|job| {
        let source = &sources[job as usize % sources.len()];
        Ok((job, made_up_record(job, source)))
    });

    let mut file = File::create(path).expect("a file");
    for chunk in chunks::<LedgerError, _>(&header, records) {
        file.write_all(chunk.expect("lines").as_bytes())
            .expect("room on the disk");
    }
    println!(
        "{jobs} lines take {:.0} MB",
        file.metadata().expect("a size").len() as f64 / 1e6
    );
}

fn made_up_record(job: u64, source: &Arc<Source>) -> Record {
    let tally = Tally {
        count: 500_000_000_000 + u128::from(job),
        balance: None,
    };
    let mut count = JobCount::new(job, tally, 60_000_000, Arc::clone(source));
    count.at = Some(1_800_000_000 + job);
    Record::from_iter([count])
}

fn source(number: u32) -> Arc<Source> {
    Arc::new(Source {
        worker: format!("node{number}"),
        host: format!("node{number}"),
        kernel: "avx512".into(),
        program_version: env!("CARGO_PKG_VERSION").into(),
        processor: "AMD EPYC 9654 96-Core Processor".into(),
        commit: "7e69491f9ebb".into(),
    })
}

/// Prints the command's time and peak memory, and says whether that is within the limit.
fn measure(dir: &Path, args: &str, max_megabytes: f64) -> bool {
    let started = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_nqueens"));
    let mut child = command
        .args(args.split(' '))
        .current_dir(dir)
        .stdout(Stdio::null())
        .spawn()
        .expect("a process");

    let mut megabytes = f64::NAN;
    while let Some(peak) = peak_megabytes(child.id()) {
        megabytes = peak;
        thread::sleep(Duration::from_millis(5));
    }
    assert!(
        child.wait().expect("an exit status").success(),
        "{args} failed"
    );

    let is_met = megabytes <= max_megabytes;
    let seconds = started.elapsed().as_secs_f64();
    let verdict = if is_met { "held" } else { "MISSED" };
    println!("{args}: {seconds:.1} s, {megabytes:.0} MB (at most {max_megabytes}: {verdict})");
    is_met
}

/// The peak resident memory of a process, or `None` once the process has ended.
fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    let kibibytes: f64 = rest.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
