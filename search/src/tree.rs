//! The size of the plain backtracking tree.

use crate::dfs::{Goal, Search};
use crate::{Board, Control, Kernel, Method, Stopped};

/// The nodes at each depth from 0 to n: the ways to fill that many rows from the top with queens
/// that do not attack each other.
///
/// ```
/// use nqueens_search::{Board, Control, tree_levels};
///
/// assert_eq!(tree_levels(&Board::full(4)?, &Control::default())?, [1, 4, 6, 4, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn tree_levels(board: &Board, control: &Control) -> Result<Vec<u128>, Stopped> {
    let n = board.n();
    let mut rows: Vec<(usize, u32)> = board.rows().iter().copied().enumerate().collect();
    // On the full board, the right half of the first row mirrors the left.
    let left_half = (1 << (n / 2)) - 1;
    let middle = (n as u32 % 2) << (n / 2);
    let parts = if board.is_full() {
        [(left_half, 2), (middle, 1)]
    } else {
        [(rows[0].1, 1), (0, 0)]
    };

    let mut search = Search::new(Kernel::best_for(Method::Dfs), Goal::AllNodes, control);
    let mut levels = vec![0; n + 1];
    levels[0] = 1;
    for (first_row, weight) in parts {
        rows[0].1 = first_row;
        for (level, tries) in levels[1..]
            .iter_mut()
            .zip(search.tries(&rows, u32::MAX >> (32 - n))?)
        {
            *level += weight * tries;
        }
    }
    Ok(levels)
}
