//! One pass over a ledger: what it adds up to, and what is wrong with it.

use std::ops::Range;

use nqueens_search::{Plan, Tally};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::job_set::JobSet;
use super::reader::Line;
use super::{FaultKind, Faults, LedgerError, Record, ShutOut, accept};
use crate::{Check, CheckOutcome, Count, RunHeader, cell, checks};

/// What a ledger's lines add up to. Altered and repeated lines are left out of every figure.
#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// The jobs that have a count.
    pub counted: u64,
    /// Those whose count a second one agreed with.
    pub confirmed: u64,
    /// The sum of the counts.
    pub solutions: Count,
    /// The same sum, if there is no fault.
    #[serde(skip)]
    pub total: Option<Count>,
    /// The time that the jobs took.
    pub core_seconds: f64,
    /// Of the jobs and their counts alone, in any order: two right runs of one plan have the same.
    pub hash: String,
    /// Why there is no total.
    pub faults: Faults,
}

impl Survey {
    /// Also gives the checks that the lines themselves decide.
    pub(super) fn of(
        run: &RunHeader,
        plan: &Plan,
        lines: impl Iterator<Item = Result<Line, LedgerError>>,
    ) -> Result<(Self, Vec<Check>), LedgerError> {
        let most_solutions: u128 = (1..=plan.board().n() as u128).product();
        let (mut survey, mut hash) = (Self::default(), 0u128);
        let (mut counted, mut mentioned) = (JobSet::default(), JobSet::default());
        let mut balances = vec![0u64; plan.balance_classes() as usize];
        let shut_out = run.shut_out.iter().cloned().collect();
        let mut self_confirmed = 0;
        for line in lines {
            let Line { number, job, record } = line?;
            if let Some(job) = job {
                mentioned.insert(job);
            }
            match record {
                Err(cause) => survey.faults.add_altered(number, job, &cause),
                Ok((job, _)) if counted.contains(job) => {
                    let message = format_args!("job {job} is repeated");
                    survey.faults.add(FaultKind::Repeated, Some(number), Some(job), message);
                }
                Ok((_, record)) if record.tally.count > most_solutions - survey.solutions.0 => {
                    survey.faults.add_altered(number, job, "with its count the sum exceeds n!");
                }
                Ok((job, record)) => {
                    counted.insert(job);
                    hash = hash.wrapping_add(hash_of(&job.to_be_bytes(), record.tally.count));
                    if let Some((class, balance)) = plan.balance_class(job).zip(record.tally.balance) {
                        balances[class as usize] = balances[class as usize].wrapping_add(balance);
                    }
                    let standing = survey.add(number, job, record, &mut ShutOut(&shut_out));
                    self_confirmed += u64::from(standing.is_some_and(|record| record.is_self_confirmed()));
                }
            }
        }
        mentioned.gaps(plan.len()).for_each(|jobs| survey.missing(jobs));
        let balance =
            (!balances.is_empty() && survey.counted == plan.len()).then(|| checks::balance(&balances));
        if let Some(failed) = balance.as_ref().filter(|check| check.outcome == CheckOutcome::Failed) {
            survey.faults.add(
                FaultKind::Unbalanced,
                None,
                None,
                format_args!("the run does not balance: {}", failed.detail),
            );
        }
        survey.hash = format!("{hash:032x}");
        survey.total = (survey.faults.total() == 0).then_some(survey.solutions);
        let second_host = checks::second_host(self_confirmed, survey.confirmed);
        Ok((survey, balance.into_iter().chain(second_host).collect()))
    }

    /// Returns what stands of the record, unless it is at fault.
    fn add(&mut self, line: u64, job: u64, record: Record, trust: &mut ShutOut) -> Option<Record> {
        let count = record.tally.count;
        self.counted += 1;
        self.solutions.0 += count;
        self.core_seconds += record.micros as f64 / 1e6;
        if let Some((rival, _)) = record.rival {
            let [own, rival] = tell_apart([record.tally, rival]);
            let message = format_args!("job {job} has an open conflict: {own} or {rival}");
            self.faults.add(FaultKind::Conflict, Some(line), Some(job), message);
        } else if record.audit_due {
            let message = format_args!("job {job} waits for its second count");
            self.faults.add(FaultKind::AuditDue, Some(line), Some(job), message);
        } else if let Some(record) = accept([record], trust) {
            self.confirmed += u64::from(record.confirmed_by.is_some());
            return Some(record);
        } else {
            let message = format_args!("job {job} was counted only by a name that is shut out");
            self.faults.add(FaultKind::ShutOut, Some(line), Some(job), message);
        }
        None
    }

    fn missing(&mut self, jobs: Range<u64>) {
        let (first, last) = (jobs.start, jobs.end - 1);
        let which =
            if first == last { format!("job {first} is") } else { format!("jobs {first} to {last} are") };
        self.faults.add(FaultKind::Missing, None, Some(first), format_args!("{which} missing"));
    }
}

/// The figures in which two tallies differ.
pub(super) fn tell_apart(tallies: [Tally; 2]) -> [String; 2] {
    match tallies[0].count == tallies[1].count {
        true => tallies.map(|tally| format!("the balance {}", cell::balance(tally.balance))),
        false => tallies.map(|tally| tally.count.to_string()),
    }
}

/// The first 128 bits of the SHA-256 of the bytes and the number, all big-endian.
pub(super) fn hash_of(bytes: &[u8], number: u128) -> u128 {
    let digest = Sha256::new().chain_update(bytes).chain_update(number.to_be_bytes()).finalize();
    digest[..16].iter().fold(0, |hash, &byte| hash << 8 | u128::from(byte))
}
