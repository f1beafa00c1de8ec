//! Gives each lane the placements of one set of odd columns, so that a count of bits by lane adds
//! into a row of cells.

use super::lookup::Lookup;
use super::packing::Packing;
use super::passes::{passes, unrolled};
use super::task::Task;
use crate::join::cells::Cells;
use crate::join::simd::Simd;

/// How many groups ahead a row of cells is prefetched.
const PREFETCH: usize = 6;

pub(super) fn scan<S: Simd>(
    simd: S,
    lookup: &mut Lookup,
    packing: &mut Packing,
    task: Task<'_>,
    cells: &mut Cells,
) {
    let blocks = simd.run(
        #[inline(always)]
        || packing.pack::<S>(task.placements.bounds),
    );
    for blocks in passes(blocks) {
        lookup.fill(
            simd,
            task,
            blocks.clone(),
            #[inline(always)]
            |block| packing.lanes::<S>(block),
        );
        let count = unrolled!(count_pairs, blocks.len(), task.geometry.lookups);
        count(
            simd,
            lookup,
            packing,
            blocks.start,
            task,
            cells.tiles_mut(task.first_tile),
        );
    }
}

/// One pass: counts the placements of `BLOCKS` blocks that fit each query, and adds them to the cells.
fn count_pairs<S: Simd, const BLOCKS: usize, const LOOKUPS: usize>(
    simd: S,
    lookup: &Lookup,
    packing: &Packing,
    first_block: usize,
    task: Task<'_>,
    tile: &mut [u16],
) {
    let groups = &task.batch.groups[task.stem.groups.clone()];
    let mut queries = &task.batch.queries[task.stem.queries.clone()];
    simd.run(
        #[inline(always)]
        move || {
            let zero = simd.splat(0);
            let mut routes = [[zero; 2]; BLOCKS];
            for (block, routes) in routes.iter_mut().enumerate() {
                *routes = packing.routes(simd, first_block + block);
            }
            for (i, group) in groups.iter().enumerate() {
                if let Some(upcoming) = groups.get(i + PREFETCH) {
                    simd.prefetch_cells(
                        tile.as_ptr()
                            .wrapping_add(usize::from(upcoming.set) * S::LANES),
                    );
                }
                let mut sums = [zero; BLOCKS];
                let group_queries;
                (group_queries, queries) = queries.split_at(group.len.into());
                for &query in group_queries {
                    for (block, sum) in sums.iter_mut().enumerate() {
                        *sum =
                            simd.add_ones(*sum, lookup.fitting::<S, LOOKUPS>(simd, query, block));
                    }
                }
                let row = &mut tile[usize::from(group.set) * S::LANES..][..S::LANES];
                for (half, cells) in row.chunks_exact_mut(S::LANES / 2).enumerate() {
                    let mut pairs = zero;
                    for (&sum, routes) in sums.iter().zip(&routes) {
                        let routed = if S::SHUFFLES {
                            simd.shuffle(sum, routes[half])
                        } else {
                            simd.zip(sum, zero)[half]
                        };
                        pairs = simd.add(pairs, routed);
                    }
                    simd.add_to_cells(pairs, cells);
                }
            }
        },
    );
}
