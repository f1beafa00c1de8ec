//! `nqueens count 1..16`: a row for each n, as soon as it is counted.

use std::ops::RangeInclusive;

use nqueens_search::Board;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Args, local};
use crate::outcome::Outcome;
use crate::term::output;

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    outcome: Outcome,
    /// The constant in total = n!/c^n. There is none where n or the total is 0.
    c: Option<f64>,
}

pub async fn count(
    args: &Args,
    sizes: RangeInclusive<usize>,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    // From n = 14, no total has more than n - 8 digits.
    let width = sizes.end().max(&14) - 8;
    if !args.b_file {
        print_row(args, width, ["n", "total", "unique", "seconds", "c"])?;
    }

    let mut rows = Vec::new();
    for n in sizes {
        let outcome = match n {
            0 => Outcome::of_no_squares(),
            _ => local::count(args, args.submission(Board::full(n)?)?, true, stop).await?,
        };
        let row = Row {
            c: outcome.total.and_then(|total| constant(n, total.0)),
            outcome,
        };
        print_row(args, width, row.cells().each_ref().map(String::as_str))?;
        rows.push(row);
    }

    if args.output.json {
        output::json(&rows)
    } else {
        Ok(())
    }
}

/// Prints one row, unless the output is JSON. `width` is that of the two columns of counts.
fn print_row(args: &Args, width: usize, cells: [&str; 5]) -> anyhow::Result<()> {
    let [n, total, unique, seconds, c] = cells;
    if args.output.json {
        Ok(())
    } else if args.b_file {
        let count = if args.unique { unique } else { total };
        output::line(format_args!("{n} {count}"))
    } else {
        output::line(format_args!(
            "{n:>2}  {total:>width$}  {unique:>width$}  {seconds:>9}  {c:>6}"
        ))
    }
}

impl Row {
    fn cells(&self) -> [String; 5] {
        let cells = [
            Some(self.outcome.n.to_string()),
            self.outcome.total.map(|total| total.to_string()),
            self.outcome.unique.map(|unique| unique.to_string()),
            self.outcome.seconds.map(|seconds| format!("{seconds:.3}")),
            self.c.map(|c| format!("{c:.4}")),
        ];
        cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
    }
}

fn constant(n: usize, total: u128) -> Option<f64> {
    let factorial: f64 = (1..=n).map(|factor| factor as f64).product();
    (n > 0 && total > 0).then(|| (factorial / total as f64).powf(1.0 / n as f64))
}
