//! `nqueens list`: every solution, as it is found.

use nqueens_search::solutions;

use crate::board::format::{self, Format, FormatOptions, Marks};
use crate::board::{BoardArgs, MarkedBoard};
use crate::term::{exit, output};

/// The most solutions in one picture, whose size must be known before it is written.
const MAX_PICTURED: usize = 1000;
/// Up to this n, solutions come so fast that output is buffered. Above it, each one is flushed.
const MAX_BUFFERED_N: usize = 17;

/// Print every solution: rows from the top, columns from the left.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens list 8 --unique --format grid")]
pub struct Args {
    /// Stop after this many solutions [default: no limit].
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    limit: Option<usize>,
    /// Print only the first of the solutions that are rotations or reflections of each other.
    #[arg(long)]
    unique: bool,
    #[command(flatten)]
    format: FormatOptions,
    #[command(flatten)]
    board: BoardArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let MarkedBoard { board, marks } = args.board.marked()?;
    let all = solutions(&board);
    let limit = args.limit.unwrap_or(usize::MAX);
    let format = args.format.or(Format::Columns);
    if args.unique {
        print(format, board.n(), all.unique().take(limit), &marks)
    } else {
        print(format, board.n(), all.take(limit), &marks)
    }
}

fn print(
    format: Format,
    n: usize,
    solutions: impl Iterator<Item = Vec<usize>>,
    marks: &Marks,
) -> anyhow::Result<()> {
    if format == Format::Svg {
        return picture(n, &Vec::from_iter(solutions.take(MAX_PICTURED + 1)), marks);
    }
    output::stream(|out| {
        for (index, solution) in solutions.enumerate() {
            if format == Format::Grid && index > 0 {
                writeln!(out)?;
            }
            match format {
                Format::Grid => format::grid(out, &solution, marks)?,
                Format::Json => format::json(out, n, solution, None)?,
                _ => format::columns(out, solution)?,
            }
            if n > MAX_BUFFERED_N {
                out.flush()?;
            }
        }
        Ok(())
    })
}

fn picture(n: usize, solutions: &[Vec<usize>], marks: &Marks) -> anyhow::Result<()> {
    if solutions.len() > MAX_PICTURED {
        return Err(exit::usage(format!(
            "a picture holds at most {MAX_PICTURED} solutions: give --limit"
        )));
    }
    output::stream(|out| format::svg(out, n, solutions, marks))
}
