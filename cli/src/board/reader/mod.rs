//! Reads a board from text: a grid, a line of columns, JSON, or our own SVG.
//!
//! Each form is cut into [`Piece`]s that know their place in the file, one for each row, and those
//! are read as squares or as column numbers.

use nqueens_search::{MAX_N, Square};
use serde::Deserialize;
use serde_json::value::RawValue;

const EMPTY: &str = ".#_-";
/// What people and spreadsheets put between squares, beside white space.
const SEPARATORS: &str = ",;\"";

/// The queens and blocked squares that a file shows.
#[derive(Debug, Default, PartialEq)]
pub struct Position {
    pub n: usize,
    pub queens: Vec<Square>,
    pub blocked: Vec<Square>,
}

/// What is wrong with a file, and where. Lines and columns count from 1, as in an editor.
#[derive(Debug, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct ReadError {
    line: usize,
    column: usize,
    cause: String,
}

/// Some text of the file.
#[derive(Clone, Copy)]
struct Piece<'a> {
    file: &'a str,
    text: &'a str,
}

pub fn read(text: &str) -> Result<Position, ReadError> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let file = Piece { file: &text, text: &text };
    let lines: Vec<Piece> = text
        .lines()
        .map(|line| file.part(line))
        .filter(|line| line.width() > 0 && !line.text.starts_with("```"))
        .collect();
    let Some(last) = lines.last() else {
        return Err(file.error("there is no board: write one row a line, such as .Q.."));
    };
    let mut pictures = text.split(" data-columns=\"").skip(1);
    if let Some(rest) = pictures.next() {
        if let Some(extra) = pictures.next() {
            return Err(file.part(extra).error("a second solution: a picture must hold one"));
        }
        read_line_of_columns(file.part(rest.split('"').next().unwrap_or(rest)))
    } else if let Some(start) = json_start(&lines) {
        read_json(start.part(&text[start.offset()..last.offset() + last.text.len()]))
    } else if lines.iter().all(|line| !line.is_row()) && last.is_numbers() {
        match lines.iter().filter(|line| line.is_numbers()).nth(1) {
            None => read_line_of_columns(*last),
            Some(extra) => {
                Err(extra.error("a second line of numbers: give one solution, or rows of Q, x and ."))
            }
        }
    } else {
        read_grid(without_title(&lines))
    }
}

fn json_start<'a>(lines: &[Piece<'a>]) -> Option<Piece<'a>> {
    let closed = lines.last()?.text.trim_end().ends_with([']', '}']);
    lines.iter().copied().find(|line| closed && line.text.trim_start().starts_with(['[', '{']))
}

/// An array of row strings or of columns, or an object that holds such an array as `columns`.
fn read_json(json: Piece) -> Result<Position, ReadError> {
    #[derive(Deserialize)]
    struct Solution<'a> {
        #[serde(borrow)]
        columns: Vec<&'a RawValue>,
    }
    let items = if json.text.trim_start().starts_with('{') {
        serde_json::from_str(json.text).map(|solution: Solution| solution.columns)
    } else {
        serde_json::from_str(json.text)
    };
    let items = items.map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let at = json.error(format!("{cause}: JSON must be one array of row strings or of columns"));
        ReadError { line: at.line + error.line().saturating_sub(1), column: error.column().max(1), ..at }
    })?;
    let items: Vec<Piece> = items.iter().map(|item| json.part(item.get())).collect();
    match items.first() {
        None => Err(json.error("the array is empty")),
        Some(first) if first.text.starts_with('"') => read_grid(&items),
        Some(_) => read_columns(&items),
    }
}

fn read_line_of_columns(line: Piece) -> Result<Position, ReadError> {
    let numbers = line.words();
    if numbers.is_empty() { Err(line.error("there are no columns")) } else { read_columns(&numbers) }
}

/// One queen to a row, each given by its column.
fn read_columns(numbers: &[Piece]) -> Result<Position, ReadError> {
    let n = numbers.len();
    if let Some(extra) = numbers.get(MAX_N) {
        return Err(extra.error(format!("{n} queens are too many: a board has at most {MAX_N} rows")));
    }
    let queen = |(row, number): (usize, &Piece)| match number.text.parse() {
        Ok(column) if column < n => Ok(Square { row, column }),
        Err(_) => Err(number.error("a column must be a whole number in plain digits")),
        Ok(_) => Err(number.error(format!("this square is off the board: columns run from 0 to {}", n - 1))),
    };
    let queens = numbers.iter().enumerate().map(queen).collect::<Result<_, _>>()?;
    Ok(Position { n, queens, blocked: Vec::new() })
}

