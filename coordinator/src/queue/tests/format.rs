//! A state directory of each format version is kept in `tests/fixtures`, and must stay readable.

use std::fs;
use std::path::{Path, PathBuf};

use nqueens_ledger::RunState;
use nqueens_proto::status::Jobs;
use nqueens_search::Symmetric;

use super::*;
use crate::store::planted;

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-1")
}

fn on_disk(dir: &Path) -> Rig {
    Rig::with(Store::open(dir).unwrap())
}

fn copy_of_fixture() -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    fs::create_dir(copy.path().join("store")).unwrap();
    for file in ["format", "store/commits", "store/conf", "store/db"] {
        fs::copy(fixture().join(file), copy.path().join(file)).unwrap();
    }
    copy
}

/// Each count of a record, with its host.
fn counts(record: &Record) -> Vec<String> {
    record
        .counts()
        .iter()
        .map(|count| format!("{} by {}", count.tally.count, count.host()))
        .collect()
}

/// Opens and migrates a state directory, and returns its ledger.
fn migrated(dir: &Path) -> String {
    on_disk(dir).export("")
}

#[test]
fn format_1_is_read() {
    let copy = copy_of_fixture();
    let mut rig = on_disk(copy.path());
    rig.sweep();

    let run = rig.run();
    let header = rig.queue.header("").unwrap();
    let status = rig.queue.status();
    assert_eq!(
        (run.n, header.method, run.state, run.priority),
        (28, Method::Dfs, RunState::Paused, -3)
    );
    assert_eq!(
        run.jobs,
        Jobs {
            total: 40,
            done: 4,
            leased: 1,
            pending: 35
        }
    );
    assert_eq!(
        (run.solutions.0, run.core_seconds.round()),
        ((1 << 70) + 427, 70.0)
    );
    assert_eq!(
        (run.audits.share, run.audits.confirmed, run.audits.open),
        (1.0, 2, 1)
    );
    assert_eq!(
        (run.conflicts.open, run.conflicts.settled, run.history.jobs),
        (1, 1, vec![7])
    );
    assert_eq!(
        header.symmetric,
        Some(Symmetric {
            n: 28,
            half_turn: 12,
            quarter_turn: 4
        })
    );
    assert_eq!(status.shut_out, ["liar"]);

    let expected = [
        &["1180591620717411303424 by a", "1180591620717411303424 by b"][..],
        &["7 by ", "7 by b"],
        &["20 by a", "30 by b"],
        &["400 by a"],
    ];
    assert_eq!(Vec::from_iter(rig.ledger().iter().map(counts)), expected);
}

#[test]
fn a_migration_that_fails_at_any_step_is_done_again() {
    let expected = migrated(copy_of_fixture().path());
    for steps in (0..).step_by(3) {
        let copy = copy_of_fixture();
        let store = Arc::new(Store::open(copy.path()).unwrap());
        planted::fail_after(steps);
        drop(Queue::load(store, &Config::default(), Duration::ZERO, 0));
        let has_failed = planted::cancel_fault();
        assert_eq!(
            without_doubt_ids(&migrated(copy.path())),
            without_doubt_ids(&expected),
            "after {steps} steps"
        );
        if !has_failed {
            assert!(steps > 10);
            return;
        }
    }
}

/// Leaves out the lines that differ between migrations, because an unfinished recount gets a random
/// id.
fn without_doubt_ids(ledger: &str) -> Vec<&str> {
    ledger
        .lines()
        .filter(|line| !line.starts_with("# doubt") && !line.starts_with("# check"))
        .collect()
}
