//! `nqueens import`: a state directory from a ledger.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use crate::ledger_file::LedgerFile;
use crate::logging;
use crate::output::Output;

/// Restore or move a run: put its ledger into a state directory, and queue the jobs that it lacks.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens import q24.csv --state q24\n  nqueens coordinator --state q24")]
pub struct Args {
    #[command(flatten)]
    file: LedgerFile,
    /// A new directory, or that of a stopped coordinator with other runs.
    #[arg(long, env = "NQUEENS_STATE", value_name = "DIR")]
    state: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut ledger = args.file.read()?;
    let run = ledger.import(&args.state).with_context(|| format!("cannot import {}", args.file))?;

    let (jobs, confirmed, conflicts) = (run.jobs, run.audits.confirmed, run.conflicts.open);
    let dir = args.state.display();
    let struck = ledger.survey().counted - jobs.done;
    if struck > 0 {
        logging::note(format_args!("left out {struck} jobs that only names which are shut out have counted"));
    }
    logging::note(format_args!(
        "imported {} of {} jobs ({confirmed} confirmed, {conflicts} in conflict) and queued {}. \
         Carry on with: nqueens coordinator --state {dir}",
        jobs.done, jobs.total, jobs.pending,
    ));
    if run.full_board {
        let shard = ledger.shard().map_or(String::new(), |shard| format!(" --shard {shard}"));
        logging::note(format_args!(
            "or, on this machine alone: nqueens count {}{shard} --state {dir}",
            run.n
        ));
    }
    let jobs = json!({ "total": jobs.total, "done": jobs.done, "pending": jobs.pending });
    let facts =
        json!({ "id": run.id, "n": run.n, "jobs": jobs, "confirmed": confirmed, "conflicts": conflicts });
    args.output.print(&run.id, &facts)
}
