//! `--shard`: parts of one plan, counted apart.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{
    Coordinator, Finished, Process, SLOW_PLAN, arg, logged_jobs, nqueens, run, run_on_state, total,
    words,
};

/// The job and the count of each line of a ledger.
fn counts(ledger: &str) -> Vec<(u64, u128)> {
    ledger.lines().filter_map(job_and_count).collect()
}

fn job_and_count(line: &str) -> Option<(u64, u128)> {
    let mut cells = line.split(',').map(|cell| cell.trim_start_matches('\''));
    let job = cells.next()?.parse().ok()?;
    let count = cells.next()?.parse().ok()?;
    Some((job, count))
}

/// Reads the ledger file that the output of `count --json` names.
fn ledger_of(outcome: &Value) -> String {
    fs::read_to_string(outcome["ledger"].as_str().unwrap()).unwrap()
}

fn count_in_home(home: &Path, plan: &[&str], options: &[&str]) -> Finished {
    let mut command = nqueens(&["count"]);
    command.args(plan).args(options).env("XDG_STATE_HOME", home);
    Process::spawn(&mut command).finish()
}

#[test]
fn the_shards_hold_each_job_once_and_none_prints_a_total() {
    for method in ["stars", "join", "dfs"] {
        let home = tempdir().unwrap();
        let mut all = Vec::new();
        let mut files = Vec::new();
        for shard in ["1/3", "2/3", "3/3"] {
            let plan = ["13", "--method", method, "--jobs", "10", "--shard", shard];
            let counted = count_in_home(home.path(), &plan, &["--audit", "100%"]);
            assert!(counted.ok().is_empty(), "{counted:?}");
            assert!(counted.stderr.contains("nqueens merge"), "{counted:?}");

            let stored = count_in_home(home.path(), &plan, &["--json"]).json();
            assert_eq!(stored.get("total"), Some(&Value::Null), "{stored}");
            assert_eq!(stored["shard"], shard, "{stored}");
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
            assert_eq!(verified.code, Some(1), "{verified:?}");
            assert!(verified.stderr.contains("nqueens merge"), "{verified:?}");
            all.extend(counts(&ledger));
            files.push(stored["ledger"].as_str().unwrap().to_owned());
        }

        let merged = Process::spawn(nqueens(&["merge"]).args(&files)).finish();
        let whole = home.path().join("all.csv");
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

/// Counts a shard of n = 13 on the host `site`, and returns the path of its ledger.
fn count_at_site(home: &Path, site: &str, shard: &str) -> String {
    let state = home.join(format!("{site}-{}", &shard[..1]));
    let line = format!("count 13 --method stars --jobs 20 --shard {shard} --host {site} --json");
    let counted = run_on_state(&state, &line).json();
    counted["ledger"].as_str().unwrap().to_owned()
}

#[test]
fn two_sites_confirm_each_other_and_are_told_how_to_finish() {
    let home = tempdir().unwrap();

    let east = count_at_site(home.path(), "east", "2/5");
    let west = count_at_site(home.path(), "west", "2/5");
    assert!(run(&["verify", &east]).stdout.contains("2/5, which is 4"));

    let merged = run(&["merge", &east, &west]);
    assert!(
        merged.stderr.contains("4 of 20 jobs, 4 confirmed"),
        "{merged:#?}"
    );
    assert!(merged.stderr.contains(": 1,3-5\n"), "{merged:#?}");

    let so_far = home.path().join("a.csv");
    let later = home.path().join("b.csv");
    let state = home.path().join("rest");
    fs::write(&so_far, merged.ok()).unwrap();
    let merged = run(&[
        "merge",
        arg(&so_far),
        &count_at_site(home.path(), "east", "5/5"),
    ]);
    assert!(merged.stderr.contains(": 1,3-4\n"), "{merged:#?}");

    fs::write(&later, merged.ok()).unwrap();
    let advice = run(&["import", arg(&later), "--state", arg(&state)]).stderr;
    let command = advice
        .lines()
        .last()
        .and_then(|line| line.split_once(": nqueens "))
        .unwrap()
        .1;
    assert_eq!(run(&words(command)).ok(), total(13));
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

/// Starts shard 3/4 of [`SLOW_PLAN`], which logs each job as JSON.
fn start_slow_shard(state: &Path) -> Process {
    let mut command = nqueens(&words(
        "count --threads 1 --kernel portable --shard 3/4 --json",
    ));
    command
        .args(SLOW_PLAN)
        .args(["--state", arg(state), "--log-format", "json"])
        .env("RUST_LOG", "nqueens=debug");
    Process::spawn(&mut command)
}

#[test]
fn a_killed_shard_resumes_and_an_import_keeps_it_a_shard() {
    let first = tempdir().unwrap();
    let second = tempdir().unwrap();

    let killed = start_slow_shard(first.path());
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
        let finished = start_slow_shard(state.path()).finish();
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
    .fails(1, "not in shard 1/4");
}

#[test]
fn a_coordinator_tells_shards_from_each_other_and_from_the_whole() {
    let state = tempdir().unwrap();
    let plan = ["12", "--method", "dfs", "--jobs", "10"];
    let coordinator = Coordinator::start(state.path(), &[&plan[..], &["--shard", "1/2"]].concat());
    let [first, second, whole] = [&["--shard", "1/2"][..], &["--shard", "2/2"], &[]].map(|shard| {
        let submitted = coordinator.run(&[&["submit"], &plan[..], shard].concat());
        submitted.ok().to_owned()
    });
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
    assert!(waited.ok().is_empty(), "{waited:?}");
    assert!(
        waited.stderr.contains(&format!("nqueens export {second}")),
        "{waited:?}"
    );
    assert_eq!(coordinator.run(&["wait", &whole]).ok(), total(12));

    let shard = &coordinator.status()["runs"][1];
    assert_eq!(shard["state"], "done", "{shard}");
    assert!(shard["total"].is_null(), "{shard}");
    assert_eq!(shard["jobs"]["total"], 5, "{shard}");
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

    run_on_state(state.path(), "count 10 --shard 0/3").fails(2, "1 to K");
    run_on_state(state.path(), "count 10 --shard 1/3 --unique").fails(2, "--unique");
    run_on_state(state.path(), "coordinator --shard 1/3").fails(2, "give N");
    run(&["count", "8..10", "--shard", "1/3"]).fails(2, "one N");

    run_on_state(state.path(), "count 10 --method dfs --jobs 9 --shard 1/3").ok();
    for other in [
        "count 10",
        "count 10 --shard 2/3",
        "count 10 --shard 2/3 --fresh",
        "coordinator 10 --listen 127.0.0.1:0",
    ] {
        run_on_state(state.path(), other).fails(1, "--shard 1/3");
    }
}
