//! `merge`, and `verify --recount`, with which a referee checks someone else's ledger.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use nqueens_ledger::{JobCount, Ledger, Record, RunHeader};
use rustix::process::Signal;
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::made_up;
use crate::support::{Coordinator, Finished, Process, arg, logged_jobs, nqueens, run, total};

/// A finished count, from which a test derives partial or altered ledgers.
struct Counted {
    dir: TempDir,
    header: RunHeader,
    records: Vec<(u64, Record)>,
}

impl Counted {
    fn new(args: &[&str]) -> Self {
        let dir = tempdir().unwrap();
        let outcome =
            run(&[&["count", "--json", "--state", arg(dir.path())], args].concat()).json();
        let id = outcome["run"].as_str().unwrap();
        let file = File::open(dir.path().join(format!("ledger-{id}.csv"))).unwrap();

        let mut ledger = Ledger::read(file).unwrap();
        let records = ledger.records().unwrap().map(Result::unwrap).collect();
        Self {
            dir,
            header: ledger.header().clone(),
            records,
        }
    }

    /// Writes a ledger as if the host `site` had counted. `keep` chooses the jobs, and may alter their counts.
    fn at_site(&self, site: &str, keep: impl Fn(u64, &mut JobCount) -> bool) -> PathBuf {
        let mut records = Vec::new();
        for (job, record) in &self.records {
            let mut count = made_up::count_by(site, record.counts()[0].tally);
            if keep(*job, &mut count) {
                records.push((*job, Record::from_iter([count])));
            }
        }

        let header = RunHeader {
            id: site.into(),
            ..self.header.clone()
        };
        self.save(site, &made_up::ledger(&header, records))
    }

