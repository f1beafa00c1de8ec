//! A list of the column of each row's queen.

use nqueens_search::{MAX_N, Square};

use super::Position;
use super::legend::{Legend, Numbering};
use super::piece::{Piece, ReadError};

/// The error for a list of row and column pairs.
pub const PAIRS: &str = "a list of squares is ambiguous, since they may be blocked or hold queens: \
                         give each as --block ROW,COL or --queen ROW,COL";

/// Reads the columns in an SVG picture that `solve` drew. `None` if the file is not one.
pub fn read_svg(file: Piece) -> Option<Result<Position, ReadError>> {
    let mut pictures = file
        .text
        .split(" data-columns=\"")
        .skip(1)
        .map(|rest| file.part(rest));
    let first = pictures.next()?;
    let numbers = first.part(first.text.split('"').next()?).words();
    Some(match pictures.next() {
        Some(second) => Err(second.error("a second solution: a picture must hold one")),
        None if numbers.is_empty() => Err(first.error("there are no columns")),
        None => read(&numbers, Numbering::Usual),
    })
}

/// Reads a line of numbers. `None` if there is none, or if the text also looks like a drawn board.
pub fn read_line(lines: &[Piece], legend: Legend) -> Option<Result<Position, ReadError>> {
    let at = lines.iter().position(is_numbers)?;
    let numbers = lines[at].words();
    let below = &lines[at + 1..];

    // The numbers may be the heading of a board whose marks we do not know.
    let heads_a_board = below.iter().any(|line| {
        legend.resembles_row(line) || (line.width() == numbers.len() && !is_numbers(line))
    });
    if heads_a_board || lines.iter().any(|line| legend.is_row(line)) {
        return None;
    }

    Some(match below.iter().find(|line| is_numbers(line)) {
        Some(second) if second.words().len() == 2 => Err(second.error(PAIRS)),
        Some(second) => {
            Err(second.error("a second line of numbers: give one solution, or rows of Q, x and ."))
        }
        None if is_digit_string(&numbers) => {
            read(&Vec::from_iter(lines[at].symbols()), legend.numbering)
        }
        None => read(&numbers, legend.numbering),
    })
}

fn is_numbers(line: &Piece) -> bool {
    line.words()
        .iter()
        .all(|word| word.text.parse::<i64>().is_ok())
}

/// Whether the columns are run together, as in `2413`. A number with a repeated digit is likelier a total.
fn is_digit_string(words: &[Piece]) -> bool {
    let text = words[0].text;
    words.len() == 1 && text.len() > 3 && text.chars().all(|digit| text.matches(digit).count() == 1)
}

/// Reads one column for each row. `numbering` is overridden where the numbers rule it out.
pub fn read(mut numbers: &[Piece], mut numbering: Numbering) -> Result<Position, ReadError> {
    let mut columns: Vec<i64> = numbers
        .iter()
        .map(|number| number.number("a column"))
        .collect::<Result<_, _>>()?;
    let length = columns.len() as i64;

    // In both cases 0 is a column. Reading it as a row without a queen could make a wrong solution pass.
    let is_permutation =
        length <= MAX_N as i64 && (0..length).all(|column| columns.contains(&column));
    if is_permutation || columns.contains(&-1) {
        numbering = Numbering::Usual;
    }
    if numbering == Numbering::SizeFirst && length > 1 && columns[0] == length - 1 {
        columns.remove(0);
        numbers = &numbers[1..];
        numbering = Numbering::FromOne;
    }

    let n = numbers.len();
    if let Some(extra) = numbers.get(MAX_N) {
        return Err(extra.error(format!(
            "{n} queens are too many: a board has at most {MAX_N} rows"
        )));
    }

    let from_one =
        numbering == Numbering::FromOne || columns.contains(&(n as i64)) && !columns.contains(&0);
    let first = i64::from(from_one);
    let mut position = Position {
        n,
        ..Position::default()
    };
    let last = n as i64 - 1 + first;
    // A lone -1 is how programs say that there is no solution.
    let least = if n > 1 { -1 } else { 0 };

    for (row, &column) in columns.iter().enumerate() {
        if !(least..=last).contains(&column) {
            return Err(numbers[row].error(format!(
                "this square is off the board: columns run from {first} to {last}"
            )));
        }
        if column >= first {
            position.queens.push(Square {
                row,
                column: (column - first) as usize,
            });
        }
    }
    if from_one {
        position.note =
            Some("the board file's columns are read from 1, with 0 for a row without a queen");
    }
    Ok(position)
}
