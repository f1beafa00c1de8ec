//! `--ssh`, with a local shell in place of ssh. `deploy/tests/ssh.sh` tests against a real sshd.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use tempfile::tempdir;

use crate::support::{Finished, Process, arg, nqueens, run, total};

/// A stand-in for ssh. It prints a banner and runs its last argument, as sshd does.
const SHELL_FOR_SSH: &str = r#"sh -c 'for last; do :; done; printf Welcome; eval "$last"' ssh"#;

/// A count whose hosts have `home` as their home and their temporary directory.
fn count_on_hosts(home: &Path, args: &[&str]) -> Command {
    let mut count = nqueens(&["count", "9", "--threads", "0"]);
    count
        .args(args)
        .env("NQUEENS_SSH", SHELL_FOR_SSH)
        .env("PATH", "/usr/bin:/bin");
    count.env("HOME", home).env("TMPDIR", home);
    count
}

fn count_on_host(home: &Path, args: &[&str]) -> Finished {
    Process::spawn(count_on_hosts(home, args).args(["--ssh", "me@lab1"])).finish()
}

/// Writes a program that records its niceness and its threads in `home/started`, and then runs nqueens.
fn recording_program(home: &Path) -> String {
    let note = r#"[ "$3" = --help ] || echo "$(nice) $NQUEENS_THREADS" >>"$HOME/started""#;
    write_program(
        home,
        &format!("{note}\nexec '{}' \"$@\"", env!("CARGO_BIN_EXE_nqueens")),
    )
}

/// Asserts that the count failed, with exactly one line about the host, which contains `cause`.
#[track_caller]
fn assert_host_fails(count: &Finished, cause: &str) {
    assert_eq!(count.code, Some(1), "{count:#?}");
    assert_eq!(count.stdout, "", "{count:#?}");
    let lines: Vec<_> = count
        .stderr
        .lines()
        .filter(|line| line.starts_with("me@lab1: "))
        .collect();
    assert!(
        matches!(lines[..], [line] if line.contains(cause)),
        "{count:#?}"
    );
}

/// Writes a shell script for `--ssh-program`, so that the test need not copy the large real program.
fn write_program(home: &Path, text: &str) -> String {
    let path = home.join("program");
    fs::write(&path, format!("#!/bin/sh\n{text}\n")).unwrap();
    arg(&path).to_owned()
}

#[test]
fn a_host_counts_with_a_private_copy_and_replaces_one_that_is_damaged() {
    let home = tempfile::Builder::new()
        .prefix("it's a $home")
        .tempdir()
        .unwrap();
    let program = recording_program(home.path());
    let state = home.path().join("state");
    let args = [
        "--ssh-program",
        &program,
        "--ssh-worker",
        "--threads 1 --kernel portable",
    ];
    assert_eq!(
        count_on_host(
            home.path(),
            &[&args[..], &["--state", arg(&state)]].concat()
        )
        .ok(),
        total(9)
    );

    let ledger = run(&["export", "--state", arg(&state)]).stdout;
    assert!(ledger.contains("lab1,"), "{ledger}");
    assert!(ledger.contains("portable,"), "{ledger}");

    let copies: Vec<_> = fs::read_dir(home.path().join(".cache/nqueens"))
        .unwrap()
        .flatten()
        .collect();
    let [copy] = &copies[..] else {
        panic!("{copies:?}")
    };
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let sound = fs::read_to_string(&program).unwrap();
    fs::write(copy.path(), sound.replace("exec", "exit")).unwrap();
    assert_eq!(count_on_host(home.path(), &args).ok(), total(9));
    assert_eq!(fs::read_to_string(copy.path()).unwrap(), sound);
}

#[test]
fn a_worker_has_the_lowest_priority_and_the_cores_that_the_hosts_file_gives_it() {
    let home = tempdir().unwrap();
    let hosts = home.path().join("hosts");
    fs::write(&hosts, "lab1 slots=2\nlab1:1\n").unwrap();
    let args = [
        "--ssh-program",
        &recording_program(home.path()),
        "--ssh-hosts",
        arg(&hosts),
    ];
    assert_eq!(
        Process::spawn(&mut count_on_hosts(home.path(), &args))
            .finish()
            .ok(),
        total(9)
    );
    assert_eq!(
        fs::read_to_string(home.path().join("started")).unwrap(),
        "19 3\n"
    );
}

