//! CSPLib's Essence parameter files: `letting n = 8`, and lists of pairs.
//!
//! | list | problem | a pair is |
//! | --- | --- | --- |
//! | `init` | prob079 | a queen's row and column, from 0 |
//! | `blocks` | prob080 | a blocked square's row and column, from 1 |
//! | `diags` | prob079 | a blocked diagonal: `[d, 1]` is row + column = d, `[d, 0]` is row - column + n - 1 = d |

use nqueens_search::{MAX_N, Square};
use serde_json::value::RawValue;

use super::Position;
use super::piece::{Piece, ReadError};

const LISTS: [&str; 3] = ["init", "blocks", "diags"];

/// `NAME = VALUE`, over one line or several.
struct Statement<'a> {
    name: Piece<'a>,
    value: Piece<'a>,
}

pub fn read(text: &str) -> Option<Result<Position, ReadError>> {
    // Comments and fences go, and their lines stay, so that errors keep their places.
    let code = text.lines().map(|line| line.split(['$', '`']).next().unwrap_or(line));
    let text = code.collect::<Vec<_>>().join("\n");
    let file = Piece::whole(&text);
    let (mut statements, mut is_essence) = (Vec::<Statement>::new(), false);
    for line in text.lines().map(|line| file.part(line)).filter(|line| line.width() > 0) {
        match (statement(line), statements.last_mut()) {
            (Some(new), _) => {
                // `n = 8` alone may be the title of another shape.
                is_essence |= line.text.starts_with("letting ") || LISTS.contains(&new.name.text);
                statements.push(new);
            }
            (None, Some(last)) => last.value = last.value.through(&line),
            (None, None) => {}
        }
    }
    is_essence.then(|| position(&statements, file))
}

fn statement(line: Piece) -> Option<Statement> {
    let (name, value) = line.text.split_once('=').or_else(|| line.text.split_once(" be "))?;
    let name = name.trim().trim_start_matches("letting ").trim();
    let is_name = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_name && !name.is_empty()).then(|| Statement { name: line.part(name), value: line.part(value.trim()) })
}

fn position(statements: &[Statement], file: Piece) -> Result<Position, ReadError> {
    let value = |name| statements.iter().find(|found| found.name.text == name).map(|found| found.value);
    let size = value("n").ok_or_else(|| file.error("the size is missing: add `letting n = 8`"))?;
    let n = size.number("n")?;
    if !(1..=MAX_N).contains(&n) {
        return Err(size.error(format!("n must be from 1 to {MAX_N}")));
    }
    let mut position = Position { n, ..Position::default() };
    for (index, Statement { name, value: given }) in statements.iter().enumerate() {
        if statements[..index].iter().any(|earlier| earlier.name.text == name.text) {
            return Err(name.error(format!("a second {}: a file must hold one board", name.text)));
        }
        match name.text {
            "n" => {}
            "init" => position.queens = squares(*given, n, 0)?,
            "blocks" => position.blocked.extend(squares(*given, n, 1)?),
            "diags" => position.blocked.extend(diagonals(*given, n)?),
            "numdiags" => {
                let listed = value("diags").map_or(Ok(Vec::new()), pairs)?.len();
                if given.number::<usize>("numdiags")? != listed {
                    return Err(
                        given.error(format!("numdiags must be the length of diags, which is {listed}"))
                    );
                }
            }
            other => return Err(name.error(format!("unknown name {other}: use n, init, blocks or diags"))),
        }
    }
    Ok(position)
}

fn squares(list: Piece, n: usize, first: usize) -> Result<Vec<Square>, ReadError> {
    let square = |(pair, [row, column]): (Piece, [usize; 2])| {
        if [row, column].iter().all(|place| (first..first + n).contains(place)) {
            return Ok(Square { row: row - first, column: column - first });
        }
        let last = first + n - 1;
        Err(pair.error(format!("this square is off the board: rows and columns run from {first} to {last}")))
    };
    pairs(list)?.into_iter().map(square).collect()
}

fn diagonals(list: Piece, n: usize) -> Result<Vec<Square>, ReadError> {
    let (last, mut is_blocked) = (2 * n - 2, [[false; 2]; 2 * MAX_N]);
    for (pair, [diagonal, kind]) in pairs(list)? {
        if diagonal > last || kind > 1 {
            return Err(pair.error(format!("a diagonal is a number from 0 to {last}, then 0 or 1")));
        }
        is_blocked[diagonal][kind] = true;
    }
    let all = (0..n).flat_map(|row| (0..n).map(move |column| Square { row, column }));
    Ok(all.filter(|s| is_blocked[s.row + s.column][1] || is_blocked[s.row + n - 1 - s.column][0]).collect())
}

/// Essence writes a matrix as JSON does.
fn pairs(list: Piece) -> Result<Vec<(Piece, [usize; 2])>, ReadError> {
    const WANTED: &str = "write pairs of whole numbers, such as [[1, 2], [4, 6]]";
    let items = list.json::<Vec<&RawValue>>(WANTED)?.into_iter().map(|item| list.part(item.get()));
    items.map(|pair| Ok((pair, pair.json(WANTED)?))).collect()
}
