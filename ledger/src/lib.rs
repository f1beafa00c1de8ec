//! A run's ledger as a CSV file: its backup, the way to move it, and the evidence for its total. This
//! crate is all that it takes to check one: it has no store, network or async runtime.
//!
//! `header` and `line` define the format, out of the spreadsheet-proof values of `cell`. `writer`
//! streams it out and `reader` streams it in. [`accept`] says which counts it may hold, `survey` finds
//! its faults, [`checks`] judges its total, and `recount` holds second counts against it. `merge` makes one
//! of several, which `spill` sorts. Nothing holds a whole ledger in memory. `row_sets` reads the files of pnqueens.

mod accept;
mod by_colour;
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
mod row_sets;
mod shard;
mod spill;
mod survey;
#[cfg(test)]
mod tests;
mod writer;

use std::io::{self, Read, Seek};

use nqueens_search::Plan;

pub use accept::{ShutOut, Trust, accept};
pub use by_colour::ByColour;
pub use checks::{Check, CheckOutcome};
pub use fault::{Fault, FaultKind, Faults};
pub use merge::{Merged, Merger, UnfinishedShards};
pub use model::{Count, Entry, MAX_NAME, RunHeader, RunState, Source, check_audit, check_name};
use reader::{Line, Reader};
pub use record::Record;
pub use recount::{Choice, Recount};
pub use row_sets::RowSets;
pub use shard::{InvalidShard, Shard};
pub use survey::Survey;
pub use writer::{chunks, set_commit};

/// A ledger file that has been read through once.
pub struct Ledger<R> {
    input: R,
    header: RunHeader,
    plan: Plan,
    commit: Option<String>,
    shard: Option<Shard>,
    by_colour: Option<ByColour>,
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
        let (shard, mut by_colour) = (reader.shard, Some(ByColour::default()));
        let lines = reader.inspect(|line| {
            if let Ok(Line { record: Ok((job, record)), .. }) = line {
                match (&mut by_colour, plan.crowded_colour_queens(*job)) {
                    (Some(sums), Some(queens)) => sums.add(queens, record.tally.count),
                    _ => by_colour = None,
                }
            }
        });
        let (survey, checks) = Survey::of(&header, &plan, lines)?;
        // It is a fair breakdown only of lines that are each there once.
        let by_colour = by_colour.filter(|_| survey.faults.refuse_damage().is_ok());
        Ok(Self { input, header, plan, commit, shard, by_colour, survey, checks })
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

    /// The shard that its run counts, if that is not the whole plan.
    pub fn shard(&self) -> Option<Shard> {
        self.shard
    }

    /// The sum of its counts, broken down, if each of its jobs has one number of queens on the more crowded colour.
    pub fn by_colour(&self) -> Option<&ByColour> {
        self.by_colour.as_ref()
    }

    /// What its lines add up to, and what is wrong with them.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// Checks the total, if there is one, and the balance, if every job has one. This counts the symmetric
    /// solutions afresh, unless [that takes long](checks::published_symmetric).
    pub fn check(&self) -> Vec<Check> {
        let of_total = checks::of_stated_total(&self.header.board, self.survey.total);
        of_total.into_iter().chain(self.checks.iter().cloned()).collect()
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
        recount.judge(&mut self.survey, "job", |job| job.to_string())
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
