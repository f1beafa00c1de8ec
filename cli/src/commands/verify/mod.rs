//! `nqueens verify`: whether a ledger proves its total.

mod hosts;
mod journal;
mod recount;
mod report;
mod row_sets;

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, bail};
use nqueens_ledger::Ledger;
use nqueens_ledger::{Check, CheckOutcome, Choice, Survey};
use nqueens_search::Control;
use tokio::task::spawn_blocking;

use crate::args::options::MachineOptions;
use crate::ledger_file::{Evidence, LedgerFile};
use crate::runtime;
use crate::term::exit::Interrupted;
use crate::term::output::ClosedPipe;
use crate::term::output::{self, Output};
use report::{Recounted, Report};

/// Check a ledger without a coordinator: every job there once and unaltered, and its total. It takes pnqueens' rowsets_N.csv too.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens verify q24.csv --recount 100 --seed 'my own words'")]
pub struct Args {
    #[command(flatten)]
    file: LedgerFile,
    /// Also count this many jobs again, chosen from the ledger's hash.
    #[arg(long, value_name = "K", default_value_t = 0, allow_negative_numbers = true)]
    recount: usize,
    /// Choose them from this text too, which the ledger's author cannot have known.
    #[arg(long, value_name = "TEXT", requires = "recount", allow_hyphen_values = true)]
    seed: Option<String>,
    /// Choose them among the jobs that this host counted.
    #[arg(long, value_name = "NAME", requires = "recount", conflicts_with = "job")]
    host: Option<String>,
    /// Also count this job again. Repeat it, or give a list such as 3,17.
    #[arg(long, value_name = "J", value_delimiter = ',', allow_negative_numbers = true)]
    job: Vec<u64>,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    args.machine.check()?;
    let mut choice = Choice::default();
    choice.sample = args.recount;
    choice.seed = args.seed.clone();
    choice.host = args.host.clone();
    choice.jobs = args.job.iter().copied().collect();
    let file = args.file.clone();
    match runtime::interruptible(move || file.read_either())? {
        Evidence::Ledger(ledger) => verify(&args, *ledger, choice),
        Evidence::RowSets(file) => runtime::interruptible(move || row_sets::run(&args, *file, &choice)),
    }
}

fn verify(args: &Args, mut ledger: Ledger<File>, choice: Choice) -> anyhow::Result<()> {
    let (file, machine) = (args.file.clone(), args.machine.clone());
    let read = move || {
        let counters = machine.counters(ledger.header().method)?;
        let recount = ledger.choose(&choice).with_context(|| format!("cannot recount {file}"))?;
        anyhow::Ok((ledger.check(), ledger, recount, counters))
    };
    let (mut checks, mut ledger, recount, counters) = runtime::block_on(async {
        let stop = runtime::stop_signal()?;
        let (checks, ledger, mut recount, mut counters) =
            stop.run_until_cancelled(spawn_blocking(read)).await.ok_or(Interrupted)???;
        // From here on a signal ends only the counting, so that what has been checked is reported.
        let control = Arc::new(Control::default());
        let on_signal = Arc::clone(&control);
        tokio::spawn(async move {
            stop.cancelled().await;
            on_signal.stop();
        });
        if !recount.jobs_left().is_empty() {
            recount::count(&mut recount, ledger.plan(), &mut counters, ledger.survey(), &control)?;
        }
        Ok((checks, ledger, recount, counters))
    })?;
    checks.push(ledger.judge(&recount));

    let as_shard = |cause| match &ledger.header().shard {
        Some(shard) => format!(
            "{cause}. It is shard {shard}, which has a total only with the others: see `nqueens merge`"
        ),
        None => cause,
    };
    let failure = failure(ledger.survey(), &checks).map(as_shard);
    let is_finished = recount.jobs_left().is_empty();
    let recounted = Recounted::new(&recount, args.seed.clone(), args.host.clone(), counters.kernel());
    // Closing a stopped GPU would wait for the work that it has queued.
    std::mem::forget(counters);
    let report = Report::new(&ledger, &checks, recounted, failure.is_none() && is_finished);
    let printed =
        if args.output.json { output::json(&report) } else { output::stream(|out| report.write(out)) };
    conclude(args, failure, printed)?;
    if is_finished { Ok(()) } else { Err(Interrupted.into()) }
}

fn failure(survey: &Survey, checks: &[Check]) -> Option<String> {
    let failed = checks.iter().find(|check| check.outcome == CheckOutcome::Failed);
    survey.faults.summary().or(failed.map(|check| check.detail.clone()))
}

/// A closed pipe must not turn a failure into status 0.
fn conclude(args: &Args, failure: Option<String>, printed: anyhow::Result<()>) -> anyhow::Result<()> {
    match (failure, printed) {
        (_, Err(error)) if !error.is::<ClosedPipe>() => Err(error),
        (Some(failure), _) => bail!("{} does not verify: {failure}", args.file),

        (None, _) => Ok(()),
    }
}
