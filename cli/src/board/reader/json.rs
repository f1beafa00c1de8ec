//! JSON: an array of row strings or of columns, alone, in a list of one board, or as an object's `columns`.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::legend::Legend;
use super::piece::{Piece, ReadError};
use super::squares::{self, Row};
use super::{Position, columns};

const WANTED: &str = "JSON must be one array of row strings or of columns";

#[derive(Deserialize)]
struct Solution<'a> {
    #[serde(borrow)]
    columns: Vec<&'a RawValue>,
}

/// Reads a board in JSON. `None` if the text is not bracketed like JSON.
pub fn read(lines: &[Piece], legend: Legend) -> Option<Result<Position, ReadError>> {
    let last = lines
        .last()
        .filter(|line| line.text.trim_end().ends_with([']', '}']))?;
    let first = lines
        .iter()
        .find(|line| line.text.trim_start().starts_with(['[', '{']))?;
    Some(read_value(first.through(last), legend))
}

fn read_value(json: Piece, legend: Legend) -> Result<Position, ReadError> {
    let with_digits = Legend {
        has_digits: true,
        ..legend
    };
    let mut items = items_of(json)?;
    if items[0].text.starts_with('[') {
        let inner = items_of(items[0])?;
        if inner.len() == 2 && !inner[0].text.starts_with('"') {
            return Err(items[0].error(columns::PAIRS));
        }
        let has_cells = inner.len() > 1 && inner.iter().all(|cell| cell.width() == 1);
        let has_bits =
            items.len() == inner.len() && inner.iter().all(|cell| matches!(cell.text, "0" | "1"));
        if has_cells && (has_bits || inner[0].text.starts_with('"')) {
            let rows = items
                .iter()
                .map(|row| Row::of_symbols(&row.part(row.text.trim_matches(['[', ']']))));
            return squares::read(&Vec::from_iter(rows), with_digits);
        }

        if let Some(second) = items.get(1) {
            return Err(second.error("a second board: a file must hold one"));
        }
        items = inner;
    }

    if items[0].text.starts_with('"') {
        squares::read(
            &Vec::from_iter(items.iter().map(Row::of_symbols)),
            with_digits,
        )
    } else {
        columns::read(&items, legend.numbering)
    }
}

/// The items of an array, or of an object's `columns`. Fails if there are none.
fn items_of(json: Piece) -> Result<Vec<Piece>, ReadError> {
    let items = if json.text.trim_start().starts_with('{') {
        json.json::<Solution>(WANTED)?.columns
    } else {
        json.json(WANTED)?
    };
    if items.is_empty() {
        return Err(json.error("the array is empty"));
    }
    Ok(items.iter().map(|item| json.part(item.get())).collect())
}
