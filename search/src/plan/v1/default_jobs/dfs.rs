//! The default job count of `dfs`. The size of the search is guessed by Knuth's method: walk down at
//! random, and take each board on the way to stand for as many as the product of the choices above it.

use crate::Board;
use crate::board::bits;
use crate::plan::v1::dfs::Prefixes;
use crate::plan::v1::shuffle::mix;

const ENOUGH_JOBS: f64 = 4096.0;
const SAMPLED_ROOTS: usize = 32;
/// The random walks, which the sampled roots share equally.
const WALKS: usize = 256;

// Nanoseconds.
const SHORTEST_JOB: f64 = 10e6;
const LONGEST_JOB: f64 = 60e9;
const PER_TRY: f64 = 1.1;

pub(crate) fn jobs(prefixes: &Prefixes) -> u64 {
    let time = nanoseconds(prefixes);
    let short_jobs = ENOUGH_JOBS.min(time / SHORTEST_JOB);
    short_jobs.max(time / LONGEST_JOB) as u64
}

/// The whole count's time, from a sample of its roots.
pub(crate) fn nanoseconds(prefixes: &Prefixes) -> f64 {
    let samples = prefixes.roots().min(SAMPLED_ROOTS);
    let mut total = 0.0;
    for seed in 0..samples as u64 {
        let (root, numbers) = prefixes.root_with(mix(seed + 1) % prefixes.len());
        let share = numbers as f64 / prefixes.len() as f64;
        total += mean_tries(&root, WALKS / samples, seed) * PER_TRY / share;
    }
    total / samples as f64
}

/// The mean estimate of several random walks. The same seed gives the same mean on every machine.
fn mean_tries(board: &Board, walks: usize, seed: u64) -> f64 {
    let tries: f64 = (0..walks as u64)
        .map(|index| walk(*board, seed << 32 | index << 8))
        .sum();
    tries / walks as f64
}

/// One guess at how many squares the search of this board tries.
fn walk(mut board: Board, seed: u64) -> f64 {
    let mut boards = 1.0;
    let mut tries = 0.0;
    for (row, _) in board.open_rows() {
        let free = board.rows()[row];
        let choice = mix(seed + row as u64 + 1) % u64::from(free.count_ones().max(1));
        let Some(column) = bits(free).nth(choice as usize) else {
            break;
        };
        boards *= f64::from(free.count_ones());
        tries += boards;
        board = board.placing(row, column);
        if board.has_empty_line() {
            break;
        }
    }
    tries
}
