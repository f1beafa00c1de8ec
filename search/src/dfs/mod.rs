//! The depth-first method: a bitmask search, row by row, with many boards to a vector.
//!
//! A board is the columns that are still open and the squares that its queens attack along the two
//! diagonals. Going down a row shifts the diagonals by one.
//!
//! ```text
//!     . Q . . . . . .     two queens are placed
//!     . . . . Q . . .
//!     . | . X | \ . .     the next row: columns 0, 2, 6 and 7 are left to try
//!     . | / . X . \ .     each row ahead must keep a free square,
//!     . X . . | \ . \     and near the end each open column must too
//! ```
//!
//! The [plan](crate::plan::v1::dfs) turns a job into a few boards with some queens placed.
//!
//! - [`search`] counts such a board, in batches and without a branch for each board.
//! - [`simd`] holds what `search` needs of each instruction set.

mod search;
mod simd;

use std::ops::Range;

pub(crate) use self::search::{Goal, Search};
use crate::plan::v1::dfs::{Prefixes, tightest_side_up};
use crate::{Board, Control, Kernel, Method, Stopped};

/// The solutions that a range of prefix numbers stands for.
pub(crate) fn count(
    kernel: Kernel,
    prefixes: &Prefixes,
    range: Range<u64>,
    control: &Control,
) -> Result<u128, Stopped> {
    let mut search = Search::new(kernel, Goal::AllSolutions, control);
    let mut total = 0;
    prefixes.for_each_board(range, |board, weight| {
        total += u128::from(weight) * search.count(board)?;
        Ok(())
    })?;
    Ok(total)
}

/// Whether the board has a solution. The search ends soon after it finds the first.
pub(crate) fn has_solution(board: Board) -> bool {
    let board = tightest_side_up(board.narrowed());
    let control = Control::default();
    let mut search = Search::new(Kernel::best_for(Method::Dfs), Goal::AnySolution, &control);
    search.count(&board) != Ok(0)
}
