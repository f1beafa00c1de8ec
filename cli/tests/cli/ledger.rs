//! `export`, `import` and `verify`, and the ledger that a coordinator keeps beside its store.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use nqueens_ledger::RunHeader;
use nqueens_search::{Board, Method, Plan, Tally};
use rustix::process::Signal;
use tempfile::{TempDir, tempdir};

use crate::made_up;
use crate::support::{
    Coordinator, Finished, Process, arg, eventually, nqueens, run, run_on_state, total,
};

/// An unfinished run of n = 28 with a confirmation, an audit due, a conflict and names that need escaping.
const TROUBLED: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../coordinator/tests/fixtures/ledger-1.csv"
);

/// The ledger of a finished count of n = 11 in 20 jobs.
static FINISHED: LazyLock<String> = LazyLock::new(|| {
    let state = count_11();
    run(&["export", "--state", arg(state.path())])
        .ok()
        .to_owned()
        + "\n"
});

fn count_11() -> TempDir {
    let state = tempdir().unwrap();
    assert_eq!(
        run(&["count", "11", "--jobs", "20", "--state", arg(state.path())]).ok(),
        total(11)
    );
    state
}

fn save(dir: &TempDir, ledger: &str) -> PathBuf {
    let path = dir.path().join("ledger.csv");
    fs::write(&path, ledger).unwrap();
    path
}

/// The ledger's lines of jobs, without its header.
fn rows(ledger: &str) -> Vec<&str> {
    ledger
        .lines()
        .filter(|line| line.starts_with(|c: char| c.is_ascii_digit()))
        .collect()
}

/// The ledger without these jobs' lines.
fn without_jobs(ledger: &str, jobs: &[usize]) -> String {
    let rows = rows(ledger);
    let mut rest = ledger.to_owned();
    for &job in jobs {
        rest = rest.replace(&format!("{}\n", rows[job]), "");
    }
    rest
}

/// A state directory whose run has one job, with these counts by different hosts.
fn one_job_run(n: usize, counts: &[u128]) -> TempDir {
    let plan = Plan::with_jobs(Board::full(n).unwrap(), Method::Dfs, 1).unwrap();
    let by_hosts = std::iter::zip(["first", "second"], counts);
    let record = by_hosts
        .map(|(host, &count)| {
            made_up::count_by(
                host,
                Tally {
                    count,
                    balance: None,
                },
            )
        })
        .collect();
    let state = tempdir().unwrap();
    made_up::import(
        state.path(),
        &made_up::ledger(&RunHeader::new(format!("q{n}-test"), &plan), [(0, record)]),
    );
    state
}

/// Runs a coordinator, with no workers, until its runs have ended.
fn run_coordinator(state: &Path) -> Finished {
    run(&[
        "coordinator",
        "--listen",
        "127.0.0.1:0",
        "--state",
        arg(state),
        "--exit-when-done",
    ])
}

/// The ledger file in a state directory, if there is one yet.
fn ledger_beside(state: &Path) -> Option<PathBuf> {
    let mut files = fs::read_dir(state)
        .unwrap()
        .map(|file| file.unwrap().path());
    files.find(|path| path.extension().is_some_and(|extension| extension == "csv"))
}

#[test]
fn a_finished_ledger_verifies() {
    assert!(
        FINISHED
            .lines()
            .find(|line| !line.starts_with('#'))
            .unwrap()
            .starts_with("job,count,")
    );

    let dir = tempdir().unwrap();
    let file = save(&dir, &FINISHED);

    let verified = run(&["verify", arg(&file), "--recount", "5"]);
    assert!(
        verified
            .ok()
            .ends_with(&format!("\ntotal    {}", total(11))),
        "{verified:#?}"
    );

    for line in [
        "published value",
        "mod-8 identity: 2680 + 48 half-turn",
        "recount: 5 of 20 jobs",
    ] {
        assert!(
            verified.ok().contains(&format!("\npassed   {line}")),
            "{verified:#?}"
        );
    }

    let piped =
        Process::spawn(nqueens(&["verify", "-", "--json"]).stdin(File::open(file).unwrap()));
    let report = piped.finish().json();
    assert_eq!(report["verified"], true);
    assert_eq!(report["total"], total(11));
}

