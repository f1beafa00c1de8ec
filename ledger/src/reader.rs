//! Reads a ledger line by line, as it was written or as a spreadsheet or Windows saved it.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;
use nqueens_search::Plan;

use super::header::{self, FORMAT_KEY, Fields};
use super::line::Format;
use super::line::{self, COLUMNS};
use super::{LedgerError, Record, cell};
use crate::{RunHeader, Shard};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// Far more than a line of the longest names takes.
const MAX_LINE: usize = 64 << 10;
/// The most that may come before the row of columns. Only names that are shut out make a header long.
const MAX_HEADER_LINES: u64 = 100_000;
const MAX_HEADER_BYTES: usize = 16 << 20;
/// How far into a file the header is looked for.
pub const MAX_TITLE_LINES: u64 = 100;

/// A line after the header that is neither blank nor a comment.
pub struct Line {
    /// From 1, as editors and spreadsheets count.
    pub number: u64,
    /// The job that it claims to be about, even if it is damaged.
    pub job: Option<u64>,
    /// What it holds, or else what happened to it.
    pub record: Result<(u64, Record), String>,
}

pub struct Reader<R> {
    lines: Lines<R>,
    cells: Cells,
    /// Where each of [`COLUMNS`] stands, if the format has it.
    positions: [Option<usize>; COLUMNS.len()],
    format: Format,
    identity: String,
    pub plan: Plan,
    pub commit: Option<String>,
    pub shard: Option<Shard>,
}

