//! The ledger that `import`, `merge` and `verify` read.

use std::fmt;
use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;

use anyhow::Context;
use nqueens_ledger::Ledger;
use nqueens_ledger::RowSets;

#[derive(clap::Args, Clone)]
pub struct LedgerFile {
    /// A file that `nqueens export` wrote, or - for stdin. It may be gzipped.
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
        if file.rewind().is_ok() { Ok(file) } else { spool(file) }
    }

    /// Its bytes, to be read once.
    pub fn stream(&self) -> io::Result<Box<dyn io::Read>> {
        Ok(if self.is_stdin() { Box::new(io::stdin().lock()) } else { Box::new(self.file()?) })
    }

    fn file(&self) -> io::Result<File> {
        if self.ledger.is_dir() {
            return Err(io::Error::other(
                "it is a directory: give its ledger-RUN.csv, or what `nqueens export` writes",
            ));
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

fn spool(mut pipe: impl io::Read) -> anyhow::Result<File> {
    let copy = tempfile::tempfile().and_then(|mut file| io::copy(&mut pipe, &mut file).map(|_| file));
    copy.with_context(|| {
        format!("cannot copy it to {} (TMPDIR names another place)", std::env::temp_dir().display())
    })
}

impl fmt::Display for LedgerFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_stdin() { f.write_str("stdin") } else { self.ledger.display().fmt(f) }
    }
}
