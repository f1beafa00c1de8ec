//! What is said of a run that has ended: its checks on stderr, then its total on stdout.

use anyhow::{anyhow, bail};
use nqueens_proto::status::{Check, CheckOutcome, Count, Run, RunState};
use serde::Serialize;

use crate::logging;
use crate::output::Output;

/// The JSON of `count`, `coordinator` and `wait`.
#[derive(Default, Serialize)]
pub struct Outcome {
    /// None for n = 0, which needs no run.
    run: Option<String>,
    pub n: u32,
    method: Option<String>,
    jobs: u64,
    pub total: Count,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<Count>,
    /// The solutions that a half turn leaves unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub half_turn: Option<Count>,
    /// The solutions that a quarter turn leaves unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quarter_turn: Option<Count>,
    /// The time that this command took, where that is the time of the count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    core_seconds: f64,
    checks: Vec<Check>,
}

impl Outcome {
    /// Fails unless the run has a total that passed its checks. Only such a total reaches stdout.
    pub fn of(run: Run) -> anyhow::Result<Self> {
        let Run { id, n, method, jobs, state, total, solutions, core_seconds, checks, .. } = run;
        if state == RunState::Failed {
            note_checks(&checks);
            bail!(
                "run {id} adds up to {solutions}, which fails a check: find the bad counts with `nqueens verify --recount`"
            );
        }
        let total = total.filter(|_| state == RunState::Done);
        let total = total.ok_or_else(|| anyhow!("run {id} is {}, so it has no total", state.name()))?;
        let (run, method) = (Some(id), Some(method));
        Ok(Self { run, n, method, jobs: jobs.total, total, core_seconds, checks, ..Self::default() })
    }

    /// For n = 0. Its one solution places no queen, so every symmetry leaves it unchanged.
    pub fn of_no_squares() -> Self {
        let one = Some(Count(1));
        Self {
            total: Count(1),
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
        output.print(self.unique.unwrap_or(self.total), self)
    }
}

fn note_checks(checks: &[Check]) {
    for check in checks.iter().filter(|check| check.outcome != CheckOutcome::Skipped) {
        logging::note(crate::text::check(check));
    }
}
