//! Guesses the size of a search by Knuth's method: walk down at random, and take each board on the
//! way to stand for as many as the product of the choices above it.

use crate::Board;
use crate::board::bits;
use crate::plan::v1::dfs::Prefixes;
use crate::plan::v1::shuffle::mix;

/// The time to try one square, on one core with AVX2.
const NANOSECONDS_PER_TRY: f64 = 1.1;

/// A default job takes this long, in nanoseconds, once the plan has [`ENOUGH_JOBS`].
const LONGEST_JOB: f64 = 60e9;
/// A default job is never much shorter than this.
const SHORTEST_JOB: f64 = 10e6;
const ENOUGH_JOBS: f64 = 4096.0;

pub(super) fn default_jobs(prefixes: &Prefixes) -> u64 {
    let cost = nanoseconds(prefixes);
    (cost / LONGEST_JOB).max(ENOUGH_JOBS.min(cost / SHORTEST_JOB)) as u64
}

/// The whole count's time on one core, from a sample of its roots.
pub(super) fn nanoseconds(prefixes: &Prefixes) -> f64 {
    let samples = prefixes.roots().min(32);
    let sample = |seed| {
        let (root, numbers) = prefixes.root_with(mix(seed + 1) % prefixes.len());
        let share = numbers as f64 / prefixes.len() as f64;
        guess(&root, 256 / samples, seed) / share
    };
    (0..samples as u64).map(sample).sum::<f64>() / samples as f64
}

/// The nanoseconds that counting this board takes. The same seed gives the same guess everywhere.
fn guess(board: &Board, walks: usize, seed: u64) -> f64 {
    let tries: f64 = (0..walks as u64).map(|index| walk(*board, seed << 32 | index << 8)).sum();
    tries / walks as f64 * NANOSECONDS_PER_TRY
}

fn walk(mut board: Board, seed: u64) -> f64 {
    let (mut boards, mut tries) = (1.0, 0.0);
    for (row, _) in board.open_rows() {
        let free = board.rows()[row];
        let choice = mix(seed + row as u64 + 1) % u64::from(free.count_ones().max(1));
        let Some(column) = bits(free).nth(choice as usize) else { break };
        boards *= f64::from(free.count_ones());
        tries += boards;
        board = board.placing(row, column);
        if board.has_empty_line() {
            break;
        }
    }
    tries
}
