//! The worker, admin and read tokens: what each allows, and where each comes from.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::Signal;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::support::run;

const READ_ONLY_ROUTES: [&str; 3] = ["GET /", "GET /status", "GET /metrics"];

/// A coordinator on loopback that is given [`TOKEN`].
fn start_with_token(args: &[&str]) -> (Coordinator, TempDir) {
    let state = tempdir().unwrap();
    let mut command = nqueens(&[
        "coordinator",
        "--listen",
        "127.0.0.1:0",
        "--state",
        arg(state.path()),
    ]);
    command.args(args).env("NQUEENS_TOKEN", TOKEN);
    let coordinator = Coordinator::listening(Process::spawn(&mut command));
    (coordinator, state)
}

/// The token as a Bearer header, which Prometheus sends, and as a Basic header, which a browser sends.
fn as_headers(token: &str) -> [String; 2] {
    let token = token.trim();
    let password = BASE64_STANDARD.encode(format!("me:{token}"));
    [
        format!("Authorization: Bearer {token}"),
        format!("Authorization: Basic {password}"),
    ]
}

fn with_token(token: &str, args: &[&str]) -> Finished {
    Process::spawn(nqueens(args).env("NQUEENS_TOKEN", token)).finish()
}

#[test]
fn on_loopback_only_the_coordinator_s_own_user_works_and_steers() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &SMALL_COUNT);
    let address = ["--coordinator", &coordinator.address];
    assert_refused(work_as_stranger(&address), "token is needed");
    as_stranger(&[&["cancel", "8"], &address[..]].concat()).fails(1, "admin token");
    as_stranger(&[&["status"], &address[..]].concat()).ok();

    coordinator.run(&["pause", "8"]).ok();
    coordinator.run(&["resume", "8"]).ok();
    coordinator.worker(&["--exit-when-done"]).finish().ok();
    assert_counted(coordinator);
}

#[test]
fn without_a_home_the_address_file_leads_to_the_token() {
    let state = tempdir().unwrap();
    let mut command = nqueens(&["coordinator", "--listen", "0", "--state", arg(state.path())]);
    command.args(SMALL_COUNT).env("XDG_STATE_HOME", "/dev/null");
    let coordinator = Coordinator::listening(Process::spawn(&mut command));
    coordinator.process.logs("--state or --token-file");
    work_as_stranger(&["--coordinator-file", arg(&state.path().join("address"))]).ok();
    assert_counted(coordinator);
}

#[test]
fn a_short_token_is_refused_at_both_ends() {
    let state = tempdir().unwrap();
    let short = "nineteen-characters";
    with_token(short, &["worker", "--coordinator", "127.0.0.1:0"]).fails(2, "guessed");

    let start = ["coordinator", "--listen", "0", "--state", arg(state.path())];
    with_token(short, &start).fails(2, "guessed");

    fs::write(state.path().join("token"), short).unwrap();
    run(&start).fails(1, "guessed");
}

#[test]
fn a_given_token_must_match_exactly() {
    let (coordinator, _state) = start_with_token(&SMALL_COUNT);
    let worker = ["worker", "--coordinator", &coordinator.address];
    for wrong in [&TOKEN[1..], &format!("{TOKEN}2"), &TOKEN.to_uppercase()] {
        assert_refused(with_token(wrong, &worker), "token is wrong");
    }
    Process::spawn(join_as_printed(&coordinator.process).env("NQUEENS_TOKEN", TOKEN))
        .finish()
        .ok();
    assert_counted(coordinator);
}

