//! A piece of a `stars` job, as plain sets of rows and columns.

use super::v1::stars::{self, BLACK, Half, WHITE, interleaved};

/// Every solution whose queens on white squares (row + column even) use exactly the odd columns of the
/// pivot and the even rows of one white member, and whose other queens use exactly the odd rows of one
/// black member. Each counts with the weight that the board's symmetry gives it.
///
/// In each set, bit `i` is row or column `i`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// A set of odd columns.
    pub pivot: u32,
    /// The members of the white star: sets of even rows.
    pub white: Vec<u32>,
    /// The members of the black star: sets of odd rows.
    pub black: Vec<u32>,
}

impl Block {
    /// One public block for each pivot of the plan's block.
    pub(super) fn for_each_pivot(block: stars::Block<'_>) -> impl Iterator<Item = Self> {
        block.pivots.iter().map(move |pivot| Self {
            pivot: odd_lines(pivot),
            white: block.stars[WHITE].members.iter().map(even_lines).collect(),
            black: block.stars[BLACK].members.iter().map(odd_lines).collect(),
        })
    }
}

fn even_lines(&set: &Half) -> u32 {
    interleaved([set, 0])
}

fn odd_lines(&set: &Half) -> u32 {
    interleaved([0, set])
}
