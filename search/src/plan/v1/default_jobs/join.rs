//! The default job count of `join`: a table for full boards, and a fitted formula for the others.

use crate::Board;
use crate::board::bits;
use crate::plan::v1::join::lines::half;
use crate::plan::v1::join::{Chain, Prefixes};

/// For the full boards, from n = 1.
#[rustfmt::skip]
const JOBS_BY_SIZE: [u64; 32] = [
    1, 1, 1, 1, 1, 1, 1, 1,
    1, 1, 1, 1, 2, 2, 17, 30,
    164, 426, 3680, 4096, 4096, 4096, 4096, 4096,
    4096, 9058, 94_042, 402_891, 5_042_653, 17_729_488, 244_683_621, 732_034_544,
];

const ENOUGH_JOBS: u64 = 4096;
/// A job with fewer parts than this would spend much of its time on listing.
const LEAST_PARTS: u64 = 8;
const SAMPLED_SPLITS: u64 = 16;

// Nanoseconds.
const SHORTEST_JOB: f64 = 2e6;
const LONGEST_JOB: f64 = 60e9;
const PER_TABLE: f64 = 1400.0;
const PER_CELL: f64 = 0.36;
const PER_PLACEMENT: f64 = 9.0;
const PER_TESTED_PAIR: f64 = 0.16;

pub(crate) fn jobs(board: &Board, prefixes: &Prefixes) -> u64 {
    if board.is_full() {
        return JOBS_BY_SIZE[board.n() - 1];
    }
    let time = nanoseconds(prefixes);
    let most_short_jobs =
        ENOUGH_JOBS.min(prefixes.splits() * prefixes.parts().div_ceil(LEAST_PARTS));
    let short_jobs = most_short_jobs.min((time / SHORTEST_JOB) as u64);
    short_jobs.max((time / LONGEST_JOB) as u64)
}

/// The whole count's time. The splits are shuffled, so the first ones are a fair sample.
fn nanoseconds(prefixes: &Prefixes) -> f64 {
    let samples = prefixes.splits().min(SAMPLED_SPLITS);
    let mut total = 0.0;
    for chain in (0..samples).filter_map(|number| prefixes.chain(number, 0..prefixes.parts())) {
        total += table_nanoseconds(&chain, 0) + table_nanoseconds(&chain, 1);
    }
    total / samples.max(1) as f64 * prefixes.splits() as f64
}

/// The time to fill one colour's table. Without symmetry, a chain has one split.
fn table_nanoseconds(chain: &Chain<'_>, colour: usize) -> f64 {
    let rows = chain.splits[0][colour];
    let even_sets = chain.even.len() as f64;
    let odd_sets = chain.odd.len() as f64;
    let even_placements = even_sets * placements_per_set(chain.allowed, rows.on_even_columns, 0);
    let odd_placements = odd_sets * placements_per_set(chain.allowed, rows.on_odd_columns, 1);
    // Most pairs are ruled out in bulk. The work grows about as their number to the power 3/4.
    let root_of_pairs = (even_placements * odd_placements).sqrt();
    let tested_pairs = root_of_pairs * root_of_pairs.sqrt();
    PER_TABLE
        + PER_CELL * even_sets * odd_sets
        + PER_PLACEMENT * (even_placements + odd_placements)
        + PER_TESTED_PAIR * tested_pairs
}

/// About how many ways there are to put the queens of `rows` on one set of columns of this parity.
fn placements_per_set(allowed: &[u32], rows: u32, parity: usize) -> f64 {
    let columns = bits(rows).fold(0, |columns, row| columns | half(allowed[row], parity));
    let width = f64::from(columns.count_ones().max(1));
    let mut placements = 1.0;
    for (placed, row) in bits(rows).enumerate() {
        let allowed_share = f64::from(half(allowed[row], parity).count_ones()) / width;
        let unattacked_share = 1.0 - (2 * placed) as f64 / allowed.len() as f64;
        // With no restriction and no attack, k queens have k! placements.
        placements *= (placed + 1) as f64 * allowed_share * unattacked_share;
    }
    placements
}
