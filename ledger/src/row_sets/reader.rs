//! Parses the lines of a pnqueens file. The `#` line and the two columns that count search leaves are ignored.

use std::io::Read;

use nqueens_search::MAX_N;

use crate::cell;
use crate::error::LedgerError;
use crate::table::{CellSplitter, Lines, MAX_TITLE_LINES, column_row, trim_padding};

const COLUMNS: [&str; 4] = ["rowset_hex", "n", "weight", "count"];

/// What one line says.
#[derive(Clone, Copy)]
pub struct RowSet {
    pub n: usize,
    pub white_rows: u32,
    pub weight: u32,
    /// The number of solutions, not yet multiplied by the weight.
    pub count: u64,
}

/// A line's number, and its row set or what is wrong with the line.
pub type Line = (u64, Result<RowSet, String>);

pub struct Reader<R> {
    lines: Lines<R>,
    splitter: CellSplitter,
    /// Where each of [`COLUMNS`] is in a row.
    positions: [usize; COLUMNS.len()],
    /// How many cells a whole line has.
    width: usize,
}

impl<R: Read> Reader<R> {
    /// Reads as far as the row that names the columns. `None` if there is no such row near the top.
    pub fn open(input: R) -> Result<Option<Self>, LedgerError> {
        let mut lines = Lines::new(input)?;
        while lines.number < MAX_TITLE_LINES {
            let Some(line) = lines.next()? else { break };
            let Some((splitter, names)) = column_row(&line, &COLUMNS[..2]) else {
                continue;
            };
            let mut positions = [0; COLUMNS.len()];
            for (position, column) in positions.iter_mut().zip(COLUMNS) {
                let found = names.iter().position(|name| name == column);
                *position = found.ok_or_else(|| {
                    LedgerError::Invalid(format!("the column `{column}` is missing"))
                })?;
            }
            let width = names
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1);
            return Ok(Some(Self {
                lines,
                splitter,
                positions,
                width,
            }));
        }
        Ok(None)
    }

    fn next_line(&mut self) -> Result<Option<Line>, LedgerError> {
        while let Some(text) = self.lines.next()? {
            let content = trim_padding(&text);
            let row = self.splitter.split(&text);
            let cells = self
                .positions
                .map(|position| row.get(position).copied().unwrap_or_default());

            // Concatenated files repeat the `#` line and the names of the columns.
            if content.is_empty()
                || content.starts_with('#')
                || cells[0].eq_ignore_ascii_case(COLUMNS[0])
            {
                continue;
            }

            // Lines have no checksum, so only a cell or a line break after the count shows that it is complete.
            let [.., count_position] = self.positions;
            let ends_in_count = row.len() == count_position + 1 && !text.ends_with(['\n', '\r']);
            let row_set = if row.len() < self.width {
                Err(format!(
                    "it has {} of {} cells, so it may be cut short",
                    row.len(),
                    self.width
                ))
            } else if ends_in_count {
                Err("the file ends in its count, which may be cut short: if it is whole, add a line break".into())
            } else {
                parse(cells)
            };
            return Ok(Some((self.lines.number, row_set)));
        }
        Ok(None)
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Line, LedgerError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_line().transpose()
    }
}

fn parse([mask, n, weight, count]: [&str; 4]) -> Result<RowSet, String> {
    let white_rows = u32::from_str_radix(cell::text(mask), 16).map_err(|_| {
        format!(
            "its rowset_hex is {:?}, which is not up to 8 hex digits",
            cell::excerpt(mask)
        )
    })?;
    let n = plain_number("n", n)?;
    if !(1..=MAX_N).contains(&n) {
        return Err(format!("its n is {n}, not from 1 to {MAX_N}"));
    }
    Ok(RowSet {
        n,
        white_rows,
        weight: plain_number("weight", weight)?,
        count: plain_number("count", count)?,
    })
}

/// Accepts digits only. Lines have no checksum that would catch a number which a spreadsheet has rounded.
fn plain_number<T: std::str::FromStr>(column: &str, text: &str) -> Result<T, String> {
    text.parse().map_err(|_| {
        format!(
            "its {column} is {:?}, which is not plain digits",
            cell::excerpt(text)
        )
    })
}
