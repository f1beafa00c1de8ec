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
    /// The ledger: a file that `nqueens export` wrote (gzipped or not), a state directory, or - for stdin.
    ledger: PathBuf,
}

/// The two kinds of file that `verify` checks: our ledger, or the row sets of pnqueens.
pub enum Evidence {
    Ledger(Box<Ledger<File>>),
    RowSets(Box<RowSets<File>>),
}

impl Evidence {
    fn read(mut file: File) -> anyhow::Result<Self> {
        if RowSets::recognises(&mut file) {
            Ok(Self::RowSets(Box::new(RowSets::read(file)?)))
        } else {
            Ok(Self::Ledger(Box::new(Ledger::read(file)?)))
        }
    }
}

impl LedgerFile {
    pub fn read(&self) -> anyhow::Result<Ledger<File>> {
        self.open()
            .and_then(|file| Ok(Ledger::read(file)?))
            .with_context(|| format!("cannot read {self}"))
    }

    /// Reads a ledger or a pnqueens file, whichever this is.
    pub fn read_evidence(&self) -> anyhow::Result<Evidence> {
        self.open()
            .and_then(Evidence::read)
            .with_context(|| format!("cannot read {self}"))
    }

    /// Opens a seekable file. A ledger is read twice, so a pipe is copied to a temporary file first.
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

    /// The ledger's bytes, for a caller that reads them only once.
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

/// Exports a state directory's only run to a temporary file. The directory's own ledger file may be an hour old.
fn export(dir: &Path) -> anyhow::Result<File> {
    let mut file = tempfile::tempfile().with_context(cannot_copy)?;
    let control = ControlOptions::of_state(dir);
    let export = run_ledger::export(&control, "", |lines| {
        file.write_all(lines).with_context(cannot_copy)
    });

    // Use a new thread: the caller may be inside a runtime already, and runtimes cannot nest.
    thread::scope(|scope| {
        thread::Builder::new()
            .spawn_scoped(scope, || runtime::block_on(export))?
            .join()
            .expect("exporting does not panic")
    })
    .context("`nqueens export --state` fails on this directory")?;

    file.rewind()?;
    Ok(file)
}

fn spool(mut pipe: impl io::Read) -> anyhow::Result<File> {
    let mut file = tempfile::tempfile().with_context(cannot_copy)?;
    io::copy(&mut pipe, &mut file).with_context(cannot_copy)?;
    Ok(file)
}

fn cannot_copy() -> String {
    format!(
        "cannot copy it to {} (set TMPDIR to use another directory)",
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
