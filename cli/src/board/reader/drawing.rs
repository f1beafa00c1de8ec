//! A board with a character for each square, and perhaps words, rules or a frame around it.

use nqueens_search::MAX_N;

use super::Position;
use super::legend::Legend;
use super::piece::{Piece, ReadError};
use super::squares::{self, Row};

/// Reads a drawn board. `None` if nothing in the text looks like one.
pub fn read(lines: &[Piece], legend: Legend) -> Option<Result<Position, ReadError>> {
    let rows: Vec<Row> = find_board(lines, legend)?
        .iter()
        .map(Row::of_symbols)
        .collect();
    Some(squares::read(&rows, legend))
}

/// Whether the board is drawn in 0 and 1. Fewer than three such rows may be sizes, columns or rows' numbers.
pub fn is_in_digits(lines: &[Piece], legend: Legend) -> bool {
    let with_digits = Legend {
        has_digits: true,
        ..legend
    };
    let mut rows = lines.iter().filter(|line| {
        let has_digits = line.text.contains('0') || line.text.matches('1').count() > 2;
        has_digits
            && line.width() > 2
            && !line.text.contains(['.', '#', '_', '-'])
            && with_digits.is_row(line)
    });
    rows.nth(2).is_some()
}

/// Finds the lines of the board. A line such as `----` may be a row or an underline, so the search starts from
/// the unambiguous rows and grows outwards.
fn find_board<'a>(lines: &'a [Piece<'a>], legend: Legend) -> Option<&'a [Piece<'a>]> {
    let last = (lines.iter().rposition(|line| is_surely_row(line, legend)))
        .or_else(|| lines.iter().rposition(|line| legend.is_row(line)))
        .or_else(|| lines.iter().position(|line| legend.resembles_row(line)))
        .or_else(|| start_of_square(lines))?;
    let first = lines
        .iter()
        .position(|line| is_surely_row(line, legend))
        .unwrap_or(last);
    let n = lines[last].width();

    // A neighbouring line of one repeated symbol is a row, if the board uses that symbol.
    let sure_rows = &lines[first..=last];
    let mut start = first;
    while start > 0 && is_uniform_row(&lines[start - 1], n, sure_rows) {
        start -= 1;
    }
    let mut end = last + 1;
    while end < lines.len() && is_uniform_row(&lines[end], n, sure_rows) {
        end += 1;
    }

    // If rows are still missing, take neighbours that resemble rows, so that a typo in them gets a precise error.
    while end - start < n && end < lines.len() && legend.resembles_row(&lines[end]) {
        end += 1;
    }
    while end - start < n && start > 0 && legend.resembles_row(&lines[start - 1]) {
        start -= 1;
    }

    if end - start == 1 && lines.len() > 1 && rule_symbol(&lines[start]).is_some() {
        return None;
    }
    // One character above other text is likelier a heading than a board.
    Some(if n == 1 {
        &lines[start..]
    } else {
        &lines[start..end]
    })
}

fn is_surely_row(line: &Piece, legend: Legend) -> bool {
    legend.is_row(line) && rule_symbol(line).is_none()
}

/// Whether the line is `n` times a symbol such as `-` that `sure_rows` use too.
fn is_uniform_row(line: &Piece, n: usize, sure_rows: &[Piece]) -> bool {
    line.width() == n
        && rule_symbol(line)
            .is_some_and(|symbol| sure_rows.iter().any(|row| row.text.contains(symbol)))
}

/// The first of n consecutive lines that are each n wide, which may be a board drawn in unknown marks.
fn start_of_square(lines: &[Piece]) -> Option<usize> {
    let widths = Vec::from_iter(lines.iter().map(Piece::width));
    (2..=MAX_N).rev().find_map(|n| {
        widths
            .windows(n)
            .position(|run| run.iter().all(|&width| width == n))
    })
}

/// The character that the line repeats, if it is `-`, `#` or `_`, which people also underline with.
pub fn rule_symbol<'a>(line: &Piece<'a>) -> Option<&'a str> {
    let first = line.symbols().next()?.text;
    ("-#_".contains(first) && line.symbols().all(|symbol| symbol.text == first)).then_some(first)
}
