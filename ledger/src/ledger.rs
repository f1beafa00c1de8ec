//! A whole ledger file, as `verify` and `explain` read it.

use std::io::{Read, Seek};
use std::sync::OnceLock;

use nqueens_search::{Plan, Symmetric, Tally};

use crate::by_colour::ByColour;
use crate::checks::{self, Check};
use crate::error::LedgerError;
use crate::evidence::Record;
use crate::model::{Count, RunHeader};
use crate::reader::{Line, Reader};
use crate::recount::{Choice, Recount};
use crate::survey::Survey;

/// A ledger file that has been read through once.
pub struct Ledger<R> {
    input: R,
    header: RunHeader,
    plan: Plan,
    commit: Option<String>,
    by_colour: Option<ByColour>,
    survey: Survey,
    /// Those that were made as the lines were read.
    checks: Vec<Check>,
    /// Counted when they are first needed.
    symmetric: OnceLock<Option<Symmetric>>,
}

impl<R: Read + Seek> Ledger<R> {
    /// Reads every line. Faults after the header are no error: the [`Survey`] names them.
    pub fn read(mut input: R) -> Result<Self, LedgerError> {
        input.rewind()?;
        let (header, mut reader) = Reader::open(&mut input)?;
        let (plan, commit) = (reader.plan.clone(), reader.commit.take());
        let mut by_colour = Some(ByColour::default());
        let lines = reader.by_ref().inspect(|line| {
            if let Some((_, job, tally)) = line.as_ref().ok().and_then(claim) {
                match (&mut by_colour, plan.crowded_colour_queens(job)) {
                    (Some(sums), Some(queens)) => sums.add(queens, tally.count),
                    _ => by_colour = None,
                }
            }
        });
        let (survey, checks) = Survey::of(&header, &plan, lines)?;
        reader.require_end()?;
        // It is a fair breakdown only of lines that are each there once.
        let by_colour = by_colour.filter(|_| survey.faults.refuse_damage().is_ok());
        Ok(Self {
            input,
            header,
            plan,
            commit,
            by_colour,
            survey,
            checks,
            symmetric: OnceLock::new(),
        })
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
        let of_total = self
            .survey
            .total
            .map(|total| checks::check(&self.header.board, total.0, self.symmetric()));
        of_total
            .into_iter()
            .flatten()
            .chain(self.checks.iter().cloned())
            .collect()
    }

    /// The solutions that are distinct under rotation and reflection, if the board is full and has a total.
    pub fn unique(&self) -> Option<Count> {
        let total = self.survey.total?;
        self.symmetric()?.unique(total.0).map(Count)
    }

    fn symmetric(&self) -> Option<Symmetric> {
        let board = &self.header.board;
        *self.symmetric.get_or_init(|| {
            board
                .is_full()
                .then(|| checks::find_symmetric(board.n()))
                .flatten()
        })
    }

    /// Chooses jobs to count again. The caller counts them, and has the ledger [`judge`](Self::judge)d.
    pub fn choose(&mut self, choice: &Choice) -> Result<Recount, LedgerError> {
        if let Some(job) = choice.jobs.last().filter(|&&job| job >= self.plan.len()) {
            let last = self.plan.len() - 1;
            return Err(LedgerError::Invalid(format!(
                "its plan has no job {job}: they go from 0 to {last}"
            )));
        }
        if choice.sample == 0 && choice.jobs.is_empty() {
            return Ok(Recount::default());
        }
        let hash = self.survey.hash.clone();
        let chosen_claim =
            |line: Line| claim(&line).filter(|_| is_of_host(&line, choice.host.as_deref()));
        let claims = self
            .reread()?
            .filter_map(|line| line.map(chosen_claim).transpose());
        Recount::choose(claims, &hash, choice)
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
        Ok(self
            .reread()?
            .map(move |line| line?.record.map_err(changed)))
    }

    fn reread(&mut self) -> Result<Reader<&mut R>, LedgerError> {
        self.input.rewind()?;
        Ok(Reader::open(&mut self.input)?.1)
    }
}

/// The line's number, its job and the tally that it shows, if it is sound.
fn claim(line: &Line) -> Option<(u64, u64, Tally)> {
    let (job, record) = line.record.as_ref().ok()?;
    Some((line.number, *job, record.verdict()?.shown.tally))
}

/// Whether this host has given the value that the line shows. `None` stands for any host.
fn is_of_host(line: &Line, host: Option<&str>) -> bool {
    let Some(host) = host else { return true };
    let Ok((_, record)) = &line.record else {
        return false;
    };
    let shown = record.verdict().map(|verdict| verdict.shown.tally);
    record
        .counts()
        .iter()
        .any(|count| count.host() == host && Some(count.tally) == shown)
}
