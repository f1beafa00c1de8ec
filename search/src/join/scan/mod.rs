//! The inner loops: they test a query against a vector of placements at a time.
//!
//! A *block* is as many placements of the odd quarter as a vector has bits, eight to each byte, or
//! *lane*. [`Simd::transpose`] turns it into one vector for each diagonal, and [`lookup`] turns those into
//! one for each pair of squares: "these placements leave both free". A query ANDs the vectors of its
//! tail, and every bit that is left is a pair for some cell. Where many are left, [`dense`] counts
//! them by lane, after [`packing`] has shared out the lanes. Where few are, [`sparse`] looks for them
//! one by one.

mod dense;
mod lanes;
#[expect(unsafe_code, reason = "loads that the innermost loop cannot afford to check")]
mod lookup;
mod packing;
mod sparse;

use std::ops::Range;

use super::batch::{Batch, Stem};
use super::cells::Cells;
use super::layout::Mode;
use super::list::List;
use super::query::{BLOCKS_AT_ONCE, SQUARE_SLOTS};
use super::simd::Simd;

/// The most sets of odd columns that one scan takes.
pub(super) fn sets_per_scan<S: Simd>(mode: Mode) -> usize {
    match mode {
        Mode::Dense => S::LANES,
        Mode::Sparse => sparse::SETS,
    }
}

/// The placements on some neighbouring sets of odd columns: a whole number of tiles.
#[derive(Clone, Copy)]
pub(super) struct Placements<'a> {
    pub(super) list: &'a List<1>,
    /// Where each set's placements start, and where the last one's end.
    pub(super) bounds: &'a [u32],
}

impl Placements<'_> {
    pub(super) fn range(self) -> Range<usize> {
        self.bounds[0] as usize..self.bounds[self.bounds.len() - 1] as usize
    }
}

/// What a scan needs to know of the two quarters.
pub(super) struct Geometry {
    /// By square slot: the bits of its diagonals in the keys of the placements.
    pub(super) diagonals: [[u8; 2]; SQUARE_SLOTS],
    pub(super) key_bytes: usize,
    /// The pairs of rows in a tail.
    pub(super) lookups: usize,
}

/// One stem's queries, and the placements that fit the stem.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub(super) geometry: &'a Geometry,
    pub(super) batch: &'a Batch,
    pub(super) stem: &'a Stem,
    pub(super) placements: Placements<'a>,
    pub(super) first_tile: usize,
}

/// The memory that a scan works in.
#[derive(Default)]
pub(super) struct Scanner {
    lookup: lookup::Lookup,
    packing: packing::Packing,
    matches: sparse::Matches,
}

impl Scanner {
    /// Adds each pair of a query and a placement that share no diagonal to its cell.
    pub(super) fn scan<S: Simd>(&mut self, simd: S, mode: Mode, task: Task<'_>, cells: &mut Cells) {
        match mode {
            Mode::Dense => dense::scan(simd, &mut self.lookup, &mut self.packing, task, cells),
            Mode::Sparse => sparse::scan(simd, &mut self.lookup, &mut self.matches, task, cells),
        }
    }
}

/// Cuts `0..blocks` into the fewest passes, as even as can be.
fn passes(blocks: usize) -> impl Iterator<Item = Range<usize>> {
    let passes = blocks.div_ceil(BLOCKS_AT_ONCE);
    (0..passes).map(move |pass| pass * blocks / passes..(pass + 1) * blocks / passes)
}

/// Picks the copy of a function that is compiled for these numbers of blocks and lookups.
macro_rules! unrolled {
    ($function:ident, $blocks:expr, $lookups:expr) => {
        [
            [$function::<S, 1, 1>, $function::<S, 1, 2>, $function::<S, 1, 3>],
            [$function::<S, 2, 1>, $function::<S, 2, 2>, $function::<S, 2, 3>],
            [$function::<S, 3, 1>, $function::<S, 3, 2>, $function::<S, 3, 3>],
            [$function::<S, 4, 1>, $function::<S, 4, 2>, $function::<S, 4, 3>],
        ][$blocks - 1][$lookups.max(1) - 1]
    };
}
use unrolled;
