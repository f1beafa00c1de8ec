//! The few vector operations that the star method needs, once for each instruction set.
//! [`Simd`] says what each does, and `avx512` is the shortest to read.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod avx512bw;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use bytemuck::{Pod, Zeroable};
#[cfg(target_arch = "aarch64")]
pub(super) use neon::Neon;
pub(super) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(super) use {avx2::Avx2, avx512::Avx512, avx512bw::Avx512Bw};

use super::subsets::MAX_WIDTH;

/// Evaluates the expression with the instruction set of a kernel that the processor runs.
macro_rules! with_simd {
    ($kernel:expr, |$simd:ident| $body:expr) => {{
        use $crate::stars::simd;
        let checked = "the processor runs the kernel";
        match $kernel {
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx512 => match simd::Avx512::new() {
                Some($simd) => $body,
                None => {
                    let $simd = simd::Avx512Bw::new().expect(checked);
                    $body
                }
            },
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx2 => {
                let $simd = simd::Avx2::new().expect(checked);
                $body
            }
            #[cfg(target_arch = "aarch64")]
            $crate::Kernel::Neon => {
                let $simd = simd::Neon::new().expect(checked);
                $body
            }
            $crate::Kernel::Portable => {
                let $simd = simd::Portable;
                $body
            }
            other => unreachable!("{checked}: {other}"),
        }
    }};
}
pub(super) use with_simd;

/// The 32-bit lanes of a vector. A chunk has a placement in each, and a [`Simd::Word`] a member of the star.
pub(super) const LANES: usize = 16;

/// The most words whose counts go into one [`Simd::Sums`].
pub(super) const MAX_WORDS: usize = 8;
const _: () = assert!(MAX_WORDS * LANES <= u8::MAX as usize, "some kernels count in bytes");

/// Sixteen numbers on one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub(super) struct Lanes(pub(super) [u32; LANES]);

// SAFETY: it is an array of integers, and as long as its alignment, so it has no padding.
unsafe impl Zeroable for Lanes {}
// SAFETY: as above.
unsafe impl Pod for Lanes {}

impl Lanes {
    #[inline(always)]
    pub(super) fn flatten(lanes: &mut [Self]) -> &mut [u32] {
        bytemuck::cast_slice_mut(lanes)
    }
}

/// The rising and the falling diagonals of sixteen placements.
///
/// The square in the `i`-th row of a star's parity and the `c`-th even column lies on rising
/// diagonal `i + c` and on falling diagonal `i + 16 - c`.
pub(super) type Chunk<'a> = [&'a Lanes; 2];

/// The tails of a star, lane by lane.
pub(super) struct Tails {
    /// The two rows of each lane, each below 16.
    pub(super) rows: [[u8; 2]; LANES],
    /// By the distance between two columns: the lanes whose two queens would not attack each other.
    pub(super) apart: [u16; MAX_WIDTH],
}

/// An instruction set. A value of the type proves that the processor runs it.
///
/// # Safety
///
/// `add_queen` must give at most [`LANES`], and `add_queen_to_two` at most twice that. The lists are
/// written without a bounds check on that promise.
pub(super) unsafe trait Simd: Copy {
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
const fn compressions<const WIDTH: usize, const SETS: usize>() -> [[u32; WIDTH]; SETS] {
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
const BIT_SWAPS: [(i32, u64); 3] =
    [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)];
