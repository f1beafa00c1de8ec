//! A run's ledger as a CSV file: its backup, the way to move it, and the evidence for its total. This
//! crate is all that it takes to check one: it has no store, network or async runtime.
//!
//! `header` and `line` define the format, out of the spreadsheet-proof values of `cell`. `writer`
//! streams it out and `reader` streams it in. [`accept`] says which counts it may hold, `survey` finds
//! its faults, [`checks`] judges its total, and `recount` counts some of it again. Nothing holds a whole
//! ledger in memory.

mod accept;
mod cell;
pub mod checks;
mod fault;
mod header;
mod job_set;
mod line;
mod model;
mod reader;
mod record;
mod recount;
mod survey;
#[cfg(test)]
mod tests;
mod writer;

use std::io::{self, Read, Seek};

use nqueens_search::{Control, Kernel, KernelError, Symmetric};

pub use accept::{ShutOut, Trust, accept};
pub use checks::{Check, CheckOutcome};
pub use fault::{Fault, FaultKind, Faults};
pub use model::{Count, Entry, MAX_NAME, RunHeader, RunState, Source, check_audit, check_name};
use reader::Reader;
pub use record::Record;
pub use survey::Survey;
pub use writer::{chunks, set_commit};

/// A ledger file that has been read through once.
pub struct Ledger<R> {
    input: R,
    header: RunHeader,
    survey: Survey,
    /// Those that were made as the lines were read.
    checks: Vec<Check>,
}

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
}

impl<R: Read + Seek> Ledger<R> {
    /// Reads every line. Faults after the header are no error: the [`Survey`] names them.
    pub fn read(mut input: R) -> Result<Self, LedgerError> {
        input.rewind()?;
        let (header, mut reader) = Reader::open(&mut input)?;
        let (survey, checks) = Survey::of(&header, &reader.plan.clone(), &mut reader)?;
        Ok(Self { input, header, survey, checks })
    }

    /// The run that it belongs to.
    pub fn header(&self) -> &RunHeader {
        &self.header
    }

    /// What its lines add up to, and what is wrong with them.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// Checks the total, if there is one, and the balance, if every job has one. This counts the symmetric solutions afresh.
    pub fn check(&self) -> Vec<Check> {
        let board = &self.header.board;
        let total = self.survey.total.filter(|_| board.is_full());
        let of_total = total.map(|total| {
            checks::check(board, total.0, Symmetric::count(board.n(), &Control::default()).ok())
        });
        of_total.into_iter().flatten().chain(self.checks.iter().cloned()).collect()
    }

    /// Counts `jobs` of its jobs again, chosen from its hash. Each wrong count joins the survey's faults.
    pub fn recount(&mut self, jobs: usize, kernel: Kernel, threads: usize) -> Result<Check, LedgerError> {
        let plan = self.header.plan().expect("the header was checked when it was read");
        let hash = self.survey.hash.clone();
        let sample = recount::choose(self.reread()?, &hash, jobs)?;
        let counts = recount::count(&plan, &sample, kernel, threads)?;
        Ok(recount::compare(&sample, &counts, &mut self.survey))
    }

    /// Each job's record, in the file's order. A ledger with altered or repeated lines is refused.
    pub fn records(
        &mut self,
    ) -> Result<impl Iterator<Item = Result<(u64, Record), LedgerError>>, LedgerError> {
        self.survey.faults.refuse_damage()?;
        let changed = |_| LedgerError::Invalid("the file changed while it was read".into());
        Ok(self.reread()?.map(move |line| line?.record.map_err(changed)))
    }

    fn reread(&mut self) -> Result<Reader<&mut R>, LedgerError> {
        self.input.rewind()?;
        Ok(Reader::open(&mut self.input)?.1)
    }
}
