//! What a scan is given to work on.

use std::ops::Range;

use crate::join::batch::{Batch, Stem};
use crate::join::list::List;
use crate::join::query::SQUARE_SLOTS;

/// The placements on some neighbouring sets of odd columns: a whole number of tiles.
#[derive(Clone, Copy)]
pub(in crate::join) struct Placements<'a> {
    pub(in crate::join) list: &'a List<1>,
    /// Where each set's placements start, and where the last one's end.
    pub(in crate::join) bounds: &'a [u32],
}

impl Placements<'_> {
    pub(in crate::join) fn range(self) -> Range<usize> {
        self.bounds[0] as usize..self.bounds[self.bounds.len() - 1] as usize
    }
}

/// What a scan needs to know of the two quarters.
pub(in crate::join) struct Geometry {
    /// By square slot: the bits of its diagonals in the keys of the placements.
    pub(in crate::join) diagonals: [[u8; 2]; SQUARE_SLOTS],
    pub(in crate::join) key_bytes: usize,
    /// The lookups that a query takes: one for each pair of rows in its tail.
    pub(in crate::join) lookups: usize,
}

/// One stem's queries, and the placements that fit the stem.
#[derive(Clone, Copy)]
pub(in crate::join) struct Task<'a> {
    pub(in crate::join) geometry: &'a Geometry,
    pub(in crate::join) batch: &'a Batch,
    pub(in crate::join) stem: &'a Stem,
    pub(in crate::join) placements: Placements<'a>,
    pub(in crate::join) first_tile: usize,
}
