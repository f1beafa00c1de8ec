//! Says in a few words how a board differs from the full one, so that two runs of one size can be told apart.

use nqueens_search::{Board, Square};
use sha2::{Digest, Sha256};

/// More squares of one kind than this are only counted.
const MOST_LISTED: usize = 3;

/// `None` for the full board.
pub fn of(board: &Board) -> Option<String> {
    let (n, rows) = (board.n(), board.rows());
    let full = Board::full(n).ok().filter(|full| full != board)?;
    let allows = |square: &Square| rows[square.row] >> square.column & 1 == 1;

    let white_rows = (0..n)
        .filter(|&row| {
            allows(&Square {
                row,
                column: row % 2,
            })
        })
        .map(|row| 1 << row)
        .sum();
    if full.with_white_rows(white_rows).as_ref() == Ok(board) {
        return Some(format!("white rows {white_rows:#x}"));
    }
    let has_queen = |square: &Square| rows[square.row].is_power_of_two();
    let squares = (0..n).flat_map(|row| (0..n).map(move |column| Square { row, column }));
    let queens: Vec<Square> = squares
        .clone()
        .filter(|square| has_queen(square) && allows(square))
        .collect();
    let blocked: Vec<Square> = squares
        .filter(|square| !has_queen(square) && !allows(square))
        .collect();
    let mut parts = Vec::from_iter(
        [list(&queens, "queen"), list(&blocked, "block")]
            .into_iter()
            .flatten(),
    );
    if queens.len().max(blocked.len()) > MOST_LISTED {
        let hash = Sha256::digest(Vec::from_iter(
            rows.iter().flat_map(|row| row.to_le_bytes()),
        ));
        parts.push(format!("board {hash:.6x}"));
    }
    Some(parts.join("; "))
}

fn list(squares: &[Square], noun: &str) -> Option<String> {
    let places = || Vec::from_iter(squares.iter().map(Square::to_string)).join(" ");
    match squares.len() {
        0 => None,
        1 => Some(format!("{noun} on {}", places())),
        2..=MOST_LISTED => Some(format!("{noun}s on {}", places())),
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
        let [one, other] =
            [more.with_blocked(4, 4)?, more.with_blocked(4, 5)?].map(|board| of(&board).unwrap());
        assert!(
            one.starts_with("queen on 0,3; 4 blocks; board ") && one != other,
            "{one} and {other}"
        );
        Ok(())
    }
}
