//! One pass over a ledger: what it adds up to, what is wrong with it, and what happened in its run.

use std::ops::Range;

use nqueens_search::{Plan, Tally};
use rangemap::RangeSet;
use serde::Serialize;

use crate::belief::{Standing, Summary, Verdict};
use crate::cell::{self, hash_of};
use crate::checks::{self, Check, CheckOutcome};
use crate::error::LedgerError;
use crate::evidence::{Marks, Policy, Record, Subject};
use crate::fault::{FaultKind, Faults, NAMED};
use crate::model::{Count, RunHeader};
use crate::reader::Line;
use crate::work::WorkTable;

/// What a ledger's lines add up to. Altered and repeated lines are left out of every figure.
#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// The jobs that have a count.
    pub counted: u64,
    /// The counts of all jobs.
    #[serde(skip)]
    pub counts: u64,
    /// The jobs whose count a second one agreed with.
    pub confirmed: u64,
    /// Those for which that was another host's.
    #[serde(skip)]
    pub confirmed_by_other_host: u64,
    /// The sum of the counts.
    pub solutions: Count,
    /// The same sum, if there is no fault.
    #[serde(skip)]
    pub total: Option<Count>,
    /// The processor time that all counts took.
    pub core_seconds: f64,
    /// The time that they took on GPUs.
    pub gpu_seconds: f64,
    /// The jobs and the times by host.
    #[serde(skip)]
    pub work: WorkTable,
    /// Of the jobs and their counts alone, in any order: two right runs of one plan have the same.
    pub hash: String,
    /// Why there is no total.
    pub faults: Faults,
    /// The jobs in which a miscount was replaced.
    pub replaced: u64,
    /// Every doubt and pardon, and the first miscounts that were replaced, in words.
    pub incidents: Vec<String>,
}

impl Survey {
    /// Also gives the checks that the lines themselves decide.
    pub(crate) fn of(
        run: &RunHeader,
        plan: &Plan,
        lines: impl Iterator<Item = Result<Line, LedgerError>>,
    ) -> Result<(Self, Vec<Check>), LedgerError> {
        let mut survey = Self {
            incidents: incidents_of(&run.policy),
            ..Self::default()
        };
        let mut summary = Summary::new(plan.balance_classes());
        let mut hash = 0u128;
        let mut counted = RangeSet::new();
        let mut mentioned = RangeSet::new();
        for line in lines {
            let Line {
                number,
                job,
                record,
            } = line?;
            mentioned.extend(job.map(|job| job..job + 1));
            match record {
                Err(cause) => survey.faults.add_altered(number, job, &cause),
                Ok((job, _)) if counted.contains(&job) => {
                    let message = format_args!("job {job} is repeated");
                    survey
                        .faults
                        .add(FaultKind::Repeated, Some(number), Some(job), message);
                }
                Ok((job, record)) => {
                    let Some(verdict) = record.verdict() else {
                        continue;
                    };
                    counted.insert(job..job + 1);
                    hash =
                        hash.wrapping_add(hash_of(&job.to_be_bytes(), verdict.shown.tally.count));
                    summary.add(job, plan.balance_class(job), verdict);
                    survey.work.add(&record, verdict);
                    survey.note_unbelieved(number, job, &record, &run.policy);
                    if summary.replaced <= NAMED {
                        survey.note_miscounts(job, verdict);
                    }
                }
            }
        }
        mentioned
            .gaps(&(0..plan.len()))
            .for_each(|jobs| survey.note_missing(jobs));
        survey.hash = format!("{hash:032x}");
        let checks = survey.conclude(run, &summary);
        Ok((survey, checks))
    }

