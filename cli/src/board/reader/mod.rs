//! Reads a board from text. [`read`] tells the shapes apart, and each shape has a module of its own.
//!
//! Text is passed around as [`Piece`]s, which know their place in the file for the sake of errors.

mod columns;
mod drawing;
mod essence;
mod json;
mod piece;
mod sheet;
mod squares;

use nqueens_search::Square;

use self::piece::{Piece, ReadError};
pub use self::squares::Legend;

/// The queens and blocked squares that a file shows.
#[derive(Debug, Default, PartialEq)]
pub struct Position {
    pub n: usize,
    pub queens: Vec<Square>,
    pub blocked: Vec<Square>,
    /// Whether the size rests on cells with nothing in them.
    pub has_blank_cells: bool,
}

pub fn read(text: &str, legend: Legend) -> Result<Position, ReadError> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let file = Piece::whole(&text);
    let mut lines: Vec<Piece> = text.lines().map(|line| file.part(line)).collect();
    lines.retain(|line| !line.text.starts_with("```") && !drawing::is_frame(line, legend));
    // Only a sheet has a use for lines that hold nothing but separators.
    let written: Vec<Piece> = lines.iter().copied().filter(|line| line.width() > 0).collect();
    columns::read_svg(file)
        .or_else(|| essence::read(&text))
        .or_else(|| json::read(&written, legend))
        .or_else(|| columns::read_line(&written, legend))
        .or_else(|| sheet::read(&lines, legend))
        .or_else(|| drawing::read(&written, legend))
        .unwrap_or_else(|| Err(file.error("there is no board: write one row a line, such as .Q..")))
}

#[cfg(test)]
mod tests;
