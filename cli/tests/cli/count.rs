//! `nqueens count`: answers, tables and checkpoints.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{
    Coordinator, Process, SLOW_PLAN, arg, logged_jobs, nqueens, run, total, unique,
};

/// Starts a slow count that keeps its checkpoints under `home` and logs each job as JSON.
fn count_under(home: &Path, args: &[&str]) -> Process {
    let mut command = nqueens(&[
        "count",
        "--threads",
        "1",
        "--kernel",
        "portable",
        "--log-format",
        "json",
    ]);
    Process::spawn(
        command
            .args(args)
            .env("XDG_STATE_HOME", home)
            .env("RUST_LOG", "nqueens=debug"),
    )
}

#[test]
fn the_total_stands_alone_on_stdout_and_the_checks_on_stderr() {
    let counted = run(&["count", "8"]);
    assert_eq!(counted.stdout, "92\n");

    let note = &counted.stderr;
    assert!(note.contains("passed"), "{note}");
    assert_eq!(note.lines().count(), 1, "{note}");
    assert!(note.len() < 80, "{note}");

    let quiet = run(&["count", "8", "--quiet"]);
    assert_eq!(quiet.ok(), "92");
    assert_eq!(quiet.stderr, "");
    run(&["-q", "count", "33"]).fails(2, "32");

    let checks = run(&["count", "8", "--json"]).json()["checks"].take();
    assert_eq!(checks[1]["name"], "mod-8 identity", "{checks}");
    assert!(checks[1]["proves"].is_string(), "{checks}");
    assert_eq!(run(&["count", "8", "--unique"]).ok(), "12");
    assert_eq!(run(&["count", "8", "--queen", "0,0"]).ok(), "4");
    assert_eq!(
        run(&[
            "count",
            "11",
            "--audit",
            "100%",
            "--threads",
            "5",
            "--memory",
            "64MiB"
        ])
        .ok(),
        total(11)
    );

    let json = run(&[
        "count", "12", "--method", "dfs", "--jobs", "7", "--unique", "--json",
    ])
    .json();
    assert_eq!(json["total"], total(12));
    assert_eq!(json["unique"], unique(12));
    assert_eq!(json["method"], "dfs");
    assert_eq!(json["jobs"], 7);
}

#[test]
fn a_long_tree_is_announced_even_under_quiet() {
    let tree = Process::start(&["tree", "30", "--threads", "1", "--quiet"]);
    tree.logs("years");
    assert_eq!(tree.end_with(Signal::INT).code, Some(130));
    assert_eq!(run(&["tree", "12", "--threads", "3"]).stderr, "");
}

#[test]
fn a_range_gives_a_table() {
    let table = run(&["count", "1..12"]);
    let rows: Vec<Vec<_>> = table
        .ok()
        .lines()
        .map(|row| row.split_whitespace().collect())
        .collect();
    assert_eq!(rows.len(), 13);
    assert_eq!(rows[0][..], ["n", "total", "unique", "seconds", "c"][..]);

    for (n, row) in rows.iter().enumerate().skip(1) {
        assert_eq!(row[..3], [n.to_string(), total(n), unique(n)]);
    }

    // 8!/92 = 2.1390^8.
    assert_eq!(rows[2][4], "-");
    assert_eq!(rows[8][4], "2.1390");

    let json = run(&["count", "3..=4", "--json"]).json();
    assert!(json[0]["c"].is_null(), "{json}");
    assert_eq!(json[1]["total"], "2", "{json}");
    assert_eq!(json[1]["unique"], "1", "{json}");
}

#[test]
fn a_range_may_start_at_0_and_be_a_b_file() {
    assert_eq!(
        run(&["count", "0..5", "--b-file"]).stdout,
        "0 1\n1 1\n2 0\n3 0\n4 2\n5 10\n"
    );
    assert_eq!(
        run(&["count", "4..5", "--b-file", "--unique"]).stdout,
        "4 1\n5 2\n"
    );

    let json = run(&["count", "0..1", "--json"]).json();
    assert_eq!(json[0]["n"], 0, "{json}");
    assert_eq!(json[0]["total"], "1", "{json}");
    assert!(json[0]["c"].is_null(), "{json}");
    run(&["count", "5", "--b-file"]).fails(2, "range");
}

#[test]
fn symmetric_solutions_are_counted_without_the_total() {
    assert_eq!(
        run(&["count", "20", "--symmetry", "half-turn", "--threads", "3"]).stdout,
        "144620\n"
    );

    let json = run(&["count", "28", "--symmetry", "quarter-turn", "--json"]).json();
    assert_eq!(json["quarter_turn"], "32896", "{json}");
    assert!(json.get("total").is_none(), "{json}");
    assert_eq!(
        run(&["count", "5..7", "--symmetry", "half-turn", "--b-file"]).stdout,
        "5 2\n6 4\n7 8\n"
    );

    let whole = run(&["count", "12", "--json"]).json();
    assert_eq!(whole["half_turn"], "80", "{whole}");
    assert_eq!(whole["quarter_turn"], "8", "{whole}");
    run(&["count", "8", "--symmetry", "half-turn", "--block", "0,0"]).fails(2, "full board");
    run(&["count", "8", "--symmetry", "half-turn", "--unique"]).fails(2, "--unique");
}

