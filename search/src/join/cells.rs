//! The cells of a table, and the sum of their products.
//!
//! A *tile* is as many sets of odd columns as a vector has lanes. It has a row of cells for each set
//! of even columns. A cell saturates at `u16::MAX`.

use bytemuck::Zeroable;

use super::simd::{CacheLine, MAX_LANES, Simd};
use crate::plan::v1::join::{EvenColumns, OddColumns};

/// One colour's counts, stored tile by tile.
#[derive(Default)]
pub(super) struct Cells {
    /// Aligned, because a row of cells that straddles two cache lines takes twice as long.
    lines: Vec<CacheLine>,
    tile_len: usize,
}

const CELLS_PER_LINE: usize = size_of::<CacheLine>() / size_of::<u16>();

impl Cells {
    pub(super) fn clear<S: Simd>(&mut self, tiles: usize, even_sets: usize) {
        self.tile_len = even_sets * S::LANES;
        self.lines.clear();
        self.lines.resize(
            (tiles * self.tile_len).div_ceil(CELLS_PER_LINE),
            CacheLine::zeroed(),
        );
    }

    pub(super) fn tile_len(&self) -> usize {
        self.tile_len
    }

    pub(super) fn tile(&self, tile: usize) -> &[u16] {
        &bytemuck::cast_slice(&self.lines)[tile * self.tile_len..][..self.tile_len]
    }

    /// This tile and those after it.
    pub(super) fn tiles_mut(&mut self, first: usize) -> &mut [u16] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[first * self.tile_len..]
    }
}

/// What [`multiply`] gives for one tile.
pub(super) struct TileProduct {
    /// The weighted sum of the products of the two colours' cells.
    pub(super) sum: u128,
    /// The largest cell of either colour. If that cell is saturated, the sum may be too small.
    pub(super) largest_cell: u16,
}

/// Multiplies the two colours' cells of a tile.
#[inline(always)]
pub(super) fn multiply<S: Simd>(
    tiles: [&[u16]; 2],
    even_sets: &[EvenColumns],
    odd_sets: &[OddColumns],
) -> TileProduct {
    assert!(
        even_sets.len() < 1 << 24,
        "a sum of 32-bit products, times an 8-bit weight, has 64 bits"
    );
    let mut sums = [[0u64; MAX_LANES]; 2];
    let mut largest = [0; MAX_LANES];
    let rows = tiles[0]
        .chunks_exact(S::LANES)
        .zip(tiles[1].chunks_exact(S::LANES));
    for ((first, second), even) in rows.zip(even_sets) {
        let sums = &mut sums[usize::from(even.tied)];
        for lane in 0..S::LANES {
            sums[lane] = sums[lane]
                .wrapping_add(u64::from(u32::from(first[lane]) * u32::from(second[lane])));
            largest[lane] = largest[lane].max(first[lane]).max(second[lane]);
        }
    }

    let weighted = odd_sets
        .iter()
        .enumerate()
        .map(|(lane, OddColumns { weights, .. })| {
            u128::from(
                sums[0][lane] * u64::from(weights[0]) + sums[1][lane] * u64::from(weights[1]),
            )
        });
    TileProduct {
        sum: weighted.sum(),
        largest_cell: largest.into_iter().fold(0, u16::max),
    }
}
