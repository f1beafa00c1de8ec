//! Puts the commit, where it is known, into `--version` and the ledgers.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=NQUEENS_COMMIT");
    let given = env::var("NQUEENS_COMMIT")
        .ok()
        .filter(|commit| !commit.is_empty());
    let version = env!("CARGO_PKG_VERSION");
    let commit = given.or_else(packaged_commit).or_else(checked_out_commit);

    println!(
        "cargo::rustc-env=COMMIT={}",
        commit.as_deref().unwrap_or("unknown")
    );
    match commit {
        Some(commit) => println!("cargo::rustc-env=VERSION_AND_COMMIT={version} ({commit:.10})"),
        None => println!("cargo::rustc-env=VERSION_AND_COMMIT={version}"),
    }
}

/// The commit of a packaged crate, which `cargo package` records as `"sha1": "…"`.
fn packaged_commit() -> Option<String> {
    let record = fs::read_to_string(".cargo_vcs_info.json").ok()?;
    record
        .split('"')
        .skip_while(|word| *word != "sha1")
        .nth(2)
        .map(str::to_owned)
}

fn checked_out_commit() -> Option<String> {
    // Sources that were copied into some other repository must not take its commit.
    if !Path::new("../.git").exists() {
        return None;
    }

    let branch = git(&["rev-parse", "--symbolic-full-name", "HEAD"])?;
    // Watch the reflog too, since a packed branch has no file. Watching a missing file would rebuild every time.
    for name in ["HEAD", "logs/HEAD", &branch] {
        if let Some(file) = git(&["rev-parse", "--git-path", name])
            && Path::new(&file).exists()
        {
            println!("cargo::rerun-if-changed={file}");
        }
    }

    git(&["rev-parse", "HEAD"])
}

fn git(args: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(args)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}
