//! How the work depends on where the queens stand. It steers the covers and the size of jobs, so it
//! is frozen with them and uses whole numbers only. A poor guess here costs time, never exactness.
//!
//! Queens on outer lines attack fewer squares, so more placements survive. Fitted at n = 22 to 32,
//! their number is about `2 ^ (4 * (queens / n)² * spread / n²)`, times a constant.

use super::lines::{BLACK, Half, Lines, ODD, WHITE};

/// Exponents count in sixteenths.
const DOUBLING: u64 = 16;

/// In proportion to the placements that lines of this spread leave to a colour of `queens` queens.
pub(super) fn placements(lines: Lines, queens: usize, spread: u64) -> u64 {
    power_of_two(exponent(lines, queens, spread))
}

/// What [`of_block`] gives for one colour's tables in an average block.
pub(super) const AVERAGE: u64 = DOUBLING << HEADROOM;
/// Keeps the exponents above 0.
const HEADROOM: u64 = 12;

/// The work of a block, which fills `tables[colour]` sets of tables.
pub(super) fn of_block(lines: Lines, pivot: Half, tables: [u64; 2]) -> u64 {
    let class = pivot.count_ones() as usize;
    let queens = [WHITE, BLACK].map(|colour| lines.queens(class, colour).iter().sum::<usize>());
    let of_colour = |colour: usize, columns: Half| {
        let mean_spread = lines.spread(ODD, lines.all(ODD)) * u64::from(columns.count_ones())
            / lines.width(ODD).max(1) as u64;
        let [own, mean] = [lines.spread(ODD, columns), mean_spread]
            .map(|spread| exponent(lines, queens[colour], spread));
        // A colour with four queens fewer than the other takes an eighth of its time.
        let lighter = queens[1 - colour].saturating_sub(queens[colour]) as u64 * DOUBLING * 3 / 4;
        tables[colour] * power_of_two((HEADROOM * DOUBLING + own).saturating_sub(mean + lighter))
    };
    of_colour(WHITE, pivot) + of_colour(BLACK, lines.all(ODD) ^ pivot)
}

fn exponent(lines: Lines, queens: usize, spread: u64) -> u64 {
    DOUBLING * 4 * queens.pow(2) as u64 * spread / lines.n.pow(4) as u64
}

/// `16 * 2 ^ (exponent / 16)`, on straight lines between the whole powers.
fn power_of_two(exponent: u64) -> u64 {
    (DOUBLING + exponent % DOUBLING) << (exponent / DOUBLING)
}
