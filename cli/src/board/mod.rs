//! The options that describe a board: N, a file, queens, blocked squares and white rows.
//!
//! `reader` parses a board file, and [`format`](mod@format) writes solutions.

pub mod format;
mod reader;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;
use nqueens_search::{Board, MAX_N, Square};

use self::format::Marks;
use self::reader::{Legend, Position};
use crate::term::{exit, logging};

/// The size limit of a board file. Even the widest board takes only a few kilobytes.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// N and the board's options.
#[derive(clap::Args, Clone)]
pub struct BoardArgs {
    /// The board's size, from 1 to 32. Optional with --board.
    #[arg(value_parser = parse_n, allow_negative_numbers = true)]
    n: Option<usize>,
    #[command(flatten)]
    options: BoardOptions,
}

/// The options that restrict the full board. Rows and columns count from 0.
#[derive(clap::Args, Clone)]
pub struct BoardOptions {
    /// Read queens and blocked squares from a file, or - for stdin: a row a line, with Q a queen, x blocked and . empty.
    /// Spreadsheets, JSON, lists of columns and CSPLib files work too.
    #[arg(long, value_name = "FILE", help_heading = "Board")]
    board: Option<PathBuf>,
    #[command(flatten)]
    legend: Legend,
    /// Fix a queen on this square. Rows and columns count from 0. May be repeated.
    #[arg(long, value_name = "ROW,COL", value_parser = parse_square, help_heading = "Board")]
    #[arg(allow_hyphen_values = true)]
    queen: Vec<Square>,
    /// Allow no queen on this square, counted from 0. Queens still attack across it. May be repeated.
    #[arg(long, value_name = "ROW,COL", value_parser = parse_square, help_heading = "Board")]
    #[arg(allow_hyphen_values = true)]
    block: Vec<Square>,
    /// Put the queens of exactly these rows on white squares (row + column even). The mask is in hex, with or without 0x; bit r is row r.
    #[arg(long, value_name = "MASK", value_parser = parse_mask, help_heading = "Board")]
    white_rows: Option<u64>,
}

/// A board, and the squares that the user marked on it, which pictures show.
pub struct MarkedBoard {
    pub board: Board,
    pub marks: Marks,
}

impl BoardArgs {
    /// The board. This may read stdin and print a note, so call it once.
    pub fn board(&self) -> anyhow::Result<Board> {
        self.optional()?.ok_or_else(missing_n)
    }

    /// Like [`board`](Self::board), with the marked squares.
    pub fn marked(&self) -> anyhow::Result<MarkedBoard> {
        self.options.marked(self.n)?.ok_or_else(missing_n)
    }

    /// The board, or `None` if neither N nor a board option is given.
    pub fn optional(&self) -> anyhow::Result<Option<Board>> {
        self.options.board(self.n)
    }
}

impl BoardOptions {
    /// Whether any of the options is there.
    pub fn is_given(&self) -> bool {
        self.has_file()
            || !self.queen.is_empty()
            || !self.block.is_empty()
            || self.white_rows.is_some()
    }

    /// The board's file, where `-` is stdin.
    pub fn file(&self) -> Option<&Path> {
        self.board.as_deref()
    }

    /// Whether the board's size can come from a file.
    pub fn has_file(&self) -> bool {
        self.board.is_some()
    }

    /// The board of size `n`, or of the file's size. `None` if there is no `n` and no option.
    /// This may read stdin and print a note, so call it once.
    pub fn board(&self, n: Option<usize>) -> anyhow::Result<Option<Board>> {
        Ok(self.marked(n)?.map(|marked| marked.board))
    }

