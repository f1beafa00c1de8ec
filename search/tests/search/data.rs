//! The published counts in `tests/data`.

use std::ops::RangeInclusive;

use nqueens_search::Board;

/// The fields of each line under the comments and the header.
fn table(text: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .skip(1)
        .map(|line| line.split('\t').collect())
}

pub struct Published {
    pub n: usize,
    pub total: u128,
    pub unique: u128,
    pub half_turn: u128,
    pub quarter_turn: u128,
}

/// The counts of the full boards from 1 to `max_n`.
pub fn totals(max_n: usize) -> Vec<Published> {
    let lines = table(include_str!("../data/totals.tsv"))
        .take(max_n)
        .map(|fields| {
            let [n, total, unique, half_turn, quarter_turn] =
                [0, 1, 2, 3, 4].map(|i| fields[i].parse().unwrap());
            Published {
                n: n as usize,
                total,
                unique,
                half_turn,
                quarter_turn,
            }
        });
    let lines: Vec<_> = lines.collect();
    assert_eq!(lines.len(), max_n);
    lines
}

/// The boards of `row-splits.tsv` with these sizes, each with its total.
pub fn row_splits(sizes: RangeInclusive<usize>) -> Vec<(Board, u128)> {
    let lines = table(include_str!("../data/row-splits.tsv")).map(|fields| {
        let mask = u64::from_str_radix(fields[1].trim_start_matches("0x"), 16).unwrap();
        let board = Board::full(fields[0].parse().unwrap())
            .unwrap()
            .with_white_rows(mask)
            .unwrap();
        (board, fields[2].parse().unwrap())
    });
    let lines: Vec<_> = lines
        .filter(|(board, _)| sizes.contains(&board.n()))
        .collect();
    assert!(!lines.is_empty());
    lines
}
