//! `--state DIR`: which coordinator it reaches, what it changes, and what happens when it cannot be written.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use nqueens_ledger::RunHeader;
use nqueens_search::{Board, Method, Plan};
use rustix::process::Signal;
use tempfile::{TempDir, tempdir};

use crate::made_up;
use crate::support::{Coordinator, Finished, Process, arg, eventually, nqueens, run, total};

fn start_on(state: &Path, args: &[&str]) -> Process {
    Process::spawn(nqueens(args).args(["--state", arg(state)]))
}

fn run_on(state: &Path, args: &[&str]) -> Finished {
    start_on(state, args).finish()
}

fn shell(script: &str, args: &[&str]) -> Finished {
    Process::spawn(
        Command::new("/bin/sh")
            .args(["-c", script, "sh"])
            .args(args),
    )
    .finish()
}

/// The contents and modification time of everything below a directory.
fn snapshot(dir: &Path) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        let modified = path.metadata().unwrap().modified().unwrap();
        if path.is_dir() {
            files.extend(snapshot(&path));
        }
        let bytes = fs::read(&path).unwrap_or_default();
        files.insert(path, (bytes, modified));
    }
    files
}

/// The directory of a finished count, and its ledger file.
fn counted(args: &[&str]) -> (TempDir, PathBuf) {
    let state = tempdir().unwrap();
    let counted = run_on(state.path(), &[&["count", "--json"], args].concat()).json();
    let ledger = state
        .path()
        .join(format!("ledger-{}.csv", counted["run"].as_str().unwrap()));
    (state, ledger)
}

fn job_lines(ledger: &str) -> usize {
    ledger
        .lines()
        .filter(|line| line.starts_with(char::is_numeric))
        .count()
}

