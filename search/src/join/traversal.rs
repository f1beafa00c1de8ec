//! Takes a batch of queries across a table: a few tiles at a time, and within those stem by stem.
//! In that order the cells and the placements stay in the cache.

use std::array::from_fn;
use std::ops::Range;

use super::batch::Batch;
use super::cells::Cells;
use super::layout::{Layout, Mode};
use super::list::List;
use super::quarter::{NO_DIAGONAL, Shape};
use super::query::{SQUARE_SLOTS, square_slot};
use super::scan::{Geometry, Placements, Scanner, Task, sets_per_scan};
use super::simd::Simd;
use super::stem_filter::StemFilter;
use crate::board::bits;
use crate::{Control, Stopped};

/// All that stays the same while batches are scanned into one table. Make one for each table, then
/// call [`Traversal::run`] for each batch.
pub(super) struct Traversal<'a> {
    mode: Mode,
    geometry: Geometry,
    /// By row of the stem and column: the key bits that a queen there rules out.
    stem_keys: Vec<[u64; 16]>,
    list: &'a List<1>,
    /// Where each set's placements start in `list`. Sets outside the traversal get an empty range.
    bounds: Vec<u32>,
    tiles: Range<usize>,
}

impl<'a> Traversal<'a> {
    /// A traversal over some of the sets of odd columns.
    pub(super) fn new<S: Simd>(
        shape: &Shape,
        layout: &Layout,
        all: Placements<'a>,
        sets: Range<usize>,
    ) -> Self {
        let mut diagonals = [[NO_DIAGONAL; 2]; SQUARE_SLOTS];
        for (i, row) in layout.tail.iter().enumerate() {
            for column in bits(row.allowed) {
                diagonals[square_slot(i, column)] = shape.crossing(row.offset, column);
            }
        }

        let first = all.bounds[sets.start];
        let last = all.bounds[sets.end];
        Self {
            mode: layout.mode,
            geometry: Geometry {
                diagonals,
                key_bytes: shape.odd.key_bytes(),
                lookups: layout.tail.len().div_ceil(2),
            },
            stem_keys: layout
                .stem
                .iter()
                .map(|row| from_fn(|column| shape.crossing_key(row.offset, column)))
                .collect(),
            list: all.list,
            bounds: all
                .bounds
                .iter()
                .map(|&bound| bound.clamp(first, last))
                .collect(),
            tiles: sets.start / S::LANES..sets.end.div_ceil(S::LANES),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bounds.first() == self.bounds.last()
    }

    pub(super) fn run<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        filter: &mut StemFilter,
        scanner: &mut Scanner,
        cells: &mut Cells,
        control: &Control,
    ) -> Result<(), Stopped> {
        let scans = self
            .tiles
            .len()
            .div_ceil(sets_per_scan::<S>(self.mode) / S::LANES);
        let first_tile_of = |scan: usize| self.tiles.start + scan * self.tiles.len() / scans;
        for scan in 0..scans {
            let bounds =
                &self.bounds[first_tile_of(scan) * S::LANES..=first_tile_of(scan + 1) * S::LANES];
            let whole = Placements {
                list: self.list,
                bounds,
            };
            filter.reset();
            for stems in batch.stems.chunks(16) {
                control.step()?;
                for stem in stems {
                    let placements = filter.apply(simd, whole, &self.stem_keys, stem.path);
                    let task = Task {
                        geometry: &self.geometry,
                        batch,
                        stem,
                        placements,
                        first_tile: first_tile_of(scan),
                    };
                    scanner.scan(simd, self.mode, task, cells);
                }
            }
        }
        Ok(())
    }
}