/// Leaves out the lines above the board, but not a first row with a typing mistake in it.
fn without_title<'a>(lines: &'a [Piece<'a>]) -> &'a [Piece<'a>] {
    let Some(first) = lines.iter().position(Piece::is_row) else { return &lines[lines.len() - 1..] };
    let width = lines[lines.len() - 1].width();
    let mistyped = lines[..first].iter().rev().take_while(|line| line.width() == width).count();
    let missing = width.saturating_sub(lines.len() - first);
    // Whatever is above a line of words is title too, such as the top of a frame around them.
    let above = lines.len().saturating_sub(width);
    let ends_title =
        |index: usize| !lines[index].is_row() || (index > 0 && is_underline(&lines[index - 1..]));
    if above > first
        && ends_title(above - 1)
        && lines[first..above].iter().all(|l| !l.is_row() || l.is_rule())
    {
        &lines[above..]
    } else {
        &lines[first - mistyped.min(missing)..]
    }
}

/// Whether the second line underlines words in the first and cannot be a row of the board below.
fn is_underline(lines: &[Piece]) -> bool {
    let [words, rule, board @ ..] = lines else { return false };
    let like_rule = |row: &Piece| row.width() == rule.width() && row.text.contains(rule.first_symbol());
    !words.is_row() && rule.is_rule() && !board.iter().any(like_rule)
}

fn read_grid(rows: &[Piece]) -> Result<Position, ReadError> {
    let mut position = Position { n: rows.len(), ..Position::default() };
    for (row, line) in rows.iter().enumerate() {
        for (column, square) in line.symbols().enumerate() {
            match square.text {
                "Q" | "q" => position.queens.push(Square { row, column }),
                "X" | "x" => position.blocked.push(Square { row, column }),
                symbol if EMPTY.contains(symbol) => {}
                symbol => {
                    let legend = "use Q for a queen, x for blocked and . for empty";
                    return Err(square.error(format!("unknown character {symbol:?}: {legend}")));
                }
            }
        }
    }
    check_no_blank_cells(rows)?;
    check_square(rows)?;
    Ok(position)
}

/// A spreadsheet that leaves its empty squares blank could pass for a smaller board.
fn check_no_blank_cells(rows: &[Piece]) -> Result<(), ReadError> {
    if rows.iter().any(|row| row.text.contains(|c| EMPTY.contains(c))) {
        return Ok(());
    }
    let blank = rows.iter().find_map(|row| {
        let at = [",,", ";;", "\t\t"].into_iter().find_map(|gap| row.text.find(gap))?;
        Some(row.part(&row.text[at + 1..]))
    });
    blank.map_or(Ok(()), |cell| Err(cell.error("a blank cell: write . for an empty square")))
}

fn check_square(rows: &[Piece]) -> Result<(), ReadError> {
    let (height, widths): (_, Vec<usize>) = (rows.len(), rows.iter().map(Piece::width).collect());
    // The row to blame is the one that differs from the board's height, if any row fits that.
    let n = if widths.contains(&height) { height } else { widths[0] };
    if let Some(extra) = rows.iter().find_map(|row| row.symbols().nth(MAX_N)).or(rows.get(MAX_N).copied()) {
        return Err(extra.error(format!("the board is too large: it may be at most {MAX_N} by {MAX_N}")));
    }
    if let Some((row, width)) = rows.iter().zip(widths).find(|&(_, width)| width != n) {
        let place = row.symbols().nth(n).unwrap_or(row.part(&row.text[row.text.trim_end().len()..]));
        return Err(place.error(format!("this row has {width} squares, but the board is {n} wide")));
    }
    if height != n {
        let place = rows.get(n).unwrap_or(&rows[height - 1]);
        return Err(place.error(format!("the board is {n} wide, so it needs {n} rows, not {height}")));
    }
    Ok(())
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || SEPARATORS.contains(c)
}

impl<'a> Piece<'a> {
    /// The piece for a slice of the same file.
    fn part(&self, text: &'a str) -> Self {
        Self { text, ..*self }
    }

    fn symbols(&self) -> impl Iterator<Item = Self> {
        self.text.matches(|c| !is_separator(c)).map(|symbol| self.part(symbol))
    }

    fn words(&self) -> Vec<Self> {
        self.text.split(is_separator).filter(|word| !word.is_empty()).map(|word| self.part(word)).collect()
    }

    fn width(&self) -> usize {
        self.symbols().count()
    }

    fn first_symbol(&self) -> &'a str {
        self.symbols().next().map_or("", |symbol| symbol.text)
    }

    fn is_row(&self) -> bool {
        self.text.chars().all(|c| is_separator(c) || EMPTY.contains(c) || "QqXx".contains(c))
    }

    fn is_rule(&self) -> bool {
        let first = self.first_symbol();
        "-#_".contains(first) && self.symbols().all(|symbol| symbol.text == first)
    }

    fn is_numbers(&self) -> bool {
        self.text.chars().all(|c| is_separator(c) || c.is_ascii_digit())
    }

    fn offset(&self) -> usize {
        self.text.as_ptr().addr() - self.file.as_ptr().addr()
    }

    fn error(&self, cause: impl Into<String>) -> ReadError {
        let before = &self.file[..self.offset()];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        ReadError { line: before.matches('\n').count() + 1, column, cause: cause.into() }
    }
}

#[cfg(test)]
mod tests;
