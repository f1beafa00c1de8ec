//! Fills one colour's table, and keeps whatever the next split of the chain can use again.

use std::ops::Range;

use super::batch::Batch;
use super::batcher::{Batcher, Sets, UNWANTED};
use super::cells::Cells;
use super::layout::{Layout, Sizes};
use super::list::List;
use super::listing::{Interrupted, Lister};
use super::quarter::{Quarter, Shape};
use super::scan::{Placements, Scanner};
use super::simd::Simd;
use super::stem_filter::StemFilter;
use super::subsets::Subsets;
use super::traversal::Traversal;
use crate::Control;
use crate::plan::v1::join::lines::{Half, spread};

/// Scratch space that the two colours' tables share.
#[derive(Default)]
pub(super) struct Scratch {
    pub(super) lister: Lister<1>,
    pub(super) batcher: Batcher,
    stem_filter: StemFilter,
    scanner: Scanner,
}

/// One colour's cells, and the lists that are cached between the splits of a chain.
///
/// Call [`Table::reset`] for each panel, then [`Table::fill`] for each split.
#[derive(Default)]
pub(super) struct Table {
    pub(super) cells: Cells,
    /// The shape that `cells` are valid for, if any.
    shape: Option<Shape>,
    even: EvenSide,
    odd: OddSide,
}

/// The quarter on even columns, whose placements are the queries.
#[derive(Default)]
struct EvenSide {
    sets: Sets,
    spreads: Vec<i64>,
    layout: Layout,
    batch: Batch,
    /// Whether `batch` holds all the queries of `layout`.
    batch_is_whole: bool,
}

/// The quarter on odd columns, whose placements fill the lanes.
#[derive(Default)]
struct OddSide {
    sets: Vec<Half>,
    subsets: Subsets,
    spreads: Vec<i64>,
    /// The quarter that `list` is valid for, if any.
    listed: Option<Quarter>,
    list: List<1>,
    /// Where each set starts in the list, for a whole number of tiles, and where the last ends.
    bounds: Vec<u32>,
}

impl Table {
    /// Gives the table a cell for each pair of these column sets.
    pub(super) fn reset(&mut self, n: usize, even: Vec<Half>, odd: Vec<Half>) {
        assert!(even.len() <= UNWANTED.into(), "an index has 16 bits");
        let mut index = vec![UNWANTED; 1 << n.div_ceil(2)];
        even.iter()
            .zip(0..)
            .for_each(|(&set, i)| index[usize::from(set)] = i);
        self.even.sets = Sets {
            subsets: Subsets::new(&even),
            index,
        };
        self.even.spreads = even.iter().map(|&set| spread(n, set, 0)).collect();
        self.odd.subsets = Subsets::new(&odd);
        self.odd.spreads = odd.iter().map(|&set| spread(n, set, 1)).collect();
        self.odd.sets = odd;
        self.shape = None;
        self.odd.listed = None;
        self.even.batch_is_whole = false;
    }

    /// The indices of the sets of odd columns that may have placements. On the other sets, the queens
    /// would be too close together to have their own diagonals.
    pub(super) fn feasible_sets(&self, shape: &Shape) -> Range<usize> {
        let least = shape.least_spread() - self.even.spreads.iter().max().unwrap_or(&0);
        let mut spreads = self.odd.spreads.iter();
        let end = spreads
            .clone()
            .rposition(|&spread| spread >= least)
            .map_or(0, |last| last + 1);
        spreads.position(|&spread| spread >= least).unwrap_or(0)..end
    }

    /// Fills the cells for this shape, unless they are valid for it already.
    pub(super) fn fill<S: Simd>(
        &mut self,
        simd: S,
        shape: &Shape,
        scratch: &mut Scratch,
        control: &Control,
    ) -> Result<(), Interrupted> {
        if self.shape.as_ref() == Some(shape) {
            return Ok(());
        }

        let feasible = self.feasible_sets(shape);
        // Invalidate each cache before changing it, so that an early return leaves no stale cache.
        self.shape = None;
        let Self {
            cells, even, odd, ..
        } = self;
        odd.list(simd, &shape.odd, &mut scratch.lister, control)?;
        cells.clear::<S>(odd.sets.len().div_ceil(S::LANES), even.spreads.len());
        even.batch_is_whole &= even.layout.quarter == shape.even;
        if !even.batch_is_whole {
            let sizes = Sizes {
                even_sets: even.spreads.len(),
                odd_sets: odd.sets.len(),
                placements: odd.list.len() as f64,
            };
            even.layout = Layout::choose::<S>(shape, sizes);
        }

        let traversal = Traversal::new::<S>(
            shape,
            &even.layout,
            Placements {
                list: &odd.list,
                bounds: &odd.bounds,
            },
            feasible,
        );
        let Scratch {
            batcher,
            stem_filter,
            scanner,
            ..
        } = scratch;
        if even.batch_is_whole {
            traversal.run(simd, &even.batch, stem_filter, scanner, cells, control)?;
        } else if !traversal.is_empty() {
            batcher.start(simd, &even.layout, &even.sets, control)?;
            let mut batches = 0;
            while !batcher.is_done() {
                batcher.next_batch(simd, &even.layout, &even.sets, &mut even.batch, control)?;
                traversal.run(simd, &even.batch, stem_filter, scanner, cells, control)?;
                batches += 1;
            }
            even.batch_is_whole = batches == 1;
        }

        self.shape = Some(shape.clone());
        Ok(())
    }
}

impl OddSide {
    fn list<S: Simd>(
        &mut self,
        simd: S,
        quarter: &Quarter,
        lister: &mut Lister<1>,
        control: &Control,
    ) -> Result<(), Interrupted> {
        if self.listed.as_ref() != Some(quarter) {
            self.listed = None;
            let key = |row: usize, column| [quarter.key(quarter.rows[row], column)];
            lister.list(
                simd,
                &quarter.rows,
                &self.subsets,
                key,
                &mut self.list,
                control,
            )?;
            self.bounds.clear();
            self.bounds
                .extend(self.sets.iter().map(|&set| lister.span(set).start as u32));
            self.bounds.resize(
                self.sets.len().next_multiple_of(S::LANES) + 1,
                self.list.len() as u32,
            );
            self.listed = Some(quarter.clone());
        }
        Ok(())
    }
}
