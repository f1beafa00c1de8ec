//! The vectors of the star method, and what an instruction set must do with them.

use bytemuck::{Pod, Zeroable};

use crate::stars::subsets::MAX_WIDTH;

/// The 32-bit lanes of a vector. A chunk has a placement in each, and a [`Simd::Word`] a member of the star.
pub(in crate::stars) const LANES: usize = 16;

/// The most words whose counts go into one [`Simd::Sums`].
pub(in crate::stars) const MAX_WORDS: usize = 8;
const _: () = assert!(MAX_WORDS * LANES <= u8::MAX as usize, "some kernels count in bytes");

/// Sixteen numbers on one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub(in crate::stars) struct Lanes(pub(in crate::stars) [u32; LANES]);

// SAFETY: it is an array of integers, and as long as its alignment, so it has no padding.
unsafe impl Zeroable for Lanes {}
// SAFETY: as above.
unsafe impl Pod for Lanes {}

impl Lanes {
    #[inline(always)]
    pub(in crate::stars) fn flatten(lanes: &mut [Self]) -> &mut [u32] {
        bytemuck::cast_slice_mut(lanes)
    }
}

/// The rising and the falling diagonals of sixteen placements.
///
/// The square in the `i`-th row of a star's parity and the `c`-th even column lies on rising
/// diagonal `i + c` and on falling diagonal `i + 16 - c`.
pub(in crate::stars) type Chunk<'a> = [&'a Lanes; 2];

/// The tails of a star, lane by lane.
pub(in crate::stars) struct Tails {
    /// The two rows of each lane, each below 16.
    pub(in crate::stars) rows: [[u8; 2]; LANES],
    /// By the distance between two columns: the lanes whose two queens would not attack each other.
    pub(in crate::stars) apart: [u16; MAX_WIDTH],
}

/// An instruction set. A value of the type proves that the processor runs it.
///
/// # Safety
///
/// `add_queen` must give at most [`LANES`], and `add_queen_to_two` at most twice that. The lists are
/// written without a bounds check on that promise.
pub(in crate::stars) unsafe trait Simd: Copy {
    /// A chunk, transposed: for each diagonal, a bit for each placement that takes it.
    type Planes: Copy + Zeroable;
    /// [`Tails`] in the form that the instructions want.
    type Picks;
    /// For each lane and each of its two rows, a set of sixteen placements.
    type Word: Copy + Zeroable;
    /// A small count for each lane.
    type Sums: Copy + Zeroable;

    /// Calls `f` with the instruction set switched on. Only what is inlined into `f` gains by it.
    fn run<R>(self, f: impl FnOnce() -> R) -> R;

    /// Writes the placements that leave a square free, each with a queen on it, to the start of
    /// `out`, and gives their number, at most [`LANES`]. The rest of `out` may change too.
    fn add_queen(self, chunk: Chunk<'_>, square: [u32; 2], out: [&mut [u32; LANES]; 2]) -> usize;

    /// The same for two chunks in turn.
    #[inline(always)]
    fn add_queen_to_two(
        self,
        chunks: [Chunk<'_>; 2],
        square: [u32; 2],
        out: [&mut [u32; 2 * LANES]; 2],
    ) -> usize {
        let [rising, falling] = out;
        let mut len = 0;
        for chunk in chunks {
            let out =
                [&mut *rising, &mut *falling].map(|out| out[len..].first_chunk_mut().expect("room for both"));
            len += self.add_queen(chunk, square, out);
        }
        len
    }

    /// Turns a chunk into its bit planes.
    fn transpose(self, chunk: Chunk<'_>) -> Self::Planes;

    /// Prepares a star's tails, once for all its tables.
    fn picks(self, tails: &Tails) -> Self::Picks;

    /// The placements that leave each lane's two squares in this column free. The lower eight lanes
    /// read the first of `planes`, and the upper eight the last. If those are two, both halves of the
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

    /// Adds the sums of the lanes that are apart at this distance. Cells wrap.
    fn add_to_cells(self, sums: Self::Sums, picks: &Self::Picks, distance: usize, cells: &mut Lanes);
}

/// For each set of lanes, the numbers of those lanes side by side.
pub(super) const fn compressions<const WIDTH: usize, const SETS: usize>() -> [[u32; WIDTH]; SETS] {
    let mut table = [[0; WIDTH]; SETS];
    let mut set = 0;
    while set < SETS {
        let (mut left, mut place) = (set, 0);
        while left != 0 {
            table[set][place] = left.trailing_zeros();
            (left, place) = (left & (left - 1), place + 1);
        }
        set += 1;
    }
    table
}

/// The steps that transpose the 8 by 8 bits of a `u64`: each swaps the masked bits with those a
/// distance above them.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) const BIT_SWAPS: [(i32, u64); 3] =
    [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)];
