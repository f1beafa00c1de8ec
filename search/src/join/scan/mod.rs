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
#[expect(
    unsafe_code,
    reason = "loads that the innermost loop cannot afford to check"
)]
mod lookup;
mod packing;
mod passes;
mod sparse;
mod task;

pub(super) use self::task::{Geometry, Placements, Task};
use super::cells::Cells;
use super::layout::Mode;
use super::simd::Simd;

/// The most sets of odd columns that one scan takes.
pub(super) fn sets_per_scan<S: Simd>(mode: Mode) -> usize {
    match mode {
        Mode::Dense => S::LANES,
        Mode::Sparse => sparse::SETS,
    }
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
