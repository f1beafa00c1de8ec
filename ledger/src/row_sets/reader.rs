//! The lines of a pnqueens file. Its `#` line and its two columns of leaves say nothing that is checked here.

use std::io::Read;

use nqueens_search::MAX_N;

use crate::reader::{Cells, Lines, MAX_TITLE_LINES, bare, column_row};
use crate::{LedgerError, cell};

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
}

impl<R: Read> Reader<R> {
    /// Reads as far as the row that names the columns. `None` if there is no such row near the top.
    pub fn open(input: R) -> Result<Option<Self>, LedgerError> {
        let mut lines = Lines::new(input)?;
        while lines.number < MAX_TITLE_LINES {
            let Some(line) = lines.next()? else { break };
            let Some((cells, names)) = column_row(&line, &COLUMNS[..2]) else { continue };
            let mut positions = [0; COLUMNS.len()];
            for (position, column) in positions.iter_mut().zip(COLUMNS) {
                let missing = || LedgerError::Invalid(format!("the column `{column}` is missing"));
                *position = names.iter().position(|name| name == column).ok_or_else(missing)?;
            }
            return Ok(Some(Self { lines, cells, positions }));
        }
        Ok(None)
    }

    fn next_line(&mut self) -> Result<Option<Line>, LedgerError> {
        while let Some(text) = self.lines.next()? {
            let content = bare(&text);
            let row = self.cells.split(&text);
            let cells = self.positions.map(|position| row.get(position).copied().unwrap_or_default());
            // The files of a run's phases may have been joined, each with its two first lines.
            if !content.is_empty() && !content.starts_with('#') && !cells[0].eq_ignore_ascii_case(COLUMNS[0])
            {
                return Ok(Some((self.lines.number, parse(cells))));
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
        cell.parse().map_err(|_| format!("its {column} is {:?}, which is not plain digits", shortened(cell)))
    }
    let white_rows = u32::from_str_radix(cell::text(mask), 16)
        .map_err(|_| format!("its rowset_hex is {:?}, which is not up to 8 hex digits", shortened(mask)))?;
    let n = exact("n", n)?;
    if !(1..=MAX_N).contains(&n) {
        return Err(format!("its n is {n}, not from 1 to {MAX_N}"));
    }
    Ok(RowSet { n, white_rows, weight: exact("weight", weight)?, count: exact("count", count)? })
}

fn shortened(cell: &str) -> String {
    cell.chars().take(48).collect()
}