    fn save(&self, name: &str, text: &str) -> PathBuf {
        let path = self.dir.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    /// Does what `merge` advises: imports the merged ledger and counts the rest. Returns the total.
    fn carry_on(&self, merged: &str) -> String {
        let state = tempdir().unwrap();
        run(&[
            "import",
            arg(&self.save("merged", merged)),
            "--state",
            arg(state.path()),
        ])
        .ok();
        let coordinator = Coordinator::start(state.path(), &["--exit-when-done", "--lease", "1s"]);
        let _worker = coordinator.worker(&["--exit-when-done"]);
        coordinator.process.finish().ok().into()
    }
}

fn stars() -> Counted {
    Counted::new(&["12", "--method", "stars", "--jobs", "12"])
}

#[test]
fn parts_merge_to_a_ledger_that_verifies_and_what_is_missing_is_counted() {
    let count = stars();
    let [east, west] = [("east", 0..7), ("west", 5..12)]
        .map(|(site, jobs)| count.at_site(site, |job, _| jobs.contains(&job)));
    let merged =
        Process::spawn(nqueens(&["merge", arg(&east), "-"]).stdin(File::open(west).unwrap()))
            .finish();
    assert!(merged.stderr.contains("2 confirmed"), "{merged:#?}");
    assert!(merged.stderr.contains("Checks passed"), "{merged:#?}");

    let report = run(&[
        "verify",
        arg(&count.save("all", merged.ok())),
        "--recount",
        "12",
        "--json",
    ])
    .json();
    assert_eq!(report["total"], total(12));
    assert_eq!(report["confirmed"], 2);

    let part = run(&["merge", arg(&east)]);
    assert!(part.stderr.contains("7 to 11"), "{part:#?}");
    assert_eq!(count.carry_on(part.ok()), total(12));
}

#[test]
fn a_conflict_or_a_class_that_fails_is_status_1_and_the_advice_leads_to_the_total() {
    let count = stars();
    let sound = count.at_site("east", |_, _| true);
    let faulty = count.at_site("west", |job, count| {
        count.tally.count += 8 * u128::from(job == 11);
        count.tally.balance = count
            .tally
            .balance
            .map(|balance| balance ^ u64::from(job == 11));
        true
    });
    for (files, cause) in [
        (&[&sound, &faulty][..], "job 11 has an open conflict"),
        (&[&faulty], "(class "),
    ] {
        let merged = Process::spawn(nqueens(&["merge"]).args(files)).finish();
        assert_eq!(merged.code, Some(1), "{merged:#?}");
        assert!(merged.stderr.contains(cause), "{merged:#?}");
        assert!(
            merged.last_log_line().contains("`nqueens import MERGED"),
            "{merged:#?}"
        );
        assert_eq!(count.carry_on(&merged.stdout), total(12));
    }

    let conflict = count.save(
        "conflict",
        &run(&["merge", arg(&sound), arg(&faulty)]).stdout,
    );
    assert!(
        run(&["explain", arg(&conflict), "--job", "11"])
            .ok()
            .contains("in conflict")
    );

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let unread = nqueens(&["merge", arg(&sound), arg(&faulty)])
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!(
        unread.status.code(),
        Some(1),
        "a closed pipe hides no conflict"
    );
}

#[test]
fn merge_writes_nothing_when_it_refuses() {
    let count = stars();
    let other = Counted::new(&["11", "--jobs", "12"]);
    let good = count.at_site("east", |_, _| true);
    let altered = count.save(
        "altered",
        &fs::read_to_string(&good).unwrap().replace("\n3,", "\n3,1"),
    );
    run(&["merge", arg(&good), arg(&altered)]).fails(1, "job 3 is altered");
    run(&[
        "merge",
        arg(&good),
        arg(&other.at_site("west", |_, _| true)),
    ])
    .fails(1, "11, not 12");
    run(&["merge", arg(&good), "absent.csv"]).fails(1, "absent.csv");
    run(&["merge", arg(&good), arg(tempdir().unwrap().path())]).fails(1, "state directory");
    run(&["merge", arg(&count.save("emptied", "")), arg(&good)]).fails(1, "empty");
    run(&["merge", "-", "-"]).fails(2, "stdin");
}

fn verify(file: &Path, args: &[&str]) -> Finished {
    run(&[&["verify", arg(file)], args].concat())
}

/// The `recount` field of `verify --json` with these options.
fn recount_report(file: &Path, args: &[&str]) -> serde_json::Value {
    let report = verify(file, &[args, &["--json", "--kernel", "portable"]].concat()).json();
    report["recount"].clone()
}

#[test]
fn a_referee_chooses_the_jobs_and_is_told_what_was_tested() {
    let count = stars();
    let file = count.at_site("east", |_, _| true);
    Process::spawn(Command::new("gzip").arg(&file))
        .finish()
        .ok();
    let file = file.with_extension("gz");

    assert!(verify(&file, &[]).ok().contains("no count"));

    let named = recount_report(&file, &["--job", "7,2", "--job", "3"]);
    assert_eq!(named["jobs"], json!([2, 3, 7]));
    assert_eq!(named["kernel"], "portable");

    let version = run(&["--version"]).stdout;
    assert!(
        named["commit"] == "unknown"
            || version.contains(&format!("{:.7}", named["commit"].as_str().unwrap()))
    );
    assert_ne!(
        recount_report(&file, &["--recount", "6"])["jobs"],
        recount_report(&file, &["--recount", "6", "--seed", "mine"])["jobs"]
    );
    assert!(
        verify(&file, &["--job", "1,2,3,5"])
            .ok()
            .contains("jobs 1-3, 5\n")
    );

    verify(&file, &["--job", "12"]).fails(1, "0 to 11");
    verify(&file, &["--seed", "mine"]).fails(2, "--recount");
}

#[test]
fn the_kept_ledger_of_q25_verifies_and_its_jobs_still_count_the_same() {
    let ledger = concat!(env!("CARGO_MANIFEST_DIR"), "/../ledgers/q25.csv.gz");
    // The quickest of its jobs.
    let report = run(&["verify", ledger, "--job", "6571", "--json"]).json();
    assert_eq!(report["total"], total(25));
    assert_eq!(report["recount"]["jobs"], json!([6571]));

    let hash = report["hash"].as_str().unwrap();
    assert!(
        include_str!("../../../ledgers/README.md").contains(&format!("`{hash}`")),
        "{hash}"
    );
}

#[test]
fn a_coordinator_counts_a_named_job_again() {
    let count = Counted::new(&["10", "--jobs", "5"]);
    let wrong = count.at_site("east", |job, count| {
        count.tally.count += 8 * u128::from(job == 3);
        true
    });
    assert!(
        run(&["verify", arg(&wrong), "--job", "3"])
            .stderr
            .contains("job 3 is wrong")
    );

    let state = tempdir().unwrap();
    run(&["import", arg(&wrong), "--state", arg(state.path())]).ok();
    let coordinator = Coordinator::start(state.path(), &[]);
    coordinator
        .run(&["recount", "10", "--job", "3,5"])
        .fails(1, "0 to 4");
    coordinator
        .run(&["recount", "10", "--job", "3", "--host", "east"])
        .fails(2, "--job");
    assert_eq!(
        coordinator
            .run(&["recount", "10", "--job", "3,1", "--job", "3", "--json"])
            .json()["jobs"],
        2
    );
    assert_eq!(coordinator.status()["runs"][0]["rechecks"], 2);

    let _worker = coordinator.worker(&[]);
    assert_eq!(coordinator.run(&["wait"]).ok(), total(10));
}

/// Starts a slow recount that keeps its checkpoint under `home` and logs each job as JSON.
fn start_recount(home: &Path, file: &Path) -> Process {
    let mut verify = nqueens(&["verify", arg(file), "--recount", "200", "--json"]);
    verify
        .args([
            "--threads",
            "1",
            "--kernel",
            "portable",
            "--log-format",
            "json",
        ])
        .env("RUST_LOG", "nqueens=debug")
        .env("XDG_STATE_HOME", home);
    Process::spawn(&mut verify)
}

#[test]
fn an_interrupted_recount_reports_what_it_has_and_resumes() {
    let count = Counted::new(&["16", "--method", "dfs", "--jobs", "200"]);
    let file = count.at_site("east", |_, _| true);
    let home = tempdir().unwrap();

    let first = start_recount(home.path(), &file);
    first.logs(r#""message":"counted""#);
    let first = first.end_with(Signal::INT);
    let report = serde_json::from_str::<serde_json::Value>(&first.stdout).unwrap();
    let done = logged_jobs(&first.stderr, "counted");
    assert_eq!(first.code, Some(130));
    assert_eq!(report["verified"], false);
    assert_eq!(report["total"], json!(null));
    assert_eq!(report["recount"]["jobs"], json!(done));

    // A recount of other jobs does not use the interrupted recount's checkpoint.
    for _ in 0..2 {
        let mut other = nqueens(&[
            "verify",
            arg(&file),
            "--job",
            &done[0].to_string(),
            "--kernel",
            "portable",
        ]);
        let other = Process::spawn(
            other
                .env("XDG_STATE_HOME", home.path())
                .env("RUST_LOG", "nqueens=debug"),
        )
        .finish();
        assert!(other.stderr.contains("counted job="), "{other:#?}");
        assert!(!other.stderr.contains("resuming"), "{other:#?}");
    }

    // The checkpoint holds this machine's own counts, so it still exposes a line that was forged since.
    let forged = count.at_site("forged", |job, count| {
        count.tally.count += 8 * u128::from(job == done[0]);
        true
    });
    let second = start_recount(home.path(), &forged).finish();
    assert_eq!(second.code, Some(1), "{second:#?}");
    assert!(second.stdout.contains("199 agree, 1 differ"), "{second:#?}");
    assert_eq!(
        logged_jobs(&second.stderr, "counted").len(),
        200 - done.len()
    );
    assert_eq!(
        fs::read_dir(home.path().join("nqueens")).unwrap().count(),
        0
    );
}
