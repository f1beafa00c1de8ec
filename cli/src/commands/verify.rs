//! `nqueens verify`: whether a ledger proves its total.

use std::io::{self, Write};

use anyhow::bail;
use nqueens_coordinator::RunHeader;
use nqueens_coordinator::ledger::Survey;
use nqueens_proto::status::{Check, CheckOutcome, Count};
use serde::Serialize;

use crate::exit::ClosedPipe;
use crate::ledger_file::LedgerFile;
use crate::options::MachineOptions;
use crate::output::{self, Output, printable};
use crate::{logging, text};

/// From this n, the symmetric solutions take long enough to tell the user about.
const SLOW_SYMMETRIC_N: usize = 26;

/// Check a ledger without a coordinator: every job there once and unaltered, and its total.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens verify q24.csv --recount 100")]
pub struct Args {
    #[command(flatten)]
    file: LedgerFile,
    /// Also count this many jobs again, chosen from the ledger's hash.
    #[arg(long, value_name = "K", default_value_t = 0, allow_negative_numbers = true)]
    recount: usize,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report<'a> {
    verified: bool,
    total: Option<Count>,
    id: &'a str,
    n: usize,
    full_board: bool,
    method: &'a str,
    plan_version: u32,
    jobs: u64,
    #[serde(flatten)]
    survey: &'a Survey,
    checks: &'a [Check],
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut ledger = args.file.read()?;
    let (board, method) = (ledger.header().board, ledger.header().method);
    let pool = args.machine.pool(method)?;
    if board.is_full() && board.n() >= SLOW_SYMMETRIC_N && ledger.survey().total.is_some() {
        logging::note("counting the symmetric solutions for the mod-8 identity");
    }
    let mut checks = ledger.check();
    if args.recount > 0 {
        announce_recount(args.recount as u64, ledger.survey());
        checks.push(ledger.recount(args.recount, pool.kernel(method), pool.threads())?);
    }

    let failed = checks.iter().find(|check| check.outcome == CheckOutcome::Failed);
    let failure = ledger.survey().faults.summary().or(failed.map(|check| check.detail.clone()));
    let report = Report::new(ledger.header(), ledger.survey(), &checks, failure.is_none());
    let printed =
        if args.output.json { output::json(&report) } else { output::stream(|out| report.write(out)) };
    // A closed pipe must not turn a failure into status 0.
    match (failure, printed) {
        (_, Err(error)) if !error.is::<ClosedPipe>() => Err(error),
        (Some(failure), _) => bail!("{} does not verify: {failure}", args.file),
        (None, _) => Ok(()),
    }
}

fn announce_recount(jobs: u64, survey: &Survey) {
    let jobs = jobs.min(survey.counted);
    let seconds = survey.core_seconds * jobs as f64 / survey.counted.max(1) as f64;
    if seconds >= 5.0 {
        let time = text::duration(seconds);
        logging::note(format_args!(
            "counting {jobs} jobs again, which took the run about {time} of one core"
        ));
    }
}

impl<'a> Report<'a> {
    fn new(run: &'a RunHeader, survey: &'a Survey, checks: &'a [Check], verified: bool) -> Self {
        Self {
            verified,
            total: survey.total.filter(|_| verified),
            id: &run.id,
            n: run.board.n(),
            full_board: run.board.is_full(),
            method: run.method.name(),
            plan_version: run.plan_version,
            jobs: run.jobs,
            survey,
            checks,
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { id, n, method, plan_version, jobs, survey, .. } = self;
        let board = if self.full_board { "" } else { " with fewer allowed squares" };
        writeln!(out, "run      {id}: n = {n}{board}, {method}, plan version {plan_version}")?;
        writeln!(
            out,
            "jobs     {} of {jobs}, {} confirmed by a second count",
            survey.counted, survey.confirmed
        )?;
        writeln!(out, "hash     {}", survey.hash)?;
        for fault in &survey.faults.named {
            writeln!(out, "fault    {}", printable(&fault.to_string()))?;
        }
        let unnamed = survey.faults.total() - survey.faults.named.len() as u64;
        if unnamed > 0 {
            writeln!(out, "fault    and {unnamed} more")?;
        }
        for Check { name, outcome, detail, proves } in self.checks {
            writeln!(out, "{:<8} {name}: {detail}\n         {proves}", outcome.name())?;
        }
        match self.total {
            Some(total) => writeln!(out, "total    {total}"),
            None => writeln!(out, "sum      {}, which is not a verified total", survey.solutions),
        }
    }
}
