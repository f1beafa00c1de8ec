//! `nqueens solve`: one solution.

use anyhow::{Context, anyhow};
use nqueens_search::{MAX_N, construct, solutions};

use crate::board::format::{self, Format, FormatOptions, MAX_DRAWN, Marks};
use crate::board::{BoardOptions, MarkedBoard};
use crate::term::{exit, logging, output};

const DEFAULT_N: usize = 8;
const MAX_CONSTRUCTED: usize = 10_000_000;

/// Print the first solution: rows from the top, columns from the left.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens solve 8 --queen 0,3")]
pub struct Args {
    /// The board's size, from 1 to 10 million. Above 32 a solution is constructed, and is not the first [default: 8].
    #[arg(value_parser = parse_size, allow_negative_numbers = true)]
    n: Option<usize>,
    #[command(flatten)]
    format: FormatOptions,
    #[command(flatten)]
    board: BoardOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let format = args.format.or(Format::Grid);
    let n = args.n.unwrap_or(DEFAULT_N);
    if n <= MAX_N {
        let size = if args.board.has_file() {
            args.n
        } else {
            Some(n)
        };
        let MarkedBoard { board, marks } = args.board.marked(size)?.context("there is no board")?;
        let Some(first) = solutions(&board).next() else {
            return Err(no_solution(format, board.n()));
        };
        return print(format, board.n(), first, &marks);
    }

    if args.board.is_given() {
        return Err(exit::usage(format!(
            "only an empty board can be solved beyond n = {MAX_N}"
        )));
    }
    if n > MAX_DRAWN && format == Format::Svg {
        return Err(exit::usage(format!(
            "a board wider than {MAX_DRAWN} is not drawn: use --format columns"
        )));
    }

    logging::note(format!(
        "this solution is constructed directly: beyond n = {MAX_N} it is not the first"
    ));
    print(
        format,
        n,
        construct(n).ok_or_else(|| no_solution(format, n))?,
        &Marks::default(),
    )
}

/// The error for a board with no solution. With JSON it also prints `null` columns, so that a script can tell this from a failure.
fn no_solution(format: Format, n: usize) -> anyhow::Error {
    if format == Format::Json {
        // Ignore a closed pipe, so that the exit status is still 1.
        let _ = output::line(format_args!(r#"{{"n":{n},"columns":null}}"#));
    }
    anyhow!("this board has no solution")
}

fn print(
    format: Format,
    n: usize,
    solution: impl IntoIterator<Item = usize>,
    marks: &Marks,
) -> anyhow::Result<()> {
    let too_wide = n > MAX_DRAWN;
    if too_wide && format == Format::Grid {
        logging::note("the board is too wide to draw: these are the queens' columns, row by row");
    }
    output::stream(|out| match format {
        Format::Grid if !too_wide => format::grid(out, &Vec::from_iter(solution), marks),
        Format::Grid | Format::Columns => format::columns(out, solution),
        Format::Json => format::json(out, n, solution, Some(n <= MAX_N)),
        Format::Svg => format::svg(out, n, &[Vec::from_iter(solution)], marks),
    })
}

fn parse_size(text: &str) -> Result<usize, String> {
    let n = text
        .trim()
        .parse()
        .ok()
        .filter(|n| (1..=MAX_CONSTRUCTED).contains(n));
    n.ok_or_else(|| format!("n must be a whole number from 1 to {MAX_CONSTRUCTED}"))
}