#[test]
fn a_coordinator_gets_a_lasting_token_and_a_command_that_joins() {
    let parent = tempdir().unwrap();
    let state = parent.path().join("it's $HOME; q8");
    let first = Coordinator::start_at("0.0.0.0:0", &state, &SMALL_COUNT);
    assert_refused(
        work_as_stranger(&["--coordinator", &on_loopback(&first)]),
        "token is needed",
    );

    let token = fs::read_to_string(state.join("token")).unwrap();
    assert_eq!(token.trim().len(), 64);

    for file in ["token", "admin-token"] {
        assert_eq!(
            fs::metadata(state.join(file)).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    first.process.end_with(Signal::KILL);

    let second = Coordinator::start_at(":0", &state, &SMALL_COUNT);
    assert_eq!(fs::read_to_string(state.join("token")).unwrap(), token);
    Process::spawn(&mut join_as_printed(&second.process))
        .finish()
        .ok();
    assert_counted(second);
}

#[test]
fn count_with_listen_follows_the_same_rules() {
    let home = tempdir().unwrap();
    let mut count = nqueens(&[
        "count",
        "26",
        "--method",
        "dfs",
        "--threads",
        "1",
        "--listen",
        "0.0.0.0:0",
    ]);
    let count = Coordinator::listening(Process::spawn(count.env("XDG_STATE_HOME", home.path())));
    assert_refused(
        work_as_stranger(&["--coordinator", &on_loopback(&count)]),
        "token is needed",
    );

    let _worker = Process::spawn(join_as_printed(&count.process).env("NQUEENS_NAME", "guest"));
    crate::support::eventually("the guest", || {
        http_reply(&count, "GET /status", &[])
            .contains("guest")
            .then_some(())
    });
}

#[test]
fn insecure_needs_no_token_and_warns() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start_at(
        "0.0.0.0:0",
        state.path(),
        &[&SMALL_COUNT[..], &["--insecure"]].concat(),
    );
    assert!(coordinator.process.logs("--insecure").contains("WARN"));
    assert_refused(
        with_token(
            TOKEN,
            &["worker", "--coordinator", &on_loopback(&coordinator)],
        ),
        "--insecure",
    );
    work_as_stranger(&["--coordinator", &on_loopback(&coordinator)]).ok();
    assert_counted(coordinator);

    let start = [
        "coordinator",
        "--listen",
        "0",
        "--state",
        arg(state.path()),
        "--insecure",
    ];
    with_token(TOKEN, &start).fails(2, "NQUEENS_TOKEN");
    run(&[&start[..], &["--private"]].concat()).fails(2, "--private");
}

#[test]
fn only_the_admin_token_steers() {
    let (coordinator, state) = start_with_token(&["9"]);
    let steering: [&[&str]; 6] = [
        &["submit", "10"],
        &["pause", "9"],
        &["resume", "9"],
        &["recount", "9", "--host", "a"],
        &["readmit", "a"],
        &["cancel", "9"],
    ];
    for command in steering {
        with_token(
            TOKEN,
            &[command, &["--coordinator", &coordinator.address]].concat(),
        )
        .fails(1, "admin token");
        as_stranger(&[command, &["--coordinator", &coordinator.address]].concat())
            .fails(1, "admin token");
    }

    let runs = coordinator.status()["runs"].clone();
    assert_eq!(runs.as_array().unwrap().len(), 1);
    assert_eq!(runs[0]["state"], "running");

    // --state overrides the variables that a worker on the same machine would set.
    let mut pause = nqueens(&["pause", "9", "--state", arg(state.path())]);
    Process::spawn(
        pause
            .env("NQUEENS_TOKEN", TOKEN)
            .env("NQUEENS_COORDINATOR", "127.0.0.1:0"),
    )
    .finish()
    .ok();
    assert_eq!(coordinator.status()["runs"][0]["state"], "paused");
    coordinator
        .run(&[
            "cancel",
            "9",
            "--token-file",
            arg(&state.path().join("admin-token")),
        ])
        .ok();
    assert_eq!(coordinator.status()["runs"][0]["state"], "cancelled");
}

#[test]
fn a_browser_cannot_be_made_to_steer_an_open_coordinator() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["9", "--insecure"]);
    for request in [
        "POST /nqueens.v2.AdminService/Cancel",
        "GET /nqueens.v2.AdminService/Cancel",
        "POST /status",
    ] {
        assert_eq!(
            http_status(
                &coordinator,
                request,
                &["Content-Type: text/plain", "Content-Length: 0"]
            ),
            405
        );
    }
}

#[test]
fn reading_is_open_unless_private() {
    let (open, _state) = start_with_token(&["9"]);
    assert_eq!(
        READ_ONLY_ROUTES.map(|route| http_status(&open, route, &[])),
        [200; 3]
    );
    as_stranger(&["status", "--coordinator", &open.address]).ok();

    let (private, state) = start_with_token(&["9", "--private"]);
    let read_token = fs::read_to_string(state.path().join("read-token")).unwrap();
    let [bearer, browser] = as_headers(&read_token);
    for route in READ_ONLY_ROUTES
        .into_iter()
        .chain(["GET /runs/9/ledger.csv"])
    {
        let headers: [&[&str]; 4] = [
            &[],
            &["Authorization: Bearer wrong"],
            &[&bearer],
            &[&browser],
        ];
        assert_eq!(
            headers.map(|headers| http_status(&private, route, headers)),
            [401, 401, 200, 200],
            "{route}"
        );
    }
    assert!(http_reply(&private, "GET /", &[]).contains("www-authenticate: Basic"));
    assert_eq!(http_status(&private, "GET /healthz", &[]), 200);

    for command in ["status", "export"] {
        as_stranger(&[command, "--coordinator", &private.address]).fails(1, "token is needed");
        private.run(&[command]).ok();
        with_token(&read_token, &[command, "--coordinator", &private.address]).ok();
        with_token(TOKEN, &[command, "--coordinator", &private.address]).ok();
        run(&[command, "--state", arg(state.path())]).ok();
    }
}

