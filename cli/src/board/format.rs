//! Writes solutions: as a grid, as columns, as JSON or as a picture.

use std::collections::BTreeSet;
use std::io::{self, Write};

use clap::ValueEnum;
use console::style;
use nqueens_search::Square;

use crate::term::output::Output;

/// The widest board that is drawn.
pub const MAX_DRAWN: usize = 100;

/// How a solution is written.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// Rows of . and Q, with a blank line between boards
    Grid,
    /// One line: the column of each row's queen, from 0
    Columns,
    /// One JSON object on one line
    Json,
    /// One SVG picture, of up to 1000 solutions
    Svg,
}

/// `--format` and `--json`.
#[derive(clap::Args, Clone, Copy)]
pub struct FormatOptions {
    /// The output format [default: grid for solve, columns for list].
    #[arg(long, conflicts_with = "json", ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    output: Output,
}

impl FormatOptions {
    /// The format that was asked for, or else the command's usual one.
    pub fn or(self, usual: Format) -> Format {
        if self.output.json {
            Format::Json
        } else {
            self.format.unwrap_or(usual)
        }
    }
}

/// The queens that were given, and the blocked squares.
#[derive(Default)]
pub struct Marks {
    queens: BTreeSet<Square>,
    blocked: BTreeSet<Square>,
}

impl Marks {
    pub fn new(queens: Vec<Square>, blocked: Vec<Square>) -> Self {
        Self {
            queens: queens.into_iter().collect(),
            blocked: blocked.into_iter().collect(),
        }
    }
}

/// Writes rows of `.` and `Q`. Only where colours are on, given queens are blue, the others red, and blocked
/// squares are `x`, so that a pipe always gets the plain form.
pub fn grid(out: &mut dyn Write, solution: &[usize], marks: &Marks) -> io::Result<()> {
    let mut squares = String::new();
    for (row, &column) in solution.iter().enumerate() {
        squares.clear();
        squares.extend(std::iter::repeat_n('.', solution.len()));
        if console::colors_enabled() {
            for blocked in marks.blocked.iter().filter(|square| square.row == row) {
                squares.replace_range(blocked.column..=blocked.column, "x");
            }
        }

        let is_given = marks.queens.contains(&Square { row, column });
        let queen = if is_given {
            style('Q').blue().underlined()
        } else {
            style('Q').red()
        };
        writeln!(
            out,
            "{}{queen}{}",
            &squares[..column],
            &squares[column + 1..]
        )?;
    }
    Ok(())
}

/// The columns on one line.
pub fn columns(out: &mut dyn Write, solution: impl IntoIterator<Item = usize>) -> io::Result<()> {
    joined(out, solution, " ")?;
    writeln!(out)
}

/// One line of JSON. `first` says whether it is the first solution in backtracking order.
pub fn json(
    out: &mut dyn Write,
    n: usize,
    solution: impl IntoIterator<Item = usize>,
    first: Option<bool>,
) -> io::Result<()> {
    let first = first.map_or(String::new(), |first| format!(r#""first":{first},"#));
    write!(out, r#"{{"n":{n},{first}"columns":["#)?;
    joined(out, solution, ",")?;
    writeln!(out, "]}}")
}

/// Writes one picture of the solutions side by side. Each has its columns in an attribute, so that `--board` can read it back.
pub fn svg(
    out: &mut dyn Write,
    n: usize,
    solutions: &[Vec<usize>],
    marks: &Marks,
) -> io::Result<()> {
    // A square is one unit wide, and so is the gap between boards.
    let across = (solutions.len() as f64).sqrt().ceil().max(1.0) as usize;
    let down = solutions.len().div_ceil(across).max(1);
    let width = across * (n + 1) - 1;
    let height = down * (n + 1) - 1;
    let pixels = (1000 / width).clamp(8, 48);

    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{}" height="{}">
<title>{n} queens</title>
<defs>
<pattern id="squares" width="2" height="2" patternUnits="userSpaceOnUse">
<path fill="#eadfc8" d="M0 0h2v2H0z"/><path fill="#a88b66" d="M1 0h1v1H1zM0 1h1v1H0z"/>
</pattern>
<path id="queen" fill="#b3141c" d="M.25 .7 .13 .26 .36 .48 .5 .15 .64 .48 .87 .26 .75 .7zM.25 .75h.5v.1h-.5z"/>"##,
        width * pixels,
        height * pixels,
    )?;

    let has_marks = !(marks.queens.is_empty() && marks.blocked.is_empty());
    if has_marks {
        define_marks(out, marks)?;
    }
    writeln!(out, "</defs>")?;

    for (index, solution) in solutions.iter().enumerate() {
        let x = index % across * (n + 1);
        let y = index / across * (n + 1);
        write!(out, r#"<g transform="translate({x} {y})" data-columns=""#)?;
        joined(out, solution.iter().copied(), " ")?;
        writeln!(
            out,
            r#""><rect width="{n}" height="{n}" fill="url(#squares)"/>"#
        )?;
        if has_marks {
            writeln!(out, r##"<use href="#marks"/>"##)?;
        }
        for (row, column) in solution.iter().enumerate() {
            writeln!(out, r##"<use href="#queen" x="{column}" y="{row}"/>"##)?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

/// A ring around each given queen, and a cross on each blocked square.
fn define_marks(out: &mut dyn Write, marks: &Marks) -> io::Result<()> {
    writeln!(out, r#"<g id="marks" stroke-width=".07">"#)?;
    for Square { row, column } in &marks.queens {
        writeln!(
            out,
            r##"<circle class="given" cx="{column}.5" cy="{row}.5" r=".46" fill="#fff" stroke="#1d4e9e"/>"##
        )?;
    }
    for Square { row, column } in &marks.blocked {
        writeln!(
            out,
            r##"<path class="blocked" d="M{column}.2 {row}.2l.6 .6m0-.6l-.6 .6" stroke="#222"/>"##
        )?;
    }
    writeln!(out, "</g>")
}

fn joined(
    out: &mut dyn Write,
    numbers: impl IntoIterator<Item = usize>,
    separator: &str,
) -> io::Result<()> {
    for (index, number) in numbers.into_iter().enumerate() {
        let separator = if index == 0 { "" } else { separator };
        write!(out, "{separator}{number}")?;
    }
    Ok(())
}
