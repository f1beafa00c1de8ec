//! Which row sets pnqueens counts, and what each stands for.
//!
//! A *row set* has bit r set if the queen of row r is on a white square. Symmetries of the board
//! carry one row set's solutions to another's, so only the least of each orbit is counted.

const EVEN_ROWS: u32 = 0x5555_5555;

/// How many row sets this one stands for, or `None` if it is not counted.
pub fn weight(n: usize, white_rows: u32) -> Option<u32> {
    let all_rows = u32::MAX >> (32 - n);
    // A queen is in an even column if it is white in an even row, or black in an odd one.
    let in_even_columns = !(white_rows ^ EVEN_ROWS) & all_rows;
    if white_rows > all_rows || in_even_columns.count_ones() as usize != n.div_ceil(2) {
        return None;
    }
    // A half turn reverses the rows. A mirror swaps the colours of an even board, and keeps those of an odd one.
    let turned = white_rows.reverse_bits() >> (32 - n);
    let swap = if n.is_multiple_of(2) { all_rows } else { 0 };
    let images = [white_rows, turned, white_rows ^ swap, turned ^ swap];
    let unchanged = images.iter().filter(|&&image| image == white_rows).count() as u32;
    images
        .iter()
        .all(|&image| image >= white_rows)
        .then(|| 4 / unchanged)
}

/// The sum of all weights: the ways to choose the rows whose queens are in even columns.
pub fn all_weights(n: usize) -> u64 {
    (0..n as u64 / 2).fold(1, |ways, chosen| ways * (n as u64 - chosen) / (chosen + 1))
}

/// The row sets that pnqueens counts, in ascending order.
pub fn counted(n: usize) -> impl Iterator<Item = u32> {
    (0..=u32::MAX >> (32 - n)).filter(move |&white_rows| weight(n, white_rows).is_some())
}

#[cfg(test)]
mod tests {
    use nqueens_search::{Board, solutions};

    use super::*;

    #[test]
    fn the_weighted_row_sets_hold_each_solution_once() {
        for n in 1..=10 {
            let full = Board::full(n).unwrap();
            let mut weights = 0;
            let mut total = 0;
            for white_rows in counted(n) {
                let weight = weight(n, white_rows).unwrap();
                let board = full.with_white_rows(white_rows.into()).unwrap();
                weights += u64::from(weight);
                total += solutions(&board).count() * weight as usize;
            }

            assert_eq!(weights, all_weights(n), "n = {n}");
            assert_eq!(total, solutions(&full).count(), "n = {n}");
        }
    }

    #[test]
    fn the_largest_board_has_weights_too() {
        assert_eq!(
            [0, 0x0000_ffff, 0x0003_fffc, 1].map(|rows| weight(32, rows)),
            [Some(2), Some(2), Some(4), None]
        );
        assert_eq!(all_weights(32), 601_080_390);
    }
}
