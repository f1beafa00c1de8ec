//! Fills one table: a colour's counts for one star beside one fixed quarter.

use super::passes::{Interrupted, Lister, Stem};
use super::row::Row;
use super::simd::{Lanes, Simd};
use super::tails::TailCounter;
use crate::board::bits;
use crate::plan::v1::stars::{EVEN, Half, Lines, ODD, Star};
use crate::{Control, Stopped};

/// A colour is crowded if it has at least this percentage of the queens. Below that, fewer than one
/// placement in five is a dead end.
const CROWDED_PERCENT: usize = 63;
/// If the lists still do not fit after this many halvings, they may exceed the memory limit.
const MOST_HALVINGS: usize = 8;

/// Fills the tables of one star. Make one for the star, then call [`Filler::fill`] for each fixed quarter.
pub(super) struct Filler<S: Simd> {
    simd: S,
    lines: Lines,
    colour: usize,
    stem: Stem,
    tails: TailCounter<S>,
    /// How often the placements of a fixed quarter are halved, so that their lists fit.
    halvings: usize,
}

impl<S: Simd> Filler<S> {
    pub(super) fn new(simd: S, lines: Lines, colour: usize, star: &Star) -> Self {
        let width = lines.width(EVEN);
        let rows = central_first(lines, star.stem, colour);
        let rows = rows
            .into_iter()
            .map(|row| Row::new(row, EVEN, 0..width))
            .collect();
        // The colour has about as many queens on odd columns as on even ones.
        let queens = 2 * star.members[0].count_ones() as usize;
        let stem = Stem {
            rows,
            width,
            is_crowded: 100 * queens >= CROWDED_PERCENT * (2 * width),
        };
        Self {
            simd,
            lines,
            colour,
            stem,
            tails: TailCounter::new(simd, star, width),
            halvings: 0,
        }
    }

    /// Fills `table`, a row for each set of even columns and a lane for each member, given the fixed
    /// quarter's rows and odd columns. Returns an upper bound on the counts. If the bound does not fit
    /// a cell, the cells may have overflowed and the table must not be used.
    pub(super) fn fill(
        &mut self,
        [rows, columns]: [Half; 2],
        table: &mut [Lanes],
        lister: &mut Lister,
        control: &Control,
    ) -> Result<u64, Stopped> {
        let fixed = central_first(self.lines, rows, 1 - self.colour);
        let fixed: Vec<Row> = fixed
            .into_iter()
            .map(|row| Row::new(row, ODD, bits(columns)))
            .collect();
        loop {
            let mut unlimited = (self.halvings == MOST_HALVINGS).then(|| Lister::new(usize::MAX));
            match self.fill_in_parts(&fixed, table, unlimited.as_mut().unwrap_or(lister), control) {
                Ok(bound) => return Ok(bound),
                Err(Interrupted::Stopped(stopped)) => return Err(stopped),
                Err(Interrupted::OutOfMemory) => {
                    self.halvings += 1;
                    lister.free();
                }
            }
        }
    }

    /// One attempt at [`Filler::fill`]. Counts are sums over the fixed quarter's placements, so those are
    /// listed in parts to save memory.
    fn fill_in_parts(
        &mut self,
        fixed: &[Row],
        table: &mut [Lanes],
        lister: &mut Lister,
        control: &Control,
    ) -> Result<u64, Interrupted> {
        let simd = self.simd;
        simd.run(
            #[inline(always)]
            || table.fill(Lanes::default()),
        );
        let mut longest_lists = 0;
        for part in parts(fixed, self.halvings) {
            let mut longest = 0;
            lister.list_fixed(simd, &part)?;
            lister.list_stem(simd, &self.stem, control, |lists, sets, far| {
                longest = longest.max(lists.longest());
                self.tails.add(lists, sets, far, table);
            })?;
            longest_lists += longest as u64;
        }

        simd.run(
            #[inline(always)]
            || self.tails.finish(table),
        );
        // A cell gets two counts for each placement, from one list for each pair of its columns.
        let columns = self.stem.rows.len() as u64 + 2;
        Ok(columns * (columns - 1) * longest_lists)
    }
}

/// The rows of a half as lines of the board. The most central come first: they attack the most squares,
/// which keeps the lists short.
fn central_first(lines: Lines, rows: Half, parity: usize) -> Vec<usize> {
    let mut rows: Vec<usize> = bits(rows).map(|row| 2 * row + parity).collect();
    rows.sort_by_key(|&row| (2 * row).abs_diff(lines.n - 1));
    rows
}

/// Splits the placements of these rows into parts. Each halving divides the columns of the first row
/// that has a choice.
fn parts(rows: &[Row], halvings: usize) -> Vec<Vec<Row>> {
    let with_choice = rows.iter().position(|row| row.columns.count_ones() > 1);
    let Some(index) = with_choice.filter(|_| halvings > 0) else {
        return vec![rows.to_vec()];
    };
    let alternate: u16 = bits(rows[index].columns)
        .step_by(2)
        .map(|column| 1 << column)
        .sum();
    let mut all = Vec::new();
    for columns in [alternate, !alternate] {
        let mut half = rows.to_vec();
        half[index].columns &= columns;
        all.extend(parts(&half, halvings - 1));
    }
    all
}
