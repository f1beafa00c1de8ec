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
use crate::recount::{Choice, SpotCheck};
use crate::survey::Survey;

/// A ledger file that has been read through once.
///
/// After [`read`](Self::read), [`survey`](Self::survey) gives the sums and the faults, and
/// [`check`](Self::check) tests the total. To spot-check jobs, [`choose`](Self::choose) them, count them,
/// and pass the result to [`judge`](Self::judge). `choose` and [`records`](Self::records) read the file again.
pub struct Ledger<R> {
    input: R,
    header: RunHeader,
    plan: Plan,
    commit: Option<String>,
    by_colour: Option<ByColour>,
    survey: Survey,
    /// The checks that need only the lines, such as the balance.
    checks: Vec<Check>,
    /// The board's symmetric solutions, counted on first use.
    symmetric: OnceLock<Option<Symmetric>>,
}

impl<R: Read + Seek> Ledger<R> {
    /// Reads every line. A bad line after the header is not an error, but a fault in the [`Survey`].
    pub fn read(mut input: R) -> Result<Self, LedgerError> {
        input.rewind()?;
        let (header, mut reader) = Reader::open(&mut input)?;
        let plan = reader.plan.clone();
        let commit = reader.commit.take();

        let mut by_colour = Some(ByColour::default());
        let lines = reader.by_ref().inspect(|line| {
            if let Ok(line) = line {
                add_by_colour(&mut by_colour, &plan, line);
            }
        });
        let (survey, checks) = Survey::of(&header, &plan, lines)?;
        reader.require_end()?;

        // With altered or repeated lines, the breakdown would not add up to the survey's sum.
        if survey.faults.refuse_damage().is_err() {
            by_colour = None;
        }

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

    /// The header of the ledger's run.
    pub fn header(&self) -> &RunHeader {
        &self.header
    }

    /// The plan whose jobs the ledger lists.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The commit of the program that wrote the ledger, if recorded. A merged ledger may list several.
    pub fn commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }

    /// The sum of the counts by colour. `None` if the plan's jobs do not split that way, or lines are damaged.
    pub fn by_colour(&self) -> Option<&ByColour> {
        self.by_colour.as_ref()
    }

    /// What the ledger's lines add up to, and what is wrong with them.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// Checks the total, if there is one, and the balance, if every job has one. This counts the symmetric
    /// solutions afresh, unless [that takes long](checks::published_symmetric).
    pub fn check(&self) -> Vec<Check> {
        let mut all = match self.survey.total {
            Some(total) => checks::check(&self.header.board, total.0, self.symmetric()),
            None => Vec::new(),
        };
        all.extend_from_slice(&self.checks);
        all
    }

    /// The solutions that are distinct under rotation and reflection, if the board is full and has a total.
    pub fn unique(&self) -> Option<Count> {
        let total = self.survey.total?;
        self.symmetric()?.unique(total.0).map(Count)
    }

    fn symmetric(&self) -> Option<Symmetric> {
        let board = &self.header.board;
        if !board.is_full() {
            return None;
        }
        *self
            .symmetric
            .get_or_init(|| checks::find_symmetric(board.n()))
    }

    /// Chooses jobs to count again. The caller counts them, and then calls [`judge`](Self::judge).
    pub fn choose(&mut self, choice: &Choice) -> Result<SpotCheck, LedgerError> {
        if let Some(job) = choice.jobs.last().filter(|&&job| job >= self.plan.len()) {
            let last = self.plan.len() - 1;
            return Err(LedgerError::Invalid(format!(
                "its plan has no job {job}: they go from 0 to {last}"
            )));
        }
        if choice.sample == 0 && choice.jobs.is_empty() {
            return Ok(SpotCheck::default());
        }

        let hash = self.survey.hash.clone();
        let host = choice.host.as_deref();
        let claims = self.reread()?.filter_map(|line| match line {
            Ok(line) if is_of_host(&line, host) => claim(&line).map(Ok),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        });
        SpotCheck::choose(claims, &hash, choice)
    }

    /// Says what a recount proves, finished or not. Each wrong count joins the survey's faults.
    pub fn judge(&mut self, recount: &SpotCheck) -> Check {
        recount.judge(&mut self.survey, "job", |job| job.to_string())
    }

    /// Each job's record, in the file's order. A ledger with altered or repeated lines is refused.
    pub fn records(
        &mut self,
    ) -> Result<impl Iterator<Item = Result<(u64, Record), LedgerError>>, LedgerError> {
        self.survey.faults.refuse_damage()?;

        // The first pass found no bad line, so a bad line now means that the file has changed.
        Ok(self.reread()?.map(|line| {
            let record = line?.record;
            record.map_err(|_| LedgerError::Invalid("the file changed while it was read".into()))
        }))
    }

    fn reread(&mut self) -> Result<Reader<&mut R>, LedgerError> {
        self.input.rewind()?;
        Ok(Reader::open(&mut self.input)?.1)
    }
}

/// Adds a line's count to the breakdown, or drops the breakdown if the line's job does not fit into it.
fn add_by_colour(by_colour: &mut Option<ByColour>, plan: &Plan, line: &Line) {
    let Some((_, job, tally)) = claim(line) else {
        return;
    };
    match (by_colour.as_mut(), plan.crowded_colour_queens(job)) {
        (Some(sums), Some(queens)) => sums.add(queens, tally.count),
        _ => *by_colour = None,
    }
}

/// The line's number, job and shown value. `None` if the line is damaged.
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
