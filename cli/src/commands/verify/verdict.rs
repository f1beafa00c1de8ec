//! How `verify` ends.

use anyhow::bail;
use nqueens_ledger::{Check, CheckOutcome, Survey};

use super::args::Args;
use crate::term::output::ClosedPipe;

/// Why the file does not verify, if it does not.
pub fn failure(survey: &Survey, checks: &[Check]) -> Option<String> {
    let failed = checks
        .iter()
        .find(|check| check.outcome == CheckOutcome::Failed);
    survey
        .faults
        .summary()
        .or(failed.map(|check| check.detail.clone()))
}

/// Combines the verdict with the result of printing the report. A closed pipe must not turn a failure into status 0.
pub fn conclude(
    args: &Args,
    failure: Option<String>,
    printed: anyhow::Result<()>,
) -> anyhow::Result<()> {
    match (failure, printed) {
        (_, Err(error)) if !error.is::<ClosedPipe>() => Err(error),
        (Some(failure), _) => bail!("{} does not verify: {failure}", args.file),
        (None, _) => Ok(()),
    }
}
