//! The ledger that `import`, `merge` and `verify` read.

use std::fmt;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Context;
use nqueens_ledger::Ledger;
use nqueens_ledger::RowSets;

use crate::args::connect::ControlOptions;
use crate::{run_ledger, runtime};

#[derive(clap::Args, Clone)]
pub struct LedgerFile {
    /// A file that `nqueens export` wrote, gzipped or not, a state directory, or - for stdin.
    ledger: PathBuf,
}

/// What `verify` takes.
pub enum Evidence {
    Ledger(Box<Ledger<File>>),
    RowSets(Box<RowSets<File>>),
}

impl LedgerFile {
    pub fn read(&self) -> anyhow::Result<Ledger<File>> {
        let read = || anyhow::Ok(Ledger::read(self.open()?)?);
        read().with_context(|| format!("cannot read {self}"))
    }

    /// Also takes a file of pnqueens.
    pub fn read_either(&self) -> anyhow::Result<Evidence> {
        let read = || {
            let mut file = self.open()?;
            anyhow::Ok(match RowSets::is_in(&mut file) {
                true => Evidence::RowSets(Box::new(RowSets::read(file)?)),
                false => Evidence::Ledger(Box::new(Ledger::read(file)?)),
            })
        };
        read().with_context(|| format!("cannot read {self}"))
    }

    /// A ledger is read twice, so a pipe is copied to a file first.
    fn open(&self) -> anyhow::Result<File> {
        if self.is_stdin() {
            return spool(io::stdin().lock());
        }
        let mut file = self.file()?;
        if file.rewind().is_ok() {
            Ok(file)
        } else {
            spool(file)
        }
    }

    /// Its bytes, to be read once.
    pub fn stream(&self) -> io::Result<Box<dyn io::Read>> {
        Ok(if self.is_stdin() {
            Box::new(io::stdin().lock())
        } else {
            Box::new(self.file()?)
        })
    }

    fn file(&self) -> io::Result<File> {
        if self.ledger.is_dir() {
            return export(&self.ledger).map_err(|error| io::Error::other(format!("{error:#}")));
        }
        File::open(&self.ledger)
    }

    pub fn is_stdin(&self) -> bool {
        self.ledger.as_os_str() == "-"
    }
}

impl From<PathBuf> for LedgerFile {
    fn from(ledger: PathBuf) -> Self {
        Self { ledger }
    }
}

/// The ledger of a state directory's only run, as it is now. Its ledger file may be an hour behind.
fn export(dir: &Path) -> anyhow::Result<File> {
    let mut file = tempfile::tempfile().with_context(cannot_copy)?;
    let control = ControlOptions::of_state(dir);
    let write = |lines: &[u8]| file.write_all(lines).with_context(cannot_copy);
    // The caller may be within a runtime already, and a thread can drive only one.
    thread::scope(|scope| {
        let export = || runtime::block_on(run_ledger::export(&control, "", write));
        thread::Builder::new()
            .spawn_scoped(scope, export)?
            .join()
            .expect("exporting does not panic")
    })
    .context("`nqueens export --state` fails on this directory")?;
    file.rewind()?;
    Ok(file)
}

fn spool(mut pipe: impl io::Read) -> anyhow::Result<File> {
    let copy =
        tempfile::tempfile().and_then(|mut file| io::copy(&mut pipe, &mut file).map(|_| file));
    copy.with_context(cannot_copy)
}

fn cannot_copy() -> String {
    format!(
        "cannot copy it to {} (TMPDIR names another place)",
        std::env::temp_dir().display()
    )
}

impl fmt::Display for LedgerFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_stdin() {
            f.write_str("stdin")
        } else {
            self.ledger.display().fmt(f)
        }
    }
}
