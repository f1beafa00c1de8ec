//! Turns rows of marks into a position, whichever shape they were cut from.

use nqueens_search::{MAX_N, Square};

use super::Position;
use super::piece::{Piece, ReadError, is_separator};

/// What the characters of a board mean.
#[derive(Clone, Copy, Default)]
pub struct Legend {
    /// `--blocked-mark`.
    pub blocked_mark: Option<char>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Queen,
    Blocked,
    Empty,
}

/// A line and its squares. A blank cell is a square with no text.
pub struct Row<'a> {
    pub line: Piece<'a>,
    pub squares: Vec<Piece<'a>>,
}

impl Legend {
    pub fn parse_blocked_mark(text: &str) -> Result<char, &'static str> {
        let mark = text.parse().ok().filter(|&c: &char| !is_separator(c) && !"Qq0123456789".contains(c));
        mark.ok_or("give one character, such as '#', that is not Q, a digit or a separator")
    }

    pub fn mark(self, square: &Piece) -> Option<Mark> {
        match square.text {
            symbol if self.blocked_mark.is_some_and(|mark| symbol.parse() == Ok(mark)) => Some(Mark::Blocked),
            "Q" | "q" => Some(Mark::Queen),
            "X" | "x" => Some(Mark::Blocked),
            "." | "#" | "_" | "-" | "" => Some(Mark::Empty),
            _ => None,
        }
    }

    pub fn is_row(self, line: &Piece) -> bool {
        line.symbols().all(|symbol| self.mark(&symbol).is_some())
    }

    /// Whether the line is a row, but for a few typing mistakes.
    pub fn resembles_row(self, line: &Piece) -> bool {
        2 * line.symbols().filter_map(|symbol| self.mark(&symbol)).count() >= line.width()
    }
}

impl<'a> Row<'a> {
    /// Each character is a square.
    pub fn of_symbols(line: &Piece<'a>) -> Self {
        Self { line: *line, squares: line.symbols().collect() }
    }
}

/// There must be at least one row.
pub fn read(rows: &[Row], legend: Legend) -> Result<Position, ReadError> {
    let height = rows.len();
    // The row to blame is the one that differs from the board's height, if any row fits that.
    let n = if rows.iter().any(|row| row.squares.len() == height) { height } else { rows[0].squares.len() };
    let mut position = Position { n, ..Position::default() };
    for (row, Row { line, squares }) in rows.iter().enumerate() {
        for (column, square) in squares.iter().enumerate() {
            match legend.mark(square).ok_or_else(|| unknown(square))? {
                Mark::Queen => position.queens.push(Square { row, column }),
                Mark::Blocked => position.blocked.push(Square { row, column }),
                Mark::Empty => position.has_blank_cells |= square.text.is_empty(),
            }
        }
        if let Some(extra) = squares.get(MAX_N).or((row == MAX_N).then_some(line)) {
            return Err(extra.error(format!("the board is too large: it may be at most {MAX_N} by {MAX_N}")));
        }
        if squares.len() != n {
            let (place, width) = (squares.get(n).copied().unwrap_or(line.end()), squares.len());
            return Err(place.error(format!("this row has {width} squares, but the board is {n} wide")));
        }
        if row == n || (row + 1 == height && height < n) {
            let hint = match position.has_blank_cells {
                true => "; a spreadsheet keeps blank rows and columns at its edge only with . in the corners",
                false => "",
            };
            return Err(
                line.error(format!("the board is {n} wide, so it needs {n} rows, not {height}{hint}"))
            );
        }
    }
    // A board that has a mark for blocked squares does not use # for them.
    if legend.blocked_mark.is_none() && position.blocked.is_empty() {
        check_hashes_are_empty(rows, legend)?;
    }
    Ok(position)
}

fn unknown(square: &Piece) -> ReadError {
    let symbol = square.text;
    square.error(format!(
        "unknown character {symbol:?}: use Q for a queen, x for blocked and . for empty, \
         or name the mark of blocked squares with --blocked-mark"
    ))
}

/// `#` is empty where nothing else is, and where it shades one colour of a chessboard. Contests block with it.
fn check_hashes_are_empty(rows: &[Row], legend: Legend) -> Result<(), ReadError> {
    let mut empty = Vec::new();
    for (row, Row { squares, .. }) in rows.iter().enumerate() {
        let coloured = squares.iter().enumerate().map(|(column, square)| (square, (row + column) % 2));
        empty.extend(coloured.filter(|(square, _)| legend.mark(square) == Some(Mark::Empty)));
    }
    let Some(&(hash, dark)) = empty.iter().find(|(square, _)| square.text == "#") else { return Ok(()) };
    let is_alone = empty.iter().all(|(square, _)| square.text == "#");
    let is_shading = empty.iter().all(|&(square, colour)| (square.text == "#") == (colour == dark));
    if is_alone || is_shading {
        return Ok(());
    }
    Err(hash.error(
        "# is ambiguous, since it may be a blocked, an empty or a dark square: \
         give --blocked-mark '#' if it is blocked, or --blocked-mark x if not",
    ))
}
