//! JSON: an array of row strings or of columns, alone, in a list of one board, or as an object's `columns`.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::piece::{Piece, ReadError};
use super::squares::{self, Legend, Row};
use super::{Position, columns};

const WANTED: &str = "JSON must be one array of row strings or of columns";

#[derive(Deserialize)]
struct Solution<'a> {
    #[serde(borrow)]
    columns: Vec<&'a RawValue>,
}

pub fn read(lines: &[Piece], legend: Legend) -> Option<Result<Position, ReadError>> {
    let last = lines.last().filter(|line| line.text.trim_end().ends_with([']', '}']))?;
    let first = lines.iter().find(|line| line.text.trim_start().starts_with(['[', '{']))?;
    Some(read_value(first.through(last), legend))
}

fn read_value(json: Piece, legend: Legend) -> Result<Position, ReadError> {
    let mut items = items_of(json)?;
    if items[0].text.starts_with('[') {
        let inner = items_of(items[0])?;
        if inner.len() == 2 && !inner[0].text.starts_with('"') {
            return Err(items[0].error(columns::PAIRS));
        }
        let is_row_of_cells =
            inner.len() > 1 && inner.iter().all(|cell| cell.text.starts_with('"') && cell.width() == 1);
        items = match items.get(1) {
            _ if is_row_of_cells => {
                items.iter().map(|row| row.part(row.text.trim_matches(['[', ']']))).collect()
            }
            Some(second) => return Err(second.error("a second board: a file must hold one")),
            None => inner,
        };
    }
    if items[0].text.trim_start().starts_with('"') {
        squares::read(&Vec::from_iter(items.iter().map(Row::of_symbols)), legend)
    } else {
        columns::read(&items)
    }
}

/// There is at least one.
fn items_of(json: Piece) -> Result<Vec<Piece>, ReadError> {
    let items = match json.text.trim_start().starts_with('{') {
        true => json.json::<Solution>(WANTED)?.columns,
        false => json.json(WANTED)?,
    };
    if items.is_empty() {
        return Err(json.error("the array is empty"));
    }
    Ok(items.iter().map(|item| json.part(item.get())).collect())
}
