//! `nqueens count`: a coordinator and a worker in one process (`local`), which keep a `checkpoint`.

mod checkpoint;
mod local;
pub mod resume;
mod symmetry;
mod table;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use nqueens_coordinator::Submission;
use nqueens_search::Board;
use tokio_util::sync::CancellationToken;

use self::symmetry::Symmetry;
use crate::args::options::{IdentityOptions, MachineOptions, PlanOptions, or_no_threads, parse_share};
use crate::args::{gpus, listen};
use crate::board::{BoardOptions, missing_n, parse_n};
use crate::term::exit;
use crate::term::output::Output;
use crate::{runtime, ssh};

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
    /// The board's size, from 1 to 32, or a range such as 0..16 for a table. A board file makes it optional.
    #[arg(value_name = "N", value_parser = parse_sizes, allow_negative_numbers = true)]
    sizes: Option<Sizes>,
    /// Print the solutions that are distinct under rotation and reflection.
    #[arg(long)]
    unique: bool,
    /// Count only the solutions that this turn of the board leaves unchanged. It keeps no checkpoint.
    #[arg(long, value_name = "TURN", ignore_case = true)]
    #[arg(conflicts_with_all = ["unique", "state", "fresh", "audit", "listen", "hosts", "gpu"])]
    #[arg(conflicts_with_all = ["max_core_hours", "max_gpu_hours"])]
    symmetry: Option<Symmetry>,
    /// Print a range as OEIS's two plain columns: n and the count.
    #[arg(long, conflicts_with = "json")]
    b_file: bool,
    #[command(flatten)]
    plan: PlanOptions,
    #[command(flatten)]
    work: MachineOptions,
    #[command(flatten)]
    identity: IdentityOptions,
    /// Keep the checkpoint here, and for good [default: under XDG_STATE_HOME, while it is worth keeping].
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Begin the automatic checkpoint once the count has lasted this long.
    #[arg(long, default_value = "2s", value_name = "TIME", value_parser = humantime::parse_duration)]
    checkpoint_after: Duration,
    /// Start over, whatever the checkpoint holds of this count.
    #[arg(long)]
    fresh: bool,
    /// The share of jobs that is counted twice, finished ones included [default: for a new count 0%, or 1% with --gpu, --ssh or --listen].
    #[arg(long, value_name = "P", value_parser = parse_share)]
    audit: Option<f64>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    board: BoardOptions,
    #[command(flatten)]
    ssh: ssh::Options,
    #[command(flatten)]
    listen: listen::Options,
}

impl Args {
    /// Whether another machine can join.
    fn is_open_to_others(&self) -> bool {
        self.listen.is_given() || self.ssh.is_given()
    }

    /// The count of this board that the options ask for.
    fn submission(&self, board: Board) -> anyhow::Result<Submission> {
        let mut wanted = self.plan.submission(board);
        if self.work.has_gpus() || self.ssh.has_gpus() {
            wanted.method = Some(gpus::method(wanted.method, &board)?);
        }
        Ok(wanted)
    }
}

#[derive(Clone)]
enum Sizes {
    One(usize),
    Range(RangeInclusive<usize>),
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.work.has_no_threads() && !args.work.has_gpus() && !args.is_open_to_others() {
        return Err(exit::usage("with --threads 0 nobody would count: add --gpu, --ssh or --listen"));
    }
    let n = match args.sizes.clone() {
        Some(Sizes::Range(sizes)) => return count_range(args, sizes),
        Some(Sizes::One(n)) => Some(n),
        None => None,
    };
    if args.b_file {
        return Err(exit::usage("--b-file needs a range of N, such as 0..16"));
    }
    let board = args.board.board(n)?.ok_or_else(missing_n)?;
    args.plan.method.check(&board)?;
    if (args.unique || args.symmetry.is_some()) && !board.is_full() {
        let option = if args.unique { "--unique" } else { "--symmetry" };
        return Err(exit::usage(format!(
            "{option} needs the full board, as no other has all eight symmetries"
        )));
    }
    if let Some(symmetry) = args.symmetry {
        return runtime::interruptible(move || symmetry.print(&args, board.n()));
    }
    let wanted = args.submission(board)?;
    with_stop(async |stop| local::count(&args, wanted, args.unique, stop).await?.print(args.output))
}

fn count_range(args: Args, sizes: RangeInclusive<usize>) -> anyhow::Result<()> {
    if args.board.is_given() || args.state.is_some() || args.plan.shard.is_some() || args.is_open_to_others()
    {
        return Err(exit::usage(
            "a range of N takes no board options, --shard, --state, --ssh or --listen: give one N",
        ));
    }
    if args.plan.budget.is_given() {
        return Err(exit::usage("a budget is for one count, and not for a range: give one N"));
    }
    // A mistake shows before the table begins.
    args.submission(Board::full(1)?)?;
    args.work.config()?;
    match args.symmetry {
        Some(symmetry) => runtime::interruptible(move || symmetry.print_table(&args, sizes)),
        None => with_stop(async |stop| table::count(&args, sizes, stop).await),
    }
}

fn with_stop(command: impl AsyncFnOnce(&CancellationToken) -> anyhow::Result<()>) -> anyhow::Result<()> {
    runtime::block_on(async { command(&runtime::stop_signal()?).await })
}

fn parse_sizes(text: &str) -> Result<Sizes, String> {
    let Some((first, last)) = text.split_once("..") else { return parse_n(text).map(Sizes::One) };
    let parse_end = |text: &str| if text.trim() == "0" { Ok(0) } else { parse_n(text) };
    let sizes = parse_end(first)?..=parse_end(last.strip_prefix('=').unwrap_or(last))?;
    if sizes.is_empty() {
        Err("put the smaller n first, as in 1..16".into())
    } else {
        Ok(Sizes::Range(sizes))
    }
}
