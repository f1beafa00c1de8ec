//! The stores and ledgers of every release still open with nothing lost, and their runs end with the right totals.
//! `coordinator/tests/fixtures/README.md` says what each fixture holds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{Coordinator, arg, run, total};

const STARS_16: [&str; 5] = ["16", "--method", "stars", "--jobs", "40"];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../coordinator/tests/fixtures")
        .join(name)
}

fn copy_of(name: &str) -> TempDir {
    let copy = tempdir().unwrap();
    let copied = Command::new("cp")
        .arg("-R")
        .arg(fixture(name).join("."))
        .arg(copy.path())
        .status();
    assert!(copied.unwrap().success());
    copy
}

fn imported(ledger: &str) -> TempDir {
    let state = tempdir().unwrap();
    run(&[
        "import",
        arg(&fixture(ledger)),
        "--state",
        arg(state.path()),
    ])
    .ok();
    state
}

fn status(state: &TempDir) -> Value {
    run(&["status", "--json", "--state", arg(state.path())]).json()
}

/// Lets a sound host finish every run. Returns the totals, a line each.
fn finish(state: &TempDir) -> String {
    let coordinator = Coordinator::start(state.path(), &["--lease", "1s", "--exit-when-done"]);
    let _worker = coordinator.worker(&["--host", "sound"]);
    coordinator.run(&["resume", "16"]);
    coordinator.process.finish().ok().to_owned()
}

