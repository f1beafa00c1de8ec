//! Ledgers into and out of a store: `export` streams one out, `backup` keeps a copy beside the store,
//! and [`Ledger::import`] takes one in. The format and its checks are the crate `nqueens-ledger`.

pub(crate) mod backup;
mod export;
pub(crate) mod import;

use std::io::{self, Read, Seek};
use std::ops::{Deref, DerefMut};
use std::path::Path;

use nqueens_ledger::Choice;
pub use nqueens_ledger::{Fault, FaultKind, Faults, Record, ShutOut, Survey, Trust, accept, set_commit};
use nqueens_proto::status::{Check, Run};
use nqueens_search::{Control, Kernel, KernelError, Pool, PoolError};

use crate::RunHeader;

/// A ledger file that has been read through once, and can be put into a state directory.
pub struct Ledger<R>(nqueens_ledger::Ledger<R>);

/// Why a ledger cannot be used at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LedgerError {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is no ledger, or is damaged.
    #[error("{0}")]
    Invalid(String),
    /// The kernel cannot count here.
    #[error(transparent)]
    Kernel(#[from] KernelError),
    /// The state directory cannot take the run.
    #[error(transparent)]
    State(#[from] crate::Error),
}

impl<R: Read + Seek> Ledger<R> {
    /// Reads every line. Faults after the header are no error: the [`Survey`] names them.
    pub fn read(input: R) -> Result<Self, LedgerError> {
        Ok(Self(nqueens_ledger::Ledger::read(input)?))
    }

    /// The run that it belongs to.
    pub fn header(&self) -> &RunHeader {
        self.0.header()
    }

    /// What its lines add up to, and what is wrong with them.
    pub fn survey(&self) -> &Survey {
        self.0.survey()
    }

    /// Checks the total, if there is one, and the balance, if every job has one.
    pub fn check(&self) -> Vec<Check> {
        self.0.check()
    }

    /// Counts `jobs` of its jobs again, chosen from its hash. Each wrong count joins the survey's faults.
    pub fn recount(&mut self, jobs: usize, kernel: Kernel, threads: usize) -> Result<Check, LedgerError> {
        let mut choice = Choice::default();
        choice.sample = jobs;
        let mut recount = self.0.choose(&choice)?;
        Pool::new(threads.max(1), None)?.with_kernel(kernel).count(
            self.0.plan(),
            recount.jobs_left().into_iter(),
            &Control::default(),
            |counted| {
                recount.take(counted.job, counted.tally);
            },
        )?;
        Ok(self.0.judge(&recount))
    }

    /// Adds the run to a state directory, with its gaps queued. A damaged ledger is refused.
    pub fn restore(&mut self, dir: &Path) -> Result<(), LedgerError> {
        self.import(dir).map(drop)
    }

    /// Like [`restore`](Self::restore), and says what the directory has taken of the run.
    pub fn import(&mut self, dir: &Path) -> Result<Run, LedgerError> {
        let header = self.header().clone();
        crate::restore_records(dir, &header, self.0.shard(), self.0.records()?.map(|record| Ok(record?)))
    }
}

impl<R> Deref for Ledger<R> {
    type Target = nqueens_ledger::Ledger<R>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<R> DerefMut for Ledger<R> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl From<nqueens_ledger::LedgerError> for LedgerError {
    fn from(error: nqueens_ledger::LedgerError) -> Self {
        match error {
            nqueens_ledger::LedgerError::Io(error) => Self::Io(error),
            other => Self::Invalid(other.to_string()),
        }
    }
}

impl From<PoolError> for LedgerError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Kernel(error) => Self::Kernel(error),
            other => Self::Io(io::Error::other(other)),
        }
    }
}
