//! The HTTP routes, `nqueens status`, and their manual.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Coordinator, Process, arg, nqueens, run, total};

const MANUAL: &str = include_str!("../../../docs/output.md");
/// A run that is too long for a test to finish, with jobs that take milliseconds.
const ENDLESS: [&str; 5] = ["23", "--method", "dfs", "--jobs", "1000000000"];

fn is_checked(status: &Value) -> bool {
    let run = &status["runs"][0];
    run["state"] == "done"
        && run["checks"]
            .as_array()
            .unwrap()
            .iter()
            .all(|check| check["outcome"] == "passed")
}

fn sum(list: &Value) -> u64 {
    let items = list.as_array().unwrap();
    items.iter().map(|item| item.as_u64().unwrap()).sum()
}

/// A ledger's lines of jobs, without its header.
fn rows(csv: &str) -> String {
    csv.lines()
        .filter(|line| line.starts_with(char::is_numeric))
        .collect()
}

#[test]
fn a_finished_run_reads_the_same_everywhere() {
    let dir = tempfile::tempdir().unwrap();
    let coordinator = Coordinator::start(dir.path(), &["10", "--jobs", "7", "--audit", "0"]);
    let _worker = coordinator.worker(&["--name", "steady"]);
    let status = coordinator.status_when("the checks", is_checked);
    let done = &status["runs"][0];
    assert_eq!(done["total"], total(10));
    assert_eq!(done["eta_seconds"], Value::Null);

    assert_eq!(
        [sum(&done["history"]["jobs"]), sum(&done["map"]["done"])],
        [done["jobs"]["total"].as_u64().unwrap(); 2]
    );

    assert_eq!(
        &coordinator.run(&["status", "--json"]).json()["runs"][0],
        done
    );

    let through_state = run(&["status", "--state", arg(dir.path())]);
    assert!(through_state.ok().contains("steady"), "{through_state:?}");
    assert!(through_state.ok().contains(&total(10)), "{through_state:?}");

    assert_eq!(
        rows(&coordinator.get("/runs/10/ledger.csv")),
        rows(coordinator.run(&["export"]).ok())
    );

    coordinator.process.end_with(Signal::KILL);
    assert_eq!(
        &run(&["status", "--state", arg(dir.path()), "--json"]).json()["runs"][0],
        done
    );
    run(&["status", "--coordinator", &coordinator.address]).fails(1, &coordinator.address);
}

#[test]
fn the_time_left_is_null_unless_a_worker_works() {
    let dir = tempfile::tempdir().unwrap();
    let coordinator = Coordinator::start(dir.path(), &ENDLESS);
    let idle = coordinator.status_when("the run", |status| status["runs"][0]["n"] == 23);
    assert_eq!(idle["runs"][0]["eta_seconds"], Value::Null);

    let problem = idle["problems"][0]["what"].as_str().unwrap();
    assert!(problem.contains("No worker"), "{idle}");

    let watch = Process::start(&["status", "--watch", "--coordinator", &coordinator.address]);
    watch.prints("n = 23");

    let worker = coordinator.worker(&[]);
    let busy = coordinator.status_when("a time left", |status| {
        status["runs"][0]["eta_seconds"].is_f64()
    });
    assert_eq!(busy["problems"], Value::Array(Vec::new()));
    worker.end_with(Signal::TERM).ok();
    assert_eq!(coordinator.status()["runs"][0]["eta_seconds"], Value::Null);

    let watched = watch.end_with(Signal::INT);
    assert_eq!(watched.code, Some(130), "{watched:?}");

    let first_lines = format!("{problem}\nn = 23: 0.0% (0 of ");
    assert!(watched.stdout.starts_with(&first_lines), "{watched:?}");
}