/// Counts shards 1/3 and 3/3 of Q(16), merges them with the directory's shard 2/3, and returns the total.
fn total_with_the_other_shards(state: &TempDir) -> String {
    let others = tempdir().unwrap();
    let own = others.path().join("2.csv");
    fs::write(
        &own,
        run(&["export", "16", "--state", arg(state.path())]).ok(),
    )
    .unwrap();
    let [first, last] = ["1", "3"].map(|index| {
        let shard = format!("{index}/3");
        let dir = others.path().join(index);
        let count = run(&[
            &["count", "--json", "--shard", &shard, "--state", arg(&dir)],
            &STARS_16[..],
        ]
        .concat());
        count.json()["ledger"].as_str().unwrap().to_owned()
    });
    let merged = others.path().join("merged.csv");
    fs::write(&merged, run(&["merge", &first, arg(&own), &last]).ok()).unwrap();
    run(&["verify", arg(&merged), "--json"]).json()["total"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[track_caller]
fn assert_has_the_open_conflict(status: &Value, run: &Value) {
    assert_eq!(status["shut_out"], json!(["liar"]));
    assert_eq!(run["priority"], json!(2));
    assert_eq!(run["solutions"], json!("3780146"));
    assert_eq!(run["jobs"]["done"], json!(11));
    assert_eq!(run["conflicts"]["open"], json!(1));
    assert_eq!(
        run["audits"],
        json!({ "share": 1.0, "confirmed": 5, "open": 5 })
    );
    assert_eq!(run["total"], Value::Null);
}

#[test]
fn a_store_of_format_2_with_a_conflict_and_a_name_that_is_shut_out() {
    let state = copy_of("state-2-conflict");
    let status = status(&state);
    let [finished, open] = [0, 1].map(|place| &status["runs"][place]);
    assert_eq!(finished["state"], json!("done"));
    assert_eq!(finished["total"], json!(total(15)));
    assert_eq!(finished["ended_at"], 1_798_594_639);
    assert!(
        status["problems"].to_string().contains("job 3 by alice"),
        "{status:#}"
    );
    assert_has_the_open_conflict(&status, open);
    assert_eq!(open["jobs"]["leased"], json!(2));
    assert_eq!(open["conflicts"]["settled"], json!(1));
    assert_eq!(finish(&state), format!("{}\n{}", total(15), total(16)));
}

#[test]
fn a_store_of_format_2_with_a_shard_and_a_recount_under_way() {
    let state = copy_of("state-2-review");
    let status = status(&state);
    let shard = &status["runs"][0];
    assert_eq!(shard["state"], json!("paused"));
    assert_eq!(shard["shard"]["first_job"], json!(13));
    assert_eq!(
        shard["jobs"],
        json!({ "total": 13, "done": 5, "leased": 1, "pending": 7 })
    );
    assert_eq!(status["runs"][1]["jobs"]["leased"], 3);

    let coordinator = Coordinator::start(state.path(), &[]);
    let doubted = coordinator.worker(&["--host", "bad"]);
    doubted.logs("shut out");
    drop((doubted, coordinator));
    assert_eq!(finish(&state), "353704");
    assert_eq!(total_with_the_other_shards(&state), total(16));
}

#[test]
fn a_ledger_of_format_2() {
    let state = imported("ledger-2.csv");
    let status = status(&state);
    assert_has_the_open_conflict(&status, &status["runs"][0]);
    assert_eq!(finish(&state), total(16));
}

#[test]
fn a_shard_ledger_of_format_2() {
    let state = imported("ledger-2-shard.csv");
    assert_eq!(
        status(&state)["runs"][0]["jobs"],
        json!({ "total": 13, "done": 5, "leased": 0, "pending": 8 })
    );
    assert_eq!(finish(&state), "");
    assert_eq!(total_with_the_other_shards(&state), total(16));
}

#[track_caller]
fn assert_has_the_replaced_miscounts(run: &Value) {
    assert_eq!(run["total"], total(15));
    assert_eq!(run["counts"], 102);
    assert_eq!(run["conflicts"], json!({ "open": 0, "settled": 23 }));
    assert_eq!(
        run["host_checks"],
        json!([{ "host": "liar", "jobs": 30, "checked": 30, "differ": 23 }])
    );
}

#[track_caller]
fn assert_has_the_doubted_shards(run: &Value) {
    assert_eq!(run["shard"]["name"], "1+3/3");
    assert_eq!(run["priority"], 2);
    assert_eq!(
        run["jobs"],
        json!({ "total": 27, "done": 14, "leased": 0, "pending": 13 })
    );
    assert_eq!(run["rechecks"], 14);
}

/// Finishes shard 1+3/3 of Q(16), and gives its total together with shard 2/3.
fn total_with_the_middle_shard(state: &TempDir) -> Value {
    let coordinator = Coordinator::start(state.path(), &[]);
    let _worker = coordinator.worker(&["--host", "sound"]);
    coordinator
        .run(&["resume", "16", "--max-core-hours", "1"])
        .ok();
    coordinator.run(&["wait", "16"]).ok();

    let middle = tempdir().unwrap();
    let count = ["count", "--shard", "2/3", "--state", arg(middle.path())];
    run(&[&count, &STARS_16[..]].concat()).ok();
    coordinator.run(&["import", arg(middle.path())]).ok();
    coordinator.run(&["wait", "16", "--json"]).json()["total"].clone()
}

#[test]
fn a_store_of_format_3_with_miscounts_doubts_and_a_spent_budget() {
    let state = copy_of("state-3");
    let status = status(&state);
    assert_eq!(status["shut_out"], json!(["liar"]));
    assert_has_the_replaced_miscounts(&status["runs"][0]);
    assert_has_the_doubted_shards(&status["runs"][1]);
    assert_eq!(status["runs"][1]["stopped_by_budget"], true);

    let exported = run(&["export", "15", "--state", arg(state.path())]);
    let stored = fs::read_to_string(fixture("ledger-3.csv")).unwrap();
    let first_job = stored.find("\n0,").unwrap();
    assert!(exported.ok().ends_with(stored[first_job..].trim_end()));
    assert_eq!(total_with_the_middle_shard(&state), total(16));
}

#[test]
fn a_ledger_of_format_3() {
    let report = run(&["verify", arg(&fixture("ledger-3.csv")), "--json"]).json();
    assert_eq!(report["total"], total(15));
    assert_eq!(report["hash"], "82a9ca7d896f0b0975a233ef5e64163e");

    // Two doubts, and one line for each job with a miscount.
    assert_eq!(report["incidents"].as_array().unwrap().len(), 2 + 23);

    let state = imported("ledger-3.csv");
    assert_has_the_replaced_miscounts(&status(&state)["runs"][0]);
}

#[test]
fn a_shard_ledger_of_format_3() {
    let state = imported("ledger-3-shard.csv");
    let status = status(&state);
    assert_eq!(status["shut_out"], json!(["liar"]));
    assert_has_the_doubted_shards(&status["runs"][0]);
    assert_eq!(total_with_the_middle_shard(&state), total(16));
}
