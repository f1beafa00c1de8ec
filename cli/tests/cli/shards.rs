//! `--shard`: parts of one plan, counted apart.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{Coordinator, Process, SLOW_PLAN, arg, logged_jobs, nqueens, run, total};

/// Each line's job and count.
fn counts(ledger: &str) -> Vec<(u64, u128)> {
    let cells = |line: &str| {
        let mut cells = line.split(',').map(|cell| cell.trim_start_matches('\''));
        Some((cells.next()?.parse().ok()?, cells.next()?.parse().ok()?))
    };
    ledger.lines().filter_map(cells).collect()
}

fn ledger_of(outcome: &Value) -> String {
    fs::read_to_string(outcome["ledger"].as_str().unwrap()).unwrap()
}

#[test]
fn the_shards_hold_each_job_once_and_none_prints_a_total() {
    for method in ["stars", "join", "dfs"] {
        let (home, mut all, mut files) = (tempdir().unwrap(), Vec::new(), Vec::new());
        for shard in ["1/3", "2/3", "3/3"] {
            let count = |more: &[&str]| {
                let mut command = nqueens(&[
                    "count", "13", "--method", method, "--jobs", "10", "--shard", shard,
                ]);
                Process::spawn(command.args(more).env("XDG_STATE_HOME", home.path())).finish()
            };
            let counted = count(&["--audit", "100%"]);
            assert!(
                counted.ok().is_empty() && counted.stderr.contains("nqueens merge"),
                "{counted:?}"
            );
            let stored = count(&["--json"]).json();
            assert!(
                stored.get("total") == Some(&Value::Null) && stored["shard"] == shard,
                "{stored}"
            );
            assert!(
                counted.stderr.contains(stored["ledger"].as_str().unwrap()),
                "{counted:?}"
            );
            let ledger = ledger_of(&stored);
            assert!(
                ledger.contains(&format!("\n# shard: {shard}\n")),
                "{ledger}"
            );
            let verified = run(&["verify", stored["ledger"].as_str().unwrap()]);
            assert!(
                verified.code == Some(1) && verified.stderr.contains("nqueens merge"),
                "{verified:?}"
            );
            all.extend(counts(&ledger));
            files.push(stored["ledger"].as_str().unwrap().to_owned());
        }
        let (merged, whole) = (
            Process::spawn(nqueens(&["merge"]).args(&files)).finish(),
            home.path().join("all.csv"),
        );
        assert!(!merged.ok().contains("# shard"), "{merged:?}");
        fs::write(&whole, merged.ok()).unwrap();
        assert_eq!(
            run(&["verify", arg(&whole), "--json"]).json()["total"],
            total(13)
        );
        assert!(
            all.iter().map(|&(job, _)| job).eq(0..all.len() as u64),
            "{all:?}"
        );
        assert_eq!(
            all.iter()
                .map(|&(_, count)| count)
                .sum::<u128>()
                .to_string(),
            total(13),
            "{method}"
        );
    }
}

#[test]
fn two_sites_confirm_each_other_and_are_told_how_to_finish() {
    let home = tempdir().unwrap();
    let ledger = |site: &str, shard: &str| {
        let state = home.path().join(format!("{site}-{}", &shard[..1]));
        let plan = [
            "count", "13", "--method", "stars", "--jobs", "20", "--shard", shard,
        ];
        let counted = run(&[
            &plan[..],
            &["--host", site, "--state", arg(&state), "--json"],
        ]
        .concat())
        .json();
        counted["ledger"].as_str().unwrap().to_owned()
    };
    let (east, west) = (ledger("east", "2/5"), ledger("west", "2/5"));
    assert!(
        run(&["verify", &east])
            .stdout
            .contains("shard    2/5, which is 4 of the plan's jobs")
    );
    let merged = run(&["merge", &east, &west]);
    assert!(
        merged.stderr.contains("4 of 20 jobs, 4 confirmed"),
        "{merged:#?}"
    );
    assert!(
        merged
            .stderr
            .contains("shards of 5 that are absent or unfinished: 1,3-5\n"),
        "{merged:#?}"
    );

    let (so_far, later, state) = (
        home.path().join("a.csv"),
        home.path().join("b.csv"),
        home.path().join("rest"),
    );
    fs::write(&so_far, merged.ok()).unwrap();
    let merged = run(&["merge", arg(&so_far), &ledger("east", "5/5")]);
    assert!(merged.stderr.contains("unfinished: 1,3-4\n"), "{merged:#?}");
    fs::write(&later, merged.ok()).unwrap();
    let advice = run(&["import", arg(&later), "--state", arg(&state)]).stderr;
    let command = advice
        .lines()
        .last()
        .and_then(|line| line.split_once(": nqueens "))
        .unwrap()
        .1;
    assert_eq!(run(&command.split(' ').collect::<Vec<_>>()).ok(), total(13));
}