#[test]
fn the_token_of_browsers_only_reads_and_plain_http_takes_no_other() {
    let (coordinator, state) = start_with_token(&["9", "--private"]);
    assert!(coordinator.process.logs("password").contains("read-token"));
    assert!(http_reply(&coordinator, "GET /", &[]).contains("read-token"));

    let admin_token = fs::read_to_string(state.path().join("admin-token")).unwrap();
    for header in [TOKEN, &admin_token].into_iter().flat_map(as_headers) {
        assert_eq!(http_status(&coordinator, "GET /metrics", &[&header]), 401);
    }

    let read_token = state.path().join("read-token");
    let options = [
        "--coordinator",
        &coordinator.address,
        "--token-file",
        arg(&read_token),
    ];
    assert_refused(work_as_stranger(&options), "only reads");
    run(&[&["cancel", "9"], &options[..]].concat()).fails(1, "admin token");
}

fn traced(args: &[&str]) -> Process {
    let mut command = nqueens(args);
    command.env("RUST_LOG", "trace").env("NQUEENS_TOKEN", TOKEN);
    Process::spawn(&mut command)
}

#[test]
fn tokens_appear_in_no_output_even_when_tracing() {
    let state = tempdir().unwrap();

    let at_state = ["--state", arg(state.path())];
    let coordinator = Coordinator::listening(traced(
        &[&["coordinator", "--listen", "0"], &at_state[..]].concat(),
    ));
    let mut outputs = vec![
        traced(&[&["submit", "8", "--jobs", "3"], &at_state[..]].concat()).finish(),
        traced(
            &[
                &["worker", "--coordinator", &coordinator.address],
                &ONE_THREAD_UNTIL_DONE[..],
            ]
            .concat(),
        )
        .finish(),
        traced(&[&["export"], &at_state[..]].concat()).finish(),
        traced(&["worker", "--help"]).finish(),
    ];
    let mut text = READ_ONLY_ROUTES
        .map(|route| http_reply(&coordinator, route, &[]))
        .concat();
    outputs.push(coordinator.process.end_with(Signal::TERM));
    text.extend(
        outputs
            .iter()
            .flat_map(|output| [output.ok(), &output.stderr]),
    );

    let admin_token = fs::read_to_string(state.path().join("admin-token")).unwrap();
    assert!(text.contains("TRACE"));
    assert!(!text.contains(TOKEN));
    assert!(!text.contains(admin_token.trim()));
}

fn status_with_token_file(coordinator: &Coordinator, file: &Path, bytes: &[u8]) -> Finished {
    fs::write(file, bytes).unwrap();
    coordinator.run(&["status", "--token-file", arg(file)])
}

#[test]
fn a_token_file_is_read_however_it_was_saved() {
    let (coordinator, state) = start_with_token(&["--private"]);
    let file = state.path().join("saved-token");

    let utf16: Vec<u8> = format!("\u{feff}{TOKEN}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    status_with_token_file(&coordinator, &file, &utf16).ok();
    for text in [
        TOKEN.to_owned(),
        format!("\u{feff}{TOKEN}\r\n"),
        format!("\n\t{TOKEN}\u{a0} \n\n"),
    ] {
        status_with_token_file(&coordinator, &file, text.as_bytes()).ok();
    }

    for (text, cause) in [
        ("\n".to_owned(), "empty"),
        (format!("The token:\n{TOKEN}"), "one line"),
        (format!("\u{201c}{TOKEN}\u{201d}"), "ASCII"),
        (format!("NQUEENS_TOKEN={TOKEN}"), "assignment"),
        ("x".repeat(1025), "than 1024"),
    ] {
        let refused = status_with_token_file(&coordinator, &file, text.as_bytes());
        refused.fails(1, cause);
        assert!(!refused.stderr.contains(TOKEN));
    }
    coordinator
        .run(&["status", "--token-file", "/dev/zero"])
        .fails(1, "4 MiB");
    coordinator
        .run(&["status", "--token-file", "no-such-file"])
        .fails(1, "no-such-file");
}
