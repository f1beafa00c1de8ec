//! A board with a character for each square, and perhaps words, rules or a frame around it.

use super::Position;
use super::piece::{Piece, ReadError};
use super::squares::{self, Legend, Row};

/// Any text may be a drawing, so this is `None` only if there are no lines.
pub fn read(lines: &[Piece], legend: Legend) -> Option<Result<Position, ReadError>> {
    let rows: Vec<Row> = find_board(lines, legend)?.iter().map(Row::of_symbols).collect();
    Some(squares::read(&rows, legend))
}

/// Whether the line is the top or bottom of a box, or lies between two rows of a table.
pub fn is_frame(line: &Piece, legend: Legend) -> bool {
    let draws = |c: char| c.is_whitespace() || "+-=:|".contains(c) || ('─'..='╿').contains(&c);
    let has_corners = line.text.contains(|c: char| c == '+' || !c.is_ascii()) && !legend.is_row(line);
    line.text.chars().all(draws) && (has_corners || line.text.contains('|') && line.text.contains("--"))
}

/// The lines of the board. A rule such as `----` may be a row or not, so the search starts from the other rows.
fn find_board<'a>(lines: &'a [Piece<'a>], legend: Legend) -> Option<&'a [Piece<'a>]> {
    let is_sure = |line: &Piece| legend.is_row(line) && rule_symbol(line).is_none();
    let last = (lines.iter().rposition(is_sure))
        .or_else(|| lines.iter().rposition(|line| legend.is_row(line)))
        .or_else(|| lines.iter().position(|line| legend.resembles_row(line)))
        .or((!lines.is_empty()).then_some(0))?;
    let first = lines.iter().position(is_sure).unwrap_or(last);
    let n = lines[last].width();

    let used = ["-", "#", "_"]
        .map(|rule| lines[first..=last].iter().any(|row| row.text.contains(rule)).then_some(rule));
    let like_a_row =
        |line: &Piece| line.width() == n && rule_symbol(line).is_some_and(|s| used.contains(&Some(s)));
    let mut start = first - lines[..first].iter().rev().take_while(|line| like_a_row(line)).count();
    let mut end = last + 1 + lines[last + 1..].iter().take_while(|line| like_a_row(line)).count();
    // If rows are still missing, the neighbours are other rules, or rows with a mistake that is worth naming.
    let missing = |start: usize, end: usize| n.saturating_sub(end - start);
    let resembles_row = |line: &&Piece| legend.resembles_row(line);
    end += lines[end..].iter().take(missing(start, end)).take_while(resembles_row).count();
    start -= lines[..start].iter().rev().take(missing(start, end)).take_while(resembles_row).count();
    // One character above other text is likelier a heading than a board.
    Some(if n == 1 { &lines[start..] } else { &lines[start..end] })
}

/// The character that the line repeats, if people also underline with it.
fn rule_symbol<'a>(line: &Piece<'a>) -> Option<&'a str> {
    let first = line.symbols().next()?.text;
    ("-#_".contains(first) && line.symbols().all(|symbol| symbol.text == first)).then_some(first)
}