#[test]
fn verify_names_each_damaged_line_and_import_refuses_them() {
    let dir = tempdir().unwrap();
    let good = rows(&FINISHED);
    let altered = without_jobs(&FINISHED, &[7]).replace(good[3], &good[3].replacen(',', ",1", 1));
    let file = save(&dir, &format!("{altered}{}\n", good[9]));

    let verified = run(&["verify", arg(&file)]);
    assert_eq!(verified.code, Some(1), "{verified:#?}");

    for fault in [
        "line 17: job 3 is altered",
        "line 33: job 9 is repeated",
        "job 7 is missing",
    ] {
        assert!(verified.stdout.contains(fault), "{verified:#?}");
    }
    assert!(verified.stderr.contains("line 17"));
    assert!(!verified.stdout.contains("\ntotal"));

    let state = dir.path().join("state");
    run(&["import", arg(&file), "--state", arg(&state)]).fails(1, "line 17: job 3");
    assert!(!state.exists());
}

#[test]
fn import_queues_the_gaps_and_nothing_else() {
    let dir = tempdir().unwrap();
    let file = save(&dir, &without_jobs(&FINISHED, &[0, 7, 8, 19]));
    let state = dir.path().join("state");
    let import = ["import", arg(&file), "--state", arg(&state), "--json"];
    assert_eq!(run(&import).json()["jobs"]["pending"], 4);
    assert_eq!(run(&import).json()["created"], false);

    let coordinator = Coordinator::start(&state, &["--exit-when-done"]);
    let worker = coordinator.worker(&["--name", "=gap filler", "--exit-when-done"]);
    assert_eq!(coordinator.process.finish().ok(), total(11));
    worker.finish().ok();

    let exported = run(&["export", "--state", arg(&state)]);
    let filled = rows(exported.ok())
        .into_iter()
        .filter(|row| row.contains(",'%3Dgap%20filler,"));
    assert_eq!(
        filled
            .map(|row| row.split(',').next().unwrap())
            .collect::<Vec<_>>(),
        ["0", "7", "8", "19"]
    );
}

/// The ledger's rows, cut to the columns that format 1 has.
fn old_columns(ledger: &str) -> Vec<String> {
    rows(ledger)
        .iter()
        .map(|row| Vec::from_iter(row.split(',').take(11)).join(","))
        .collect()
}

#[test]
fn import_keeps_the_id_confirmations_conflicts_and_names() {
    let state = tempdir().unwrap();
    assert_eq!(
        run(&["import", TROUBLED, "--state", arg(state.path())]).ok(),
        "q28-3fa9c0112b"
    );

    let exported = run(&["export", "--state", arg(state.path())]);
    let original = fs::read_to_string(TROUBLED);

    assert_eq!(old_columns(exported.ok()), old_columns(&original.unwrap()));

    let status = run(&["status", "--state", arg(state.path()), "--json"]).json();
    let imported = &status["runs"][0];
    assert_eq!(
        [
            &imported["conflicts"]["open"],
            &imported["audits"]["confirmed"]
        ],
        [1, 1]
    );
    assert_eq!(status["shut_out"][0], "=liar, 2");
}

fn time_taken(row: &str) -> &str {
    row.split(',').nth(3).unwrap()
}

