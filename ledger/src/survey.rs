//! One pass over a ledger: what it adds up to, what is wrong with it, and what happened in its run.

use std::ops::Range;

use nqueens_search::{Plan, Tally};
use rangemap::RangeSet;
use serde::Serialize;

use crate::belief::{Standing, Summary, Verdict};
use crate::cell::{self, hash_of};
use crate::checks::{self, Check, CheckOutcome};
use crate::error::LedgerError;
use crate::evidence::{Marks, Policy, Subject};
use crate::fault::{FaultKind, Faults, MAX_NAMED};
use crate::model::{Count, RunHeader};
use crate::reader::Line;
use crate::work::WorkTable;

/// What a ledger's lines add up to. Altered and repeated lines are left out of every figure.
#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// The jobs that have a count.
    pub counted: u64,
    /// The number of counts, audits and recounts included.
    #[serde(skip)]
    pub counts: u64,
    /// The jobs whose count a second one agreed with.
    pub confirmed: u64,
    /// The jobs whose count another host agreed with.
    #[serde(skip)]
    pub confirmed_by_other_host: u64,
    /// The sum of the counts.
    pub solutions: Count,
    /// The run's total: the sum of the counts, if there is no fault.
    #[serde(skip)]
    pub total: Option<Count>,
    /// The processor time that all counts took.
    pub core_seconds: f64,
    /// The GPU time that all counts took.
    pub gpu_seconds: f64,
    /// The jobs and the times by host.
    #[serde(skip)]
    pub work: WorkTable,
    /// A hash of each job's id and solutions, in any order. Two correct runs of one plan have the same hash.
    pub hash: String,
    /// The reasons why the ledger has no total.
    pub faults: Faults,
    /// The jobs in which a miscount was replaced.
    pub replaced: u64,
    /// Every doubt and pardon, and the first miscounts that were replaced, in words.
    pub incidents: Vec<String>,
}

impl Survey {
    /// Surveys the lines. Also returns the checks that need only the lines, such as the balance.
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
        // The jobs of damaged lines are in here too, so that they are not also reported as missing.
        let mut mentioned = RangeSet::new();

        for line in lines {
            let line = line?;
            if let Some(job) = line.job {
                mentioned.insert(job..job + 1);
            }

            let (job, record) = match line.record {
                Ok(parsed) => parsed,
                Err(cause) => {
                    survey.faults.add_altered(line.number, line.job, &cause);
                    continue;
                }
            };
            if counted.contains(&job) {
                let message = format_args!("job {job} is repeated");
                survey
                    .faults
                    .add(FaultKind::Repeated, Some(line.number), Some(job), message);
                continue;
            }
            let Some(verdict) = record.verdict() else {
                continue;
            };

            counted.insert(job..job + 1);
            hash = hash.wrapping_add(hash_of(&job.to_be_bytes(), verdict.shown.tally.count));
            summary.add(job, plan.balance_class(job), verdict);
            survey.work.add(&record, verdict);
            survey.note_unbelieved(line.number, job, verdict, &run.policy);
            if summary.replaced <= MAX_NAMED {
                survey.note_miscounts(job, verdict);
            }
        }

        for jobs in mentioned.gaps(&(0..plan.len())) {
            survey.note_missing(jobs);
        }
        survey.hash = format!("{hash:032x}");
        let checks = survey.conclude(run, &summary);
        Ok((survey, checks))
    }

    /// Fills in the sums, the faults of the run as a whole, and the total. Returns the checks.
    fn conclude(&mut self, run: &RunHeader, summary: &Summary) -> Vec<Check> {
        self.counted = summary.counted;
        self.counts = summary.counts;
        self.confirmed = summary.confirmed + summary.decided_by_one_host.values().sum::<u64>();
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
            self.faults.add(FaultKind::Wrong, None, None, failed.detail);
        }

        let mut all_checks = Vec::new();
        if !summary.balances.is_empty() && summary.counted == run.jobs {
            let balance = checks::balance(&summary.balances);
            if balance.outcome == CheckOutcome::Failed {
                let message = format!("the run does not balance: {}", balance.detail);
                self.faults.add(FaultKind::Unbalanced, None, None, message);
            }
            all_checks.push(balance);
        }
        all_checks.extend(checks::of_single_host(summary));

        if self.faults.total() == 0 {
            self.total = summary.total(run.jobs, &suspects).map(Count);
        }
        all_checks
    }

    /// Adds a fault if the job has no believed value.
    fn note_unbelieved(&mut self, line: u64, job: u64, verdict: Verdict, policy: &Policy) {
        let Verdict {
            standing,
            shown,
            record,
        } = verdict;
        let (kind, what) = match standing {
            Standing::Conflict => {
                let rival = record
                    .votes()
                    .find(|count| count.tally != shown.tally)
                    .unwrap_or(shown);
                let [own, rival] = describe_difference([shown.tally, rival.tally]);
                (
                    FaultKind::Conflict,
                    format!("has an open conflict: {own} or {rival}"),
                )
            }
            Standing::AuditDue => (FaultKind::AuditDue, "waits for its second count".into()),
            Standing::Doubted if is_shut_out(policy, &shown.source.worker) => (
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
            let [wrong, believed] = describe_difference([miscount.tally, verdict.shown.tally]);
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
        let first = jobs.start;
        let last = jobs.end - 1;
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

fn is_shut_out(policy: &Policy, worker: &str) -> bool {
    let mut doubts = policy.open_doubts();
    doubts.any(|(_, subject)| matches!(subject, Subject::Name(name) if name == worker))
}

/// Describes each doubt, the oldest first, and then each miscount that release 0.2.0 replaced.
fn incidents_of(policy: &Policy) -> Vec<String> {
    let mut doubts = Vec::from_iter(policy.doubts.values());
    doubts.sort_by_key(|doubt| doubt.at);

    let mut incidents = Vec::new();
    for doubt in doubts {
        let mut incident = format!("a doubt about {}", doubt.about);
        if doubt.at.is_some() {
            incident += &format!("; raised {}", cell::date(doubt.at));
        }
        if doubt.pardoned_at.is_some() {
            incident += &format!("; ended {}", cell::date(doubt.pardoned_at));
        }
        incidents.push(incident);
    }

    for (job, worker) in &policy.old_miscounts {
        incidents.push(format!("job {job}: a miscount by {worker} was replaced"));
    }
    incidents
}

/// Describes two different tallies by their counts, or by their balances if the counts are equal.
pub(crate) fn describe_difference(tallies: [Tally; 2]) -> [String; 2] {
    if tallies[0].count == tallies[1].count {
        tallies.map(|tally| format!("the balance {}", cell::balance(tally.balance)))
    } else {
        tallies.map(|tally| tally.count.to_string())
    }
}
