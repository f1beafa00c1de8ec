//! `--ssh`, with a shell in the place of ssh. `deploy/tests/ssh.sh` has the real one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::tempdir;

use crate::support::{Finished, Process, arg, nqueens, run, total};

/// Counts on a host whose home is `home`. The stand-in runs its last argument, as sshd does.
fn count_on_host(home: &Path, args: &[&str]) -> Finished {
    let mut count = nqueens(&["count", "9", "--threads", "0", "--ssh", "me@lab1"]);
    count.env("NQUEENS_SSH", r#"sh -c 'for last; do :; done; printf Welcome; eval "$last"' ssh"#);
    Process::spawn(count.args(args).env("HOME", home).env("PATH", "/usr/bin:/bin")).finish()
}

/// A file to copy in place of the program, which is large.
fn script(home: &Path, text: &str) -> String {
    let path = home.join("program");
    fs::write(&path, format!("#!/bin/sh\n{text}\n")).unwrap();
    arg(&path).to_owned()
}

#[test]
fn a_host_counts_with_a_private_copy_and_replaces_one_that_is_cut_short() {
    let home = tempfile::Builder::new().prefix("it's a $home").tempdir().unwrap();
    let program = script(home.path(), &format!("exec '{}' \"$@\"", env!("CARGO_BIN_EXE_nqueens")));
    let state = home.path().join("state");
    let args = ["--ssh-program", &program, "--ssh-worker", "--threads 1 --kernel portable"];
    assert_eq!(count_on_host(home.path(), &[&args[..], &["--state", arg(&state)]].concat()).ok(), total(9));
    let ledger = run(&["export", "--state", arg(&state)]).stdout;
    assert!(ledger.contains("lab1,") && ledger.contains("portable,"), "{ledger}");

    let copies: Vec<_> = fs::read_dir(home.path().join(".cache/nqueens")).unwrap().flatten().collect();
    let [copy] = &copies[..] else { panic!("{copies:?}") };
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fs::write(copy.path(), "").unwrap();
    assert_eq!(count_on_host(home.path(), &args).ok(), total(9));
}

#[test]
fn a_count_ends_if_no_host_can_run_the_program() {
    let home = tempdir().unwrap();
    let program = script(home.path(), "echo 'GLIBC_2.34 not found' >&2; exit 1");
    let count = count_on_host(home.path(), &["--ssh-program", &program]);
    assert_eq!((count.code, count.stdout.as_str()), (Some(1), ""));
    let lines: Vec<_> = count.stderr.lines().filter(|line| !line.starts_with("n = 9")).collect();
    let [host, error] = lines[..] else { panic!("{count:?}") };
    assert!(host.starts_with("me@lab1: left out") && host.contains("GLIBC_2.34"), "{host}");
    assert!(error.contains("no host"), "{error}");
}

#[test]
fn a_mistake_shows_before_any_host_is_called() {
    let dir = tempdir().unwrap();
    let (hosts, state) = (dir.path().join("hosts"), dir.path().join("state"));
    fs::write(&hosts, "lab1\nlab2 slots=4\n").unwrap();
    for (args, code, cause) in [
        (&["--ssh=-v"][..], 2, "[USER@]HOST[:PORT]"),
        (&["--ssh", "lab1,,lab2"], 2, "[USER@]HOST[:PORT]"),
        (&["--ssh", "lab1", "--ssh-worker", "--threads 0"], 2, "--threads"),
        (&["--ssh", "lab1", "--ssh-worker", "--coordinator x"], 2, "--coordinator"),
        (&["--ssh-worker", "--threads 1"], 2, "--ssh"),
        (&["--ssh-hosts", arg(&hosts)], 1, "line 2"),
        (&["--ssh", "lab1", "--ssh-program", arg(dir.path())], 1, "not a file"),
    ] {
        for command in [&["count", "8"][..], &["coordinator", "--listen", "0"]] {
            let mut command = nqueens(&[command, args, &["--state", arg(&state)]].concat());
            Process::spawn(command.env("NQUEENS_SSH", "false")).finish().fails(code, cause);
        }
    }
    assert!(!state.exists());
}