#[test]
fn a_run_moves_midway_and_the_same_workers_carry_on() {
    let dir = tempdir().unwrap();
    let old = dir.path().join("old");
    let new = dir.path().join("new");
    let first = Coordinator::start(
        &old,
        &["16", "--method", "dfs", "--jobs", "500", "--lease", "3s"],
    );
    let workers = ["ann", "bob"].map(|name| first.worker(&["--name", name]));
    let status = first.status_when("some results", |status| {
        status["runs"][0]["jobs"]["done"].as_u64() >= Some(100)
    });
    for worker in &workers {
        worker.signal(Signal::STOP);
    }

    // Only the first rows move, so that work is left even if this thread was held up until the end.
    let exported = first.run(&["export"]).ok().to_owned() + "\n";
    let exported = without_jobs(&exported, &Vec::from_iter(250..rows(&exported).len()));
    let before = rows(&exported);
    assert!(before.len() >= 100);

    let address = first.address.clone();
    first.process.end_with(Signal::KILL);
    let imported = run(&["import", arg(&save(&dir, &exported)), "--state", arg(&new)]);
    assert_eq!(imported.ok(), status["runs"][0]["id"]);

    let second = Coordinator::start_at(&address, &new, &["--lease", "3s", "--exit-when-done"]);
    for worker in &workers {
        worker.signal(Signal::CONT);
    }
    assert_eq!(second.process.finish().ok(), total(16));

    let file = ledger_beside(&new).expect("a ledger at the run's end");
    assert_eq!(
        run(&["verify", arg(&file), "--json"]).json()["total"],
        total(16)
    );

    let after = fs::read_to_string(file).unwrap();
    let after = rows(&after);

    // A row may show an audit or a late result in place of the first count, which is then among its others.
    let mut replaced = Vec::new();
    for row in before {
        let job: usize = row.split(',').next().unwrap().parse().unwrap();
        let time = time_taken(row);
        if time_taken(after[job]) != time {
            let is_kept = after[job].contains(&format!("/{time}/"));
            assert!(is_kept, "job {job} has lost its count");
            replaced.push(job);
        }
    }
    assert!(replaced.len() < 20, "counted anew: {replaced:?}");
}

#[test]
fn a_live_coordinator_gives_the_same_ledger_by_every_way() {
    let state = count_11();
    let stopped = run(&["export", "--state", arg(state.path())]);
    let coordinator = Coordinator::start(state.path(), &[]);
    assert_eq!(coordinator.run(&["export", "11"]).ok(), stopped.ok());
    assert_eq!(
        run(&["export", "--state", arg(state.path())]).ok(),
        stopped.ok()
    );
    coordinator.run(&["export", "12"]).fails(1, "12");
}

#[test]
fn an_old_ledger_file_is_written_again_once_its_run_changes() {
    let dir = tempdir().unwrap();
    let state = dir.path().join("state");
    let imported = run(&[
        "import",
        arg(&save(&dir, &without_jobs(&FINISHED, &[5]))),
        "--state",
        arg(&state),
    ]);
    let file = state.join(format!("ledger-{}.csv", imported.ok()));
    File::create(&file)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(3601))
        .unwrap();

    let coordinator = Coordinator::start(&state, &[]);
    coordinator
        .run(&["submit", "11", "--jobs", "20", "--priority", "5"])
        .ok();
    let ledger = eventually("the hourly ledger", || {
        fs::read_to_string(&file)
            .ok()
            .filter(|text| !text.is_empty())
    });
    assert_eq!(rows(&ledger), rows(&without_jobs(&FINISHED, &[5])));
}

#[test]
fn the_message_for_a_damaged_store_leads_to_the_total() {
    let state = count_11();
    let file = ledger_beside(state.path()).expect("a ledger at the run's end");
    for part in fs::read_dir(state.path().join("store"))
        .unwrap()
        .map(|part| part.unwrap().path())
    {
        if part.is_file() {
            fs::write(part, [0xa5; 4096]).unwrap();
        }
    }
    let refused = run(&[
        "coordinator",
        "--listen",
        "127.0.0.1:0",
        "--state",
        arg(state.path()),
    ]);
    refused.fails(1, &format!("nqueens import {} --state ", file.display()));

    let new = tempdir().unwrap();
    run(&["import", arg(&file), "--state", arg(new.path())]).ok();
    assert_eq!(run_coordinator(new.path()).ok(), total(11));
}

