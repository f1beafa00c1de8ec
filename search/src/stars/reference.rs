//! The star method, plainly and slowly. Read this first: the kernels give the same numbers.
//!
//! Queens on squares of different colours never share a diagonal. So once a *split* says which rows
//! and columns hold the white queens, its solutions are the white placements times the black ones.
//!
//! A colour's squares form two *quarters*. One lies on the odd columns, and a block fixes its rows
//! and columns. The other lies on the even columns, and there a *star* offers several sets of rows
//! that share a *stem*:
//!
//! ```text
//!   row      0  2  4  6  8 10 12
//!   stem     W  .  .  W  .  .  .
//!   member   W  W  W  W  .  .  .      each member is the stem
//!   member   W  W  .  W  .  W  .      and a tail of two more rows
//!   member   W  .  .  W  W  .  W
//! ```
//!
//! One search places the queens of the fixed quarter and of the stem, on any even columns. Only the
//! last two queens are placed for each member apart. So the search fills a whole *table*: the
//! colour's count for every member and every set of even columns.

use std::collections::HashMap;

use super::sums::Sums;
use crate::board::bits;
use crate::plan::v1::stars::{
    BLACK, Block, EVEN, Half, Lines, ODD, Prefixes, Split, Star, WHITE, tilt,
};
use crate::{Control, Stopped};

/// For each member of a star: the placements by their set of even columns.
type Table = Vec<HashMap<Half, u64>>;

/// Some queens of one colour that do not attack each other.
#[derive(Clone, Copy, Default)]
struct Placement {
    /// By parity.
    columns: [Half; 2],
    /// Bit `row + column`.
    rising: u64,
    /// Bit `row - column + 31`.
    falling: u64,
}

/// The lines on which to place a queen in each row.
#[derive(Clone, Copy)]
struct Quarter {
    rows: Half,
    row_parity: usize,
    columns: Half,
    column_parity: usize,
}

/// A block's solutions and its share of the balance.
pub(super) fn count(
    prefixes: &Prefixes,
    block: Block<'_>,
    control: &Control,
) -> Result<Sums, Stopped> {
    let lines = prefixes.lines;
    let [white_star, black_star] = block.stars;
    let mut sums = Sums::default();
    for &pivot in block.pivots {
        let white_tables = tables(lines, block, WHITE, pivot, control)?;
        let black_tables = tables(lines, block, BLACK, lines.all(ODD) ^ pivot, control)?;

        for (i, &even_rows) in white_star.members.iter().enumerate() {
            for (j, &black_odd_rows) in black_star.members.iter().enumerate() {
                for even_columns in lines.sets(EVEN, even_rows.count_ones() as usize) {
                    let odd_rows = lines.all(ODD) ^ black_odd_rows;
                    let white = Split {
                        rows: [even_rows, odd_rows],
                        columns: [even_columns, pivot],
                    };
                    let black = lines.complement(white);
                    let white_count = *white_tables[j][i].get(&white.columns[EVEN]).unwrap_or(&0);
                    let black_count = *black_tables[i][j].get(&black.columns[EVEN]).unwrap_or(&0);

                    // A split also stands for its mirror images and turns, which are not counted.
                    let weight = prefixes.symmetry.weight(white);
                    let solutions = u128::from(white_count) * u128::from(black_count);
                    let white_term = tilted(lines, white, white_count);
                    let black_term = tilted(lines, black, black_count);
                    let unweighted = Sums {
                        count: solutions,
                        balance: white_term.wrapping_add(black_term),
                    };
                    sums.add_weighted(weight, unweighted);
                }
            }
        }
    }
    Ok(sums)
}

/// One colour's term in the balance, modulo 2^64.
fn tilted(lines: Lines, split: Split, placements: u64) -> u64 {
    let tilts = i64::from(tilt(lines, split.rows) + tilt(lines, split.columns));
    placements.wrapping_mul(tilts as u64)
}

/// One colour's tables on these odd columns: one for each member of the other colour's star.
fn tables(
    lines: Lines,
    block: Block<'_>,
    colour: usize,
    odd_columns: Half,
    control: &Control,
) -> Result<Vec<Table>, Stopped> {
    let other_colour = 1 - colour;
    let mut tables = vec![];
    for member in &block.stars[other_colour].members {
        // This colour's fixed rows are those that the other colour's member leaves.
        let fixed = Quarter {
            rows: lines.all(other_colour) ^ member,
            row_parity: other_colour,
            columns: odd_columns,
            column_parity: ODD,
        };
        tables.push(table(lines, block.stars[colour], fixed, control)?);
    }
    Ok(tables)
}

/// Counts the placements of the fixed quarter together with each member of the star.
fn table(lines: Lines, star: &Star, fixed: Quarter, control: &Control) -> Result<Table, Stopped> {
    let stem = Quarter {
        rows: star.stem,
        row_parity: 1 - fixed.row_parity,
        columns: lines.all(EVEN),
        column_parity: EVEN,
    };

    let mut table: Table = vec![HashMap::new(); star.members.len()];
    place(fixed, Placement::default(), &mut |placement| {
        control.step()?;
        place(stem, placement, &mut |placement| {
            for (member, counts) in star.members.iter().zip(&mut table) {
                let tail = Quarter {
                    rows: member ^ star.stem,
                    ..stem
                };
                place(tail, placement, &mut |placement| {
                    *counts.entry(placement.columns[EVEN]).or_default() += 1;
                    Ok(())
                })?;
            }
            Ok(())
        })
    })?;
    Ok(table)
}

/// The textbook search: visits each way to add a queen in every row of the quarter.
fn place(
    quarter: Quarter,
    placement: Placement,
    visit: &mut impl FnMut(Placement) -> Result<(), Stopped>,
) -> Result<(), Stopped> {
    let Some(first) = bits(quarter.rows).next() else {
        return visit(placement);
    };
    let row = 2 * first + quarter.row_parity;
    for index in bits(quarter.columns & !placement.columns[quarter.column_parity]) {
        let column = 2 * index + quarter.column_parity;
        let rising = 1 << (row + column);
        let falling = 1 << (row + 31 - column);
        if placement.rising & rising == 0 && placement.falling & falling == 0 {
            let mut next = placement;
            next.columns[quarter.column_parity] |= 1 << index;
            next.rising |= rising;
            next.falling |= falling;
            let rest = Quarter {
                rows: quarter.rows ^ 1 << first,
                ..quarter
            };
            place(rest, next, visit)?;
        }
    }
    Ok(())
}
