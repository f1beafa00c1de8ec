//! Random boards: every method, every kernel and the listing against the naive checker.

use std::collections::HashSet;

use nqueens_search::{
    Board, BoardError, Control, Method, Square, construct, count, solutions, tree_levels,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;

use crate::{naive, total_on_every_kernel};

/// Up to n = 10, with a few queens, some blocked squares, and sometimes white rows.
fn small_board() -> impl Strategy<Value = Board> {
    (1..=10usize).prop_flat_map(|n| {
        let queens = vec((0..n, 0..n), 0..=n / 4);
        let blocked = vec((0..n, 0..n), 0..=2 * n);
        let white_rows = proptest::option::weighted(0.15, 0..1u64 << n);
        (queens, blocked, white_rows).prop_map(move |(queens, blocked, white_rows)| {
            let mut board = Board::full(n).unwrap();
            for (row, column) in queens {
                board = board.with_queen(row, column).unwrap();
            }
            for (row, column) in blocked {
                board = board.with_blocked(row, column).unwrap();
            }
            white_rows.map_or(board, |mask| board.with_white_rows(mask).unwrap())
        })
    })
}

/// A solution with some queens lifted. Their rows allow the squares that no other queen attacks.
fn nearly_full_board(sizes: impl Strategy<Value = usize>) -> impl Strategy<Value = Board> {
    let choices = sizes.prop_flat_map(|n| {
        (
            Just(n),
            0..8usize,
            subsequence(Vec::from_iter(0..n), 0..=11),
        )
    });
    (choices, vec((0..32usize, 0..32usize), 0..3)).prop_map(|((n, symmetry, lifted), blocked)| {
        let solution = naive::images(&Vec::from_iter(construct(n).unwrap())).swap_remove(symmetry);
        let kept: Vec<Square> = (0..n)
            .filter(|row| !lifted.contains(row))
            .map(|row| Square {
                row,
                column: solution[row],
            })
            .collect();

        let rows: Vec<u32> = (0..n)
            .map(|row| unattacked_squares(&kept, row, n))
            .collect();
        let mut board = Board::from_rows(&rows).unwrap();
        for (row, column) in blocked {
            board = board.with_blocked(row % n, column % n).unwrap();
        }
        board
    })
}

/// The squares of a row that none of the queens attacks.
fn unattacked_squares(queens: &[Square], row: usize, n: usize) -> u32 {
    (0..n)
        .filter(|&column| {
            !queens
                .iter()
                .any(|queen| queen.attacks(Square { row, column }))
        })
        .map(|column| 1 << column)
        .sum()
}

fn agrees_with_the_naive_checker(board: Board, jobs: u64) {
    let expected = naive::solutions(&board);
    assert_eq!(Vec::from_iter(solutions(&board)), expected);
    assert_eq!(count(&board), expected.len() as u128);
    for &method in Method::ALL {
        assert_eq!(
            total_on_every_kernel(board, method, jobs),
            expected.len() as u128,
            "{method}"
        );
    }

    let mut seen = HashSet::new();
    let firsts = expected
        .into_iter()
        .filter(|solution| seen.insert(naive::images(solution).into_iter().min()));
    assert!(solutions(&board).unique().eq(firsts));
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn small_boards(board in small_board(), jobs in 1..40u64) {
        agrees_with_the_naive_checker(board, jobs);
        let levels = naive::levels(&board).iter().map(|level| level.len() as u128).collect();
        assert_eq!(tree_levels(&board, &Control::default()), Ok(levels));
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn nearly_full_boards(board in nearly_full_board(11..=28usize), jobs in 1..40u64) {
        agrees_with_the_naive_checker(board, jobs);
    }

    #[test]
    fn nearly_full_boards_of_the_largest_sizes(board in nearly_full_board(29..=32usize), jobs in 1..40u64) {
        agrees_with_the_naive_checker(board, jobs);
    }
}

/// A board with the first queens of every other row of a solution.
fn with_queens(n: usize, queens: usize) -> Board {
    let mut board = Board::full(n).unwrap();
    for (row, column) in construct(n).unwrap().enumerate().step_by(2).take(queens) {
        board = board.with_queen(row, column).unwrap();
    }
    board
}

#[test]
fn the_method_that_is_many_times_quicker_is_chosen() {
    for (n, queens, method) in [
        (20, 0, Method::Join),
        (22, 1, Method::Join),
        (24, 6, Method::Dfs),
        (32, 16, Method::Dfs),
    ] {
        assert_eq!(
            Method::best_for(&with_queens(n, queens)),
            method,
            "n = {n} with {queens} queens"
        );
    }

    assert_eq!(
        Method::best_for(&with_queens(26, 0).with_white_rows(0x1e1_f88d).unwrap()),
        Method::Join
    );
}

#[test]
fn squares_and_white_rows_off_the_board_are_refused() {
    let board = Board::full(8).unwrap();
    assert_eq!(
        board.with_queen(8, 0),
        Err(BoardError::OffBoard {
            row: 8,
            column: 0,
            n: 8
        })
    );
    assert_eq!(
        board.with_blocked(0, 99),
        Err(BoardError::OffBoard {
            row: 0,
            column: 99,
            n: 8
        })
    );
    assert_eq!(
        board.with_white_rows(0x100),
        Err(BoardError::WhiteRows { mask: 0x100, n: 8 })
    );
    assert!(
        Board::full(32)
            .unwrap()
            .with_white_rows(0xffff_ffff)
            .is_ok()
    );
}

#[test]
fn the_widest_board_with_a_blocked_line_is_answered_without_a_search() {
    for (row_step, column_step) in [(0usize, 1usize), (1, 0)] {
        let mut board = Board::full(32).unwrap();
        for i in 0..32 {
            board = board
                .with_blocked(31 - i * row_step, 31 - i * column_step)
                .unwrap();
        }
        assert_eq!(solutions(&board).next(), None);
        assert_eq!(count(&board), 0);
    }
}
