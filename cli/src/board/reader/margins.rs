//! Takes away what is drawn around a board: frames, rules between rows, and the rows' numbers.

use super::legend::Legend;
use super::piece::{Piece, is_separator};

/// Removes the lines that only draw a frame, or a rule between rows.
pub fn remove_frames(lines: &mut Vec<Piece>, legend: Legend) {
    // `|----|` is a row of empty squares if the lines between bars make a square with it.
    let barred = Vec::from_iter(
        lines
            .iter()
            .filter(|line| line.text.contains('|'))
            .map(Piece::width),
    );
    let has_rules = barred.iter().any(|&width| width != barred.len());
    lines.retain(|line| {
        let draws = line
            .text
            .chars()
            .all(|c| c.is_whitespace() || "+-=:|".contains(c) || ('─'..='╿').contains(&c));
        let has_corners =
            line.text.contains(|c: char| c == '+' || !c.is_ascii()) && !legend.is_row(line);
        let is_rule = has_rules && line.text.contains('|') && line.text.contains("--");
        !(draws && (has_corners || is_rule))
    });
}

/// A row that opens with a number.
struct Numbered<'a> {
    at: usize,
    number: usize,
    squares: Piece<'a>,
}

/// Strips the numbers in front of rows. Only consecutive numbers count, since a line such as `4 x 4` is a title.
pub fn remove_row_numbers(lines: &mut [Piece], legend: Legend) {
    let numbered = lines
        .iter()
        .enumerate()
        .filter_map(|(at, line)| split_number(at, line));
    let rows = Vec::from_iter(numbered.filter(|row| legend.is_row(&row.squares)));
    if rows.iter().any(|row| row.squares.width() > 0) {
        let neighbours = rows
            .windows(2)
            .filter(|pair| pair[0].number.abs_diff(pair[1].number) == 1);
        for row in neighbours.flatten() {
            lines[row.at] = row.squares;
        }
    }
}

/// Splits a leading number from a line. Chess diagrams repeat it at the end of the row, where it is removed too.
fn split_number<'a>(at: usize, line: &Piece<'a>) -> Option<Numbered<'a>> {
    let text = line.text.trim_start_matches(is_separator);
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = &text[..text.len() - rest.len()];
    let rest = rest.strip_prefix([':', ',', ';', '\t']).unwrap_or(rest);
    let rest = rest.trim_end().strip_suffix(number).unwrap_or(rest);
    let number = number.parse().ok()?;
    (!rest.is_empty()).then(|| Numbered {
        at,
        number,
        squares: line.part(rest),
    })
}
