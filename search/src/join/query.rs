//! How a query is encoded, and the numbering of the lookup table that it points into.
//!
//! The table is an array of *slots*, each with a vector for every block of a pass. The slots are those
//! of the diagonals, then of the squares of the tail's rows, then of the pairs of squares in the tail's
//! rows 0 and 1, 2 and 3, 4 and 5.

use super::simd::{CHUNK, CacheLine, Simd};
use crate::plan::v1::join::lines::Half;

/// The most rows in a tail.
pub(super) const MAX_TAIL: usize = 6;

/// The most blocks in a *pass*. They share the work of reading a query and of updating its cells.
pub(super) const BLOCKS_AT_ONCE: usize = 4;

/// The most queries whose sum over a pass is sure to fit in a byte.
pub(super) const LONGEST_GROUP: usize = u8::MAX as usize / (CHUNK * BLOCKS_AT_ONCE);

/// The slots for one row: one more than there are columns, which spreads the pairs over the cache sets.
const ROW_SLOTS: usize = Half::BITS as usize + 1;
const DIAGONAL_SLOTS: usize = u64::BITS as usize;
pub(super) const SQUARE_SLOTS: usize = DIAGONAL_SLOTS + MAX_TAIL * ROW_SLOTS;
pub(super) const USED_SLOTS: usize = SQUARE_SLOTS + MAX_TAIL / 2 * ROW_SLOTS * ROW_SLOTS;

/// The most vectors in a slot.
pub(super) const LONGEST_SLOT: usize = BLOCKS_AT_ONCE + 1;

/// The vectors in a slot. Where each is a cache line, an odd number lets a short pass use the whole cache.
pub(super) const fn slot_len<S: Simd>() -> usize {
    if S::LANES == size_of::<CacheLine>() {
        LONGEST_SLOT
    } else {
        BLOCKS_AT_ONCE
    }
}

pub(super) fn square_slot(tail_row: usize, column: usize) -> usize {
    DIAGONAL_SLOTS + tail_row * ROW_SLOTS + column
}

/// One square's term in the slot number of a pair of squares. The slot is the sum of the two terms.
pub(super) fn pair_slot_term(tail_row: usize, column: usize) -> usize {
    if tail_row.is_multiple_of(2) {
        SQUARE_SLOTS + (tail_row / 2 * ROW_SLOTS + column) * ROW_SLOTS
    } else {
        column
    }
}

/// The tail of a placement on even columns, as four fields of 16 bits:
///
/// ```text
///   bits  0..48   for each pair of rows: where the slot of its two squares starts, in words of 8 bytes
///   bits 48..64   the table's index of the placement's set of columns
/// ```
///
/// It is a sum of terms, so that listing builds it by additions.
#[derive(Clone, Copy, Default)]
pub(super) struct Query(pub(super) u64);

const FIELD_BITS: usize = u16::BITS as usize;
const SET_FIELD: usize = 3;

const _: () = assert!(
    MAX_TAIL.div_ceil(2) <= SET_FIELD,
    "the pairs' fields must not overlap the set's field"
);
const _: () = assert!(
    USED_SLOTS * LONGEST_SLOT * size_of::<CacheLine>() / size_of::<u64>() <= u16::MAX as usize,
    "every slot's offset must fit a field"
);

impl Query {
    /// The term that a queen of the tail adds to a query.
    pub(super) fn queen_term<S: Simd>(tail_row: usize, column: usize) -> u64 {
        let words =
            pair_slot_term(tail_row, column) * slot_len::<S>() * S::LANES / size_of::<u64>();
        (words as u64) << (FIELD_BITS * (tail_row / 2))
    }

    /// The term that the index of its set of columns adds to a query.
    #[inline(always)]
    pub(super) fn set_term(set: u16) -> u64 {
        u64::from(set) << (FIELD_BITS * SET_FIELD)
    }

    #[inline(always)]
    pub(super) fn slot_offset(self, pair: usize) -> u16 {
        (self.0 >> (FIELD_BITS * pair)) as u16
    }

    #[inline(always)]
    pub(super) fn set(self) -> u16 {
        (self.0 >> (FIELD_BITS * SET_FIELD)) as u16
    }
}
