//! The table in which queries look up their tails. [`query`](crate::join::query) numbers its slots.

use std::ops::Range;

use bytemuck::Pod;

use super::lanes::Lanes;
use super::task::Task;
use crate::join::batch::PairSlots;
use crate::join::quarter::NO_DIAGONAL;
use crate::join::query::{BLOCKS_AT_ONCE, LONGEST_SLOT, Query, USED_SLOTS, slot_len};
use crate::join::simd::{CacheLine, Simd};

/// A query with an empty tail looks up slot 0, and must find every placement there. Diagonal 0 uses the
/// same slot, so `fill` writes it last, once the diagonals have been read.
const PRESENT_SLOT: usize = 0;

/// A power of two, so that a mask keeps an index in bounds.
const SLOTS: usize = USED_SLOTS.next_power_of_two();
const LINES: usize = SLOTS * LONGEST_SLOT;

/// For each slot and block, a vector with a bit for each placement. Call [`Lookup::fill`] for a
/// pass, then [`Lookup::fitting`] for each query.
pub(super) struct Lookup(Box<[CacheLine; LINES]>);

impl Default for Lookup {
    fn default() -> Self {
        Self(bytemuck::zeroed_box())
    }
}

impl Lookup {
    /// Fills the slots that the stem uses, for some blocks.
    pub(super) fn fill<S: Simd>(
        &mut self,
        simd: S,
        task: Task<'_>,
        blocks: Range<usize>,
        lanes: impl Fn(usize) -> Lanes,
    ) {
        let table = &mut self.0[..];
        simd.run(
            #[inline(always)]
            || {
                let slots = &mut bytemuck::cast_slice_mut(table)[..SLOTS * slot_len::<S>()];
                let mut present = [simd.splat(0); BLOCKS_AT_ONCE];
                for (block, present) in present[..blocks.len()].iter_mut().enumerate() {
                    let lanes = lanes(blocks.start + block);
                    *present = lanes.present(simd);
                    let plane = |diagonal: usize, placements| {
                        slots[vector_index::<S>(diagonal, block)] = placements
                    };
                    lanes.transpose(simd, task.placements.list, task.geometry.key_bytes, plane);
                }
                slots[vector_index::<S>(NO_DIAGONAL.into(), 0)..][..BLOCKS_AT_ONCE]
                    .fill(simd.splat(0));
                match blocks.len() {
                    1 => combine::<S, 1>(simd, task, present, slots),
                    2 => combine::<S, 2>(simd, task, present, slots),
                    3 => combine::<S, 3>(simd, task, present, slots),
                    _ => combine::<S, 4>(simd, task, present, slots),
                }
                slots[vector_index::<S>(PRESENT_SLOT, 0)..][..BLOCKS_AT_ONCE]
                    .copy_from_slice(&present);
            },
        );
    }

    /// The placements of a block that leave all of a query's tail free.
    #[inline(always)]
    pub(super) fn fitting<S: Simd, const LOOKUPS: usize>(
        &self,
        simd: S,
        query: Query,
        block: usize,
    ) -> S::Vector {
        assert!(block < BLOCKS_AT_ONCE);
        let mut free = simd.splat(u8::MAX);
        for pair in 0..LOOKUPS {
            free = simd.and(free, self.read(query.slot_offset(pair), block as u8));
        }
        free
    }

    /// One 64-bit word of [`Self::fitting`]. `word` counts through all the blocks of the pass.
    #[inline(always)]
    pub(super) fn fitting_word<const LOOKUPS: usize>(&self, query: Query, word: u8) -> u64 {
        let mut free = u64::MAX;
        for pair in 0..LOOKUPS {
            free &= self.read::<u64>(query.slot_offset(pair), word);
        }
        u64::from_le(free)
    }

    /// The `index`-th value of type `T` from an offset of `words` 64-bit words. It is sound for any
    /// arguments.
    #[inline(always)]
    fn read<T: Pod>(&self, words: u16, index: u8) -> T {
        const {
            let furthest =
                u16::MAX as usize * size_of::<u64>() + (u8::MAX as usize + 1) * size_of::<T>();
            assert!(
                furthest <= LINES * size_of::<CacheLine>()
                    && align_of::<T>() <= align_of::<CacheLine>()
            );
        }

        // A slot's offset is aligned already, but rounding keeps this sound for a wrong query.
        let aligned = usize::from(words) * size_of::<u64>() / align_of::<T>() * align_of::<T>();
        // SAFETY: it is aligned, it is in bounds by the assertion, and any bytes are a `T`.
        unsafe {
            self.0
                .as_ptr()
                .byte_add(aligned)
                .cast::<T>()
                .add(index.into())
                .read()
        }
    }
}

/// Fills the squares from the diagonals, and the pairs from the squares.
#[inline(always)]
fn combine<S: Simd, const BLOCKS: usize>(
    simd: S,
    Task {
        geometry,
        batch,
        stem,
        ..
    }: Task<'_>,
    present: [S::Vector; BLOCKS_AT_ONCE],
    slots: &mut [S::Vector],
) {
    for &square in &batch.squares[stem.squares.clone()] {
        let [rising, falling] = geometry.diagonals[usize::from(square)].map(usize::from);
        for (block, &present) in present[..BLOCKS].iter().enumerate() {
            let attacked = simd.or(
                slots[vector_index::<S>(rising, block)],
                slots[vector_index::<S>(falling, block)],
            );
            slots[vector_index::<S>(square.into(), block)] =
                simd.and(present, simd.xor(attacked, simd.splat(u8::MAX)));
        }
    }

    for &PairSlots {
        pair,
        first,
        second,
    } in &batch.pairs[stem.pairs.clone()]
    {
        let [pair, first, second] = [pair, first, second].map(usize::from);
        for block in 0..BLOCKS {
            slots[vector_index::<S>(pair, block)] = simd.and(
                slots[vector_index::<S>(first, block)],
                slots[vector_index::<S>(second, block)],
            );
        }
    }
}

/// Where the table holds a slot's vector for a block.
#[inline(always)]
fn vector_index<S: Simd>(slot: usize, block: usize) -> usize {
    slot % SLOTS * slot_len::<S>() + block
}
