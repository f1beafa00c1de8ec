//! `nqueens verify`: whether a ledger proves its total.
//!
//! This module checks our own ledgers, and `row_sets` the files of pnqueens. `recount` counts a sample of jobs
//! again, and saves its progress in a `journal`. `report` and `hosts` print the findings, and `verdict` gives
//! the exit status.

mod args;
mod hosts;
mod journal;
mod recount;
mod report;
mod row_sets;
mod verdict;

use std::fs::File;
use std::sync::Arc;

use anyhow::Context;
use nqueens_ledger::{Choice, Ledger};
use nqueens_search::Control;
use tokio::task::spawn_blocking;

pub use self::args::Args;
use self::report::{Recounted, Report};
use self::verdict::{conclude, failure};
use crate::ledger_file::Evidence;
use crate::runtime;
use crate::term::exit::Interrupted;
use crate::term::output;

pub fn run(args: Args) -> anyhow::Result<()> {
    args.machine.check()?;
    let mut choice = Choice::default();
    choice.sample = args.recount;
    choice.seed = args.seed.clone();
    choice.host = args.host.clone();
    choice.jobs = args.job.iter().copied().collect();

    let file = args.file.clone();
    match runtime::interruptible(move || file.read_evidence())? {
        Evidence::Ledger(ledger) => verify(&args, *ledger, choice),
        Evidence::RowSets(file) => {
            runtime::interruptible(move || row_sets::run(&args, *file, &choice))
        }
    }
}

fn verify(args: &Args, mut ledger: Ledger<File>, choice: Choice) -> anyhow::Result<()> {
    let file = args.file.clone();
    let machine = args.machine.clone();
    let (mut checks, mut ledger, recount, counters) = runtime::block_on(async {
        let stop = runtime::stop_signal()?;
        let checking = spawn_blocking(move || {
            let counters = machine.counters(ledger.header().method)?;
            let recount = ledger
                .choose(&choice)
                .with_context(|| format!("cannot recount {file}"))?;
            anyhow::Ok((ledger.check(), ledger, recount, counters))
        });
        let joined = stop
            .run_until_cancelled(checking)
            .await
            .ok_or(Interrupted)?;
        let checked = joined?;
        let (checks, ledger, mut recount, mut counters) = checked?;

        // From here on a signal ends only the counting, so that what has been checked is reported.
        let control = Arc::new(Control::default());
        let on_signal = Arc::clone(&control);
        tokio::spawn(async move {
            stop.cancelled().await;
            on_signal.stop();
        });
        if !recount.jobs_left().is_empty() {
            recount::count(
                &mut recount,
                ledger.plan(),
                &mut counters,
                ledger.survey(),
                &control,
            )?;
        }
        Ok((checks, ledger, recount, counters))
    })?;
    checks.push(ledger.judge(&recount));

    let mut failure = failure(ledger.survey(), &checks);
    if let (Some(cause), Some(shard)) = (&mut failure, &ledger.header().shard) {
        *cause += &format!(
            ". It is shard {shard}, which has a total only with the others: see `nqueens merge`"
        );
    }

    let is_finished = recount.jobs_left().is_empty();
    let recounted = Recounted::new(
        &recount,
        args.seed.clone(),
        args.host.clone(),
        counters.kernel(),
    );
    // Leak the counters: closing a stopped GPU would wait for the work that it has queued.
    std::mem::forget(counters);

    let report = Report::new(
        &ledger,
        &checks,
        recounted,
        failure.is_none() && is_finished,
    );

    let printed = if args.output.json {
        output::json(&report)
    } else {
        output::stream(|out| report.write(out))
    };
    conclude(args, failure, printed)?;
    if is_finished {
        Ok(())
    } else {
        Err(Interrupted.into())
    }
}
