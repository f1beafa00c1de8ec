//! Whatever 128-bit vectors every processor of the target has, or else plain arrays.

use bytemuck::cast;
use wide::{u8x16, u16x8, u64x2};

use super::transpose::{Pieces, transpose};
use super::vector::{CHUNK, Chunks, MAX_LANES, PIECE, Simd};

/// Vectors of `PIECES` times 16 bytes. The portable kernel has one piece. Tests and cost estimates
/// use more, to imitate the wider kernels.
#[derive(Clone, Copy)]
pub(in crate::join) struct Portable<const PIECES: usize>;

/// Applies `f` to each pair of pieces.
#[inline(always)]
fn each<const N: usize>(
    mut a: [u8x16; N],
    b: [u8x16; N],
    f: impl Fn(u8x16, u8x16) -> u8x16,
) -> [u8x16; N] {
    for i in 0..N {
        a[i] = f(a[i], b[i]);
    }
    a
}

/// Shifts right in 16-bit lanes, because few processors shift single bytes.
#[inline(always)]
fn down(a: u8x16, bits: u32) -> u8x16 {
    cast(cast::<_, u16x8>(a) >> bits)
}

/// Bit `i` tells whether word `i` is 0.
#[inline(always)]
fn zero_words(words: u64x2) -> u32 {
    words.simd_eq(u64x2::ZERO).to_bitmask()
}

impl<const N: usize> Simd for Portable<N> {
    type Vector = [u8x16; N];

    const LANES: usize = N * PIECE;
    const COUNT_CYCLES: f64 = 3.0;
    // SSE2 has no byte shuffle.
    const SHUFFLES: bool = N > 1;

    #[inline(never)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        f()
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> Self::Vector {
        [u8x16::splat(byte); N]
    }

    #[inline(always)]
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        each(a, b, |a, b| a + b)
    }

    #[inline(always)]
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        each(a, b, |a, b| a & b)
    }

    #[inline(always)]
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        each(a, b, |a, b| a | b)
    }

    #[inline(always)]
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        each(a, b, |a, b| a ^ b)
    }

    #[inline(always)]
    fn zip(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2] {
        [
            each(a, b, u8x16::interleave_low),
            each(a, b, u8x16::interleave_high),
        ]
    }

    #[inline(always)]
    fn shuffle(self, a: Self::Vector, lanes: Self::Vector) -> Self::Vector {
        each(a, lanes, u8x16::shuffle_zeroing)
    }

    #[inline(always)]
    fn add_ones(self, sum: Self::Vector, a: Self::Vector) -> Self::Vector {
        each(sum, a, |sum, a| {
            let twos = a - (down(a, 1) & u8x16::splat(0x55));
            let fours = (twos & u8x16::splat(0x33)) + (down(twos, 2) & u8x16::splat(0x33));
            sum + ((fours + down(fours, 4)) & u8x16::splat(0x0f))
        })
    }

    #[inline(always)]
    fn add_to_cells(self, pairs: Self::Vector, cells: &mut [u16]) {
        for (cells, pairs) in cells[..Self::LANES / 2]
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(pairs)
        {
            let pairs: u16x8 = cast(pairs);
            *cells = u16x8::from_array(*cells)
                .saturating_add((pairs & u16x8::splat(0xff)) + (pairs >> 8))
                .to_array();
        }
    }

    #[inline(always)]
    fn nonzero_words(self, vectors: [Self::Vector; 4]) -> u32 {
        let mut nonzero = 0;
        for (i, &piece) in vectors.as_flattened().iter().enumerate() {
            nonzero |= (zero_words(cast(piece)) ^ 3) << (2 * i);
        }
        nonzero
    }

    #[inline(always)]
    fn transpose(
        self,
        chunks: &Chunks<'_>,
        key_bytes: usize,
        plane: impl FnMut(usize, Self::Vector),
    ) {
        transpose(self, chunks, key_bytes, plane);
    }

    #[inline(always)]
    fn disjoint(self, values: &[u64; CHUNK], taken: u64) -> u8 {
        let mut keep = 0;
        for (i, &two) in values.as_chunks().0.iter().enumerate() {
            keep |= zero_words(u64x2::from_array(two) & u64x2::splat(taken)) << (2 * i);
        }
        keep as u8
    }

    #[inline(always)]
    fn compress(self, values: &[u64; CHUNK], keep: u8, add: u64, out: &mut [u64; CHUNK]) {
        let mut len = 0;
        for (i, value) in values.iter().enumerate() {
            out[len] = value.wrapping_add(add);
            len += usize::from(keep >> i & 1);
        }
    }
}

impl<const N: usize> Pieces for Portable<N> {
    #[inline(always)]
    fn gather(self, pieces: [&[u64; 2]; MAX_LANES / PIECE]) -> Self::Vector {
        let mut vector = self.splat(0);
        for (piece, [low, high]) in vector.iter_mut().zip(pieces) {
            *piece = cast([low.to_le(), high.to_le()]);
        }
        vector
    }

    #[inline(always)]
    fn shift_up(self, a: Self::Vector, bits: u32) -> Self::Vector {
        each(a, a, |a, _| cast(cast::<_, u16x8>(a) << bits))
    }

    #[inline(always)]
    fn shift_down(self, a: Self::Vector, bits: u32) -> Self::Vector {
        each(a, a, |a, _| down(a, bits))
    }
}