impl<R: Read> Reader<R> {
    /// Reads as far as the row that names the columns.
    pub fn open(input: R) -> Result<(RunHeader, Self), LedgerError> {
        let mut lines = Lines::new(input)?;
        let mut fields = Fields::default();
        let (mut table, mut bytes) = (None, 0);
        while table.is_none() && (fields.is_a_ledger() || lines.number < MAX_TITLE_LINES) {
            let Some(line) = lines.next()? else { break };
            bytes += line.len();
            if lines.number > MAX_HEADER_LINES || bytes > MAX_HEADER_BYTES {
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
        if bytes == 0 {
            let cause =
                "this is no ledger: it is empty. A shell empties a file that is also the command's output";
            return Err(LedgerError::Invalid(cause.into()));
        }
        if !fields.is_a_ledger() {
            let cause = format!("it has no line `# {FORMAT_KEY}:`. `nqueens export` writes one");
            return Err(LedgerError::Invalid(format!(
                "this is no ledger, or its header was removed: {cause}"
            )));
        }
        let format = fields.format()?;
        let (cells, names) = table.ok_or_else(|| lacks("the row that names the columns"))?;
        let mut positions = [None; COLUMNS.len()];
        for (position, column) in
            positions.iter_mut().zip(COLUMNS).filter(|(_, column)| line::has_column(format, column))
        {
            let found = names.iter().position(|name| name == column);
            *position = Some(found.ok_or_else(|| lacks(&format!("the column `{column}`")))?);
        }
        let shard = fields.shard()?;
        let (run, plan, commit) = fields.into_header()?;
        let reader =
            Self { lines, cells, positions, format, identity: header::identity(&run), plan, commit, shard };
        Ok((run, reader))
    }

    fn next_line(&mut self) -> Result<Option<Line>, LedgerError> {
        while let Some(text) = self.lines.next()? {
            let content = bare(&text);
            if content.is_empty() || content.starts_with('#') {
                continue;
            }
            let row = self.cells.split(&text);
            let cells = self
                .positions
                .map(|position| position.and_then(|at| row.get(at)).copied().unwrap_or_default());
            if cells[0].eq_ignore_ascii_case(COLUMNS[0]) {
                continue;
            }
            let job = cell::number(COLUMNS[0], cells[0]).ok().filter(|&job| job < self.plan.len());
            let record =
                line::read(cells, &self.identity, self.format).and_then(|(named, record)| match job {
                    Some(_) => Ok((named, record)),
                    None => Err(format!("the plan has no job {named}")),
                });
            return Ok(Some(Line { number: self.lines.number, job, record }));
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

fn lacks(part: &str) -> LedgerError {
    LedgerError::Invalid(format!("{part} is missing: export the ledger again"))
}

/// The line without the quotes and empty cells that a spreadsheet puts around a comment.
pub fn bare(line: &str) -> &str {
    line.trim_matches(|c: char| is_blank(c) || c == '"' || SEPARATORS.map(char::from).contains(&c))
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c.is_control() || c == '\u{feff}'
}

/// The separator and the names of the columns, if this is their row.
pub fn column_row(line: &str, required: &[&str]) -> Option<(Cells, Vec<String>)> {
    SEPARATORS.into_iter().find_map(|separator| {
        let mut cells = Cells::new(separator);
        let names: Vec<_> =
            cells.split(line).iter().map(|name| name.to_lowercase().replace(' ', "_")).collect();
        required.iter().all(|column| names.iter().any(|name| name == column)).then_some((cells, names))
    })
}

/// The bytes of a file, which may be gzipped.
enum Input<R> {
    Plain(BufReader<R>),
    Gzip(Box<MultiGzDecoder<BufReader<R>>>),
}

impl<R: Read> Input<R> {
    fn new(input: R) -> io::Result<Self> {
        let mut input = BufReader::new(input);
        // gzip's first byte is a control character, with which no text begins.
        let is_gzip = input.fill_buf()?.starts_with(&[0x1f]);
        Ok(if is_gzip { Self::Gzip(Box::new(MultiGzDecoder::new(input))) } else { Self::Plain(input) })
    }
}

impl<R: Read> Read for Input<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(input) => input.read(buffer),
            Self::Gzip(input) => input
                .read(buffer)
                .map_err(|error| io::Error::new(error.kind(), format!("it cannot be unzipped: {error}"))),
        }
    }
}

/// Numbered lines of bounded length, ended by LF, CRLF or CR.
pub struct Lines<R> {
    input: BufReader<DecodeReaderBytes<Input<R>, Vec<u8>>>,
    pub number: u64,
    after_cr: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> io::Result<Self> {
        Ok(Self {
            input: BufReader::new(DecodeReaderBytes::new(Input::new(input)?)),
            number: 0,
            after_cr: false,
        })
    }

    pub fn next(&mut self) -> Result<Option<String>, LedgerError> {
        if self.after_cr && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        self.number += 1;
        let mut line = Vec::new();
        while line.len() <= MAX_LINE {
            let buffer = self.input.fill_buf()?;
            let end = buffer.iter().position(|&byte| byte == b'\n' || byte == b'\r');
            let length = end.map_or(buffer.len(), |end| end + 1);
            line.extend_from_slice(&buffer[..length]);
            self.input.consume(length);
            if end.is_some() || length == 0 {
                self.after_cr = line.ends_with(b"\r");
                return Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned()));
            }
        }
        let number = self.number;
        Err(LedgerError::Invalid(format!(
            "line {number} is over {MAX_LINE} bytes long, as no ledger's line is"
        )))
    }
}

/// Splits one line at a time, so that a stray quote damages no other.
pub struct Cells {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Cells {
    fn new(separator: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self { parser, bytes: Vec::new(), ends: Vec::new() }
    }

    pub fn split(&mut self, line: &str) -> Vec<&str> {
        self.bytes.resize(line.len() + 1, 0);
        self.ends.resize(line.len() + 1, 0);
        self.parser.reset();
        let (_, _, written, ended) =
            self.parser.read_record(line.as_bytes(), &mut self.bytes, &mut self.ends);
        // No input tells the parser that the last cell ends, where the line had no line break.
        let (.., last) = self.parser.read_record(&[], &mut self.bytes[written..], &mut self.ends[ended..]);
        let mut start = 0;
        let cell = |&end: &usize| {
            let bytes = &self.bytes[std::mem::replace(&mut start, end)..end];
            str::from_utf8(bytes).unwrap_or_default().trim_matches(is_blank)
        };
        self.ends[..ended + last].iter().map(cell).collect()
    }
}
