//! A board with a character for each square, and perhaps words, rules or a frame around it.

use nqueens_search::MAX_N;

use super::Position;
use super::legend::Legend;
use super::piece::{Piece, ReadError};
use super::squares::{self, Row};

/// `None` if nothing in the text has the look of a board.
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

/// The lines of the board. A rule such as `----` may be a row or not, so the search starts from the other rows.
fn find_board<'a>(lines: &'a [Piece<'a>], legend: Legend) -> Option<&'a [Piece<'a>]> {
    let is_sure = |line: &Piece| legend.is_row(line) && rule_symbol(line).is_none();
    let last = (lines.iter().rposition(is_sure))
        .or_else(|| lines.iter().rposition(|line| legend.is_row(line)))
        .or_else(|| lines.iter().position(|line| legend.resembles_row(line)))
        .or_else(|| start_of_square(lines))?;
    let first = lines.iter().position(is_sure).unwrap_or(last);
    let n = lines[last].width();

    let used = ["-", "#", "_"].map(|rule| {
        lines[first..=last]
            .iter()
            .any(|row| row.text.contains(rule))
            .then_some(rule)
    });
    let like_a_row = |line: &Piece| {
        line.width() == n && rule_symbol(line).is_some_and(|s| used.contains(&Some(s)))
    };
    let mut start = first
        - lines[..first]
            .iter()
            .rev()
            .take_while(|line| like_a_row(line))
            .count();
    let mut end = last
        + 1
        + lines[last + 1..]
            .iter()
            .take_while(|line| like_a_row(line))
            .count();
    // If rows are still missing, the neighbours are other rules, or rows with a mistake that is worth naming.
    let missing = |start: usize, end: usize| n.saturating_sub(end - start);
    let resembles_row = |line: &&Piece| legend.resembles_row(line);
    end += lines[end..]
        .iter()
        .take(missing(start, end))
        .take_while(resembles_row)
        .count();
    start -= lines[..start]
        .iter()
        .rev()
        .take(missing(start, end))
        .take_while(resembles_row)
        .count();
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

/// The first of as many lines as each is wide: a board in marks that we do not know.
fn start_of_square(lines: &[Piece]) -> Option<usize> {
    let widths = Vec::from_iter(lines.iter().map(Piece::width));
    (2..=MAX_N).rev().find_map(|n| {
        widths
            .windows(n)
            .position(|run| run.iter().all(|&width| width == n))
    })
}

/// The character that the line repeats, if people also underline with it.
pub fn rule_symbol<'a>(line: &Piece<'a>) -> Option<&'a str> {
    let first = line.symbols().next()?.text;
    ("-#_".contains(first) && line.symbols().all(|symbol| symbol.text == first)).then_some(first)
}
