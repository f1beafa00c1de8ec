//! Builds and runs the checkers in C.

use std::fs::{self, File};
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::support::{Finished, Process};

pub struct Checker(TempDir);

impl Checker {
    /// `name` is that of a file in `checker/`, without `.c`.
    pub fn compile(name: &str) -> Self {
        let dir = tempdir().unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-o"])
            .arg(dir.path().join("checker"));
        Process::spawn(cc.arg(format!(
            "{}/../checker/{name}.c",
            env!("CARGO_MANIFEST_DIR")
        )))
        .finish()
        .ok();
        Self(dir)
    }

    pub fn check(&self, listing: &str) -> Finished {
        let file = self.0.path().join("listing");
        fs::write(&file, listing).unwrap();
        Process::spawn(Command::new(self.0.path().join("checker")).stdin(File::open(file).unwrap()))
            .finish()
    }
}
