//! The result of reading a board file, in any format.

use nqueens_search::Square;

/// The queens and blocked squares that a file shows.
#[derive(Debug, Default, PartialEq)]
pub struct Position {
    pub n: usize,
    pub queens: Vec<Square>,
    pub blocked: Vec<Square>,
    /// Whether blank spreadsheet cells were counted as squares, which makes the size less certain.
    pub has_blank_cells: bool,
    /// What the reader took the file's numbers to mean, if the user should be told.
    pub note: Option<&'static str>,
}
