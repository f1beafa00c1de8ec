//! Transposes a block of placements with interleaves and shifts, which every processor has.

use super::vector::{CHUNK, Chunks, MAX_LANES, PIECE, Simd};

/// What [`transpose`] needs of an instruction set.
pub(super) trait Pieces: Simd {
    /// The vector whose `i`-th piece is `pieces[i]`. Spare pieces are ignored.
    fn gather(self, pieces: [&[u64; 2]; MAX_LANES / PIECE]) -> Self::Vector;

    /// Shifts each byte up. What comes in at the bottom is unspecified.
    fn shift_up(self, a: Self::Vector, bits: u32) -> Self::Vector;

    /// Shifts each byte down. What comes in at the top is unspecified.
    fn shift_down(self, a: Self::Vector, bits: u32) -> Self::Vector;
}

/// As [`Simd::transpose`].
#[inline(always)]
pub(super) fn transpose<S: Pieces>(
    simd: S,
    chunks: &Chunks<'_>,
    key_bytes: usize,
    mut plane: impl FnMut(usize, S::Vector),
) {
    // Vector `[i][j]` gets byte `j` of every lane's `i`-th placement. Two placements are 16
    // bytes, and four rounds of interleaving transpose 16 by 16 bytes. The first round pairs lanes
    // that are 8 apart. The other three rounds run on each half of its result, which fits in registers.
    let mut bytes = [[simd.splat(0); 8]; CHUNK];
    for piece in 0..CHUNK / 2 {
        for half in 0..2 {
            let mut vectors = [simd.splat(0); 8];
            for (i, vector) in vectors.iter_mut().enumerate() {
                let [a, b] = [
                    gather(simd, chunks, i, piece),
                    gather(simd, chunks, i + 8, piece),
                ];
                *vector = simd.zip(a, b)[half];
            }
            bytes[2 * piece + half] = interleave(simd, interleave(simd, interleave(simd, vectors)));
        }
    }

    for byte in 0..key_bytes.min(8) {
        let mut bits = [simd.splat(0); CHUNK];
        for (bits, bytes) in bits.iter_mut().zip(&bytes) {
            *bits = bytes[byte];
        }
        for (bit, placements) in transpose_bits(simd, bits).into_iter().enumerate() {
            plane(8 * byte + bit, placements);
        }
    }
}

/// Two placements from a lane, and from every 16th lane after it.
#[inline(always)]
fn gather<S: Pieces>(simd: S, chunks: &Chunks<'_>, lane: usize, piece: usize) -> S::Vector {
    let piece = |lane: usize| &chunks[lane].as_chunks().0[piece];
    simd.gather([
        piece(lane),
        piece(lane + 16),
        piece(lane + 32),
        piece(lane + 48),
    ])
}

#[inline(always)]
fn interleave<S: Pieces>(simd: S, vectors: [S::Vector; 8]) -> [S::Vector; 8] {
    let mut out = vectors;
    for i in 0..4 {
        [out[2 * i], out[2 * i + 1]] = simd.zip(vectors[i], vectors[i + 4]);
    }
    out
}

/// In each lane, moves bit `j` of vector `i` to bit `i` of vector `j`.
#[inline(always)]
fn transpose_bits<S: Pieces>(simd: S, vectors: [S::Vector; 8]) -> [S::Vector; 8] {
    swap_bits::<S, 1>(
        simd,
        swap_bits::<S, 2>(simd, swap_bits::<S, 4>(simd, vectors)),
    )
}

/// Swaps the upper `BITS` of each `2 * BITS` with the lower ones of the vector `BITS` further on.
#[inline(always)]
fn swap_bits<S: Pieces, const BITS: usize>(simd: S, mut vectors: [S::Vector; 8]) -> [S::Vector; 8] {
    let lower = simd.splat(u8::MAX / ((1 << BITS) + 1));
    for pair in 0..4 {
        let i = pair / BITS * 2 * BITS + pair % BITS;
        let a = vectors[i];
        let b = vectors[i + BITS];
        let change = simd.and(simd.xor(simd.shift_down(a, BITS as u32), b), lower);
        vectors[i] = simd.xor(a, simd.shift_up(change, BITS as u32));
        vectors[i + BITS] = simd.xor(b, change);
    }
    vectors
}
