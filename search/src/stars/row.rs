//! The squares of one row, as the lists see them.

use super::buffer::Square;
use super::subsets::MAX_WIDTH;

/// A row on which to place a queen.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// The numbers of the rising and the falling diagonal through the row's first square of this
    /// colour. Each later square of the colour adds 1 to both.
    pub(super) first_diagonals: [u32; 2],
    /// The row's square in each column, by the column's index in the lists' sets.
    pub(super) squares: [Square; MAX_WIDTH],
    /// The indices of `squares` that may take the queen.
    pub(super) columns: u16,
}

impl Row {
    /// The board's `row`, on these `columns` of one `parity`. The lists number the columns from 0, in the
    /// order given. All rows of a list must have squares of one colour, whose diagonals fit 32 bits.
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
                column: column as u8,
                diagonals,
            };
            this.columns |= 1 << index;
        }
        this
    }
}