    /// Like [`board`](Self::board), with the marked squares.
    pub fn marked(&self, n: Option<usize>) -> anyhow::Result<Option<MarkedBoard>> {
        let mut position = match (&self.board, n) {
            (Some(path), _) => read_file(path, self.legend)?,
            (None, Some(n)) => Position {
                n,
                ..Position::default()
            },
            (None, None) if self.is_given() => return Err(missing_n()),
            (None, None) => return Ok(None),
        };

        if let Some(n) = n.filter(|&n| n != position.n) {
            let rows = position.n;
            return Err(exit::usage(format!(
                "N is {n} but the board file has {rows} rows: leave N out"
            )));
        }
        if position.has_blank_cells && n.is_none() {
            // Spreadsheets silently drop blank rows and columns at the edge, so say which size was read.
            logging::note(format!(
                "with its blank cells, the board is {0} by {0}",
                position.n
            ));
        }
        if let Some(note) = position.note {
            logging::warn(note);
        }

        position.queens.extend(&self.queen);
        position.blocked.extend(&self.block);
        let board = self.narrow(&position).map_err(exit::usage)?;
        note_clash(&position);
        Ok(Some(MarkedBoard {
            board,
            marks: Marks::new(position.queens, position.blocked),
        }))
    }

    fn narrow(&self, position: &Position) -> Result<Board, nqueens_search::BoardError> {
        let mut board = Board::full(position.n)?;
        for queen in &position.queens {
            board = board.with_queen(queen.row, queen.column)?;
        }
        for square in &position.blocked {
            board = board.with_blocked(square.row, square.column)?;
        }
        self.white_rows
            .map_or(Ok(board), |mask| board.with_white_rows(mask))
    }
}

/// Reads the size of a board that can be counted.
pub fn parse_n(text: &str) -> Result<usize, String> {
    let n = text.trim().parse().ok().filter(|n| (1..=MAX_N).contains(n));
    n.ok_or_else(|| format!("n must be a whole number from 1 to {MAX_N}"))
}

fn parse_square(text: &str) -> Result<Square, &'static str> {
    let square = text.split_once(',').and_then(|(row, column)| {
        Some(Square {
            row: row.trim().parse().ok()?,
            column: column.trim().parse().ok()?,
        })
    });
    square.ok_or("write the row and the column as whole numbers from 0, such as 0,3")
}

fn parse_mask(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let mask = u64::from_str_radix(text.strip_prefix("0x").unwrap_or(&text), 16);
    mask.or(Err(
        "write the mask in hex with one bit for each row, such as 879 or 0x879",
    ))
}

/// The error for arguments that give no size.
pub fn missing_n() -> anyhow::Error {
    exit::usage(format!(
        "the board's size is missing: give N, from 1 to {MAX_N}, or --board FILE"
    ))
}

/// Tells the user if the given queens attack each other or stand on a blocked square.
fn note_clash(position: &Position) {
    if let Some((first, second)) = Square::attacking_pair(&position.queens) {
        logging::note(format!(
            "the queens on {first} and {second} attack each other"
        ));
    } else if let Some(queen) = position
        .queens
        .iter()
        .find(|queen| position.blocked.contains(queen))
    {
        logging::note(format!("the queen on {queen} stands on a blocked square"));
    }
}

fn read_file(path: &Path, legend: Legend) -> anyhow::Result<Position> {
    if let Some(mark) = legend.repeated_mark() {
        return Err(exit::usage(format!(
            "two options name the mark {mark:?}: it can mean only one thing"
        )));
    }

    let from_stdin = path == Path::new("-");
    let name = if from_stdin {
        "stdin".into()
    } else {
        path.to_string_lossy()
    };
    let bytes = if from_stdin {
        read_limited(io::stdin())
    } else {
        File::open(path).and_then(read_limited)
    };
    let bytes = bytes.with_context(|| format!("cannot read the board file {name}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(exit::usage(format!(
            "{name} is over 1 MiB: a board file holds one board"
        )));
    }

    // A byte-order mark makes this decode UTF-16 too.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    reader::read(&text, legend).map_err(|error| exit::usage(format!("{name}: {error}")))
}

/// Reads up to one byte more than `MAX_FILE_BYTES`, so that the caller can tell if there are too many.
fn read_limited(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
