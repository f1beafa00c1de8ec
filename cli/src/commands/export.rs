//! `nqueens export`: a run's ledger, to stdout.

use crate::args::connect::ControlOptions;
use crate::term::output;
use crate::{run_ledger, runtime};

/// Write a run's ledger as CSV, finished or not, from a live coordinator or a state directory.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens export --state q24 > q24.csv")]
pub struct Args {
    /// The run's id or n [default: the only run].
    run: Option<String>,
    #[command(flatten)]
    control: ControlOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let run = args.run.unwrap_or_default();
    let control = args.control.or_own_count(&run)?;
    runtime::block_on(run_ledger::export(&control, &run, |lines| {
        output::stream(|out| out.write_all(lines))
    }))
}
