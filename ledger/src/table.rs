//! Lines and cells of a table, as it was written or as a spreadsheet or Windows saved it.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;

use crate::error::LedgerError;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The most bytes in a line. Real lines are far shorter, even with many counts under the longest names.
const MAX_LINE: usize = 1 << 20;
/// How many lines of other text, such as a title, may come before the header.
pub const MAX_TITLE_LINES: u64 = 100;

/// The line without the quotes and empty cells that a spreadsheet puts around a comment.
pub fn trim_padding(line: &str) -> &str {
    line.trim_matches(|c: char| is_blank(c) || c == '"' || SEPARATORS.map(char::from).contains(&c))
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c.is_control() || c == '\u{feff}'
}

/// If some separator splits `line` into names that include the `required` ones, returns a splitter for
/// that separator and all the names.
pub fn column_row(line: &str, required: &[&str]) -> Option<(CellSplitter, Vec<String>)> {
    for separator in SEPARATORS {
        let mut splitter = CellSplitter::new(separator);
        let names: Vec<String> = splitter
            .split(line)
            .iter()
            .map(|name| name.to_lowercase().replace(' ', "_"))
            .collect();

        if required
            .iter()
            .all(|column| names.iter().any(|name| name == column))
        {
            return Some((splitter, names));
        }
    }
    None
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
        Ok(if is_gzip {
            Self::Gzip(Box::new(MultiGzDecoder::new(input)))
        } else {
            Self::Plain(input)
        })
    }
}

impl<R: Read> Read for Input<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(input) => input.read(buffer),
            Self::Gzip(input) => input.read(buffer).map_err(|error| {
                io::Error::new(error.kind(), format!("it cannot be unzipped: {error}"))
            }),
        }
    }
}

/// Numbered lines of bounded length, ended by LF, CRLF or CR.
pub struct Lines<R> {
    input: BufReader<DecodeReaderBytes<Input<R>, Vec<u8>>>,
    /// The number of the line that was read last, from 1.
    pub number: u64,
    /// Whether that line ended in CR, so that an LF which follows belongs to it.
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
            let end = buffer
                .iter()
                .position(|&byte| byte == b'\n' || byte == b'\r');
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
            "line {number} is over {MAX_LINE} bytes long, which is too long for a ledger"
        )))
    }
}

/// Splits lines into cells. Each line is parsed by itself, so that a stray quote damages no other line.
pub struct CellSplitter {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl CellSplitter {
    fn new(separator: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self {
            parser,
            bytes: Vec::new(),
            ends: Vec::new(),
        }
    }

    pub fn split(&mut self, line: &str) -> Vec<&str> {
        self.bytes.resize(line.len() + 1, 0);
        self.ends.resize(line.len() + 1, 0);
        self.parser.reset();
        let (_, _, written, ended) =
            self.parser
                .read_record(line.as_bytes(), &mut self.bytes, &mut self.ends);
        // Empty input signals the end, which closes the last cell of a line that has no line break.
        let (.., last) =
            self.parser
                .read_record(&[], &mut self.bytes[written..], &mut self.ends[ended..]);

        let mut cells = Vec::with_capacity(ended + last);
        let mut start = 0;
        for &end in &self.ends[..ended + last] {
            let text = str::from_utf8(&self.bytes[start..end]).unwrap_or_default();
            cells.push(text.trim_matches(is_blank));
            start = end;
        }
        cells
    }
}
