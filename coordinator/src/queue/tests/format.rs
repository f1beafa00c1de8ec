//! A state directory of each format version is kept in `tests/fixtures`, and must stay readable.

use std::fs;
use std::path::{Path, PathBuf};

use nqueens_proto::status::{Jobs, RunState};
use nqueens_search::Symmetric;

use super::*;
use crate::Source;

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-1")
}

fn on_disk(dir: &Path) -> Rig {
    Rig::with(Store::open(dir).unwrap())
}

/// Leaves a row of every kind, a job in every state and a recount that has not begun.
#[test]
#[ignore = "makes the fixture of a new format version"]
fn make_the_fixture() {
    assert!(!fixture().exists(), "a released fixture never changes");
    let (mut rig, [a, _, b], liar) = (on_disk(&fixture()), fleet(), worker(9, "liar", "c"));
    rig.submit(Submission { audit: Some(1.0), priority: -3, ..submission(28, 40) });
    let leases = [&a, &liar, &a, &a, &a].map(|worker| rig.lease(worker, 1));
    rig.report(&a, &leases[0], 1u128 << 70);
    rig.report(&b, &leases[0], 1u128 << 70);
    rig.report(&liar, &leases[1], 8);
    rig.report(&b, &leases[1], 7);
    rig.event(|queue| queue.settle(&leases[1][0].run, 1, plain(7), 1, &Source::default()));
    rig.report(&a, &leases[2], 20);
    rig.report(&b, &leases[2], 30);
    rig.report(&a, &leases[3], 400);
    rig.event(|queue| queue.set_symmetric("", Symmetric { n: 28, half_turn: 12, quarter_turn: 4 })).unwrap();
    rig.event(|queue| queue.set_paused("", true)).unwrap();
}

#[test]
fn format_1_is_read() {
    let copy = tempfile::tempdir().unwrap();
    fs::create_dir(copy.path().join("store")).unwrap();
    for file in ["format", "store/commits", "store/conf", "store/db"] {
        fs::copy(fixture().join(file), copy.path().join(file)).unwrap();
    }
    let mut rig = on_disk(copy.path());
    assert!(rig.queue.entries("").unwrap().is_none());
    rig.finish_recounts();

    let (run, header, status) = (rig.run(), rig.queue.header("").unwrap(), rig.queue.status());
    assert_eq!((run.n, header.method, run.state, run.priority), (28, Method::Dfs, RunState::Paused, -3));
    assert_eq!(run.jobs, Jobs { total: 40, done: 4, leased: 1, pending: 35 });
    assert_eq!((run.solutions.0, run.core_seconds.round()), ((1 << 70) + 427, 70.0));
    assert_eq!((run.audits.share, run.audits.confirmed, run.audits.open), (1.0, 2, 1));
    assert_eq!((run.conflicts.open, run.conflicts.settled, run.history.jobs), (1, 1, vec![7]));
    assert_eq!(header.symmetric, Some(Symmetric { n: 28, half_turn: 12, quarter_turn: 4 }));
    assert_eq!(header.shut_out, ["liar"]);
    let workers: Vec<_> =
        status.workers.iter().map(|worker| (worker.host.as_str(), worker.jobs_done)).collect();
    assert_eq!(workers, [("a", 3), ("b", 3)]);

    let brief = |entry: Entry| {
        let second = entry.confirmed_by.map(|source| source.host);
        (entry.count, entry.source.host, second, entry.audit_due, entry.rival.map(|(count, _)| count))
    };
    let expected = [
        (1 << 70, "a".into(), Some("b".into()), false, None),
        (7, String::new(), Some("b".into()), false, None),
        (20, "a".into(), None, false, Some(30)),
        (400, "a".into(), None, true, None),
    ];
    assert_eq!(rig.ledger().into_iter().map(brief).collect::<Vec<_>>(), expected);
}
