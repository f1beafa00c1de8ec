//! Reads a ledger line by line.

use std::io::Read;

use nqueens_search::Plan;

use crate::cell;
use crate::error::LedgerError;
use crate::evidence::Record;
use crate::header::{self, FORMAT_KEY, Fields};
use crate::line::{COLUMNS, LineCodec};
use crate::model::RunHeader;
use crate::table::{Cells, Lines, MAX_TITLE_LINES, bare, column_row};

/// The most that may come before the row of columns. Only doubts make a header long.
const MAX_HEADER_LINES: u64 = 100_000;
const MAX_HEADER_BYTES: usize = 16 << 20;

/// A line after the header that is neither blank nor a comment.
pub struct Line {
    /// From 1, as editors and spreadsheets count.
    pub number: u64,
    /// The job that it claims to be about, even if it is damaged.
    pub job: Option<u64>,
    /// What it holds, or else what happened to it.
    pub record: Result<(u64, Record), String>,
}

/// The lines of one ledger. They end where the input does, or where another header begins.
pub struct Reader<R> {
    lines: Lines<R>,
    cells: Cells,
    /// Where each of [`COLUMNS`] stands, if the ledger has it.
    positions: [Option<usize>; COLUMNS.len()],
    codec: LineCodec,
    /// The first line of the next header, once that is met.
    next_header: Option<String>,
    pub plan: Plan,
    pub commit: Option<String>,
}

impl<R: Read> Reader<R> {
    /// Reads as far as the row that names the columns.
    pub fn open(input: R) -> Result<(RunHeader, Self), LedgerError> {
        Self::read_header(Lines::new(input)?, None)
    }

    /// The ledger that follows in the same input, as after `cat`. Call it once the lines have ended.
    pub fn next_ledger(self) -> Result<Option<(RunHeader, Self)>, LedgerError> {
        self.next_header
            .map(|first| Self::read_header(self.lines, Some(first)))
            .transpose()
    }

    /// Fails if another ledger follows. Call it once the lines have ended.
    pub fn require_end(&self) -> Result<(), LedgerError> {
        match self.next_header {
            None => Ok(()),
            Some(_) => Err(LedgerError::Invalid(format!(
                "a second header begins at line {}: make one ledger of the file with `nqueens merge FILE > merged.csv`",
                self.lines.number
            ))),
        }
    }

    fn read_header(
        mut lines: Lines<R>,
        mut first: Option<String>,
    ) -> Result<(RunHeader, Self), LedgerError> {
        let start = lines.number;
        let mut fields = Fields::default();
        let mut table = None;
        let mut text = String::new();
        while table.is_none() && (fields.is_a_ledger() || lines.number - start < MAX_TITLE_LINES) {
            let Some(line) = first
                .take()
                .map_or_else(|| lines.next(), |line| Ok(Some(line)))?
            else {
                break;
            };
            text += &line;
            if lines.number - start > MAX_HEADER_LINES || text.len() > MAX_HEADER_BYTES {
                return Err(LedgerError::Invalid(format!(
                    "the header is over {MAX_HEADER_LINES} lines or {} MiB long, or the row that names the columns is missing",
                    MAX_HEADER_BYTES >> 20
                )));
            }
            match bare(&line).strip_prefix('#') {
                Some(comment) => fields.add(comment),
                None => table = column_row(&line, &COLUMNS[..2]),
            }
        }
        if !fields.is_a_ledger() {
            return Err(LedgerError::Invalid(why_no_ledger(&text, start)));
        }
        let format = fields.format()?;
        let (cells, names) = table.ok_or_else(|| lacks("the row that names the columns"))?;
        let (run, plan, commit) = fields.into_header()?;
        let codec = LineCodec::new(run.clone(), format);
        let mut positions = [None; COLUMNS.len()];
        for (position, column) in positions
            .iter_mut()
            .zip(COLUMNS)
            .filter(|(_, column)| codec.has_column(column))
        {
            let found = names.iter().position(|name| name == column);
            *position = Some(found.ok_or_else(|| lacks(&format!("the column `{column}`")))?);
        }
        Ok((
            run,
            Self {
                lines,
                cells,
                positions,
                codec,
                next_header: None,
                plan,
                commit,
            },
        ))
    }

    fn next_line(&mut self) -> Result<Option<Line>, LedgerError> {
        while self.next_header.is_none()
            && let Some(text) = self.lines.next()?
        {
            let content = bare(&text);
            if let Some(comment) = content.strip_prefix('#') {
                self.next_header = header::is_header_line(comment).then(|| text.clone());
                continue;
            }
            let row = self.cells.split(&text);
            let cells = self.positions.map(|position| {
                position
                    .and_then(|at| row.get(at))
                    .copied()
                    .unwrap_or_default()
            });
            if content.is_empty() || cells[0].eq_ignore_ascii_case(COLUMNS[0]) {
                continue;
            }
            let job = cell::number(COLUMNS[0], cells[0])
                .ok()
                .filter(|&job| job < self.plan.len());
            let record = self
                .codec
                .read(cells)
                .and_then(|(named, record)| match job {
                    Some(_) => Ok((named, record)),
                    None => Err(format!("the plan has no job {named}")),
                });
            return Ok(Some(Line {
                number: self.lines.number,
                job,
                record,
            }));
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

/// `text` is what was read in place of a header, from line `start`.
fn why_no_ledger(text: &str, start: u64) -> String {
    if start > 0 {
        format!("a second header begins at line {start}, without its line `# {FORMAT_KEY}:`")
    } else if text.is_empty() {
        "this is no ledger: it is empty. A shell empties a file that is also the command's output"
            .into()
    } else if text.contains('\0') {
        "this is no ledger: it is not text. Unpack an archive first, since only plain gzip is read"
            .into()
    } else if text.contains("rowset_hex") {
        "this is no ledger: it is a file of pnqueens, which only `nqueens verify` reads".into()
    } else {
        format!(
            "this is no ledger, or its header was removed: it has no line `# {FORMAT_KEY}:`. `nqueens export` writes one"
        )
    }
}

fn lacks(part: &str) -> LedgerError {
    LedgerError::Invalid(format!("{part} is missing: export the ledger again"))
}
