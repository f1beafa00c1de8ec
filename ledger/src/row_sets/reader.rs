//! The lines of a pnqueens file. Its `#` line and its two columns of leaves say nothing that is checked here.

use std::io::Read;

use nqueens_search::MAX_N;

use crate::cell;
use crate::error::LedgerError;
use crate::table::{Cells, Lines, MAX_TITLE_LINES, bare, column_row};

const COLUMNS: [&str; 4] = ["rowset_hex", "n", "weight", "count"];

/// What one line says.
#[derive(Clone, Copy)]
pub struct RowSet {
    pub n: usize,
    pub white_rows: u32,
    pub weight: u32,
    /// Not yet multiplied by the weight.
    pub count: u64,
}

/// A line's number, and what it holds or else what is wrong with it.
pub type Line = (u64, Result<RowSet, String>);

pub struct Reader<R> {
    lines: Lines<R>,
    cells: Cells,
    /// Where each of [`COLUMNS`] stands.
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
            let Some((cells, names)) = column_row(&line, &COLUMNS[..2]) else {
                continue;
            };
            let mut positions = [0; COLUMNS.len()];
            for (position, column) in positions.iter_mut().zip(COLUMNS) {
                let missing = || LedgerError::Invalid(format!("the column `{column}` is missing"));
                *position = names
                    .iter()
                    .position(|name| name == column)
                    .ok_or_else(missing)?;
            }
            let width = names
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1);
            return Ok(Some(Self {
                lines,
                cells,
                positions,
                width,
            }));
        }
        Ok(None)
    }

    fn next_line(&mut self) -> Result<Option<Line>, LedgerError> {
        while let Some(text) = self.lines.next()? {
            let content = bare(&text);
            let row = self.cells.split(&text);
            let cells = self
                .positions
                .map(|position| row.get(position).copied().unwrap_or_default());
            // The files of a run's phases may have been joined, each with its two first lines.
            if !content.is_empty()
                && !content.starts_with('#')
                && !cells[0].eq_ignore_ascii_case(COLUMNS[0])
            {
                // No check value guards a line, so only what follows its count shows that the count is whole.
                let ends_in_count =
                    row.len() == self.positions[3] + 1 && !text.ends_with(['\n', '\r']);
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
    // No check value guards these lines, so a number that a spreadsheet may have rounded is not read.
    fn exact<T: std::str::FromStr>(column: &str, cell: &str) -> Result<T, String> {
        cell.parse().map_err(|_| {
            format!(
                "its {column} is {:?}, which is not plain digits",
                shortened(cell)
            )
        })
    }
    let white_rows = u32::from_str_radix(cell::text(mask), 16).map_err(|_| {
        format!(
            "its rowset_hex is {:?}, which is not up to 8 hex digits",
            shortened(mask)
        )
    })?;
    let n = exact("n", n)?;
    if !(1..=MAX_N).contains(&n) {
        return Err(format!("its n is {n}, not from 1 to {MAX_N}"));
    }
    Ok(RowSet {
        n,
        white_rows,
        weight: exact("weight", weight)?,
        count: exact("count", count)?,
    })
}

fn shortened(cell: &str) -> String {
    cell.chars().take(48).collect()
}
