//! `nqueens explain`: `stars` jobs as plain sets, for checkers that share no code with this program.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use nqueens_ledger::{Count, Ledger, LedgerError, Standing};
use nqueens_search::{Board, Job, MAX_JOBS, Method, Plan, Tally};
use serde::{Serialize, Serializer};

use crate::board::parse_n;
use crate::ledger_file::LedgerFile;
use crate::term::exit;
use crate::term::output::{self, Output};
use crate::term::text::printable;

/// List what the jobs of stars count: their blocks, each a pivot and two stars.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  nqueens explain q24.csv --job 7\n  nqueens explain 24 --job all | ./check-cover"
)]
pub struct Args {
    /// A ledger (gzipped or not), a state directory, or - for stdin. Or the board's size, from 1 to 32, for a run that has not begun.
    #[arg(value_name = "LEDGER|N")]
    source: PathBuf,
    /// The job to list: its id, from 0, or all. The ledger need not have its count yet.
    #[arg(long, value_name = "J", value_parser = parse_job, allow_negative_numbers = true)]
    job: Wanted,
    /// With N: the number of jobs in the plan, from 1 to 2^32 [default: to suit the board].
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_JOBS))]
    jobs: Option<u64>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy)]
enum Wanted {
    One(u64),
    All,
}

#[derive(Serialize)]
struct Listing {
    run: Option<String>,
    n: usize,
    job: u64,
    ledger: Option<Figures>,
    #[serde(serialize_with = "each_block")]
    blocks: Job,
}

/// What a ledger records for a job, written as the ledger writes it.
#[derive(Serialize)]
struct Figures {
    count: Count,
    balance: String,
    /// The ledger's `status` column.
    status: &'static str,
    /// The job's other counts that differ from `count`.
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

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        source,
        job,
        jobs,
        output,
    } = args;
    let text = source.to_string_lossy();
    if text.parse::<u64>().is_ok() && !source.is_file() {
        let board = Board::full(parse_n(&text).map_err(exit::usage)?)?;
        let plan = match jobs {
            Some(jobs) => Plan::with_jobs(board, Method::Stars, jobs)?,
            None => Plan::new(board, Method::Stars),
        };
        return match job {
            Wanted::One(id) => Listing::new(&plan, id, "the plan")?.print(output),
            Wanted::All => print_all(&plan, output),
        };
    }

    if jobs.is_some() {
        return Err(exit::usage(
            "a ledger has its own number of jobs: leave --jobs out",
        ));
    }

    let file = LedgerFile::from(source);
    let mut ledger = file.read()?;
    let method = ledger.plan().method();
    if method != Method::Stars {
        bail!("{file} is a ledger of {method}, and only jobs of stars can be listed");
    }

    let Wanted::One(id) = job else {
        return print_all(ledger.plan(), output);
    };

    let mut listing = Listing::new(ledger.plan(), id, &file.to_string())?;
    listing.run = Some(ledger.header().id.clone());
    listing.ledger =
        Figures::find(&mut ledger, id).with_context(|| format!("cannot read {file}"))?;
    listing.print(output)
}

fn parse_job(text: &str) -> Result<Wanted, &'static str> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(Wanted::All);
    }
    text.parse()
        .map(Wanted::One)
        .or(Err("give a job's id, from 0, or all"))
}

fn print_all(plan: &Plan, output: Output) -> anyhow::Result<()> {
    if output.json {
        return Err(exit::usage(
            "--job all has no JSON form, which would be too large: leave --json out",
        ));
    }
    let listing = plan.listing().expect("a plan of stars has a listing");
    output::stream(|out| write!(out, "{listing}"))
}

impl Listing {
    /// `name` is what an error calls the plan.
    fn new(plan: &Plan, job: u64, name: &str) -> anyhow::Result<Self> {
        let blocks = plan.job(job).ok_or_else(|| {
            exit::usage(format_args!(
                "{name} has no job {job}: its jobs are 0 to {}",
                plan.len() - 1
            ))
        })?;
        Ok(Self {
            run: None,
            n: plan.board().n(),
            job,
            ledger: None,
            blocks,
        })
    }

    fn print(&self, output: Output) -> anyhow::Result<()> {
        output::stream(|out| {
            if output.json {
                self.write_json(out)
            } else {
                self.write_text(out)
            }
        })
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(run) = &self.run {
            writeln!(out, "# job {} of run {run}", self.job)?;
            match &self.ledger {
                Some(figures) => figures.write(out)?,
                None => writeln!(out, "# the ledger has no count for this job")?,
            }
        }
        writeln!(out, "n {}", self.n)?;
        for block in hex_blocks(&self.blocks) {
            let white = block.white.join(" ");
            let black = block.black.join(" ");
            writeln!(out, "pivot {} white {white} black {black}", block.pivot)?;
        }
        Ok(())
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
            let Some(verdict) = record.verdict().filter(|_| id == job) else {
                continue;
            };
            let shown = verdict.shown.tally;
            let rivals = record
                .counts()
                .iter()
                .filter(|count| count.tally != shown)
                .map(|rival| Rival {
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
        writeln!(
            out,
            "# ledger: count {} balance {}",
            self.count, self.balance
        )?;
        match self.standing {
            Standing::Conflict => writeln!(
                out,
                "# the job is in conflict, so that count is not believed"
            )?,
            Standing::Doubted => writeln!(out, "# that count is doubted, and is not believed")?,
            _ => {}
        }
        for rival in &self.rivals {
            let host = printable(&rival.host);
            writeln!(
                out,
                "# host {host} had count {} balance {}",
                rival.count, rival.balance
            )?;
        }
        Ok(())
    }
}

fn balance(tally: Tally) -> String {
    format!("b{:016x}", tally.balance.unwrap_or_default())
}

fn hex_blocks(job: &Job) -> impl Iterator<Item = HexBlock> {
    let blocks = job.blocks().expect("a job of stars has blocks");
    blocks.map(|block| HexBlock {
        pivot: hex(&block.pivot),
        white: block.white.iter().map(hex).collect(),
        black: block.black.iter().map(hex).collect(),
    })
}

fn hex(set: &u32) -> String {
    format!("{set:x}")
}

/// Serializes the blocks one at a time, since a job may have millions of them.
fn each_block<S: Serializer>(job: &Job, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(hex_blocks(job))
}
