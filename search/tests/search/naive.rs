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
    let mut levels: Vec<Vec<Vec<usize>>> = vec![vec![vec![]]];
    for allowed in board.rows() {
        let columns = (0..board.n()).filter(|column| allowed >> column & 1 == 1);
        let mut level = Vec::new();
        for above in levels.last().unwrap() {
            for column in columns.clone() {
                let longer = [&above[..], &[column]].concat();
                if last_is_safe(&longer) {
                    level.push(longer);
                }
            }
        }
        levels.push(level);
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
    for column in (0..board.n()).filter(|column| allowed >> column & 1 == 1) {
        above.push(column);
        let found = if last_is_safe(above) {
            first(board, above)
        } else {
            None
        };
        above.pop();
        if found.is_some() {
            return found;
        }
    }
    None
}

/// The solution under each of the eight symmetries.
pub fn images(solution: &[usize]) -> Vec<Vec<usize>> {
    let mut images = Vec::new();
    let mut turned = solution.to_vec();
    for _ in 0..4 {
        images.push(turned.iter().rev().copied().collect());
        images.push(turned.clone());
        turned = quarter_turn(&turned);
    }
    images
}

fn quarter_turn(columns: &[usize]) -> Vec<usize> {
    let n = columns.len();
    (0..n)
        .map(|row| n - 1 - columns.iter().position(|&column| column == row).unwrap())
        .collect()
}
