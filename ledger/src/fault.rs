//! What can be wrong with a ledger's lines.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::error::LedgerError;

/// The most faults of one kind that are listed. Further faults are only counted.
pub const MAX_NAMED: u64 = 100;

/// The first faults of each kind, and how many there are in all.
#[derive(Debug, Default, Serialize)]
pub struct Faults {
    /// The listed faults, in the order in which they were found.
    pub named: Vec<Fault>,
    /// The number of faults of each kind that occurs. Consecutive missing jobs are one fault.
    pub counts: BTreeMap<FaultKind, u64>,
}

/// One reason why a ledger does not prove a total.
#[derive(Debug, Serialize)]
pub struct Fault {
    /// The kind of fault.
    pub kind: FaultKind,
    /// The line of the file, from 1.
    pub line: Option<u64>,
    /// The job, or the first of several.
    pub job: Option<u64>,
    /// What is wrong.
    pub message: String,
}

/// The kinds of [`Fault`], the most serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// The line is not as it was exported.
    Altered,
    /// An earlier line has the same job.
    Repeated,
    /// Counting the job again gave another count.
    Wrong,
    /// The job has two counts that differ.
    Conflict,
    /// No line has the job.
    Missing,
    /// The job waits for its second count.
    AuditDue,
    /// Every job is there, but the balances of a class of them do not sum to 0.
    Unbalanced,
    /// Only names that are shut out have counted the job.
    ShutOut,
    /// A recount doubts every count of the job.
    Doubted,
    /// A host has miscounted, and jobs rest on it alone.
    Suspect,
}

impl Faults {
    pub(crate) fn add(
        &mut self,
        kind: FaultKind,
        line: Option<u64>,
        job: Option<u64>,
        message: impl fmt::Display,
    ) {
        let count = self.counts.entry(kind).or_default();
        *count += 1;
        if *count <= MAX_NAMED {
            self.named.push(Fault {
                kind,
                line,
                job,
                message: message.to_string(),
            });
        }
    }

    pub(crate) fn add_altered(&mut self, line: u64, job: Option<u64>, cause: &str) {
        let what = job.map_or("the line".to_owned(), |job| format!("job {job}"));
        self.add(
            FaultKind::Altered,
            Some(line),
            job,
            format_args!("{what} is altered: {cause}"),
        );
    }

    /// A line of text for each listed fault, and a last line with the number of further faults.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let unnamed = self.total() - self.named.len() as u64;
        self.named
            .iter()
            .map(Fault::to_string)
            .chain((unnamed > 0).then(|| format!("and {unnamed} more")))
    }

    /// The number of faults, listed or not.
    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    /// The worst fault, and how many more there are.
    pub fn summary(&self) -> Option<String> {
        self.summary_of(|_| true)
    }

    /// Fails if a line is altered or repeated, which means that the file was changed after its export.
    pub(crate) fn refuse_damage(&self) -> Result<(), LedgerError> {
        let damage =
            self.summary_of(|kind| matches!(kind, FaultKind::Altered | FaultKind::Repeated));
        match damage {
            None => Ok(()),
            Some(damage) => Err(LedgerError::Invalid(format!(
                "{damage}. Export again, or delete the lines that `nqueens verify` names: their jobs are then queued"
            ))),
        }
    }

    fn summary_of(&self, is_wanted: impl Fn(FaultKind) -> bool) -> Option<String> {
        let worst = self
            .named
            .iter()
            .filter(|fault| is_wanted(fault.kind))
            .min_by_key(|fault| fault.kind)?;
        let all: u64 = self
            .counts
            .iter()
            .filter(|(kind, _)| is_wanted(**kind))
            .map(|(_, count)| count)
            .sum();
        Some(if all > 1 {
            format!("{worst} (and {} more)", all - 1)
        } else {
            worst.to_string()
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
