//! Chooses jobs of a ledger to count again, and judges it by what they give.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_search::Tally;

use crate::cell::hash_of;
use crate::checks::{Check, CheckOutcome};
use crate::error::LedgerError;
use crate::fault::FaultKind;
use crate::survey::{Survey, tell_apart};

/// Which jobs to count again.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Choice {
    /// The size of a random sample. It follows from the ledger's hash, so changing a count draws another.
    pub sample: usize,
    /// Any text. It draws a sample that the ledger's author cannot have known.
    pub seed: Option<String>,
    /// Only among the jobs whose count this host has given.
    pub host: Option<String>,
    /// These jobs too.
    pub jobs: BTreeSet<u64>,
}

/// Some of a ledger's jobs, with what it says of them and what a second count has found so far.
#[derive(Debug, Default)]
pub struct Recount {
    claims: BTreeMap<u64, Claim>,
    /// How many were drawn at random. Only those say anything of the other jobs.
    drawn: usize,
    /// The host whose jobs they were drawn from, if only one's, and how many it has.
    host: Option<(String, u64)>,
}

#[derive(Debug)]
struct Claim {
    line: u64,
    tally: Tally,
    found: Option<Tally>,
}

impl Recount {
    /// `lines` gives the number, the job and the tally of each sound line.
    pub(crate) fn choose(
        lines: impl Iterator<Item = Result<(u64, u64, Tally), LedgerError>>,
        hash: &str,
        choice: &Choice,
    ) -> Result<Self, LedgerError> {
        let key = choice
            .seed
            .as_ref()
            .map_or(hash.to_owned(), |seed| format!("{hash}:{seed}"));
        let (mut ranked, mut claims) = (BTreeMap::new(), BTreeMap::new());
        let mut candidates = 0;
        for line in lines {
            let (number, job, tally) = line?;
            candidates += 1;
            let claim = || Claim {
                line: number,
                tally,
                found: None,
            };
            if choice.jobs.contains(&job) {
                claims.entry(job).or_insert_with(claim);
            }
            ranked
                .entry(hash_of(key.as_bytes(), job.into()))
                .or_insert_with(|| (job, claim()));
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

    /// Takes a second count. Returns whether the job is one of the chosen.
    pub fn take(&mut self, job: u64, tally: Tally) -> bool {
        self.claims
            .get_mut(&job)
            .map(|claim| claim.found = Some(tally))
            .is_some()
    }

    /// Adds a fault for each line that is wrong, and says what the counts prove. `noun` and `name` word a job.
    pub(crate) fn judge(&self, survey: &mut Survey, noun: &str, name: fn(u64) -> String) -> Check {
        let (mut done, mut wrong) = (0, 0);
        for (&job, &Claim { line, tally, found }) in &self.claims {
            done += u64::from(found.is_some());
            if let Some(found) = found.filter(|&found| found != tally) {
                let [said, found] = tell_apart([tally, found]);
                let message = format_args!(
                    "{noun} {} is wrong: the ledger says {said}, and a recount {found}",
                    name(job)
                );
                survey
                    .faults
                    .add(FaultKind::Wrong, Some(line), Some(job), message);
                survey.total = None;
                wrong += 1;
            }
        }
        let left = self.claims.len() as u64 - done;
        let all = self.host.as_ref().map_or(survey.counted, |(_, jobs)| *jobs);
        let whose = self
            .host
            .as_ref()
            .map(|(host, _)| format!(" of host {host:?}"))
            .unwrap_or_default();
        let (outcome, proves) = match self.drawn {
            _ if wrong > 0 => (
                CheckOutcome::Failed,
                "The ledger is wrong, or else this machine is.".into(),
            ),
            // Short jobs end first, so those that are done are no fair sample.
            _ if left > 0 => (
                CheckOutcome::Pending,
                format!("Incomplete: {left} of the chosen jobs remain, so no conclusion yet."),
            ),
            _ if done == 0 => (
                CheckOutcome::Skipped,
                "Check values show accidents, not miscounts or forgery. Use --recount K.".into(),
            ),
            _ if done >= all => (
                CheckOutcome::Passed,
                format!("Every count{whose} is what this program gives."),
            ),
            0 => (
                CheckOutcome::Passed,
                "These counts are what this program gives. No other was tested.".into(),
            ),
            drawn => {
                // The share of wrong jobs at which a clean sample has a chance of 1 in 20, rounded up.
                let percent = ((1.0 - 0.05f64.powf(1.0 / drawn as f64)) * 1000.0).ceil() / 10.0;
                let proves = format!(
                    "With 95% confidence, under {percent}% of the counts{whose} are wrong."
                );
                (
                    CheckOutcome::Passed,
                    format!("{proves} A rare wrong count would escape."),
                )
            }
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
