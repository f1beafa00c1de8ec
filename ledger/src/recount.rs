//! The spot check of `verify --recount`: chooses jobs to count again, and compares the results with the ledger.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_search::Tally;

use crate::cell::hash_of;
use crate::checks::{Check, CheckOutcome};
use crate::error::LedgerError;
use crate::fault::FaultKind;
use crate::survey::{Survey, describe_difference};

/// Which jobs to count again.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Choice {
    /// The size of a random sample. The ledger's hash seeds it, so changing a count draws another sample.
    pub sample: usize,
    /// Text that is mixed into the seed, so that the ledger's author cannot have known the sample.
    pub seed: Option<String>,
    /// Chooses only among the jobs whose shown value this host has counted.
    pub host: Option<String>,
    /// Jobs to count in addition to the sample.
    pub jobs: BTreeSet<u64>,
}

/// A spot check in progress: the chosen jobs, the ledger's values for them, and the new counts so far.
///
/// Get one from [`Ledger::choose`](crate::Ledger::choose), count the [`jobs_left`](Self::jobs_left), pass
/// each result to [`take`](Self::take), and then call [`Ledger::judge`](crate::Ledger::judge).
#[derive(Debug, Default)]
pub struct SpotCheck {
    claims: BTreeMap<u64, Claim>,
    /// How many jobs were drawn at random. Only a random sample says anything about the other jobs.
    drawn: usize,
    /// If the choice is limited to one host: that host, and its number of jobs.
    host: Option<(String, u64)>,
}

/// What a ledger's line says of a job, and what the new count has found.
#[derive(Clone, Copy, Debug)]
struct Claim {
    line: u64,
    tally: Tally,
    found: Option<Tally>,
}

impl SpotCheck {
    /// Chooses among `lines`, which gives the number, job and value of each undamaged line.
    pub(crate) fn choose(
        lines: impl Iterator<Item = Result<(u64, u64, Tally), LedgerError>>,
        hash: &str,
        choice: &Choice,
    ) -> Result<Self, LedgerError> {
        let key = choice
            .seed
            .as_ref()
            .map_or(hash.to_owned(), |seed| format!("{hash}:{seed}"));

        // The sample is the jobs with the lowest hashes, so the order of the lines does not matter.
        let mut ranked = BTreeMap::new();
        let mut claims = BTreeMap::new();
        let mut candidates = 0;
        for line in lines {
            let (number, job, tally) = line?;
            candidates += 1;

            let claim = Claim {
                line: number,
                tally,
                found: None,
            };
            if choice.jobs.contains(&job) {
                claims.entry(job).or_insert(claim);
            }

            let rank = hash_of(key.as_bytes(), job.into());
            ranked.entry(rank).or_insert((job, claim));
            if ranked.len() > choice.sample {
                ranked.pop_last();
            }
        }
        if let Some(job) = choice.jobs.iter().find(|job| !claims.contains_key(job)) {
            return Err(LedgerError::Invalid(format!(
                "it has no sound line for job {job} to compare with"
            )));
        }
        if let Some(host) = choice.host.as_ref().filter(|_| candidates == 0) {
            let way_out = "`nqueens verify` without --host lists the hosts";
            return Err(LedgerError::Invalid(format!(
                "no job has its count from host {host:?}: {way_out}"
            )));
        }
        let drawn = ranked.len();
        claims.extend(ranked.into_values());
        Ok(Self {
            claims,
            drawn,
            host: choice.host.clone().map(|host| (host, candidates)),
        })
    }

    /// The jobs that are yet to be counted, in order.
    pub fn jobs_left(&self) -> Vec<u64> {
        self.jobs(false)
    }

    /// The jobs that have been counted, in order.
    pub fn jobs_done(&self) -> Vec<u64> {
        self.jobs(true)
    }

    fn jobs(&self, is_done: bool) -> Vec<u64> {
        self.claims
            .iter()
            .filter(|(_, claim)| claim.found.is_some() == is_done)
            .map(|(&job, _)| job)
            .collect()
    }

    /// Records the new count of a job. Returns whether the job is one of the chosen.
    pub fn take(&mut self, job: u64, tally: Tally) -> bool {
        let Some(claim) = self.claims.get_mut(&job) else {
            return false;
        };
        claim.found = Some(tally);
        true
    }

    /// Adds a fault for each line that is wrong, and says what the new counts prove. Messages call a job
    /// `noun`, and format its id with `name`.
    pub(crate) fn judge(&self, survey: &mut Survey, noun: &str, name: fn(u64) -> String) -> Check {
        let mut done = 0;
        let mut wrong = 0;
        for (&job, claim) in &self.claims {
            let Some(found) = claim.found else { continue };
            done += 1;

            if found != claim.tally {
                let [said, found] = describe_difference([claim.tally, found]);
                let message = format!(
                    "{noun} {} is wrong: the ledger says {said}, and a recount {found}",
                    name(job)
                );
                survey
                    .faults
                    .add(FaultKind::Wrong, Some(claim.line), Some(job), message);
                survey.total = None;
                wrong += 1;
            }
        }

        let left = self.claims.len() as u64 - done;
        let all = self.host.as_ref().map_or(survey.counted, |(_, jobs)| *jobs);
        let whose = match &self.host {
            Some((host, _)) => format!(" of host {host:?}"),
            None => String::new(),
        };

        let outcome = if wrong > 0 {
            CheckOutcome::Failed
        } else if left > 0 {
            // Short jobs end first, so the finished jobs are not a fair sample.
            CheckOutcome::Pending
        } else if done == 0 {
            CheckOutcome::Skipped
        } else {
            CheckOutcome::Passed
        };
        let proves = match outcome {
            CheckOutcome::Failed => "The ledger is wrong, or else this machine is.".into(),
            CheckOutcome::Pending => {
                format!("Incomplete: {left} of the chosen jobs remain, so no conclusion yet.")
            }
            CheckOutcome::Skipped => {
                "Check values show accidents, not miscounts or forgery. Use --recount K.".into()
            }
            _ if done >= all => format!("Every count{whose} is what this program gives."),
            _ if self.drawn == 0 => {
                "These counts are what this program gives. No other was tested.".into()
            }
            _ => format!(
                "With 95% confidence, under {}% of the counts{whose} are wrong. \
                 A rare wrong count would escape.",
                max_percent_wrong(self.drawn)
            ),
        };

        let detail = match done {
            0 => "no count was tested".into(),
            _ => format!(
                "{done} of {all} {noun}s{whose} counted again: {} agree, {wrong} differ",
                done - wrong
            ),
        };
        Check {
            name: "recount".into(),
            outcome,
            summary: format!("Recount: {detail}."),
            detail,
            proves,
        }
    }
}

/// The percentage of wrong jobs at which a sample of this size has a 5% chance of finding none, rounded
/// up to a tenth.
fn max_percent_wrong(sample: usize) -> f64 {
    let share = 1.0 - 0.05f64.powf(1.0 / sample as f64);
    (share * 1000.0).ceil() / 10.0
}
