//! The star method and its balance, through every command.

use std::fs;

use serde_json::Value;
use tempfile::tempdir;

use crate::support::*;

/// The outcome of the balance check in a JSON report.
fn balance_check(report: &Value) -> &Value {
    let mut checks = report["checks"].as_array().unwrap().iter();
    let check = checks.find(|check| check["name"] == "balance").unwrap();
    &check["outcome"]
}

#[test]
fn the_balance_is_checked_by_every_command_that_gives_a_total() {
    assert_eq!(
        balance_check(&run(&["count", "11", "--method", "stars", "--json"]).json()),
        "passed"
    );

    let state = tempdir().unwrap();
    let moved = tempdir().unwrap();
    let coordinator = Coordinator::start(
        state.path(),
        &["12", "--method", "stars", "--audit", "100%"],
    );
    let _worker = coordinator.worker(&[]);
    let outcome = coordinator.run(&["wait", "--json"]).json();
    assert_eq!(outcome["total"], total(12));
    assert_eq!(balance_check(&outcome), "passed");

    let file = state.path().join("exported.csv");
    let ledger = coordinator.run(&["export"]).stdout;
    assert!(
        ledger.starts_with("# nqueens ledger format: 3\n"),
        "{ledger}"
    );
    assert!(ledger.contains("\n# commit: '"), "{ledger}");

    fs::write(&file, ledger).unwrap();
    assert_eq!(
        balance_check(&run(&["verify", arg(&file), "--recount", "5", "--json"]).json()),
        "passed"
    );
    run(&["import", arg(&file), "--state", arg(moved.path())]).ok();
    assert_eq!(
        balance_check(&run(&["count", "12", "--state", arg(moved.path()), "--json"]).json()),
        "passed"
    );
}

#[test]
fn a_restricted_board_is_refused_with_the_way_out() {
    let state = tempdir().unwrap();
    let dir = state.path().join("new");
    for command in [
        &["count"][..],
        &["estimate"],
        &["submit", "--state", arg(&dir)],
        &[
            "coordinator",
            "--state",
            arg(&dir),
            "--listen",
            "127.0.0.1:0",
        ],
    ] {
        run(&[command, &["8", "--queen", "0,0", "--method", "stars"]].concat())
            .fails(2, "join or dfs");
    }
    assert!(!dir.exists());
}
