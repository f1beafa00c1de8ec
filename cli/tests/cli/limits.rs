//! Under a limit on address space or threads, a count gives its total or one error that names the limit.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use tempfile::tempdir;

use crate::support::{Finished, Process, arg, total};

/// Runs a count with a store, and with more threads than the limit may allow. `prlimit` is part of util-linux.
fn count_under(mut prlimit: Command, program: &Path, state: &Path) -> Finished {
    prlimit
        .arg(program)
        .args(["count", "11", "--threads", "16", "--state", arg(state)])
        .env_clear();
    Process::spawn(&mut prlimit).finish()
}

/// Asserts that the count gave its total, or one error that names `limit`. Returns whether it gave the total.
#[track_caller]
fn has_total_or_names(limit: &str, count: &Finished) -> bool {
    if count.code == Some(0) {
        assert_eq!(count.ok(), total(11));
    } else {
        count.fails(1, limit);
    }
    count.code == Some(0)
}

#[test]
fn a_limit_on_address_space() {
    let dir = tempdir().unwrap();
    let counted = [100, 180, 220, 300, 600].map(|mebibytes| {
        let mut prlimit = Command::new("/usr/bin/prlimit");
        prlimit.arg(format!("--as={}", mebibytes << 20));
        let state = dir.path().join(mebibytes.to_string());
        has_total_or_names(
            "ulimit -v",
            &count_under(prlimit, env!("CARGO_BIN_EXE_nqueens").as_ref(), &state),
        )
    });
    assert!(matches!(counted, [false, _, _, true, true]), "{counted:?}");
}

#[test]
fn a_limit_on_threads() {
    let dir = tempdir().unwrap();
    fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let program = dir.path().join("nqueens");
    // Copy in a subprocess. If this process had the file open for writing, a child of another test
    // could inherit it, and running the copy would fail with "text file busy".
    assert!(
        Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_nqueens"))
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );

    // The limit counts all of a user's threads, and does not apply to root. So root switches to a user with no threads.
    let is_root = rustix::process::geteuid().is_root();
    let counted = [3, 8, 15, 17, 22, 30].map(|threads| {
        let mut prlimit = Command::new("/usr/bin/prlimit");
        prlimit.arg(format!("--nproc={threads}"));
        if is_root {
            prlimit.uid(60_123).gid(60_123);
        }
        has_total_or_names(
            "ulimit -u",
            &count_under(prlimit, &program, &dir.path().join(threads.to_string())),
        )
    });
    assert!(!counted[0], "{counted:?}");
    assert!(counted[5] || !is_root, "{counted:?}");
}
