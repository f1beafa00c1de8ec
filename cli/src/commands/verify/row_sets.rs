//! `verify` for a `rowsets_N.csv` file of pnqueens.

use std::fs::File;
use std::io::{self, Write};

use anyhow::Context;
use nqueens_ledger::{ByColour, Check, Choice, Count, RowSets, SpotCheck, Survey};
use nqueens_search::{Board, Control, Kernel, Method, Plan, Tally};
use serde::Serialize;

use super::Args;
use super::report::{write_colours, write_findings, write_total};
use super::verdict::{conclude, failure};
use crate::term::progress::Progress;
use crate::term::{exit, output};

#[derive(Serialize)]
struct Report<'a> {
    verified: bool,
    total: Option<Count>,
    program: &'static str,
    n: usize,
    #[serde(flatten)]
    survey: &'a Survey,
    by_crowded_colour: &'a ByColour,
    checks: &'a [Check],
    recount: Option<Recounted<'a>>,
}

#[derive(Serialize)]
struct Recounted<'a> {
    /// Hexadecimal masks, as `--white-rows` takes them.
    row_sets: Vec<String>,
    seed: Option<&'a str>,
    kernel: &'static str,
    commit: &'static str,
}

pub fn run(args: &Args, mut file: RowSets<File>, choice: &Choice) -> anyhow::Result<()> {
    if !choice.jobs.is_empty() {
        return Err(exit::usage(
            "this file has row sets, not jobs: count one with `nqueens count N --white-rows MASK`",
        ));
    }
    if choice.host.is_some() {
        return Err(exit::usage(
            "a file of pnqueens names no hosts: drop --host",
        ));
    }
    if args.machine.has_gpus() {
        return Err(exit::usage(
            "a GPU counts only by stars, and row sets are counted by join: drop --gpu",
        ));
    }

    let mut recount = file
        .choose(choice)
        .with_context(|| format!("cannot recount {}", args.file))?;
    let kernel = count(args, file.board(), &mut recount)?;
    let mut checks = file.check();
    checks.push(file.judge(&recount));

    let survey = file.survey();
    let row_sets = Vec::from_iter(recount.jobs_done().iter().map(|mask| format!("{mask:08x}")));
    let failure = failure(survey, &checks);

    let recounted = Recounted {
        row_sets,
        seed: args.seed.as_deref(),
        kernel: kernel.name(),
        commit: env!("COMMIT"),
    };
    let report = Report {
        verified: failure.is_none(),
        total: survey.total.filter(|_| failure.is_none()),
        program: "pnqueens",
        n: file.board().n(),
        survey,
        by_crowded_colour: file.by_colour(),
        checks: &checks,
        recount: (!recounted.row_sets.is_empty()).then_some(recounted),
    };

    let printed = if args.output.json {
        output::json(&report)
    } else {
        output::stream(|out| report.write(out))
    };
    conclude(args, failure, printed)
}

/// Counts each row set as `count --white-rows` would. Returns the kernel that it used.
fn count(args: &Args, full: &Board, recount: &mut SpotCheck) -> anyhow::Result<Kernel> {
    let pool = args.machine.pool(Method::Join)?;
    let masks = recount.jobs_left();
    let mut progress = Progress::new();
    for (done, &mask) in (0..).zip(&masks) {
        let plan = Plan::new(full.with_white_rows(mask)?, Method::Join);
        let count = pool.total(&plan, &Control::default(), |_| {
            progress.update_task("recount", done, masks.len() as u64, "row sets")
        })?;
        recount.take(
            mask,
            Tally {
                count,
                balance: None,
            },
        );
    }
    Ok(pool.kernel(Method::Join))
}

impl Report<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(
            out,
            "run      pnqueens: n = {}, {} row sets",
            self.n, self.survey.counted
        )?;
        write_findings(out, self.survey, self.checks)?;
        if let Some(Recounted {
            row_sets,
            seed,
            kernel,
            commit,
        }) = &self.recount
        {
            let seed = seed
                .map(|seed| format!(", seed {seed:?}"))
                .unwrap_or_default();
            writeln!(out, "tested   with kernel {kernel}, commit {commit}{seed}")?;
            writeln!(out, "         row sets {}", row_sets.join(", "))?;
        }
        write_colours(out, Some(self.by_crowded_colour))?;
        write_total(out, self.survey, self.total)
    }
}
