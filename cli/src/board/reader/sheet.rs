//! A board in cells, of which the blank ones are empty squares: a spreadsheet, or a table between bars.

use super::Position;
use super::drawing::rule_symbol;
use super::legend::{Legend, Mark};
use super::piece::{Piece, ReadError, is_separator};
use super::squares::{self, Row};

const BARS: [char; 3] = ['|', '│', '║'];
const DELIMITERS: [char; 3] = [';', ',', '\t'];

/// Reads a board in cells. `None` for a drawing, which marks its empty squares, even if it has a margin of blank cells.
pub fn read(lines: &[Piece], legend: Legend) -> Option<Result<Position, ReadError>> {
    let plain_rows = Vec::from_iter(lines.iter().filter(|line| legend.is_row(line)));
    let mut delimiters = BARS.into_iter().chain(DELIMITERS);
    let delimiter = delimiters
        .find(|&delimiter| plain_rows.iter().any(|line| line.text.contains(delimiter)))?;

    let mut rows = Vec::new();
    for line in lines {
        let is_lone_row = line.width() > 0 && legend.is_row(line) && rule_symbol(line).is_none();
        if line.text.contains(delimiter) || is_lone_row {
            rows.push(cells(line, delimiter));
        }
    }

    // Programs often write the delimiter after every cell. A spreadsheet would have left that blank column out.
    let height = rows.len();
    let has_extra_blank = rows
        .iter()
        .all(|row| row.squares.len() == height + 1 && row.squares[height].width() == 0);
    if has_extra_blank && height > 1 && !BARS.contains(&delimiter) {
        for row in &mut rows {
            row.squares.truncate(height);
        }
    }
    let rows = without_titles(&rows, legend);

    let marked = Vec::from_iter(
        rows.iter()
            .filter(|row| row.line.width() > 0 && legend.is_row(&row.line)),
    );
    let mut symbols = marked.iter().flat_map(|row| row.line.symbols());
    let marks_empty_squares = symbols.any(|symbol| legend.mark(&symbol) == Some(Mark::Empty));
    let is_square = rows.len() > 1 && rows.iter().all(|row| row.squares.len() == rows.len());
    let is_sheet = if is_square {
        !(marks_empty_squares && is_one_block(&marked))
    } else {
        // Read it as a sheet so that it is rejected. As a drawing it could pass for a smaller board.
        !marks_empty_squares && marked.iter().any(|row| blank_cells(row) > 1)
    };
    let has_words_in_cells = marked
        .iter()
        .any(|row| row.squares.iter().any(|square| square.width() > 1));
    (is_sheet && !has_words_in_cells).then(|| squares::read(rows, legend))
}

fn blank_cells(row: &Row) -> usize {
    row.squares
        .iter()
        .filter(|square| square.text.is_empty())
        .count()
}

fn cells<'a>(line: &Piece<'a>, delimiter: char) -> Row<'a> {
    let between_bars = line
        .text
        .trim()
        .strip_prefix(BARS)
        .and_then(|text| text.strip_suffix(BARS));
    let cells = between_bars.unwrap_or(line.text).split(delimiter);
    Row {
        line: *line,
        squares: cells
            .map(|cell| line.part(cell.trim_matches(is_separator)))
            .collect(),
    }
}

/// Leaves out titles and footers, but no row that the board needs.
fn without_titles<'a>(mut rows: &'a [Row<'a>], legend: Legend) -> &'a [Row<'a>] {
    let n = rows
        .iter()
        .find(|row| legend.is_row(&row.line))
        .map_or(0, |row| row.squares.len());
    loop {
        rows = match rows {
            [first, rest @ ..] if rows.len() > n && !legend.is_row(&first.line) => rest,
            [rest @ .., last] if rows.len() > n && !legend.is_row(&last.line) => rest,
            _ => return rows,
        }
    }
}

/// Whether the rows' marks make a square of their own, with the blank cells only to their sides.
fn is_one_block(rows: &[&Row]) -> bool {
    let Some(left) = rows
        .first()
        .and_then(|row| filled_columns(row).first().copied())
    else {
        return false;
    };
    rows.len() > 1
        && rows
            .iter()
            .all(|row| filled_columns(row).into_iter().eq(left..left + rows.len()))
}

fn filled_columns(row: &Row) -> Vec<usize> {
    Vec::from_iter((0..row.squares.len()).filter(|&at| row.squares[at].width() > 0))
}