    fn conclude(&mut self, run: &RunHeader, summary: &Summary) -> Vec<Check> {
        self.counted = summary.counted;
        self.counts = summary.counts;
        self.confirmed = summary.confirmed + summary.on_one_word.values().sum::<u64>();
        self.confirmed_by_other_host = summary.confirmed;
        self.solutions = Count(summary.sum);
        self.core_seconds = summary.micros as f64 / 1e6;
        self.gpu_seconds = summary.gpu_micros as f64 / 1e6;
        self.replaced = summary.replaced + run.policy.old_miscounts.len() as u64;

        let suspects = summary.suspects(&run.policy, run.jobs);
        for host in suspects.iter().filter(|host| summary.resting_on(host) > 0) {
            let jobs = summary.resting_on(host);
            let message = format_args!(
                "host {host} has miscounted, and no other host has checked {jobs} of its jobs"
            );
            self.faults.add(FaultKind::Suspect, None, None, message);
        }
        if let Some(failed) = checks::too_large(&run.board, summary.sum) {
            self.faults.add(
                FaultKind::Wrong,
                None,
                None,
                format_args!("{}", failed.detail),
            );
        }
        let has_balance = !summary.balances.is_empty() && summary.counted == run.jobs;
        let balance = has_balance.then(|| checks::balance(&summary.balances));
        if let Some(failed) = balance
            .as_ref()
            .filter(|check| check.outcome == CheckOutcome::Failed)
        {
            let message = format_args!("the run does not balance: {}", failed.detail);
            self.faults.add(FaultKind::Unbalanced, None, None, message);
        }
        self.total = summary
            .total(run.jobs, &suspects)
            .filter(|_| self.faults.total() == 0)
            .map(Count);
        balance
            .into_iter()
            .chain(checks::of_one_word(summary))
            .collect()
    }

    fn note_unbelieved(&mut self, line: u64, job: u64, record: &Record, policy: &Policy) {
        let Some(Verdict {
            standing, shown, ..
        }) = record.verdict()
        else {
            return;
        };
        let is_shut_out = || {
            policy
                .open_doubts()
                .any(|(_, about)| *about == Subject::Name(shown.source.worker.clone()))
        };
        let (kind, what) = match standing {
            Standing::Conflict => {
                let rival = record
                    .votes()
                    .find(|count| count.tally != shown.tally)
                    .unwrap_or(shown);
                let [own, rival] = tell_apart([shown.tally, rival.tally]);
                (
                    FaultKind::Conflict,
                    format!("has an open conflict: {own} or {rival}"),
                )
            }
            Standing::AuditDue => (FaultKind::AuditDue, "waits for its second count".into()),
            Standing::Doubted if is_shut_out() => (
                FaultKind::ShutOut,
                "was counted only by a name that is shut out".into(),
            ),
            Standing::Doubted => (
                FaultKind::Doubted,
                "has only counts that a recount doubts".into(),
            ),
            _ => return,
        };
        self.faults.add(
            kind,
            Some(line),
            Some(job),
            format_args!("job {job} {what}"),
        );
    }

    fn note_miscounts(&mut self, job: u64, verdict: Verdict) {
        for miscount in verdict.miscounts() {
            let [wrong, believed] = tell_apart([miscount.tally, verdict.shown.tally]);
            let pardon = if miscount.marks.contains(Marks::PARDONED) {
                "; the host was readmitted"
            } else {
                ""
            };
            let host = miscount.host();
            let incident = format!(
                "job {job}: host {host} counted {wrong}, which {believed} replaced{pardon}"
            );
            // A host that audits itself makes the same miscount twice.
            if self.incidents.last() != Some(&incident) {
                self.incidents.push(incident);
            }
        }
    }

    fn note_missing(&mut self, jobs: Range<u64>) {
        let (first, last) = (jobs.start, jobs.end - 1);
        let which = if first == last {
            format!("job {first} is")
        } else {
            format!("jobs {first} to {last} are")
        };
        self.faults.add(
            FaultKind::Missing,
            None,
            Some(first),
            format_args!("{which} missing"),
        );
    }
}

fn incidents_of(policy: &Policy) -> Vec<String> {
    let mut doubts = Vec::from_iter(policy.doubts.values());
    doubts.sort_by_key(|doubt| doubt.at);
    let doubts = doubts.into_iter().map(|doubt| {
        let raised = doubt
            .at
            .map(|_| format!("; raised {}", cell::date(doubt.at)));
        let pardoned = doubt
            .pardoned_at
            .map(|_| format!("; ended {}", cell::date(doubt.pardoned_at)));
        format!(
            "a doubt about {}{}{}",
            doubt.about,
            raised.unwrap_or_default(),
            pardoned.unwrap_or_default()
        )
    });
    let old = policy
        .old_miscounts
        .iter()
        .map(|(job, worker)| format!("job {job}: a miscount by {worker} was replaced"));
    doubts.chain(old).collect()
}

/// The figures in which two tallies differ.
pub(crate) fn tell_apart(tallies: [Tally; 2]) -> [String; 2] {
    match tallies[0].count == tallies[1].count {
        true => tallies.map(|tally| format!("the balance {}", cell::balance(tally.balance))),
        false => tallies.map(|tally| tally.count.to_string()),
    }
}
