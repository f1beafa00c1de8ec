//! One solution, as the column of each row's queen.

use nqueens_search::{MAX_N, Square};

use super::Position;
use super::piece::{Piece, ReadError};
use super::squares::Legend;

/// What to do about numbers that stand for squares.
pub const PAIRS: &str = "a list of squares is ambiguous, since they may be blocked or hold queens: \
                         give each as --block ROW,COL or --queen ROW,COL";

/// A picture that `solve` drew, which carries its columns.
pub fn read_svg(file: Piece) -> Option<Result<Position, ReadError>> {
    let mut pictures = file.text.split(" data-columns=\"").skip(1).map(|rest| file.part(rest));
    let first = pictures.next()?;
    let numbers = first.part(first.text.split('"').next()?).words();
    Some(match pictures.next() {
        Some(second) => Err(second.error("a second solution: a picture must hold one")),
        None if numbers.is_empty() => Err(first.error("there are no columns")),
        None => read(&numbers),
    })
}

/// A line of numbers, with nothing like a board around it.
pub fn read_line(lines: &[Piece], legend: Legend) -> Option<Result<Position, ReadError>> {
    let is_numbers = |line: &Piece| line.symbols().all(|symbol| symbol.text.parse::<u8>().is_ok());
    let at = lines.iter().position(is_numbers)?;
    let (numbers, below) = (lines[at].words(), &lines[at + 1..]);
    // The numbers may be the heading of a board whose marks we do not know.
    let is_headed =
        |line: &Piece| legend.resembles_row(line) || (line.width() == numbers.len() && !is_numbers(line));
    if lines.iter().any(|line| legend.is_row(line)) || below.iter().any(is_headed) {
        return None;
    }
    Some(match below.iter().find(|line| is_numbers(line)) {
        Some(second) if second.words().len() == 2 => Err(second.error(PAIRS)),
        Some(second) => {
            Err(second.error("a second line of numbers: give one solution, or rows of Q, x and ."))
        }
        None => check_first_is_no_size(&numbers).and_then(|()| read(&numbers)),
    })
}

/// Columns count from 0, unless they are 1 to n in some order.
pub fn read(numbers: &[Piece]) -> Result<Position, ReadError> {
    let n = numbers.len();
    if let Some(extra) = numbers.get(MAX_N) {
        return Err(extra.error(format!("{n} queens are too many: a board has at most {MAX_N} rows")));
    }
    let mut columns = values(numbers)?;
    if (1..=n).all(|column| columns.contains(&column)) {
        columns.iter_mut().for_each(|column| *column -= 1);
    }
    if let Some(row) = columns.iter().position(|&column| column >= n) {
        return Err(
            numbers[row].error(format!("this square is off the board: columns run from 0 to {}", n - 1))
        );
    }
    Ok(Position { n, queens: queens(&columns, 0), ..Position::default() })
}

/// Contests give n, then columns from 1 with 0 for no queen. That can pass for n + 1 queens that attack.
fn check_first_is_no_size(numbers: &[Piece]) -> Result<(), ReadError> {
    let values = values(numbers)?;
    let (n, columns) = (values[0], &values[1..]);
    if !(1..=MAX_N).contains(&n) || columns.len() != n || columns.iter().any(|&column| column > n) {
        return Ok(());
    }
    let fixed = queens(columns, 1);
    if Square::attacking_pair(&queens(&values, 0)).is_none() || Square::attacking_pair(&fixed).is_some() {
        return Ok(());
    }
    let options: String = fixed.iter().map(|queen| format!(" --queen {queen}")).collect();
    Err(numbers[0].error(format!(
        "this is no solution for n = {}. If {n} is the size, and the columns count from 1 with 0 for no queen, \
         give `{n}{options}` in place of the file",
        n + 1
    )))
}

fn values(numbers: &[Piece]) -> Result<Vec<usize>, ReadError> {
    numbers.iter().map(|number| number.number("a column")).collect()
}

/// A number below `first_column` stands for no queen.
fn queens(columns: &[usize], first_column: usize) -> Vec<Square> {
    let queen =
        |(row, column): (usize, &usize)| Some(Square { row, column: column.checked_sub(first_column)? });
    columns.iter().enumerate().filter_map(queen).collect()
}