#[test]
fn an_imported_conflict_is_settled_and_not_voted_on() {
    let old = one_job_run(8, &[100, 92]);
    let file = save(&old, run(&["export", "--state", arg(old.path())]).ok());
    let verified = run(&["verify", arg(&file)]);
    assert_eq!(verified.code, Some(1), "{verified:#?}");
    assert!(verified.stderr.contains("92 or 100"), "{verified:#?}");

    let new = tempdir().unwrap();
    run(&["import", arg(&file), "--state", arg(new.path())]).ok();
    assert_eq!(run_coordinator(new.path()).ok(), total(8));
}

#[test]
fn a_wrong_total_in_a_well_formed_ledger_fails_every_check() {
    let state = one_job_run(8, &[93]);
    assert_eq!(run_coordinator(state.path()).code, Some(1));

    let verified = run(&[
        "verify",
        arg(&ledger_beside(state.path()).unwrap()),
        "--recount",
        "1",
    ]);
    assert_eq!(verified.code, Some(1));

    for line in [
        "failed   published",
        "failed   mod-8",
        "failed   recount",
        "says 93, and a recount 92",
    ] {
        assert!(verified.stdout.contains(line), "{verified:#?}");
    }
}

#[test]
fn a_difference_from_the_unconfirmed_q29_is_no_failure() {
    let count = total(29).parse::<u128>().unwrap() + 8;
    let finished = run_coordinator(one_job_run(29, &[count]).path());
    assert_eq!(finished.ok(), count.to_string());

    let has_both = |line: &str| line.contains(&count.to_string()) && line.contains(&total(29));
    assert!(finished.stderr.lines().any(has_both), "{finished:#?}");
}

#[test]
fn nothing_waits_hours_for_the_symmetric_counts() {
    let state = one_job_run(32, &[8]);
    assert_eq!(run_coordinator(state.path()).ok(), "8");

    let verified = run(&["verify", arg(&ledger_beside(state.path()).unwrap())]);
    assert!(
        verified.ok().contains("published symmetric"),
        "{verified:#?}"
    );
}

#[test]
fn what_is_no_ledger_gets_one_line() {
    let dir = tempdir().unwrap();
    run(&["verify", arg(&save(&dir, "job,count\n0,92\n"))]).fails(1, "no ledger");
    run(&["verify", arg(&dir.path().join("absent.csv"))]).fails(1, "absent.csv");
    run(&["verify", arg(dir.path())]).fails(1, "cannot read");
    run(&["verify", TROUBLED, "--recount", "-1"]).fails(2, "--recount");
    run(&["export", "--state", arg(&dir.path().join("absent"))]).fails(1, "absent");
}

/// A short count can end while its ledger file is being written. The test repeats to hit that race.
#[test]
fn a_count_leaves_one_ledger_file_and_no_warning() {
    for _ in 0..20 {
        let state = tempdir().unwrap();
        let count = run(&["count", "6", "--quiet", "--state", arg(state.path())]);
        assert_eq!(count.ok(), total(6));
        assert_eq!(count.stderr, "");

        let ledgers = fs::read_dir(state.path())
            .unwrap()
            .filter(|file| file.as_ref().unwrap().path().extension() == Some("csv".as_ref()));
        assert_eq!(ledgers.count(), 1);
    }
}

#[test]
fn import_into_a_directory_ignores_the_variables_of_a_connection() {
    let dir = tempdir().unwrap();
    let ledger = save(&dir, &FINISHED);
    let state = dir.path().join("state");
    let mut import = nqueens(&["import", arg(&ledger)]);
    import.env("NQUEENS_STATE", &state).envs([
        ("NQUEENS_COORDINATOR_FILE", "no-address"),
        ("NQUEENS_TOKEN_FILE", "no-token"),
    ]);
    Process::spawn(&mut import).finish().ok();
    let count = run_on_state(&state, "count 11 --threads 1 --jobs 20");
    assert_eq!(count.ok(), total(11));
    assert_eq!(rows(run_on_state(&state, "export").ok()), rows(&FINISHED));
}