#[test]
fn a_lasting_count_resumes_after_ctrl_c_and_a_crash_and_leaves_nothing() {
    let home = tempdir().unwrap();
    let first = count_under(
        home.path(),
        &[&SLOW_PLAN[..], &["--checkpoint-after", "0s"]].concat(),
    );
    first.logs("keeping a checkpoint");
    first.logs("acknowledged");
    let first = first.end_with(Signal::INT);
    assert_eq!(first.code, Some(130));
    assert_eq!(first.stdout, "");
    assert!(first.stderr.contains("same command"), "{first:?}");

    let second = count_under(home.path(), &SLOW_PLAN);
    second.logs("resuming run");
    second.logs("acknowledged");
    let second = second.end_with(Signal::KILL);

    let last = count_under(home.path(), &SLOW_PLAN).finish();
    assert_eq!(last.ok(), total(16));

    let kept = logged_jobs(&(first.stderr + &second.stderr), "acknowledged");
    assert!(
        logged_jobs(&last.stderr, "counted")
            .iter()
            .all(|job| !kept.contains(job))
    );
    assert_eq!(
        fs::read_dir(home.path().join("nqueens")).unwrap().count(),
        0
    );
}

#[test]
fn a_count_goes_on_where_no_checkpoint_can_be_made() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let count = count_under(file.path(), &["12", "--checkpoint-after", "0s"]);
    count.logs("without a checkpoint");
    assert_eq!(count.finish().ok(), total(12));
}

#[test]
fn the_directories_made_for_checkpoints_are_the_user_s_alone() {
    let parent = tempdir().unwrap();
    let home = parent.path().join("state");
    count_under(&home, &["8", "--listen", "127.0.0.1:0"])
        .finish()
        .ok();
    for dir in [&home, &home.join("nqueens")] {
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&dir.metadata().unwrap()) & 0o777,
            0o700
        );
    }
}

#[test]
fn a_short_count_never_touches_the_disk() {
    let home = tempdir().unwrap();
    assert_eq!(
        count_under(home.path(), &["12", "--checkpoint-after", "1h"])
            .finish()
            .ok(),
        total(12)
    );
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

/// Counts n = 9, and returns whether the answer was the stored one. The note on stderr must agree with the log of jobs.
fn is_answer_stored(home: &Path, place: &[&str], more: &[&str]) -> bool {
    let count = count_under(home, &[&["9"], place, more].concat()).finish();
    assert_eq!(count.ok(), total(9));
    let says_so = count.stderr.contains("stored one");
    assert_eq!(says_so, logged_jobs(&count.stderr, "counted").is_empty());
    says_so
}

#[test]
fn a_kept_answer_is_said_to_be_stored_until_fresh_starts_over() {
    let home = tempdir().unwrap();
    let kept = home.path().join("nqueens/q9");
    for place in [&["--state", arg(&kept)][..], &[]] {
        assert_eq!(is_answer_stored(home.path(), place, &[]), place.is_empty());
        assert!(is_answer_stored(home.path(), place, &[]));
        assert!(!is_answer_stored(home.path(), place, &["--fresh"]));
        assert_eq!(kept.exists(), !place.is_empty());
    }
}

#[test]
fn fresh_replaces_an_unfinished_count_in_a_chosen_directory() {
    let state = tempdir().unwrap();
    let unfinished = Coordinator::start(state.path(), &["10", "--method", "dfs"]);
    let old = unfinished.status()["runs"][0]["id"].clone();
    unfinished.process.end_with(Signal::TERM).ok();
    let new = run(&[
        "count",
        "10",
        "--method",
        "join",
        "--fresh",
        "--json",
        "--state",
        arg(state.path()),
    ])
    .json();
    assert_eq!(new["total"], total(10), "{new}");
    assert_ne!(new["run"], old, "{new}");
    assert_eq!(new["method"], "join", "{new}");
}

#[test]
fn other_workers_join_a_count_that_listens() {
    let home = tempdir().unwrap();
    let args = [&SLOW_PLAN[..], &["--listen", "127.0.0.1:0"]].concat();
    let count = Coordinator::listening(count_under(home.path(), &args));
    let token = home.path().join("nqueens/token");
    let guest = crate::support::slow_worker(&[
        "--coordinator",
        &count.address,
        "--token-file",
        arg(&token),
    ])
    .finish();
    guest.ok();
    assert!(!logged_jobs(&guest.stderr, "acknowledged").is_empty());
    assert_eq!(count.process.finish().ok(), total(16));
}
