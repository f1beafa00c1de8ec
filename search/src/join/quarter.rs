//! The geometry of a quarter: some rows of one parity, crossed with the columns of one parity.

use crate::board::bits;
use crate::plan::v1::join::QuarterRows;
use crate::plan::v1::join::lines::{Half, half};

/// Stands for a diagonal that misses the quarter.
pub(super) const NO_DIAGONAL: u8 = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Row {
    /// How many rows of the board lie between this one and the quarter's first.
    pub(super) offset: i32,
    pub(super) allowed: Half,
}

/// Some rows of one parity, crossed with the columns of one parity. Rows are stored relative to the
/// first, so a quarter that is moved down the board compares equal, and its list can be reused.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Quarter {
    pub(super) rows: Vec<Row>,
    /// The parity of its columns.
    parity: i32,
    /// The number of its columns.
    pub(super) width: i32,
    /// The number of its diagonals in each direction: at most 31.
    diagonals: i32,
}

impl Quarter {
    /// The squares of `rows` on columns of this parity. `allowed` is the whole board.
    pub(super) fn new(allowed: &[u32], rows: u32, parity: usize) -> Self {
        let rows: Vec<Row> = bits(rows)
            .map(|index| Row {
                offset: index as i32 - rows.trailing_zeros() as i32,
                allowed: half(allowed[index], parity),
            })
            .collect();
        let width = (allowed.len() + 1 - parity) as i32 / 2;
        let diagonals = width + rows.last().map_or(0, |last| last.offset / 2);
        assert!(
            2 * diagonals <= NO_DIAGONAL.into(),
            "both directions must fit a key"
        );
        Self {
            rows,
            parity: parity as i32,
            width,
            diagonals,
        }
    }

    /// The bytes of a key that are in use.
    pub(super) fn key_bytes(&self) -> usize {
        (2 * self.diagonals as usize).div_ceil(8)
    }

    /// The two key bits of a square of this colour, which may belong to the other quarter.
    /// `offset` counts from this quarter's first row, and `x` is a column of the board.
    pub(super) fn diagonals_through(&self, offset: i32, x: i32) -> [u8; 2] {
        let rising = (offset + x - self.parity) / 2;
        let falling = (offset - x + self.parity) / 2 + self.width - 1;
        [
            self.key_bit(rising, 0),
            self.key_bit(falling, self.diagonals),
        ]
    }

    /// The key bit of the `index`-th diagonal of the direction whose bits start at `first`.
    #[inline(always)]
    fn key_bit(&self, index: i32, first: i32) -> u8 {
        if (0..self.diagonals).contains(&index) {
            (first + index) as u8
        } else {
            NO_DIAGONAL
        }
    }

    /// The *key* of a square of this quarter: a bit for each of its two diagonals. A placement's key
    /// is the sum of its squares' keys.
    pub(super) fn key(&self, row: Row, column: usize) -> u64 {
        let down = row.offset / 2;
        let column = column as i32;
        1 << (down + column) | 1 << (self.diagonals + down + self.width - 1 - column)
    }

    /// The columns of a row that lie on the diagonals of `key`. Bits past the width mean nothing.
    pub(super) fn attacked(&self, row: Row, key: u64) -> Half {
        let down = row.offset / 2;
        let falling = (key >> (self.diagonals + down)) as Half;
        (key >> down) as Half | falling.reverse_bits() >> (Half::BITS as i32 - self.width)
    }
}

/// One colour's two quarters.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Shape {
    pub(super) even: Quarter,
    pub(super) odd: Quarter,
    /// How many rows the even quarter starts below the odd one.
    pub(super) gap: i32,
}

impl Shape {
    pub(super) fn new(allowed: &[u32], rows: QuarterRows) -> Self {
        let QuarterRows {
            on_even_columns: even,
            on_odd_columns: odd,
        } = rows;
        let gap = if even == 0 || odd == 0 {
            1
        } else {
            even.trailing_zeros() as i32 - odd.trailing_zeros() as i32
        };
        Self {
            even: Quarter::new(allowed, even, 0),
            odd: Quarter::new(allowed, odd, 1),
            gap,
        }
    }

    /// The diagonals of a square of the even quarter, as bits of the odd quarter's keys.
    pub(super) fn crossing(&self, offset: i32, column: usize) -> [u8; 2] {
        self.odd
            .diagonals_through(offset + self.gap, 2 * column as i32)
    }

    /// The diagonals of a square of the even quarter, as a mask over the odd quarter's keys.
    pub(super) fn crossing_key(&self, offset: i32, column: usize) -> u64 {
        let [rising, falling] = self.crossing(offset, column);
        (1 << rising | 1 << falling) & !(1 << NO_DIAGONAL)
    }

    /// The least [`spread`](crate::plan::v1::join::lines::spread) of columns that can hold this colour's queens.
    ///
    /// Write V(x) for the sum, over the k queens, of the squared distance of x from its mean. Then
    /// V(r + c) + V(r - c) = 2 V(r) + 2 V(c). The queens' values of r + c differ and have one parity, so
    /// V(r + c) is at least that of k numbers two apart, k (k² - 1) / 3. The same holds for r - c. So
    ///
    /// ```text
    ///   V(c) >= k (k² - 1) / 3 - V(r),   where V(r) = Σ r² - (Σ r)² / k.
    /// ```
    ///
    /// A spread is at least 4 V(c): it counts in half squares, and from the board's middle, not the mean.
    pub(super) fn least_spread(&self) -> i64 {
        let even = self.even.rows.iter().map(|row| row.offset + self.gap);
        let rows = even
            .chain(self.odd.rows.iter().map(|row| row.offset))
            .map(i64::from);
        let (k, sum, squares) = rows.fold((0, 0, 0), |(k, sum, squares), row| {
            (k + 1, sum + row, squares + row * row)
        });
        (4 * k * k * (k * k - 1) - 12 * (k * squares - sum * sum)) / (3 * k).max(1)
    }
}
