//! Listed and constructed solutions, and the tree that they lie in.

use nqueens_search::{Board, Control, construct, solutions, tree_levels};

use crate::{data, naive};

#[test]
fn the_listing_has_the_published_length() {
    for data::Published {
        n, total, unique, ..
    } in data::totals(12)
    {
        let board = Board::full(n).unwrap();
        assert_eq!(solutions(&board).count() as u128, total);
        assert_eq!(solutions(&board).unique().count() as u128, unique);
    }
}

/// Large boards skip dead ends by asking the vector search, which must not change the order.
#[test]
fn large_boards_are_listed_in_the_order_of_plain_backtracking() {
    let blocked = Board::full(19)
        .unwrap()
        .with_blocked(0, 0)
        .unwrap()
        .with_queen(7, 3)
        .unwrap();
    for board in [Board::full(16).unwrap(), Board::full(17).unwrap(), blocked] {
        let first = naive::first(&board, &mut Vec::new());
        assert_eq!(solutions(&board).next(), first);
    }

    for (board, total) in data::row_splits(16..=18) {
        let listed = Vec::from_iter(solutions(&board));
        assert!(listed.len() as u128 == total && listed.is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn every_size_but_2_and_3_has_a_constructed_solution() {
    for n in 1..200 {
        let is_valid = construct(n)
            .map(Vec::from_iter)
            .map(|c| c.len() == n && naive::is_solution(&c));
        assert_eq!(is_valid, (n != 2 && n != 3).then_some(true), "n = {n}");
    }
}

#[test]
fn the_full_boards_tree_is_the_naive_one() {
    for n in 1..=9 {
        let board = Board::full(n).unwrap();
        let expected = naive::levels(&board)
            .iter()
            .map(|level| level.len() as u128)
            .collect();
        assert_eq!(tree_levels(&board, &Control::default()), Ok(expected));
    }
}
