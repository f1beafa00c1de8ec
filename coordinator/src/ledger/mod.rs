//! A run's ledger as a CSV file: its backup, the way to move it, and the evidence for its total.
//!
//! `header` and `line` define the format, out of the spreadsheet-proof values of `cell`. `export`
//! streams it out and `backup` keeps a copy beside the store. `reader` streams it in, `survey` finds
//! its faults, and `recount` counts a sample of it again. `accept` says which counts a ledger may hold.
//! Nothing holds a whole ledger in memory.

mod accept;
pub(crate) mod backup;
mod cell;
mod export;
mod fault;
mod header;
mod job_set;
mod line;
mod reader;
mod record;
mod recount;
mod survey;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Seek};
use std::path::Path;

use nqueens_proto::status::{Check, Run};
use nqueens_search::{Control, Kernel, KernelError, Symmetric};

pub use accept::{ShutOut, Trust, accept};
pub use export::set_commit;
pub use fault::{Fault, FaultKind, Faults};
use reader::Reader;
pub use record::Record;
pub use survey::Survey;

use crate::{RunHeader, checks};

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
    /// The state directory cannot take the run.
    #[error(transparent)]
    State(#[from] crate::Error),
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

    /// Adds the run to a state directory, with its gaps queued. A damaged ledger is refused.
    pub fn restore(&mut self, dir: &Path) -> Result<(), LedgerError> {
        self.import(dir).map(drop)
    }

    /// Like [`restore`](Self::restore), and says what the directory has taken of the run.
    pub fn import(&mut self, dir: &Path) -> Result<Run, LedgerError> {
        if let Some(damage) = self.survey.faults.damage() {
            let way_out =
                "Export again, or delete the lines that `nqueens verify` names: their jobs are then queued";
            return Err(LedgerError::Invalid(format!("{damage}. {way_out}")));
        }
        let header = self.header.clone();
        let records = self.reread()?.map(|line| {
            line?.record.map_err(|_| LedgerError::Invalid("the file changed while it was read".into()))
        });
        crate::restore_records(dir, &header, records)
    }

    fn reread(&mut self) -> Result<Reader<&mut R>, LedgerError> {
        self.input.rewind()?;
        Ok(Reader::open(&mut self.input)?.1)
    }
}
