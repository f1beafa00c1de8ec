//! A run's ledger as a CSV file: its backup, the way to move it, and the evidence for its total. This
//! crate is all that it takes to check one: it has no store, network or async runtime.
//!
//! `header` and `line` define the format, out of the spreadsheet-proof values of `cell`. `writer`
//! streams it out and `reader` streams it in. [`accept`] says which counts it may hold, `survey` finds
//! its faults, [`checks`] judges its total, and `recount` holds second counts against it. `merge` makes one
//! of several, which `spill` sorts. Nothing holds a whole ledger in memory.

mod accept;
mod cell;
pub mod checks;
mod fault;
mod header;
mod job_set;
mod line;
mod merge;
mod model;
mod reader;
mod record;
mod recount;
mod spill;
mod survey;
#[cfg(test)]
mod tests;
mod writer;

use std::io::{self, Read, Seek};

use nqueens_search::{Control, Plan, Symmetric};

pub use accept::{ShutOut, Trust, accept};
pub use checks::{Check, CheckOutcome};
pub use fault::{Fault, FaultKind, Faults};
pub use merge::{Merged, Merger};
pub use model::{Count, Entry, MAX_NAME, RunHeader, RunState, Source, check_audit, check_name};
use reader::Reader;
pub use record::Record;
pub use recount::{Choice, Recount};
pub use survey::Survey;
pub use writer::{chunks, set_commit};

/// A ledger file that has been read through once.
pub struct Ledger<R> {
    input: R,
    header: RunHeader,
    plan: Plan,
    commit: Option<String>,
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
}

impl<R: Read + Seek> Ledger<R> {
    /// Reads every line. Faults after the header are no error: the [`Survey`] names them.
    pub fn read(mut input: R) -> Result<Self, LedgerError> {
        input.rewind()?;
        let (header, mut reader) = Reader::open(&mut input)?;
        let (plan, commit) = (reader.plan.clone(), reader.commit.take());
        let (survey, checks) = Survey::of(&header, &plan, reader)?;
        Ok(Self { input, header, plan, commit, survey, checks })
    }

    /// The run that it belongs to.
    pub fn header(&self) -> &RunHeader {
        &self.header
    }

    /// The plan whose jobs it lists.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The commit of the program that wrote it, if its format records one. A merged ledger may have several.
    pub fn commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }

    /// What its lines add up to, and what is wrong with them.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// Checks the total, if there is one, and the balance, if every job has one. This counts the symmetric
    /// solutions afresh, unless [that takes long](checks::published_symmetric).
    pub fn check(&self) -> Vec<Check> {
        let (board, n) = (&self.header.board, self.header.board.n());
        let symmetric =
            || checks::published_symmetric(n).or_else(|| Symmetric::count(n, &Control::default()).ok());
        let total = self.survey.total.filter(|_| board.is_full());
        let of_total = total.map(|total| checks::check(board, total.0, symmetric()));
        of_total.into_iter().flatten().chain(self.checks.iter().cloned()).collect()
    }

    /// Chooses jobs to count again. The caller counts them, and has the ledger [`judge`](Self::judge)d.
    pub fn choose(&mut self, choice: &Choice) -> Result<Recount, LedgerError> {
        if let Some(job) = choice.jobs.last().filter(|&&job| job >= self.plan.len()) {
            let last = self.plan.len() - 1;
            return Err(LedgerError::Invalid(format!("its plan has no job {job}: they go from 0 to {last}")));
        }
        if choice.sample == 0 && choice.jobs.is_empty() {
            return Ok(Recount::default());
        }
        let hash = self.survey.hash.clone();
        Recount::choose(self.reread()?, &hash, choice)
    }

    /// Says what a recount proves, finished or not. Each wrong count joins the survey's faults.
    pub fn judge(&mut self, recount: &Recount) -> Check {
        recount.judge(&mut self.survey)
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
