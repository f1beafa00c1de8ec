//! Says in a few words how a board differs from the full one, so that two runs of one size can be told apart.

use nqueens_search::{Board, Square};
use sha2::{Digest, Sha256};

/// The most queens, or blocked squares, that are listed. Beyond that the summary gives their number.
const MOST_LISTED: usize = 3;

/// A summary such as "queen on 0,3; blocks on 1,1 2,5", or `None` for the full board.
pub fn of(board: &Board) -> Option<String> {
    let n = board.n();
    let rows = board.rows();
    let full = Board::full(n).ok().filter(|full| full != board)?;

    // Guess the `--white-rows` mask from one square of each row, and see whether it gives this board.
    let white_rows = (0..n)
        .filter(|&row| allows(board, row, row % 2))
        .map(|row| 1 << row)
        .sum();
    if full.with_white_rows(white_rows).as_ref() == Ok(board) {
        return Some(format!("white rows {white_rows:#x}"));
    }

    let mut queens = Vec::new();
    let mut blocked = Vec::new();
    for (row, allowed) in rows.iter().enumerate().take(n) {
        // A row with only one allowed square has its queen there.
        let has_queen = allowed.is_power_of_two();
        for column in 0..n {
            let is_allowed = allows(board, row, column);
            if has_queen && is_allowed {
                queens.push(Square { row, column });
            } else if !has_queen && !is_allowed {
                blocked.push(Square { row, column });
            }
        }
    }

    let mut parts = Vec::new();
    parts.extend(list(&queens, "queen"));
    parts.extend(list(&blocked, "block"));
    // Numbers of squares alone would not tell two boards apart.
    if queens.len().max(blocked.len()) > MOST_LISTED {
        let bytes = Vec::from_iter(rows.iter().flat_map(|row| row.to_le_bytes()));
        let hash = Sha256::digest(bytes);
        parts.push(format!("board {hash:.6x}"));
    }
    Some(parts.join("; "))
}

fn allows(board: &Board, row: usize, column: usize) -> bool {
    (board.rows()[row] >> column) & 1 == 1
}

fn list(squares: &[Square], noun: &str) -> Option<String> {
    let places = Vec::from_iter(squares.iter().map(Square::to_string)).join(" ");
    match squares.len() {
        0 => None,
        1 => Some(format!("{noun} on {places}")),
        2..=MOST_LISTED => Some(format!("{noun}s on {places}")),
        count => Some(format!("{count} {noun}s")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boards_of_one_size_are_told_apart() -> Result<(), nqueens_search::BoardError> {
        let full = Board::full(12)?;
        assert_eq!(of(&full), None);
        assert_eq!(
            of(&full.with_white_rows(0x879)?).unwrap(),
            "white rows 0x879"
        );
        let few = full
            .with_queen(0, 3)?
            .with_blocked(1, 1)?
            .with_blocked(2, 5)?;
        assert_eq!(of(&few).unwrap(), "queen on 0,3; blocks on 1,1 2,5");
        let more = few.with_blocked(3, 3)?;
        let one = of(&more.with_blocked(4, 4)?).unwrap();
        let other = of(&more.with_blocked(4, 5)?).unwrap();
        assert!(
            one.starts_with("queen on 0,3; 4 blocks; board ") && one != other,
            "{one} and {other}"
        );
        Ok(())
    }
}
