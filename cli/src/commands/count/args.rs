//! The arguments of `nqueens count`.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use nqueens_coordinator::Submission;
use nqueens_search::Board;

use crate::args::options::{
    IdentityOptions, MachineOptions, PlanOptions, or_no_threads, parse_share,
};
use crate::args::{gpus, listen};
use crate::board::{BoardOptions, parse_n};
use crate::ssh;
use crate::term::output::Output;

/// Count the solutions here, and on hosts over ssh. After Ctrl-C or a crash, the same command resumes.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  nqueens count 18\n  nqueens count 1..16\n  nqueens count 12 --queen 0,3\n  \
    nqueens count 24 --ssh lab1,me@lab2:2222"
)]
// A variable that is meant for a coordinator must not make `count` open a port.
#[command(mut_arg("listen", |listen| listen.env(None)))]
#[command(mut_arg("threads", or_no_threads))]
#[command(mut_arg("shard", |shard| shard.conflicts_with_all(["unique", "symmetry"])))]
pub struct Args {
    /// The board's size, from 1 to 32, or a range such as 0..16 for a table. Optional with --board.
    #[arg(value_name = "N", value_parser = parse_sizes, allow_negative_numbers = true)]
    pub sizes: Option<Sizes>,
    /// Print the number of solutions that are distinct under rotation and reflection. Needs the full board.
    #[arg(long)]
    pub unique: bool,
    /// Count only the solutions that this turn leaves unchanged. Needs the full board, and keeps no checkpoint.
    #[arg(long, value_name = "TURN", ignore_case = true)]
    #[arg(conflicts_with_all = ["unique", "state", "fresh", "audit", "listen", "hosts", "gpu"])]
    #[arg(conflicts_with_all = ["max_core_hours", "max_gpu_hours"])]
    pub symmetry: Option<Symmetry>,
    /// Print a range of N as an OEIS b-file: two plain columns, n and the count. Works with --unique and --symmetry too.
    #[arg(long, conflicts_with = "json")]
    pub b_file: bool,
    #[command(flatten)]
    pub plan: PlanOptions,
    #[command(flatten)]
    pub work: MachineOptions,
    #[command(flatten)]
    pub identity: IdentityOptions,
    /// Keep the checkpoint in this directory, from the start and after the end [default: under
    /// $XDG_STATE_HOME/nqueens or ~/.local/state/nqueens, and removed at the end if the count took under a minute].
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Without --state, start the checkpoint once the count has run for this long, such as 30s.
    #[arg(long, default_value = "2s", value_name = "TIME", value_parser = humantime::parse_duration)]
    pub checkpoint_after: Duration,
    /// Start over. An automatic checkpoint is removed; with --state, an unfinished run is cancelled and its ledger is kept.
    #[arg(long)]
    pub fresh: bool,
    /// The share of jobs to count twice, finished ones included, from 0% to 100%; without % it is a fraction
    /// [default: for a new count 0%, or 1% with --gpu, --ssh or --listen].
    #[arg(long, value_name = "P", value_parser = parse_share)]
    pub audit: Option<f64>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub board: BoardOptions,
    #[command(flatten)]
    pub ssh: ssh::Options,
    #[command(flatten)]
    pub listen: listen::Options,
}

impl Args {
    /// Whether another machine can join.
    pub fn is_open_to_others(&self) -> bool {
        self.listen.is_given() || self.ssh.is_given()
    }

    /// The count of this board that the options ask for.
    pub fn submission(&self, board: Board) -> anyhow::Result<Submission> {
        let mut wanted = self.plan.submission(board);
        if self.work.has_gpus() || self.ssh.has_gpus() {
            wanted.method = Some(gpus::method(wanted.method, &board)?);
        }
        Ok(wanted)
    }
}

#[derive(Clone)]
pub enum Sizes {
    One(usize),
    Range(RangeInclusive<usize>),
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Symmetry {
    /// By 180 degrees: OEIS A032522
    HalfTurn,
    /// By 90 degrees: OEIS A033148
    QuarterTurn,
}

fn parse_sizes(text: &str) -> Result<Sizes, String> {
    let Some((first, last)) = text.split_once("..") else {
        return parse_n(text).map(Sizes::One);
    };
    let first = parse_range_end(first)?;
    let last = parse_range_end(last.strip_prefix('=').unwrap_or(last))?;
    let sizes = first..=last;
    if sizes.is_empty() {
        Err("put the smaller n first, as in 1..16".into())
    } else {
        Ok(Sizes::Range(sizes))
    }
}

/// Unlike a single N, an end of a range may be 0.
fn parse_range_end(text: &str) -> Result<usize, String> {
    if text.trim() == "0" {
        Ok(0)
    } else {
        parse_n(text)
    }
}
