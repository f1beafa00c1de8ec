//! The vectors of the star method, and what an instruction set must do with them.

use bytemuck::{Pod, Zeroable};

/// The 32-bit lanes of a vector. A chunk has a placement in each, and a [`Simd::Word`] a member of the star.
pub(in crate::stars) const LANES: usize = 16;

/// The most words whose counts go into one [`Simd::Sums`].
pub(in crate::stars) const MAX_WORDS: usize = 8;
const _: () = assert!(
    MAX_WORDS * LANES <= u8::MAX as usize,
    "some kernels count in bytes"
);

/// Sixteen numbers on one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub(in crate::stars) struct Lanes(pub(in crate::stars) [u32; LANES]);

// SAFETY: it is an array of integers, and as long as its alignment, so it has no padding.
unsafe impl Zeroable for Lanes {}
// SAFETY: as above.
unsafe impl Pod for Lanes {}

/// The rising and the falling diagonals of sixteen placements.
///
/// The square in the `i`-th row of a star's parity and the `c`-th even column lies on rising
/// diagonal `c + i` and on falling diagonal `c + 15 - i`.
pub(in crate::stars) type Chunk<'a> = [&'a Lanes; 2];

/// The number of placements that are tested together: two chunks.
pub(in crate::stars) const GROUP: usize = 2 * LANES;

/// The rising and the falling diagonals of two chunks.
pub(in crate::stars) type Group<'a> = [&'a [Lanes; 2]; 2];

/// Pads a list to whole groups. It takes every rising diagonal, so it leaves no square free.
pub(in crate::stars) const PADDING: Lanes = Lanes([u32::MAX; LANES]);

/// Whether the second chunk is all padding, as it often is on a small board.
#[inline(always)]
pub(super) fn is_half_empty([rising, _]: Group<'_>) -> bool {
    rising[1].0[0] == PADDING.0[0]
}

/// The tails of a star: the two rows of each lane, each below 16.
pub(in crate::stars) type Tails = [[u8; 2]; LANES];

/// An instruction set. A value of the type proves that the processor runs it.
pub(in crate::stars) trait Simd: Copy {
    /// A chunk, transposed: for each diagonal, a bit for each placement that takes it.
    type Planes: Copy + Zeroable;
    /// [`Tails`] in the form that the instructions want.
    type Picks;
    /// For each lane and each of its two rows, a set of sixteen placements.
    type Word: Copy + Zeroable;
    /// A set of lanes.
    type Mask: Copy;
    /// A small count for each lane.
    type Sums: Copy + Zeroable;

    /// Calls `f` with the instruction set switched on. Only code that is inlined into `f` uses it.
    fn run<R>(self, f: impl FnOnce() -> R) -> R;

    /// The columns that each placement leaves free in a row whose first square has these diagonals. They
    /// are sixteen bits for each placement, in the order that [`with_any`](Self::with_any) wants.
    fn free_columns(self, group: Group<'_>, first_diagonals: [u32; 2]) -> Lanes;

    /// A bit for each placement whose set has any of these columns.
    fn with_any(self, sets: &Lanes, columns: u16) -> u32;

    /// Puts the sets into the form that [`with_column`](Self::with_column) wants. This is done once for a
    /// group, which is then asked for many columns.
    #[inline(always)]
    fn by_column(self, sets: Lanes) -> Lanes {
        sets
    }

    /// A bit for each placement whose set has the column with this number.
    #[inline(always)]
    fn with_column(self, sets: &Lanes, column: u8) -> u32 {
        self.with_any(sets, 1 << column)
    }

    /// Writes the chosen placements, each with the bits of `square`, to the start of `out`. The rest of
    /// `out` may change too.
    fn select(self, group: Group<'_>, chosen: u32, square: [u32; 2], out: [&mut [u32; GROUP]; 2]);

    /// Prefetches memory. The address need not be valid.
    #[inline(always)]
    fn prefetch(self, _address: *const u32) {}

    /// Turns a chunk into its bit planes.
    fn transpose(self, chunk: Chunk<'_>) -> Self::Planes;

    /// Prepares a star's tails, once for all its tables.
    fn picks(self, tails: &Tails) -> Self::Picks;

    /// The placements that leave each lane's two squares in this column free. The lower eight lanes
    /// read the first of `planes`, and the upper eight the last. With two chunks, both halves of the
    /// lanes must have the same tails.
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Self::Picks,
        column: usize,
    ) -> Self::Word;

    /// Swaps the two rows of each lane.
    fn swap(self, word: Self::Word) -> Self::Word;

    /// Adds to each lane the number of bits that `a` and `b` have in common there.
    fn add_common(self, sums: Self::Sums, a: Self::Word, b: Self::Word) -> Self::Sums;

    /// The lanes whose bits are set.
    fn mask(self, lanes: u16) -> Self::Mask;

    /// Adds the sums of these lanes. Cells wrap.
    fn add_to_cells(self, sums: Self::Sums, lanes: &Self::Mask, cells: &mut Lanes);
}

/// For each set of lanes, the numbers of those lanes side by side.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) const fn compressions<const WIDTH: usize, const SETS: usize>() -> [[u32; WIDTH]; SETS] {
    let mut table = [[0; WIDTH]; SETS];
    let mut set = 0;
    while set < SETS {
        let mut left = set;
        let mut place = 0;
        while left != 0 {
            table[set][place] = left.trailing_zeros();
            left &= left - 1;
            place += 1;
        }
        set += 1;
    }
    table
}

/// The steps that transpose the 8 by 8 bits of a `u64`: each swaps the masked bits with those a
/// distance above them.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) const BIT_SWAPS: [(i32, u64); 3] = [
    (7, 0x00aa_00aa_00aa_00aa),
    (14, 0x0000_cccc_0000_cccc),
    (28, 0x0000_0000_f0f0_f0f0),
];
