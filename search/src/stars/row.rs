//! The squares of one row, as the lists see them.

use super::buffer::Square;
use super::subsets::MAX_WIDTH;

/// A row on which to place a queen.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// The rising and the falling diagonal of the first square of its colour. Each later one has the next of both.
    pub(super) first_diagonals: [u32; 2],
    /// For each column of the lists.
    pub(super) squares: [Square; MAX_WIDTH],
    /// The columns of the lists to try.
    pub(super) columns: u16,
}

impl Row {
    /// The lists' columns are these among the board's columns of one parity. All rows of a list must have
    /// squares of one colour, whose diagonals fit 32 bits.
    pub(super) fn new(row: usize, parity: usize, columns: impl Iterator<Item = usize>) -> Self {
        let first_diagonals =
            [(row + parity) / 2, 31 - (row + 32 - parity) / 2].map(|first| first as u32);
        let mut this = Self {
            first_diagonals,
            squares: [Square::default(); MAX_WIDTH],
            columns: 0,
        };
        for (index, column) in columns.enumerate() {
            let diagonals = first_diagonals.map(|first| 1 << first << column);
            this.squares[index] = Square {
                column: 1 << column,
                diagonals,
            };
            this.columns |= 1 << index;
        }
        this
    }
}
