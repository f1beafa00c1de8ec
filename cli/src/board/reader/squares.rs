//! Turns rows of marks into a position, whichever shape they were cut from.

use nqueens_search::{MAX_N, Square};

use super::Position;
use super::legend::{Legend, Mark};
use super::piece::{Piece, ReadError};

/// A line and its squares. A blank cell is a square with no text.
pub struct Row<'a> {
    pub line: Piece<'a>,
    pub squares: Vec<Piece<'a>>,
}

impl<'a> Row<'a> {
    /// Each character is a square.
    pub fn of_symbols(line: &Piece<'a>) -> Self {
        Self {
            line: *line,
            squares: line.symbols().collect(),
        }
    }
}

/// Reads the marks of the rows, and checks that they make a square board. `rows` must not be empty.
pub fn read(rows: &[Row], legend: Legend) -> Result<Position, ReadError> {
    let height = rows.len();
    // If any row is as wide as the board is high, take that as n, so that the error names the odd row.
    let n = if rows.iter().any(|row| row.squares.len() == height) {
        height
    } else {
        rows[0].squares.len()
    };

    let mut position = Position {
        n,
        ..Position::default()
    };
    for (row, Row { line, squares }) in rows.iter().enumerate() {
        if row == n
            && let Some(second) = second_board(&rows[row..], legend)
        {
            return Err(second.error("a second board: a file must hold one"));
        }
        for (column, square) in squares.iter().enumerate() {
            match legend.mark(square).ok_or_else(|| unknown(square))? {
                Mark::Queen => position.queens.push(Square { row, column }),
                Mark::Blocked => position.blocked.push(Square { row, column }),
                Mark::Empty => position.has_blank_cells |= square.text.is_empty(),
            }
        }
        if let Some(extra) = squares.get(MAX_N).or((row == MAX_N).then_some(line)) {
            return Err(extra.error(format!(
                "the board is too large: it may be at most {MAX_N} by {MAX_N}"
            )));
        }
        if squares.len() != n {
            let place = squares.get(n).copied().unwrap_or(line.end());
            let width = squares.len();
            return Err(place.error(format!(
                "this row has {width} squares, but the board is {n} wide"
            )));
        }
        if row == n || (row + 1 == height && height < n) {
            let hint = if position.has_blank_cells {
                "; a spreadsheet keeps blank rows and columns at its edge only with . in the corners"
            } else {
                ""
            };
            return Err(line.error(format!(
                "the board is {n} wide, so it needs {n} rows, not {height}{hint}"
            )));
        }
    }

    // A board that has a mark for blocked squares does not use # for them.
    if legend.blocked_mark.is_none() && legend.named('#').is_none() && position.blocked.is_empty() {
        check_hashes_are_empty(rows, legend)?;
    }

    let has_ones = rows
        .iter()
        .flat_map(|row| &row.squares)
        .any(|square| square.text == "1");
    if has_ones && legend.named('1').is_none() && legend.named('0').is_none() {
        position.note =
            Some("the board file's 1 is read as a queen: give --blocked-mark 1 if it is blocked");
    }
    Ok(position)
}

/// The first row of another board, if these lines have enough rows for one.
fn second_board<'a>(rest: &[Row<'a>], legend: Legend) -> Option<Piece<'a>> {
    let rows = Vec::from_iter(rest.iter().filter(|row| legend.is_row(&row.line)));
    rows.first()
        .filter(|first| (2..=rows.len()).contains(&first.squares.len()))
        .map(|first| first.line)
}

fn unknown(square: &Piece) -> ReadError {
    let symbol = square.text;
    square.error(format!(
        "unknown character {symbol:?}: use Q for a queen, x for blocked and . for empty, \
         or say what it marks with --queen-mark, --blocked-mark or --empty-mark"
    ))
}

/// Fails unless `#` clearly means an empty square: it is the only such mark, or it shades one colour of a
/// chessboard. Otherwise it may mean a blocked square, as in programming contests.
fn check_hashes_are_empty(rows: &[Row], legend: Legend) -> Result<(), ReadError> {
    let mut empty = Vec::new();
    for (row, Row { squares, .. }) in rows.iter().enumerate() {
        let coloured = squares
            .iter()
            .enumerate()
            .map(|(column, square)| (square, (row + column) % 2));
        empty.extend(coloured.filter(|(square, _)| legend.mark(square) == Some(Mark::Empty)));
    }

    let Some(&(hash, dark)) = empty.iter().find(|(square, _)| square.text == "#") else {
        return Ok(());
    };
    let is_alone = empty.iter().all(|(square, _)| square.text == "#");
    let is_shading = empty
        .iter()
        .all(|&(square, colour)| (square.text == "#") == (colour == dark));
    if is_alone || is_shading {
        return Ok(());
    }
    Err(hash.error(
        "# is ambiguous, since it may be a blocked square, an empty one or a queen: \
         give --blocked-mark '#', --empty-mark '#' or --queen-mark '#'",
    ))
}