#[test]
fn several_runs_open_with_a_line_each() {
    let dir = tempfile::tempdir().unwrap();
    let coordinator =
        Coordinator::start(dir.path(), &["12", "--queen", "0,3", "--audit", "0.00001%"]);
    coordinator.run(&["submit", "12", "--queen", "0,4"]).ok();
    let status = coordinator.run(&["status"]);
    let lines: Vec<&str> = status.ok().split("\n\n").nth(1).unwrap().lines().collect();
    assert!(
        lines[0].starts_with("n = 12, queen on 0,3  running"),
        "{lines:?}"
    );
    assert!(lines[0].ends_with("a worker"), "{lines:?}");
    assert!(
        lines[1].starts_with("n = 12, queen on 0,4  queued"),
        "{lines:?}"
    );
    assert!(lines[1].ends_with("another run"), "{lines:?}");
    assert!(status.ok().contains(" 0.00001% of jobs"), "{status:?}");
}

#[test]
fn colour_is_for_terminals() {
    let dir = tempfile::tempdir().unwrap();
    let coordinator = Coordinator::start(dir.path(), &ENDLESS);
    let mut status = nqueens(&["status", "--coordinator", &coordinator.address]);
    assert!(
        !Process::spawn(status.env("TERM", "xterm"))
            .finish()
            .ok()
            .contains('\x1b')
    );
    assert!(
        Process::spawn(status.env("CLICOLOR_FORCE", "1"))
            .finish()
            .ok()
            .contains('\x1b')
    );
}

#[test]
fn a_directory_without_state_is_named_and_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let missing = dir.path().join("missing");
    run(&["status", "--state", arg(&missing)]).fails(1, arg(&missing));
    run(&["status", "--state", arg(dir.path())]).fails(1, arg(dir.path()));
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}

#[test]
fn what_is_not_there_is_404() {
    let dir = tempfile::tempdir().unwrap();
    let coordinator = Coordinator::start(dir.path(), &[]);
    assert_eq!(coordinator.get("/healthz"), "ok\n");

    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent();
    for path in [
        "/nothing",
        "/page/nothing.js",
        "/page/../Cargo.toml",
        "/runs/9/ledger.csv",
    ] {
        let reply = agent
            .get(format!("http://{}{path}", coordinator.address))
            .call();
        assert!(
            matches!(reply, Err(ureq::Error::StatusCode(404))),
            "{path}: {reply:?}"
        );
    }
}

/// The names that open the items of the manual's list under this heading.
fn documented(heading: &str) -> Vec<String> {
    let (_, rest) = MANUAL.split_once(&format!("# {heading}\n")).unwrap();
    let section = rest.split("\n#").next().unwrap();
    let cells = section
        .lines()
        .filter_map(|line| line.strip_prefix("- ")?.split(": ").next());
    let mut names: Vec<String> = cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .map(Into::into)
        .collect();
    names.sort();
    names
}

/// The paths to the leaves of the value's JSON, such as `checks[].name`.
fn fields(value: impl serde::Serialize) -> Vec<String> {
    fn below(path: String, value: &Value) -> Vec<String> {
        match value {
            Value::Object(map) => map
                .iter()
                .flat_map(|(key, value)| below(format!("{path}.{key}"), value))
                .collect(),
            Value::Array(items) => {
                below(format!("{path}[]"), items.first().unwrap_or(&Value::Null))
            }
            _ => vec![path[1..].to_owned()],
        }
    }
    let mut paths = below(String::new(), &serde_json::to_value(value).unwrap());
    paths.sort();
    paths
}

#[test]
fn the_manual_lists_every_field() {
    use nqueens_proto::status::{Run, Status, Worker};

    let status = Status {
        problems: vec![Default::default()],
        ..Status::default()
    };
    assert_eq!(documented("/status"), fields(status));

    // Fill the lists and options, so that their own fields appear.
    let run = Run {
        checks: vec![Default::default()],
        flagged_jobs: vec![Default::default()],
        host_checks: vec![Default::default()],
        projected: Some(Default::default()),
        shard: Some(Default::default()),
        ..Run::default()
    };
    assert_eq!(documented("A run"), fields(run));
    assert_eq!(documented("A worker"), fields(Worker::default()));
}

#[test]
fn the_manual_lists_every_metric() {
    let dir = tempfile::tempdir().unwrap();
    let metrics = Coordinator::start(dir.path(), &[]).get("/metrics");
    let mut names: Vec<_> = metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
        .collect();
    names.sort_unstable();
    assert_eq!(documented("Metrics"), names);
}
