//! `nqueens explain`: a `stars` job as plain sets, for a checker that shares no code with this program.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, bail};
use nqueens_ledger::{Count, Ledger, LedgerError, Standing};
use nqueens_search::{Block, Job, Method, Tally};
use serde::{Serialize, Serializer};

use crate::ledger_file::LedgerFile;
use crate::term::exit;
use crate::term::output::{self, Output};
use crate::term::text::printable;

/// List what one job of a stars ledger counts: its blocks, each a pivot and two stars.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens explain q24.csv --job 7")]
pub struct Args {
    #[command(flatten)]
    file: LedgerFile,
    /// The job's id, from 0. The ledger need not have its count yet.
    #[arg(long, value_name = "J", allow_negative_numbers = true)]
    job: u64,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Listing {
    run: String,
    n: usize,
    job: u64,
    ledger: Option<Figures>,
    #[serde(serialize_with = "each_block")]
    blocks: Job,
}

/// A job's two numbers, as a ledger writes them.
#[derive(Serialize)]
struct Figures {
    count: Count,
    balance: String,
    /// As in the ledger's column.
    status: &'static str,
    /// The job's counts that differ from it.
    rivals: Vec<Rival>,
    #[serde(skip)]
    standing: Standing,
}

#[derive(Serialize)]
struct Rival {
    count: Count,
    balance: String,
    host: String,
}

/// A block with its sets in hexadecimal.
#[derive(Serialize)]
struct HexBlock {
    pivot: String,
    white: Vec<String>,
    black: Vec<String>,
}

pub fn run(Args { file, job, output }: Args) -> anyhow::Result<()> {
    let mut ledger = file.read()?;
    let run = ledger.header().clone();
    if run.method != Method::Stars {
        bail!("{file} is a ledger of {}, and only jobs of stars can be listed", run.method.name());
    }
    let blocks = run.plan()?.job(job).ok_or_else(|| {
        exit::usage(format_args!("{file} has no job {job}: its jobs are 0 to {}", run.jobs - 1))
    })?;
    let figures = Figures::find(&mut ledger, job).with_context(|| format!("cannot read {file}"))?;
    let listing = Listing { run: run.id, n: run.board.n(), job, ledger: figures, blocks };
    output::stream(|out| if output.json { listing.write_json(out) } else { listing.write_text(out) })
}

impl Listing {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "# job {} of run {}", self.job, self.run)?;
        match &self.ledger {
            Some(figures) => figures.write(out)?,
            None => writeln!(out, "# the ledger has no count for this job")?,
        }
        writeln!(out, "n {}", self.n)?;
        hex_blocks(&self.blocks).try_for_each(|HexBlock { pivot, white, black }| {
            writeln!(out, "pivot {pivot} white {} black {}", white.join(" "), black.join(" "))
        })
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        writeln!(out)
    }
}

impl Figures {
    fn find(ledger: &mut Ledger<File>, job: u64) -> Result<Option<Self>, LedgerError> {
        for line in ledger.records()? {
            let (id, record) = line?;
            let Some(verdict) = record.verdict().filter(|_| id == job) else { continue };
            let shown = verdict.shown.tally;
            let rivals = record.counts().iter().filter(|count| count.tally != shown).map(|rival| Rival {
                count: Count(rival.tally.count),
                balance: balance(rival.tally),
                host: rival.host().into(),
            });
            return Ok(Some(Self {
                count: Count(shown.count),
                balance: balance(shown),
                status: verdict.standing.status(),
                rivals: rivals.collect(),
                standing: verdict.standing,
            }));
        }
        Ok(None)
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "# ledger: count {} balance {}", self.count, self.balance)?;
        match self.standing {
            Standing::Conflict => writeln!(out, "# the job is in conflict, so that count is not believed")?,
            Standing::Doubted => writeln!(out, "# that count is doubted, and is not believed")?,
            _ => {}
        }
        self.rivals.iter().try_for_each(|Rival { count, balance, host }| {
            writeln!(out, "# host {} had count {count} balance {balance}", printable(host))
        })
    }
}

fn balance(tally: Tally) -> String {
    format!("b{:016x}", tally.balance.unwrap_or_default())
}

fn hex_blocks(job: &Job) -> impl Iterator<Item = HexBlock> {
    let hex = |set: &u32| format!("{set:x}");
    job.blocks().expect("a job of stars has blocks").map(move |Block { pivot, white, black, .. }| HexBlock {
        pivot: hex(&pivot),
        white: white.iter().map(hex).collect(),
        black: black.iter().map(hex).collect(),
    })
}

/// One block at a time, since a plan of few jobs has millions in each.
fn each_block<S: Serializer>(job: &Job, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(hex_blocks(job))
}