#[test]
fn a_coordinator_on_the_old_port_of_a_directory_is_not_taken_for_its_own() {
    let mine = tempdir().unwrap();
    let other = tempdir().unwrap();
    let first = Coordinator::start(mine.path(), &["9"]);
    assert_eq!(first.status()["runs"][0]["n"], 9);

    let Coordinator { process, address } = first;
    process.end_with(Signal::KILL);
    let stranger = Coordinator::start_at(&address, other.path(), &["9", "--queen", "0,3"]);
    let waiter = start_on(mine.path(), &["wait"]);
    for steer in [["cancel", "9"], ["submit", "8"]] {
        run_on(mine.path(), &steer).fails(1, "no coordinator");
    }

    let _worker = stranger.worker(&[]);
    assert_ne!(stranger.run(&["wait"]).ok(), total(9));
    waiter.logs("still waiting");

    let back = Coordinator::start(mine.path(), &[]);
    let _worker = back.worker(&[]);
    assert_eq!(waiter.finish().ok(), total(9));

    // As from another machine, where the same loopback port is another coordinator's.
    fs::remove_file(mine.path().join("socket")).unwrap();
    fs::write(mine.path().join("address"), &address).unwrap();
    for command in [&["wait"][..], &["status"], &["export"], &["submit", "8"]] {
        run_on(mine.path(), command).fails(1, "does not hold");
    }
    assert_eq!(stranger.status()["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_copy_of_a_live_directory_does_not_reach_its_coordinator() {
    let live = tempdir().unwrap();
    let copy = tempdir().unwrap();
    let coordinator = Coordinator::start(live.path(), &["9"]);
    coordinator.status_when("the run", |status| status["runs"][0]["n"] == 9);
    shell(
        r#"cp -a "$1/." "$2""#,
        &[arg(live.path()), arg(copy.path())],
    )
    .ok();
    run_on(copy.path(), &["cancel", "9"]).fails(1, "no coordinator");

    // Nor does it while some other process holds the copy's lock.
    let lock = File::open(copy.path().join("format")).unwrap();
    lock.lock().unwrap();
    run_on(copy.path(), &["cancel", "9"]).fails(1, "cannot be reached");
    assert_eq!(coordinator.status()["runs"][0]["state"], "running");
}

fn run_with_tmpdir(state: &Path, tmpdir: &Path, command: &str) -> Finished {
    let mut command = nqueens(&[command, "--state", arg(state)]);
    Process::spawn(command.env("TMPDIR", tmpdir)).finish()
}

#[test]
fn reading_a_directory_changes_nothing_and_leaves_nothing() {
    let (state, ledger) = counted(&["10"]);
    let scratch = tempdir().unwrap();
    shell(r#"chmod -R a-w "$1""#, &[arg(state.path())]).ok();
    let before = snapshot(state.path());
    let no_room = scratch.path().join("absent");
    for tmpdir in [scratch.path()]
        .into_iter()
        .chain(cfg!(target_os = "linux").then_some(&*no_room))
    {
        assert!(
            run_with_tmpdir(state.path(), tmpdir, "status")
                .ok()
                .contains(&total(10))
        );
        assert_eq!(
            run_with_tmpdir(state.path(), tmpdir, "wait").ok(),
            total(10)
        );
        assert_eq!(
            run_with_tmpdir(state.path(), tmpdir, "export").stdout,
            fs::read_to_string(&ledger).unwrap()
        );
    }
    assert!(snapshot(state.path()) == before);
    assert!(snapshot(scratch.path()).is_empty());
    shell(r#"chmod -R u+w "$1""#, &[arg(state.path())]).ok();
}

#[test]
fn a_ledger_that_cannot_be_written_is_a_problem_and_at_the_end_a_failure() {
    let (state, ledger) = counted(&["8"]);
    fs::remove_file(&ledger).unwrap();
    fs::create_dir(&ledger).unwrap();
    let coordinator = Coordinator::start(state.path(), &[]);
    let status = coordinator.status_when("a problem", |status| status["problems"][0].is_object());
    assert!(
        status["problems"][0]["what"]
            .as_str()
            .unwrap()
            .contains("cannot be written"),
        "{status}"
    );
    assert!(
        coordinator
            .get("/metrics")
            .contains("\nnqueens_failed_backups 1\n")
    );

    let stopped = coordinator.process.end_with(Signal::TERM);
    let until_done = Coordinator::start(state.path(), &["--exit-when-done"])
        .process
        .finish();
    for failed in [stopped, until_done, run_on(state.path(), &["count", "8"])] {
        assert_eq!(failed.code, Some(1), "{failed:?}");
        assert_eq!(failed.stdout, "", "{failed:?}");
        assert!(failed.last_log_line().contains(arg(&ledger)), "{failed:?}");
    }

    fs::remove_dir(&ledger).unwrap();
    assert_eq!(run_on(state.path(), &["count", "8"]).ok(), "92");
    run(&["verify", arg(&ledger)]).ok();
}

#[test]
fn a_clean_stop_leaves_every_result_in_the_ledger_file() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(
        state.path(),
        &["21", "--method", "dfs", "--jobs", "100000000"],
    );
    let _worker = coordinator.worker(&[]);
    let status = coordinator.status_when("results", |status| {
        status["runs"][0]["jobs"]["done"].as_u64() > Some(0)
    });
    coordinator.process.end_with(Signal::TERM).ok();
    let file = state.path().join(format!(
        "ledger-{}.csv",
        status["runs"][0]["id"].as_str().unwrap()
    ));
    assert!(fs::read_to_string(file).unwrap() == run_on(state.path(), &["export"]).stdout);
}

#[test]
fn a_doubt_reaches_the_ledger_file_at_once_and_takes_no_line_from_it() {
    let (state, ledger) = counted(&["9", "--jobs", "5", "--kernel", "portable"]);
    assert_eq!(job_lines(&fs::read_to_string(&ledger).unwrap()), 5);

    let coordinator = Coordinator::start(state.path(), &[]);
    coordinator
        .run(&["recount", "9", "--kernel", "portable"])
        .ok();
    let text = eventually("the doubt", || {
        fs::read_to_string(&ledger)
            .ok()
            .filter(|text| text.contains("# doubt:"))
    });
    assert_eq!(job_lines(&text), 5);
    assert_eq!(text.matches(",doubted,").count(), 5);
}

#[test]
fn a_limit_on_the_size_of_files_gets_a_message() {
    let state = tempdir().unwrap();
    let count = [
        env!("CARGO_BIN_EXE_nqueens"),
        "count",
        "13",
        "--jobs",
        "3000",
        "--state",
        arg(state.path()),
    ];
    let limited = shell(r#"ulimit -f 20; exec "$@""#, &count);
    assert_eq!(limited.code, Some(1), "{limited:#?}");
    assert!(
        limited.last_log_line().contains(arg(state.path())),
        "{limited:#?}"
    );
    assert_eq!(run(&count[1..]).ok(), total(13));
}

#[test]
fn a_count_that_is_shut_out_ends_with_advice_that_works() {
    let state = tempdir().unwrap();
    let name = gethostname::gethostname().into_string().unwrap();
    let mut header = RunHeader::new(
        "q8-test",
        &Plan::with_jobs(Board::full(8).unwrap(), Method::Dfs, 2).unwrap(),
    );
    header.policy.shut_out(&name);
    made_up::import(state.path(), &made_up::ledger(&header, []));
    let advice = format!("`nqueens readmit {name} --state {}`", arg(state.path()));
    for more in [&[][..], &["--fresh"]] {
        let count = run_on(state.path(), &[&["count", "8"], more].concat());
        assert_eq!(count.code, Some(1), "{count:#?}");
        assert!(count.last_log_line().contains(&advice), "{count:#?}");
    }

    let open = Process::start(&[
        "count",
        "8",
        "--listen",
        "127.0.0.1:0",
        "--state",
        arg(state.path()),
    ]);
    open.logs("waiting a minute");
    open.end_with(Signal::TERM);
    run_on(state.path(), &["readmit", &name]).ok();
    assert_eq!(run_on(state.path(), &["count", "8"]).ok(), "92");
}

/// Counts n = 9, and returns whether the answer came from a checkpoint under `home`.
fn is_answer_stored(home: &Path, args: &[&str]) -> bool {
    let mut count = nqueens(&["count", "9"]);
    let count = Process::spawn(count.args(args).env("XDG_STATE_HOME", home)).finish();
    assert_eq!(count.ok(), total(9));
    count.stderr.contains("stored one")
}

#[test]
fn an_automatic_checkpoint_is_found_by_its_plan() {
    let home = tempdir().unwrap();

    let plain = home.path().join("nqueens/q9");
    let plan = run_on(&plain, &["count", "9", "--json"]).json();
    let method = plan["method"].as_str().unwrap();
    let jobs = plan["jobs"].to_string();
    assert!(is_answer_stored(home.path(), &["--method", method]));
    assert!(is_answer_stored(home.path(), &["--jobs", &jobs]));
    assert!(!is_answer_stored(home.path(), &["--method", "dfs"]));

    let spelled_out = home.path().join(format!("nqueens/q9-{method}-j{jobs}"));
    fs::rename(&plain, &spelled_out).unwrap();
    assert!(is_answer_stored(home.path(), &[]));
    assert!(!is_answer_stored(home.path(), &["--fresh"]));
    assert!(!spelled_out.exists());

    run_on(
        &home.path().join("nqueens/q9-dfs"),
        &["count", "9", "--method", "dfs"],
    )
    .ok();
    assert!(!is_answer_stored(home.path(), &[]), "another plan");
}
