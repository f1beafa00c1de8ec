//! A checker that shares nothing with the crate: it compares every pair of queens.

use nqueens_search::Board;

/// Whether the last queen is safe from those above it.
fn last_is_safe(columns: &[usize]) -> bool {
    let (last, above) = columns.split_last().unwrap();
    above
        .iter()
        .enumerate()
        .all(|(row, column)| ![0, above.len() - row].contains(&column.abs_diff(*last)))
}

pub fn is_solution(columns: &[usize]) -> bool {
    (1..=columns.len())
        .all(|rows| columns[rows - 1] < columns.len() && last_is_safe(&columns[..rows]))
}

/// For each number of rows from 0 to n, the ways to fill them, in backtracking order.
pub fn levels(board: &Board) -> Vec<Vec<Vec<usize>>> {
    let mut levels = vec![vec![vec![]]];
    for allowed in board.rows() {
        let columns = (0..board.n()).filter(|column| allowed >> column & 1 == 1);
        let longer = |above: &Vec<usize>| {
            columns
                .clone()
                .map(|c| [above, &[c][..]].concat())
                .collect::<Vec<_>>()
        };
        levels.push(
            levels
                .last()
                .unwrap()
                .iter()
                .flat_map(longer)
                .filter(|c| last_is_safe(c))
                .collect(),
        );
    }
    levels
}

pub fn solutions(board: &Board) -> Vec<Vec<usize>> {
    levels(board).pop().unwrap()
}

/// The first solution that begins with these rows.
pub fn first(board: &Board, above: &mut Vec<usize>) -> Option<Vec<usize>> {
    let Some(allowed) = board.rows().get(above.len()) else {
        return Some(above.clone());
    };
    (0..board.n())
        .filter(|column| allowed >> column & 1 == 1)
        .find_map(|column| {
            above.push(column);
            let found = if last_is_safe(above) {
                first(board, above)
            } else {
                None
            };
            above.pop();
            found
        })
}

/// The solution under each of the eight symmetries.
pub fn images(solution: &[usize]) -> Vec<Vec<usize>> {
    let n = solution.len();
    let turn = |columns: &Vec<usize>| {
        Some(
            (0..n)
                .map(|row| n - 1 - columns.iter().position(|&column| column == row).unwrap())
                .collect(),
        )
    };
    let turns = std::iter::successors(Some(solution.to_vec()), turn).take(4);
    turns
        .flat_map(|turned| [turned.iter().rev().copied().collect(), turned])
        .collect()
}
