//! The squares that may hold a queen.

use std::fmt;

/// The widest board that can be counted.
pub const MAX_N: usize = 32;

/// An n by n board and the allowed squares of each row. Rows and columns count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Board {
    n: usize,
    rows: [u32; MAX_N],
}

/// A place on a board, counted from 0 at the top left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Square {
    /// The row, from the top.
    pub row: usize,
    /// The column, from the left.
    pub column: usize,
}

/// Why a board cannot be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BoardError {
    /// The size is out of range.
    #[error("n must be from 1 to {MAX_N}, not {0}")]
    Size(usize),
    /// A square lies outside the board.
    #[error("square {row},{column} is off the board: rows and columns run from 0 to {}", n - 1)]
    OffBoard {
        /// The square's row.
        row: usize,
        /// The square's column.
        column: usize,
        /// The board's size.
        n: usize,
    },
    /// A mask of white rows names a row that the board lacks.
    #[error("the white rows {mask:#x} do not fit n = {n}: only bits 0 to {} may be set", n - 1)]
    WhiteRows {
        /// The mask.
        mask: u64,
        /// The board's size.
        n: usize,
    },
}

impl Board {
    /// The board on which every square is allowed.
    pub fn full(n: usize) -> Result<Self, BoardError> {
        if !(1..=MAX_N).contains(&n) {
            return Err(BoardError::Size(n));
        }
        let mut rows = [0; MAX_N];
        rows[..n].fill(u32::MAX >> (MAX_N - n));
        Ok(Self { n, rows })
    }

    /// The board with these allowed squares: bit `c` of `rows[r]` is row `r`, column `c`.
    pub fn from_rows(rows: &[u32]) -> Result<Self, BoardError> {
        let mut board = Self::full(rows.len())?;
        for (row, &allowed) in rows.iter().enumerate() {
            if allowed & !board.rows[row] != 0 {
                return Err(BoardError::OffBoard {
                    row,
                    column: allowed.ilog2() as usize,
                    n: board.n,
                });
            }
            board.rows[row] = allowed;
        }
        Ok(board)
    }

    /// This board with a queen fixed on a square, which is then the only one allowed in its row.
    ///
    /// ```
    /// let board = nqueens_search::Board::full(4)?.with_queen(0, 1)?.with_blocked(3, 0)?;
    /// assert_eq!(board.rows(), [0b0010, 0b1111, 0b1111, 0b1110]);
    /// # Ok::<(), nqueens_search::BoardError>(())
    /// ```
    pub fn with_queen(mut self, row: usize, column: usize) -> Result<Self, BoardError> {
        let square = self.bit(row, column)?;
        self.rows[row] &= square;
        Ok(self)
    }

    /// This board with a square that no queen may stand on. Queens still attack across it.
    pub fn with_blocked(mut self, row: usize, column: usize) -> Result<Self, BoardError> {
        let square = self.bit(row, column)?;
        self.rows[row] &= !square;
        Ok(self)
    }

    /// This board with white squares (row + column even) alone allowed in the rows whose bits are set
    /// in `mask`, and black squares alone in the others.
    pub fn with_white_rows(mut self, mask: u64) -> Result<Self, BoardError> {
        const EVEN_COLUMNS: u32 = 0x5555_5555;
        if mask >> self.n != 0 {
            return Err(BoardError::WhiteRows { mask, n: self.n });
        }
        for row in 0..self.n {
            let white = EVEN_COLUMNS << (row % 2);
            self.rows[row] &= if mask >> row & 1 == 1 { white } else { !white };
        }
        Ok(self)
    }

    /// The square's bit in the mask of its row.
    fn bit(&self, row: usize, column: usize) -> Result<u32, BoardError> {
        if row >= self.n || column >= self.n {
            return Err(BoardError::OffBoard {
                row,
                column,
                n: self.n,
            });
        }
        Ok(1 << column)
    }

    /// The number of rows, of columns and of queens.
    pub fn n(&self) -> usize {
        self.n
    }

    /// The allowed squares, in the form that [`Board::from_rows`] takes.
    pub fn rows(&self) -> &[u32] {
        &self.rows[..self.n]
    }

    /// Whether every square is allowed. Only such a board is counted with symmetry.
    pub fn is_full(&self) -> bool {
        self.rows()
            .iter()
            .all(|row| row.count_ones() as usize == self.n)
    }
}

/// Helpers for the searches. Plan versions depend on their exact results, so they are frozen.
impl Board {
    /// Places the queen of each row that has only one allowed square, and removes the squares that
    /// those queens attack. The solutions stay the same.
    pub(crate) fn without_attacked_squares(mut self) -> Self {
        let mut placed = 0u32;
        while let Some(row) =
            (0..self.n).find(|&row| placed >> row & 1 == 0 && self.rows[row].is_power_of_two())
        {
            self = self.placing(row, self.rows[row].ilog2() as usize);
            placed |= 1 << row;
        }
        self
    }

    /// As [`Board::without_attacked_squares`], and also for each column that has only one allowed
    /// square.
    pub(crate) fn narrowed(mut self) -> Self {
        loop {
            let by_rows = self.without_attacked_squares();
            self = by_rows.transposed().without_attacked_squares().transposed();
            if self == by_rows {
                return self;
            }
        }
    }

    /// This board with a queen on a square, and without the squares that it attacks.
    pub(crate) fn placing(mut self, row: usize, column: usize) -> Self {
        let queen = 1u32 << column;
        for (other, allowed) in self.rows[..self.n].iter_mut().enumerate() {
            let gap = row.abs_diff(other);
            *allowed &= if gap == 0 {
                queen
            } else {
                !(queen | queen << gap | queen >> gap)
            };
        }
        self
    }

    /// The rows with more than one allowed square, from the top, each with its allowed squares.
    pub(crate) fn open_rows(&self) -> impl Iterator<Item = (usize, u32)> + use<> {
        self.rows
            .into_iter()
            .enumerate()
            .filter(|(_, allowed)| allowed.count_ones() > 1)
    }

    /// Whether a row or a column has no allowed square, so that there is no solution.
    pub(crate) fn has_empty_line(&self) -> bool {
        let columns = self.rows().iter().fold(0, |columns, row| columns | row);
        self.rows().contains(&0) || (columns.count_ones() as usize) < self.n
    }

    pub(crate) fn transposed(&self) -> Self {
        let mut rows = [0; MAX_N];
        for (row, &allowed) in self.rows().iter().enumerate() {
            for column in bits(allowed) {
                rows[column] |= 1 << row;
            }
        }
        Self { rows, ..*self }
    }

    pub(crate) fn upside_down(mut self) -> Self {
        self.rows[..self.n].reverse();
        self
    }
}

impl Square {
    /// Whether queens on the two squares attack each other. A queen does not attack itself.
    pub fn attacks(self, other: Self) -> bool {
        let down = self.row.abs_diff(other.row);
        let across = self.column.abs_diff(other.column);
        self != other && (down == 0 || across == 0 || down == across)
    }

    /// The first two of these queens that attack each other.
    pub fn attacking_pair(queens: &[Self]) -> Option<(Self, Self)> {
        for (index, &later) in queens.iter().enumerate() {
            for &earlier in &queens[..index] {
                if earlier.attacks(later) {
                    return Some((earlier, later));
                }
            }
        }
        None
    }
}

/// Writes `row,column`.
impl fmt::Display for Square {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.row, self.column)
    }
}

/// The positions of a mask's set bits, lowest first.
pub(crate) fn bits(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