#[test]
fn a_plan_with_fewer_jobs_than_shards_leaves_some_empty() {
    let home = tempdir().unwrap();
    let shards = ["1/3", "2/3", "3/3"].map(|shard| {
        let mut command = nqueens(&["count", "6", "--jobs", "1", "--shard", shard, "--json"]);
        Process::spawn(command.env("XDG_STATE_HOME", home.path()))
            .finish()
            .json()
    });
    assert_eq!(
        shards
            .each_ref()
            .map(|shard| shard["jobs"].as_u64().unwrap()),
        [0, 0, 1]
    );
    let files = shards
        .each_ref()
        .map(|shard| shard["ledger"].as_str().unwrap());
    assert_eq!(
        counts(
            Process::spawn(nqueens(&["merge"]).args(files))
                .finish()
                .ok()
        ),
        [(0, 4)]
    );
}

#[test]
fn a_killed_shard_resumes_and_an_import_keeps_it_a_shard() {
    let (first, second) = (tempdir().unwrap(), tempdir().unwrap());
    let count = |state: &Path| {
        let mut command = nqueens(&[
            "count",
            "--threads",
            "1",
            "--kernel",
            "portable",
            "--shard",
            "3/4",
            "--json",
        ]);
        command
            .args(SLOW_PLAN)
            .args(["--state", arg(state), "--log-format", "json"]);
        Process::spawn(command.env("RUST_LOG", "nqueens=debug"))
    };
    let killed = count(first.path());
    killed.logs("acknowledged");
    let kept = logged_jobs(&killed.end_with(Signal::KILL).stderr, "acknowledged");

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, run(&["export", "--state", arg(first.path())]).ok()).unwrap();
    let imported = run(&[
        "import",
        arg(file.path()),
        "--state",
        arg(second.path()),
        "--json",
    ])
    .json();
    assert_eq!(imported["jobs"]["total"], 500);

    let [resumed, moved] = [&first, &second].map(|state| {
        let finished = count(state.path()).finish();
        assert!(
            logged_jobs(&finished.stderr, "counted")
                .iter()
                .all(|job| !kept.contains(job))
        );
        counts(&ledger_of(&finished.json()))
    });
    assert!(resumed.iter().map(|&(job, _)| job).eq(1000..1500));
    assert_eq!(resumed, moved);

    fs::write(
        &file,
        fs::read_to_string(&file)
            .unwrap()
            .replace("# shard: 3/4", "# shard: 1/4"),
    )
    .unwrap();
    run(&[
        "import",
        arg(file.path()),
        "--state",
        arg(tempdir().unwrap().path()),
    ])
    .fails(1, "is not in shard 1/4");
}

#[test]
fn a_coordinator_tells_shards_from_each_other_and_from_the_whole() {
    let state = tempdir().unwrap();
    let plan = ["12", "--method", "dfs", "--jobs", "10"];
    let coordinator = Coordinator::start(state.path(), &[&plan[..], &["--shard", "1/2"]].concat());
    let submit = |more: &[&str]| {
        coordinator
            .run(&[&["submit"], &plan[..], more].concat())
            .ok()
            .to_owned()
    };
    let [first, second, whole] = [&["--shard", "1/2"][..], &["--shard", "2/2"], &[]].map(submit);
    let status = coordinator.status();
    let ids: Vec<&Value> = status["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| &run["id"])
        .collect();
    assert_eq!(
        ids,
        [&first, &second, &whole]
            .map(|id| Value::from(id.as_str()))
            .each_ref()
    );
    assert_eq!(
        status["runs"][1]["shard"],
        serde_json::json!({ "name": "2/2", "index": 2, "of": 2, "first_job": 5 })
    );

    let _worker = coordinator.worker(&[]);
    let waited = coordinator.run(&["wait", &second]);
    assert!(
        waited.ok().is_empty() && waited.stderr.contains(&format!("nqueens export {second}")),
        "{waited:?}"
    );
    assert_eq!(coordinator.run(&["wait", &whole]).ok(), total(12));
    let shard = &coordinator.status()["runs"][1];
    assert!(
        shard["state"] == "done" && shard["total"].is_null() && shard["jobs"]["total"] == 5,
        "{shard}"
    );
    assert_eq!(shard["map"]["done"], serde_json::json!([1, 1, 1, 1, 1]));
    assert!(
        coordinator
            .run(&["status"])
            .ok()
            .contains("n = 12, shard 2/2")
    );
    assert_eq!(
        coordinator
            .run(&[
                "recount",
                &second,
                "--program-version",
                status["version"].as_str().unwrap(),
                "--json"
            ])
            .json()["jobs"],
        5
    );
}

#[test]
fn what_cannot_be_a_shard_is_refused() {
    let state = tempdir().unwrap();
    let with_state = |line: &str| {
        Process::spawn(
            nqueens(&line.split(' ').collect::<Vec<_>>())
                .arg("--state")
                .arg(state.path()),
        )
        .finish()
    };
    with_state("count 10 --shard 0/3").fails(2, "I from 1 to K");
    with_state("count 10 --shard 1/3 --unique").fails(2, "--unique");
    with_state("coordinator --shard 1/3").fails(2, "give N");
    run(&["count", "8..10", "--shard", "1/3"]).fails(2, "give one N");

    with_state("count 10 --method dfs --jobs 9 --shard 1/3").ok();
    for other in [
        "count 10",
        "count 10 --shard 2/3",
        "count 10 --shard 2/3 --fresh",
        "coordinator 10 --listen 127.0.0.1:0",
    ] {
        with_state(other).fails(1, "--shard 1/3");
    }
}
