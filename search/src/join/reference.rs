//! The join, plainly and slowly. Read this first: the kernels give the same numbers.

use crate::board::bits;
#[cfg(test)]
use crate::plan::v1::join::Chain;
use crate::plan::v1::join::QuarterRows;
use crate::plan::v1::join::lines::Half;
use crate::{Control, Stopped};

/// The diagonals that some queens take.
#[derive(Clone, Copy, Default)]
struct Diagonals {
    /// Bit `row + column`.
    rising: u64,
    /// Bit `row - column + 31`.
    falling: u64,
}

impl Diagonals {
    fn disjoint(self, other: Self) -> bool {
        self.rising & other.rising == 0 && self.falling & other.falling == 0
    }
}

/// The solutions that a chain stands for: over its splits and its sets of columns, the weighted sum of
/// one colour's cell times the other's.
#[cfg(test)]
pub(super) fn count(chain: &Chain<'_>, control: &Control) -> Result<u128, Stopped> {
    let mut total = 0;
    for &[first_rows, second_rows] in &chain.splits {
        for even in &chain.even {
            for odd in &chain.odd {
                let columns = [even.set, odd.set];
                let first = cell(
                    chain.allowed,
                    first_rows,
                    chain.columns_of(0, columns),
                    control,
                )?;
                let second = cell(
                    chain.allowed,
                    second_rows,
                    chain.columns_of(1, columns),
                    control,
                )?;
                total += u128::from(odd.weights[usize::from(even.tied)]) * first * second;
            }
        }
    }
    Ok(total)
}

/// The ways to place one colour's queens on these rows and columns: the pairs of placements, one from
/// each of its quarters, that share no diagonal.
pub(super) fn cell(
    allowed: &[u32],
    rows: QuarterRows,
    [even_columns, odd_columns]: [Half; 2],
    control: &Control,
) -> Result<u128, Stopped> {
    let on_even_columns = placements(allowed, rows.on_even_columns, even_columns, 0);
    let on_odd_columns = placements(allowed, rows.on_odd_columns, odd_columns, 1);
    let mut pairs = 0;
    for even in on_even_columns {
        control.step()?;
        pairs += on_odd_columns
            .iter()
            .filter(|&&odd| even.disjoint(odd))
            .count() as u128;
    }
    Ok(pairs)
}

/// The textbook search, a row at a time: each way to put a queen in every one of the rows, on columns
/// that all have this parity.
fn placements(allowed: &[u32], rows: u32, columns: Half, parity: usize) -> Vec<Diagonals> {
    let mut partial = vec![(columns, Diagonals::default())];
    for row in bits(rows) {
        let mut longer = vec![];
        for (free_columns, taken) in partial {
            for index in bits(free_columns) {
                let column = 2 * index + parity;
                let queen = Diagonals {
                    rising: 1 << (row + column),
                    falling: 1 << (row + 31 - column),
                };
                if allowed[row] >> column & 1 == 1 && taken.disjoint(queen) {
                    let rising = taken.rising | queen.rising;
                    let falling = taken.falling | queen.falling;
                    longer.push((free_columns ^ 1 << index, Diagonals { rising, falling }));
                }
            }
        }
        partial = longer;
    }
    partial.into_iter().map(|(_, taken)| taken).collect()
}
