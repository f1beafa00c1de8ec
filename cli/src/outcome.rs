//! Prints the result of a run that has ended: its checks on stderr, then its total on stdout.

use std::path::Path;

use anyhow::bail;
use nqueens_coordinator::state_dir::ledger_path;
use nqueens_ledger::checks::{PUBLISHED_VALUE, SINGLE_HOST};
use nqueens_ledger::{Check, CheckOutcome, Count, RunState};
use nqueens_proto::status::Run;
use serde::Serialize;

use crate::term::logging;
use crate::term::output::{self, Output};

/// The result of `count`, `coordinator` and `wait`, which is also their JSON. Make it with
/// [`of`](Self::of), which rejects a run with no valid total, and then [`print`](Self::print) it.
#[derive(Default, Serialize)]
pub struct Outcome {
    /// None for n = 0, which needs no run.
    run: Option<String>,
    pub n: u32,
    method: Option<String>,
    jobs: u64,
    /// None for a shard, whose sum must never look like a total.
    pub total: Option<Count>,
    #[serde(flatten)]
    shard: Option<CountedShard>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<Count>,
    /// The solutions that a half turn leaves unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub half_turn: Option<Count>,
    /// The solutions that a quarter turn leaves unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quarter_turn: Option<Count>,
    /// Wall-clock time of this command. Only `count` sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    core_seconds: f64,
    gpu_seconds: f64,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct CountedShard {
    /// In the `I/K` form of `--shard`.
    shard: String,
    /// The path of the shard's ledger file, if the state directory is known.
    ledger: Option<String>,
}

impl Outcome {
    /// Fails unless the run has a total that passed its checks, or is a finished shard, so that a wrong
    /// sum never reaches stdout. `state_dir` is the directory that holds the run's ledger.
    pub fn of(run: Run, state_dir: Option<&Path>) -> anyhow::Result<Self> {
        let shard = run.shard.as_ref().map(|shard| CountedShard {
            shard: shard.name.clone(),
            ledger: state_dir.map(|dir| ledger_path(dir, &run.id).to_string_lossy().into()),
        });
        let Run {
            id,
            n,
            method,
            jobs,
            state,
            total,
            solutions,
            core_seconds,
            gpu_seconds,
            checks,
            ..
        } = run;
        if state == RunState::Failed {
            note_checks(&checks);
            bail!(
                "run {id} adds up to {solutions}, which fails a check and is no total. To have another machine \
                 check it, run the command again with `--audit 100% --ssh HOST`. To count again here, use \
                 `nqueens recount {id} --job J` on the jobs that `nqueens verify --recount` finds wrong"
            );
        }

        if state != RunState::Done || total.is_some() == shard.is_some() {
            bail!("run {id} is {state}, so it has no total");
        }
        Ok(Self {
            run: Some(id),
            n,
            method: Some(method),

            jobs: jobs.total,
            total,
            shard,
            core_seconds,
            gpu_seconds,
            checks,
            ..Self::default()
        })
    }

    /// The outcome for n = 0. Its one solution places no queen, so every symmetry leaves it unchanged.
    pub fn of_no_squares() -> Self {
        let one = Some(Count(1));
        Self {
            total: one,
            unique: one,
            half_turn: one,
            quarter_turn: one,
            seconds: Some(0.0),
            ..Self::default()
        }
    }

    /// Prints the checks, and the unique solutions if they were asked for, or else the total.
    pub fn print(&self, output: Output) -> anyhow::Result<()> {
        note_checks(&self.checks);
        if let (Some(CountedShard { shard, ledger }), Some(run)) = (&self.shard, &self.run) {
            let place = match ledger {
                Some(file) => format!("its ledger is {file}"),
                None => format!("`nqueens export {run}` writes its ledger"),
            };
            if self.jobs == 0 {
                logging::note(
                    "this shard has no job, since the plan has fewer jobs than shards: raise --jobs",
                );
            }
            logging::note(format!("shard {shard} is counted, and {place}"));
            logging::note(
                "for the total, gather the ledgers of all shards and run: nqueens merge ledger-*.csv > all.csv && nqueens verify all.csv",
            );
        }

        match self.unique.or(self.total) {
            Some(count) => output.print(count, self),
            None if output.json => output::json(self),
            None => Ok(()),
        }
    }
}

/// Warns of each check that needs attention. If none does, prints one short note for all of them.
pub fn note_checks(checks: &[Check]) {
    let [second_host, tie_break] = SINGLE_HOST;
    let mut all_are_fine = true;
    for Check {
        name,
        outcome,
        detail,
        proves,
        ..
    } in checks
    {
        let outcome = match outcome {
            CheckOutcome::Passed => continue,
            CheckOutcome::Skipped if name != tie_break => continue,
            CheckOutcome::Failed => "FAILED".into(),
            other => other.to_string(),
        };
        logging::warn(format!("{name} check {outcome}: {detail}. {proves}"));
        all_are_fine = false;
    }

    let passed = Vec::from_iter(
        checks
            .iter()
            .filter(|check| check.outcome == CheckOutcome::Passed),
    );

    let verdict = (all_are_fine && !passed.is_empty()).then_some("Checks passed.");
    // Once a total equals the published one, it no longer matters who else has checked it.
    let published = passed
        .into_iter()
        .find(|check| check.name == PUBLISHED_VALUE);
    let remark = published.or_else(|| checks.iter().find(|check| check.name == second_host));
    let sentences = Vec::from_iter(
        verdict
            .into_iter()
            .chain(remark.map(|check| check.summary.as_str())),
    );

    if !sentences.is_empty() {
        logging::note(sentences.join(" "));
    }
}
