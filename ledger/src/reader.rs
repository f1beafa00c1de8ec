//! Reads a ledger line by line.

use std::io::Read;

use nqueens_search::Plan;

use crate::cell;
use crate::error::LedgerError;
use crate::evidence::Record;
use crate::header::{self, FORMAT_KEY, Fields};
use crate::line::{COLUMNS, LineCodec};
use crate::model::RunHeader;
use crate::table::{CellSplitter, Lines, MAX_TITLE_LINES, column_row, trim_padding};

/// Limits on the text before the row of column names. They are high because each doubt adds a line.
const MAX_HEADER_LINES: u64 = 100_000;
const MAX_HEADER_BYTES: usize = 16 << 20;

/// A line after the header that is neither blank nor a comment.
pub struct Line {
    /// The line's number from 1, as editors and spreadsheets count.
    pub number: u64,
    /// The job in the line's `job` cell, if the plan has that job. Set even if other cells are damaged.
    pub job: Option<u64>,
    /// The job and its marked record, or how the line is damaged.
    pub record: Result<(u64, Record), String>,
}

/// Iterates over the lines of one ledger, until the input ends or another header begins.
///
/// [`open`](Self::open) reads the header. After the last line, call [`next_ledger`](Self::next_ledger) to
/// read on, or [`require_end`](Self::require_end) to refuse a further ledger.
pub struct Reader<R> {
    lines: Lines<R>,
    splitter: CellSplitter,
    /// Where each of [`COLUMNS`] is in a row, if the ledger has that column.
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

    /// `first_line` is a line of the header that was already taken from `lines`.
    fn read_header(
        mut lines: Lines<R>,
        mut first_line: Option<String>,
    ) -> Result<(RunHeader, Self), LedgerError> {
        let start = lines.number;
        let mut fields = Fields::default();
        let mut table = None;
        let mut text = String::new();
        while table.is_none() && (fields.is_a_ledger() || lines.number - start < MAX_TITLE_LINES) {
            let line = match first_line.take() {
                Some(line) => Some(line),
                None => lines.next()?,
            };
            let Some(line) = line else { break };

            text += &line;
            if lines.number - start > MAX_HEADER_LINES || text.len() > MAX_HEADER_BYTES {
                return Err(LedgerError::Invalid(format!(
                    "the header is over {MAX_HEADER_LINES} lines or {} MiB long, or the row that names the columns is missing",
                    MAX_HEADER_BYTES >> 20
                )));
            }

            match trim_padding(&line).strip_prefix('#') {
                Some(comment) => fields.add(comment),
                None => table = column_row(&line, &COLUMNS[..2]),
            }
        }
        if !fields.is_a_ledger() {
            return Err(LedgerError::Invalid(why_no_ledger(&text, start)));
        }

        let format = fields.format()?;
        let (splitter, names) = table.ok_or_else(|| missing("the row that names the columns"))?;
        let (run, plan, commit) = fields.into_header()?;
        let codec = LineCodec::new(run.clone(), format);

        let mut positions = [None; COLUMNS.len()];
        for (index, column) in COLUMNS.into_iter().enumerate() {
            if codec.has_column(column) {
                let found = names.iter().position(|name| name == column);
                positions[index] =
                    Some(found.ok_or_else(|| missing(&format!("the column `{column}`")))?);
            }
        }

        let reader = Self {
            lines,
            splitter,
            positions,
            codec,
            next_header: None,
            plan,
            commit,
        };
        Ok((run, reader))
    }

    fn next_line(&mut self) -> Result<Option<Line>, LedgerError> {
        while self.next_header.is_none()
            && let Some(text) = self.lines.next()?
        {
            let content = trim_padding(&text);
            if let Some(comment) = content.strip_prefix('#') {
                self.next_header = header::is_header_line(comment).then(|| text.clone());
                continue;
            }

            let row = self.splitter.split(&text);
            let cells = self.positions.map(|position| match position {
                Some(index) => row.get(index).copied().unwrap_or_default(),
                None => "",
            });
            let repeats_column_names = cells[0].eq_ignore_ascii_case(COLUMNS[0]);
            if content.is_empty() || repeats_column_names {
                continue;
            }

            let job = cell::number(COLUMNS[0], cells[0])
                .ok()
                .filter(|&job| job < self.plan.len());
            let record = match self.codec.read(cells) {
                Ok((id, _)) if job.is_none() => Err(format!("the plan has no job {id}")),
                record => record,
            };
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

/// Explains why `text` is not a ledger's header. `start` is the line at which a second header began, or 0.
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

fn missing(part: &str) -> LedgerError {
    LedgerError::Invalid(format!("{part} is missing: export the ledger again"))
}
