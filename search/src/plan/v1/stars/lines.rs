//! Sets of rows and of columns. A *line* is either: the board is square, so the same sets serve both.

use crate::board::bits;

/// A set of the even lines, or of the odd lines. Bit `i` is line `2 * i + parity`.
pub(crate) type Half = u32;

/// A square is white if its row and column add up to an even number.
pub(crate) const WHITE: usize = 0;
pub(crate) const BLACK: usize = 1;

pub(crate) const EVEN: usize = 0;
pub(crate) const ODD: usize = 1;

/// The rows and the columns that hold one colour's queens, each by parity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Split {
    pub(crate) rows: [Half; 2],
    pub(crate) columns: [Half; 2],
}

/// The lines of an n by n board.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lines {
    pub(crate) n: usize,
}

impl Lines {
    /// How many lines have this parity.
    pub(crate) fn width(self, parity: usize) -> usize {
        (self.n + 1 - parity) / 2
    }

    pub(crate) fn all(self, parity: usize) -> Half {
        (1 << self.width(parity)) - 1
    }

    /// The sets of `size` lines of one parity, in ascending order.
    pub(crate) fn sets(self, parity: usize, size: usize) -> impl Iterator<Item = Half> {
        (0..=self.all(parity)).filter(move |set| set.count_ones() as usize == size)
    }

    /// The lines that a split leaves to the other colour.
    pub(crate) fn complement(self, split: Split) -> Split {
        Split {
            rows: self.other_lines(split.rows),
            columns: self.other_lines(split.columns),
        }
    }

    fn other_lines(self, [even, odd]: [Half; 2]) -> [Half; 2] {
        [self.all(EVEN) ^ even, self.all(ODD) ^ odd]
    }

    /// The sum of the squared distances from the middle of the board, measured in half squares.
    pub(super) fn spread(self, parity: usize, set: Half) -> u64 {
        bits(set)
            .map(|i| (2 * (2 * i + parity)).abs_diff(self.n - 1).pow(2) as u64)
            .sum()
    }

    /// How many of a colour's queens stand on even rows and on odd rows, if `class` white queens
    /// stand on odd columns. The same numbers hold for even columns and odd columns.
    pub(super) fn queens(self, class: usize, colour: usize) -> [usize; 2] {
        if colour == WHITE {
            [class + self.n % 2, class]
        } else {
            [self.width(ODD) - class; 2]
        }
    }

    /// False if some colour has too many queens for each to have diagonals of its own.
    ///
    /// Let a queen be `x` and `y` from the middle of the board. Its diagonals are `x + y` and `x - y`
    /// from the middle, and `(x + y)² + (x - y)² = 2x² + 2y²`. Summed over a colour's queens, the
    /// left side is least on the most central diagonals, and the right side is greatest on the
    /// outermost lines.
    pub(super) fn has_room(self, class: usize) -> bool {
        [WHITE, BLACK].into_iter().all(|colour| {
            let queens = self.queens(class, colour);
            let total = queens[EVEN] + queens[ODD];
            let diagonals = least_diagonal_spread(colour, total)
                + least_diagonal_spread((colour + self.n - 1) % 2, total);
            // Rows and columns give 2 + 2 times the sum of squares, which is the spread in half squares.
            let lines =
                self.greatest_spread(EVEN, queens[EVEN]) + self.greatest_spread(ODD, queens[ODD]);
            diagonals <= lines
        })
    }

    /// The spread of the `count` outermost lines of one parity.
    fn greatest_spread(self, parity: usize, count: usize) -> u64 {
        let mut spreads: Vec<u64> = bits(self.all(parity))
            .map(|i| self.spread(parity, 1 << i))
            .collect();
        spreads.sort_unstable();
        spreads.iter().rev().take(count).sum()
    }
}

/// The sum of the squared distances from the middle of the `count` most central diagonals of one parity.
fn least_diagonal_spread(parity: usize, count: usize) -> u64 {
    let mut sum = 0;
    for k in 0..count {
        // One colour's diagonals lie at 0, ±2, ±4, ... or at ±1, ±3, ...
        let distance = if parity == EVEN {
            k.next_multiple_of(2)
        } else {
            k | 1
        };
        sum += distance.pow(2) as u64;
    }
    sum
}

/// The lowest `width` bits in the opposite order.
pub(crate) fn reversed(set: Half, width: usize) -> Half {
    (u64::from(set.reverse_bits()) >> (32 - width)) as Half
}

/// Both halves as one set, in which bit `i` is line `i`.
pub(crate) fn interleaved(halves: [Half; 2]) -> u32 {
    let steps = [
        (8, 0x00ff_00ff),
        (4, 0x0f0f_0f0f),
        (2, 0x3333_3333),
        (1, 0x5555_5555),
    ];
    let [even, odd] = halves.map(|half| {
        steps
            .iter()
            .fold(half, |set, (by, mask)| (set | set << by) & mask)
    });
    even | odd << 1
}

/// Every subset of two lines.
pub(super) fn pairs(set: Half) -> impl Iterator<Item = Half> {
    bits(set)
        .flat_map(move |high| bits(set & ((1 << high) - 1)).map(move |low| 1 << high | 1 << low))
}
