//! How the work depends on where the queens stand. It steers the covers and the size of jobs, so it
//! is frozen with them and uses whole numbers only. A poor guess here costs time, never exactness.
//!
//! Queens on outer lines attack fewer squares, so more placements survive. Fitted at n = 22 to 32,
//! their number is about `2 ^ (4 * (queens / n)² * spread / n²)`, times a constant.

use super::lines::{BLACK, Half, Lines, ODD, WHITE};

/// The step in an exponent that doubles the result: exponents count in sixteenths.
const DOUBLING: u64 = 16;

/// A number in proportion to the placements of a colour with `queens` queens, on lines of this spread.
pub(super) fn placements(lines: Lines, queens: usize, spread: u64) -> u64 {
    power_of_two(exponent(lines, queens, spread))
}

/// What [`of_block`] gives for one colour's tables in an average block.
pub(super) const AVERAGE: u64 = DOUBLING << HEADROOM;
/// Doublings that are added to each exponent, to keep it above 0.
const HEADROOM: u64 = 12;

/// The work of a block, which fills `tables[colour]` sets of tables.
pub(super) fn of_block(lines: Lines, pivot: Half, tables: [u64; 2]) -> u64 {
    let class = pivot.count_ones() as usize;
    let white = of_colour(lines, class, WHITE, pivot);
    let black = of_colour(lines, class, BLACK, lines.all(ODD) ^ pivot);
    tables[WHITE] * white + tables[BLACK] * black
}

/// The work of one set of tables for a colour that has these odd columns.
fn of_colour(lines: Lines, class: usize, colour: usize, columns: Half) -> u64 {
    let queens: usize = lines.queens(class, colour).iter().sum();
    let other_queens: usize = lines.queens(class, 1 - colour).iter().sum();

    let mean_spread = lines.spread(ODD, lines.all(ODD)) * u64::from(columns.count_ones())
        / lines.width(ODD).max(1) as u64;
    let own = exponent(lines, queens, lines.spread(ODD, columns));
    let mean = exponent(lines, queens, mean_spread);

    // A colour with four queens fewer than the other takes an eighth of the other's time.
    let lighter = other_queens.saturating_sub(queens) as u64 * DOUBLING * 3 / 4;
    power_of_two((HEADROOM * DOUBLING + own).saturating_sub(mean + lighter))
}

fn exponent(lines: Lines, queens: usize, spread: u64) -> u64 {
    DOUBLING * 4 * queens.pow(2) as u64 * spread / lines.n.pow(4) as u64
}

/// `16 * 2 ^ (exponent / 16)`, interpolated linearly between the whole powers.
fn power_of_two(exponent: u64) -> u64 {
    (DOUBLING + exponent % DOUBLING) << (exponent / DOUBLING)
}
