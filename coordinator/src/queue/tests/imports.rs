use std::path::Path;

use super::*;
use crate::ledger::Record;
use crate::{RunHeader, Source, restore_records};

fn by(name: &str) -> Source {
    Source {
        worker: name.into(),
        host: name.into(),
        kernel: "portable".into(),
        program_version: "1.0".into(),
    }
}

/// Imports a run of three jobs: one by `bad`, one by `good`, and one by both.
fn import(dir: &Path, id: &str, shut_out: &[&str]) {
    let shut_out = shut_out.iter().map(|name| name.to_string()).collect();
    let header = RunHeader { id: id.into(), shut_out, ..Rig::new(3, 0.0).queue.header("").unwrap() };
    let records = [
        Record::new(plain(8), 1, by("bad")),
        Record::new(plain(7), 1, by("good")),
        Record { confirmed_by: Some(by("good")), ..Record::new(plain(7), 1, by("bad")) },
    ];
    restore_records::<Error>(dir, &header, None, (0..).zip(records).map(Ok)).unwrap();
}

#[test]
fn no_order_of_imports_brings_back_the_results_of_a_name_that_is_shut_out() {
    for (first, second) in [(&["bad"][..], &[][..]), (&[], &["bad"])] {
        let dir = tempfile::tempdir().unwrap();
        import(dir.path(), "first", first);
        import(dir.path(), "second", second);
        let status = Rig::with(Store::open(dir.path()).unwrap()).queue.status();
        assert_eq!(status.shut_out, ["bad"]);
        let brief = |run: &Run| (run.total, run.solutions.0, run.jobs.pending, run.audits.open);
        assert_eq!(status.runs.iter().map(|run| brief(run)).collect::<Vec<_>>(), [(None, 14, 1, 1); 2]);
    }
}
