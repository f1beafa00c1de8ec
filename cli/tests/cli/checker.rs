//! Builds and runs the checkers in C.

use std::fs::{self, File};
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::support::{Finished, Process};

/// A compiled checker, in a temporary directory.
pub struct Checker(TempDir);

impl Checker {
    /// Compiles `checker/NAME.c`.
    pub fn compile(name: &str) -> Self {
        let dir = tempdir().unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-o"])
            .arg(dir.path().join("checker"));
        cc.arg(format!(
            "{}/../checker/{name}.c",
            env!("CARGO_MANIFEST_DIR")
        ));
        Process::spawn(&mut cc).finish().ok();
        Self(dir)
    }

    /// Runs the checker with this listing on its stdin.
    pub fn check(&self, listing: &str) -> Finished {
        let file = self.0.path().join("listing");
        fs::write(&file, listing).unwrap();
        Process::spawn(Command::new(self.0.path().join("checker")).stdin(File::open(file).unwrap()))
            .finish()
    }
}
