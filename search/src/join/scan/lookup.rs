//! The table in which queries look up their tails.
//!
//! A *slot* has a vector for each block of a pass. The slots are those of the diagonals, then of the
//! squares of the tail's rows, then of the pairs of squares in rows 0 and 1, 2 and 3, 4 and 5.

use std::ops::Range;
use std::slice::from_raw_parts_mut;

use super::lanes::Lanes;
use super::{BLOCKS_AT_ONCE, Task};
use crate::join::layout::MAX_TAIL;
use crate::join::quarter::NO_DIAGONAL;
use crate::join::simd::{Line, Simd};
use crate::plan::v1::join::lines::Half;

/// One more than there are columns, which spreads the pairs over the cache.
const ROW_SLOTS: usize = Half::BITS as usize + 1;
const DIAGONAL_SLOTS: usize = u64::BITS as usize;
pub(in crate::join) const SQUARE_SLOTS: usize = DIAGONAL_SLOTS + MAX_TAIL * ROW_SLOTS;

const LONGEST_SLOT: usize = BLOCKS_AT_ONCE + 1;

/// Holds the bits that stand for a placement, which is what an empty tail looks up.
const PRESENT_SLOT: usize = 0;

/// More than any slot, and a power of two, so that a mask keeps an index in bounds.
const SLOTS: usize = (SQUARE_SLOTS + MAX_TAIL / 2 * ROW_SLOTS * ROW_SLOTS).next_power_of_two();

/// The vectors in a slot. Where each is a cache line, an odd number lets a short pass use the whole cache.
const fn slot_len<S: Simd>() -> usize {
    if S::LANES == size_of::<Line>() { LONGEST_SLOT } else { BLOCKS_AT_ONCE }
}

pub(in crate::join) fn square_slot(tail_row: usize, column: usize) -> usize {
    DIAGONAL_SLOTS + tail_row * ROW_SLOTS + column
}

/// What a queen adds to the slot of its pair.
pub(in crate::join) fn pair_share(tail_row: usize, column: usize) -> usize {
    if tail_row.is_multiple_of(2) {
        SQUARE_SLOTS + (tail_row / 2 * ROW_SLOTS + column) * ROW_SLOTS
    } else {
        column
    }
}

/// What a queen adds to a query, which has 16 bits for each pair: its slot's offset in words.
pub(in crate::join) fn query_share<S: Simd>(tail_row: usize, column: usize) -> u64 {
    ((pair_share(tail_row, column) * slot_len::<S>() * S::LANES / size_of::<u64>()) as u64)
        << (16 * (tail_row / 2))
}

/// What a scan needs to know of the two quarters.
pub(in crate::join) struct Geometry {
    /// By square slot: the bits of its diagonals in the keys of the placements.
    pub(in crate::join) diagonals: [[u8; 2]; SQUARE_SLOTS],
    pub(in crate::join) key_bytes: usize,
    /// The pairs of rows in a tail.
    pub(in crate::join) lookups: usize,
}

pub(super) struct Lookup(Box<[Line]>);

impl Default for Lookup {
    fn default() -> Self {
        Self(vec![Line::ZERO; SLOTS * LONGEST_SLOT].into())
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
        let table = &mut *self.0;
        simd.run(
            #[inline(always)]
            || {
                // SAFETY: the table has room and alignment for this, and any bytes are a vector.
                let slots = unsafe { from_raw_parts_mut(table.as_mut_ptr().cast(), SLOTS * slot_len::<S>()) };
                let mut present = [simd.splat(0); BLOCKS_AT_ONCE];
                for (block, present) in present[..blocks.len()].iter_mut().enumerate() {
                    let lanes = lanes(blocks.start + block);
                    *present = lanes.present(simd);
                    let plane = |diagonal: usize, placements| slots[place::<S>(diagonal, block)] = placements;
                    lanes.transpose(simd, task.placements.list, task.geometry.key_bytes, plane);
                }
                slots[place::<S>(NO_DIAGONAL.into(), 0)..][..BLOCKS_AT_ONCE].fill(simd.splat(0));
                match blocks.len() {
                    1 => combine::<S, 1>(simd, task, present, slots),
                    2 => combine::<S, 2>(simd, task, present, slots),
                    3 => combine::<S, 3>(simd, task, present, slots),
                    _ => combine::<S, 4>(simd, task, present, slots),
                }
                slots[place::<S>(PRESENT_SLOT, 0)..][..BLOCKS_AT_ONCE].copy_from_slice(&present);
            },
        );
    }

    /// The placements of a block that leave all of a query's tail free.
    #[inline(always)]
    pub(super) fn fitting<S: Simd, const LOOKUPS: usize>(
        &self,
        simd: S,
        query: u64,
        block: usize,
    ) -> S::Vector {
        assert!(block < BLOCKS_AT_ONCE);
        let mut free = simd.splat(u8::MAX);
        for lookup in 0..LOOKUPS {
            let offset = usize::from((query >> (16 * lookup)) as u16);
            // SAFETY: a query is a sum of `query_share`s, one for each row, so this is a slot's offset.
            let slot =
                unsafe { self.0.as_ptr().cast::<u64>().add(offset).cast::<S::Vector>().add(block).read() };
            free = simd.and(free, slot);
        }
        free
    }

    /// One word of [`Self::fitting`], counted over all blocks.
    #[inline(always)]
    pub(super) fn fitting_word<const LOOKUPS: usize>(&self, query: u64, word: u8) -> u64 {
        let mut free = u64::MAX;
        for lookup in 0..LOOKUPS {
            let offset = usize::from((query >> (16 * lookup)) as u16) + usize::from(word);
            // SAFETY: as in `fitting`, and the table runs over 255 words past the last slot in use.
            free &= unsafe { self.0.as_ptr().cast::<u64>().add(offset).read() };
        }
        u64::from_le(free)
    }
}

/// Fills the squares from the diagonals, and the pairs from the squares.
#[inline(always)]
fn combine<S: Simd, const BLOCKS: usize>(
    simd: S,
    Task { geometry, batch, stem, .. }: Task<'_>,
    present: [S::Vector; BLOCKS_AT_ONCE],
    slots: &mut [S::Vector],
) {
    for &square in &batch.squares[stem.squares.clone()] {
        let [rising, falling] = geometry.diagonals[usize::from(square)].map(usize::from);
        for (block, &present) in present[..BLOCKS].iter().enumerate() {
            let attacked = simd.or(slots[place::<S>(rising, block)], slots[place::<S>(falling, block)]);
            slots[place::<S>(square.into(), block)] =
                simd.and(present, simd.xor(attacked, simd.splat(u8::MAX)));
        }
    }
    for pair in &batch.pairs[stem.pairs.clone()] {
        let [pair, first, second] = pair.map(usize::from);
        for block in 0..BLOCKS {
            slots[place::<S>(pair, block)] =
                simd.and(slots[place::<S>(first, block)], slots[place::<S>(second, block)]);
        }
    }
}

#[inline(always)]
fn place<S: Simd>(slot: usize, block: usize) -> usize {
    slot % SLOTS * slot_len::<S>() + block
}