#[test]
fn a_host_without_a_usable_home_takes_a_temporary_directory_unless_others_can_write_to_it() {
    let home = tempdir().unwrap();
    let args = ["--ssh-program", &recording_program(home.path())];
    fs::write(home.path().join(".cache"), "not a directory").unwrap();
    assert_eq!(count_on_host(home.path(), &args).ok(), total(9));

    let spare = home
        .path()
        .join(format!("nqueens-{}", rustix::process::getuid().as_raw()));
    fs::set_permissions(spare, fs::Permissions::from_mode(0o777)).unwrap();
    assert_host_fails(&count_on_host(home.path(), &args), "XDG_CACHE_HOME");
}

#[test]
fn a_count_ends_if_no_host_can_run_the_program() {
    let home = tempdir().unwrap();
    let program = write_program(home.path(), "echo 'GLIBC_2.34 not found' >&2; exit 1");
    assert_host_fails(
        &count_on_host(home.path(), &["--ssh-program", &program]),
        "GLIBC_2.34",
    );
}

#[test]
fn a_count_ends_if_every_worker_crashes_at_its_start() {
    let home = tempdir().unwrap();
    let program = write_program(home.path(), r#"[ "$3" = --help ] || kill -KILL $$"#);
    let count = count_on_host(home.path(), &["--ssh-program", &program]);
    assert_eq!(count.code, Some(1), "{count:#?}");
    assert!(count.last_log_line().contains("SIGKILL"), "{count:#?}");
}

#[test]
fn a_count_ends_if_no_worker_takes_its_options() {
    let home = tempdir().unwrap();
    let foreign = if cfg!(target_arch = "aarch64") {
        "avx2"
    } else {
        "neon"
    };
    let args = [
        "--ssh-program",
        &recording_program(home.path()),
        "--ssh-worker",
        &format!("--kernel {foreign}"),
    ];
    assert_host_fails(&count_on_host(home.path(), &args), foreign);

    let program = write_program(
        home.path(),
        &format!(
            "NQUEENS_THREADS=x exec '{}' \"$@\"",
            env!("CARGO_BIN_EXE_nqueens")
        ),
    );
    assert_host_fails(
        &count_on_host(home.path(), &["--ssh-program", &program]),
        "NQUEENS_THREADS",
    );
}

#[test]
fn a_count_ends_if_no_login_can_work() {
    let home = tempdir().unwrap();
    let args = [
        "--ssh-program",
        &recording_program(home.path()),
        "--ssh",
        "me@lab1",
    ];
    fs::write(
        home.path().join("refuse"),
        "echo 'me@lab1: Permission denied (publickey).' >&2; exit 255",
    )
    .unwrap();
    for (ssh, cause) in [
        ("sh ~/refuse", "Permission denied"),
        (
            "sh -c 'echo This account is locked; exit 1'",
            "account is locked",
        ),
        ("no-such-ssh", "no-such-ssh"),
    ] {
        let count =
            Process::spawn(count_on_hosts(home.path(), &args).env("NQUEENS_SSH", ssh)).finish();
        assert_host_fails(&count, cause);
    }
}

#[test]
fn a_mistake_shows_before_any_host_is_called() {
    let dir = tempdir().unwrap();
    let hosts = dir.path().join("hosts");
    let state = dir.path().join("state");
    fs::write(&hosts, "lab1\nlab2 lab3\n").unwrap();
    for (args, code, cause) in [
        (&["--ssh=-v"][..], 2, "[USER@]HOST[:PORT]"),
        (&["--ssh", "lab1,,lab2"], 2, "[USER@]HOST[:PORT]"),
        (
            &["--ssh", "lab1", "--ssh-worker", "--threads 0"],
            2,
            "--threads",
        ),
        (
            &["--ssh", "lab1", "--ssh-worker", "--coordinator x"],
            2,
            "--coordinator",
        ),
        (&["--ssh-worker", "--threads 1"], 2, "--ssh"),
        (&["--ssh-hosts", arg(&hosts)], 1, "line 2"),
        (
            &["--ssh", "lab1", "--ssh-program", arg(dir.path())],
            1,
            "not a file",
        ),
    ] {
        for command in [&["count", "8"][..], &["coordinator", "--listen", "0"]] {
            let mut command = nqueens(&[command, args, &["--state", arg(&state)]].concat());
            Process::spawn(command.env("NQUEENS_SSH", "false"))
                .finish()
                .fails(code, cause);
        }
    }
    assert!(!state.exists());
}
