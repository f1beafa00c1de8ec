//! Fills one table: a colour's counts for one star beside one fixed quarter.

use super::lists::{Lists, Row, TooLong};
use super::simd::{LANES, Lanes, Simd};
use super::subsets::SUBSETS;
use super::tails::TailCounter;
use crate::board::bits;
use crate::plan::v1::stars::{EVEN, Half, Lines, Star};
use crate::{Control, Stopped};

/// The last lists are made this many at a time and used at once, while they are in the nearest cache.
const SETS_AT_ONCE: usize = 12;
/// The groups of that size between two looks at the [`Control`].
const GROUPS_PER_STEP: usize = 16;

/// The lists that a thread keeps between tables.
#[derive(Default)]
pub(super) struct Scratch {
    lists: [Lists; 2],
    /// The chunks that each of the two may take.
    pub(super) limit: usize,
    /// Flips a bit in the lists of the table after this many.
    #[cfg(test)]
    pub(super) fault: Option<super::faults::Flip>,
}

/// Fills the tables of one star.
pub(super) struct Filler<S: Simd> {
    simd: S,
    lines: Lines,
    colour: usize,
    /// The most central first: they attack the most squares, which keeps the lists short.
    stem: Vec<Row>,
    tails: TailCounter<S>,
}

impl<S: Simd> Filler<S> {
    pub(super) fn new(simd: S, lines: Lines, colour: usize, star: &Star) -> Self {
        let stem = central_first(lines, star.stem, colour);
        let stem = stem.into_iter().map(|row| Row::new(row, (0..lines.n).step_by(2))).collect();
        Self { simd, lines, colour, stem, tails: TailCounter::new(simd, star, lines.width(EVEN)) }
    }

    /// Fills `table`, a row for each set of even columns and a lane for each member, given the fixed
    /// quarter's rows and odd columns. Gives a number that no count exceeds: if that does not fit
    /// a cell, the table is worthless.
    pub(super) fn fill(
        &mut self,
        [rows, columns]: [Half; 2],
        table: &mut [Lanes],
        scratch: &mut Scratch,
        control: &Control,
    ) -> Result<u64, Stopped> {
        let fixed = central_first(self.lines, rows, 1 - self.colour);
        let fixed = fixed.into_iter().map(|row| Row::new(row, bits(columns).map(|column| 2 * column + 1)));
        self.simd.run(
            #[inline(always)]
            || table.fill(Lanes::default()),
        );
        let mut parts = vec![fixed.collect::<Vec<Row>>()];
        let mut longest_lists = 0;
        while let Some(fixed) = parts.pop() {
            control.step()?;
            // Counts are sums over the fixed quarter's placements, so those can be taken in parts.
            // One placement alone has short lists, which get the room that they need.
            let halves = halves(&fixed);
            let limit = if halves.is_some() { scratch.limit } else { usize::MAX };
            match self.list(&fixed, scratch, limit) {
                Ok(()) => longest_lists += self.add_tails(table, scratch, control)?,
                Err(TooLong) => parts.extend(halves.into_iter().flatten()),
            }
        }
        self.simd.run(
            #[inline(always)]
            || self.tails.finish(table),
        );
        // A cell gets two counts for each placement, from one list for each pair of its columns.
        let columns = self.stem.len() as u64 + 2;
        Ok(columns * (columns - 1) * longest_lists)
    }

    /// Leaves in `scratch.lists[0]` the placements of the fixed quarter and all but the last stem row.
    fn list(&self, fixed: &[Row], scratch: &mut Scratch, limit: usize) -> Result<(), TooLong> {
        let [lists, next] = &mut scratch.lists;
        lists.reset();
        let stem = &self.stem[..self.stem.len().saturating_sub(1)];
        for (rows, width) in [(fixed, fixed.len()), (stem, self.lines.width(EVEN))] {
            for (placed, row) in rows.iter().enumerate() {
                self.simd.run(
                    #[inline(always)]
                    || next.extend(self.simd, lists, SUBSETS.of(width, placed + 1), row, limit),
                )?;
                std::mem::swap(lists, next);
            }
        }
        #[cfg(test)]
        super::faults::Flip::when_due(&mut scratch.fault, |choice| lists.flip_bit(choice));
        Ok(())
    }

    /// Adds the last stem row and the tails. Gives the placements in the longest list.
    fn add_tails(
        &mut self,
        table: &mut [Lanes],
        scratch: &mut Scratch,
        control: &Control,
    ) -> Result<u64, Stopped> {
        let (simd, [parents, last]) = (self.simd, &mut scratch.lists);
        let mut longest = 0;
        for (group, sets) in
            SUBSETS.of(self.lines.width(EVEN), self.stem.len()).chunks(SETS_AT_ONCE).enumerate()
        {
            if group % GROUPS_PER_STEP == GROUPS_PER_STEP - 1 {
                control.step()?;
            }
            let lists = match self.stem.last() {
                Some(row) => {
                    // A few lists are a small part of all, so they need no limit of their own.
                    let extended = simd.run(
                        #[inline(always)]
                        || last.extend(simd, parents, sets, row, usize::MAX),
                    );
                    assert!(extended.is_ok());
                    &*last
                }
                None => &*parents,
            };
            longest = longest.max(lists.longest());
            simd.run(
                #[inline(always)]
                || {
                    for (index, &set) in sets.iter().enumerate() {
                        self.tails.add(lists.list(index), set, table);
                    }
                },
            );
        }
        Ok((longest * LANES) as u64)
    }
}

/// The rows of a half as lines of the board.
fn central_first(lines: Lines, rows: Half, parity: usize) -> Vec<usize> {
    let mut rows: Vec<usize> = bits(rows).map(|row| 2 * row + parity).collect();
    rows.sort_by_key(|&row| (2 * row).abs_diff(lines.n - 1));
    rows
}

/// Shares out the columns of the first row that has a choice.
fn halves(rows: &[Row]) -> Option<[Vec<Row>; 2]> {
    let index = rows.iter().position(|row| row.columns.count_ones() > 1)?;
    let alternate: u16 = bits(rows[index].columns).step_by(2).map(|column| 1 << column).sum();
    Some([alternate, !alternate].map(|columns| {
        let mut half = rows.to_vec();
        half[index].columns &= columns;
        half
    }))
}
