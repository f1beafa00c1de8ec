//! CSPLib's Essence parameter files: `letting n = 8`, and lists of pairs.
//!
//! | list | problem | a pair is |
//! | --- | --- | --- |
//! | `init` | prob079 | a queen's row and column, from 0 |
//! | `blocks` | prob080 | a blocked square's row and column, from 1 |
//! | `diags` | prob079 | a blocked diagonal: `[d, 1]` is row + column = d, `[d, 0]` is row - column + n - 1 = d |
//!
//! The model of prob079 lists blocked diagonals as single numbers instead: `sumdiags` has row + column, and
//! `diffdiags` row - column.

use nqueens_search::{MAX_N, Square};
use serde_json::value::RawValue;

use super::Position;
use super::piece::{Piece, ReadError};

const LISTS: [&str; 5] = ["init", "blocks", "diags", "sumdiags", "diffdiags"];
/// Each parameter that gives a length, with the list that it measures.
const LENGTHS: [(&str, &str); 3] = [
    ("numdiags", "diags"),
    ("numsum", "sumdiags"),
    ("numdiff", "diffdiags"),
];
const PAIRS: &str = "write pairs of whole numbers, such as [[1, 2], [4, 6]]";

/// `NAME = VALUE`, over one line or several.
struct Statement<'a> {
    name: Piece<'a>,
    value: Piece<'a>,
}

/// Reads an Essence parameter file. `None` if the text is not one.
pub fn read(text: &str) -> Option<Result<Position, ReadError>> {
    // Strip comments and Markdown fences but keep their lines, so that errors have the right line numbers.
    let code = text
        .lines()
        .map(|line| line.split(['$', '`']).next().unwrap_or(line));
    let text = without_trailing_commas(&code.collect::<Vec<_>>().join("\n"));
    let file = Piece::whole(&text);

    let mut statements = Vec::<Statement>::new();
    let mut is_essence = false;
    for line in text
        .lines()
        .map(|line| file.part(line))
        .filter(|line| line.width() > 0)
    {
        match (statement(line), statements.last_mut()) {
            (Some(new), _) => {
                // `n = 8` alone proves nothing: it may be the title of a drawn board.
                is_essence |= line.text.starts_with("letting ") || LISTS.contains(&new.name.text);
                statements.push(new);
            }
            (None, Some(last)) => last.value = last.value.through(&line),
            (None, None) => {}
        }
    }
    is_essence.then(|| position(&statements, file))
}

/// Essence allows a comma before `]`, and JSON does not.
fn without_trailing_commas(text: &str) -> String {
    let mut cleaned = String::new();
    for (at, c) in text.char_indices() {
        let is_trailing_comma = c == ',' && text[at + 1..].trim_start().starts_with(']');
        cleaned.push(if is_trailing_comma { ' ' } else { c });
    }
    cleaned
}

fn statement(line: Piece) -> Option<Statement> {
    let (name, value) = line
        .text
        .split_once('=')
        .or_else(|| line.text.split_once(" be "))?;
    let name = name.trim().trim_start_matches("letting ").trim();
    let is_name = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_name && !name.is_empty()).then(|| Statement {
        name: line.part(name),
        value: line.part(value.trim()),
    })
}

fn value_of<'a>(statements: &[Statement<'a>], name: &str) -> Option<Piece<'a>> {
    let statement = statements.iter().find(|found| found.name.text == name)?;
    Some(statement.value)
}

fn position(statements: &[Statement], file: Piece) -> Result<Position, ReadError> {
    let size = value_of(statements, "n")
        .ok_or_else(|| file.error("the size is missing: add `letting n = 8`"))?;
    let n = size.number("n")?;
    if !(1..=MAX_N).contains(&n) {
        return Err(size.error(format!("n must be from 1 to {MAX_N}")));
    }

    let mut position = Position {
        n,
        ..Position::default()
    };
    for (index, Statement { name, value: given }) in statements.iter().enumerate() {
        if statements[..index]
            .iter()
            .any(|earlier| earlier.name.text == name.text)
        {
            return Err(name.error(format!(
                "a second {}: a file must hold one board",
                name.text
            )));
        }
        match name.text {
            "n" => {}
            "init" => position.queens = squares(*given, n, 0)?,
            "blocks" => position.blocked.extend(squares(*given, n, 1)?),
            "diags" | "sumdiags" | "diffdiags" => {
                let wanted = value_of(statements, "numdiags").filter(|_| name.text == "diags");
                let wanted = wanted.map_or(Ok(usize::MAX), |wanted| wanted.number("numdiags"))?;
                for item in items(*given)?.into_iter().take(wanted) {
                    position.blocked.extend(diagonal(name.text, item, n)?);
                }
            }
            other => {
                let Some(&(_, list)) = LENGTHS.iter().find(|(length, _)| *length == other) else {
                    return Err(
                        name.error(format!("unknown name {other}: use n, {}", LISTS.join(", ")))
                    );
                };
                let listed = value_of(statements, list)
                    .map_or(Ok(Vec::new()), items)?
                    .len();
                let length: usize = given.number(other)?;
                // `numdiags` may be less than the list's length: CSPLib then uses only the first diagonals.
                if length > listed || length < listed && list != "diags" {
                    return Err(given.error(format!(
                        "{other} must be the length of {list}, which is {listed}"
                    )));
                }
            }
        }
    }

    position.blocked.sort_unstable();
    position.blocked.dedup();
    Ok(position)
}

/// Reads a list of squares whose rows and columns count from `first`.
fn squares(list: Piece, n: usize, first: usize) -> Result<Vec<Square>, ReadError> {
    let last = first + n - 1;
    let mut squares = Vec::new();
    for pair in items(list)? {
        let [row, column]: [usize; 2] = pair.json(PAIRS)?;
        if !(first..=last).contains(&row) || !(first..=last).contains(&column) {
            return Err(pair.error(format!(
                "this square is off the board: rows and columns run from {first} to {last}"
            )));
        }
        squares.push(Square {
            row: row - first,
            column: column - first,
        });
    }
    Ok(squares)
}

/// The squares of one item of a list of diagonals.
fn diagonal(list: &str, item: Piece, n: usize) -> Result<impl Iterator<Item = Square>, ReadError> {
    let last = n as i64 - 1;
    let [number, kind]: [i64; 2] = match list {
        "diags" => item.json(PAIRS)?,
        _ => [item.number("a diagonal")?, i64::from(list == "sumdiags")],
    };

    let least = if list == "diffdiags" { -last } else { 0 };
    let most = least + 2 * last;
    if !(least..=most).contains(&number) || !(0..=1).contains(&kind) {
        let then = if list == "diags" { ", then 0 or 1" } else { "" };
        return Err(item.error(format!(
            "a diagonal is a number from {least} to {most}{then}"
        )));
    }

    Ok((0..n).filter_map(move |row| {
        let column = if kind == 1 {
            number - row as i64
        } else {
            row as i64 + last + least - number
        };
        (0..=last).contains(&column).then_some(Square {
            row,
            column: column as usize,
        })
    }))
}

/// The items of a list, which Essence writes as JSON does.
fn items(list: Piece) -> Result<Vec<Piece>, ReadError> {
    let items: Vec<&RawValue> = list.json("write a list in square brackets")?;
    Ok(items.iter().map(|item| list.part(item.get())).collect())
}
