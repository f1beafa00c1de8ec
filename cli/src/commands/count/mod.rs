//! `nqueens count`: a coordinator and a worker in one process.
//!
//! `local` runs one count, which `checkpoint` stores and [`resume`] describes for later. `table` runs `local` for a
//! range of N. `symmetry` counts symmetric solutions directly, with no coordinator.

mod args;
mod checkpoint;
mod local;
pub mod resume;
mod symmetry;
mod table;

use std::ops::RangeInclusive;

use nqueens_search::Board;
use tokio_util::sync::CancellationToken;

pub use self::args::Args;
use self::args::Sizes;
use crate::board::missing_n;
use crate::runtime;
use crate::term::exit;

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.work.has_no_threads() && !args.work.has_gpus() && !args.is_open_to_others() {
        return Err(exit::usage(
            "with --threads 0 nobody would count: add --gpu, --ssh or --listen",
        ));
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
        let option = if args.unique {
            "--unique"
        } else {
            "--symmetry"
        };
        return Err(exit::usage(format!(
            "{option} needs the full board, as no other has all eight symmetries"
        )));
    }

    if let Some(symmetry) = args.symmetry {
        return runtime::interruptible(move || symmetry.print(&args, board.n()));
    }

    let wanted = args.submission(board)?;
    with_stop(async |stop| {
        local::count(&args, wanted, args.unique, stop)
            .await?
            .print(args.output)
    })
}

fn count_range(args: Args, sizes: RangeInclusive<usize>) -> anyhow::Result<()> {
    if args.board.is_given()
        || args.state.is_some()
        || args.plan.shard.is_some()
        || args.is_open_to_others()
    {
        return Err(exit::usage(
            "a range of N takes no board options, --shard, --state, --ssh or --listen: give one N",
        ));
    }
    if args.plan.budget.is_given() {
        return Err(exit::usage(
            "a budget is for one count, and not for a range: give one N",
        ));
    }
    match args.symmetry {
        Some(symmetry) => runtime::interruptible(move || {
            check_table_options(&args)?;
            symmetry.print_table(&args, sizes)
        }),
        None => with_stop(async |stop| {
            check_table_options(&args)?;
            table::count(&args, sizes, stop).await
        }),
    }
}

/// Checks the options early, so that an error comes before the table's heading.
fn check_table_options(args: &Args) -> anyhow::Result<()> {
    args.submission(Board::full(1)?)?;
    args.work.config()?;
    Ok(())
}

fn with_stop(
    command: impl AsyncFnOnce(&CancellationToken) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    runtime::block_on(async { command(&runtime::stop_signal()?).await })
}
