//! NEON counts the bits of bytes. With two values to a vector, filtering is left to plain code.

use std::arch::aarch64::*;

use super::portable::Portable;
use super::transpose::{Pieces, transpose};
use super::vector::{CHUNK, Chunks, MAX_LANES, PIECE, Simd};
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::join) struct Neon(());

impl Neon {
    pub(in crate::join) fn select(kernel: Kernel) -> Option<Self> {
        (kernel == Kernel::Neon && kernel.check_for(Method::Join).is_ok()).then_some(Self(()))
    }
}

impl Simd for Neon {
    type Vector = uint8x16_t;

    const LANES: usize = 16;
    const COUNT_CYCLES: f64 = 0.7;

    #[inline(always)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "neon")]
        fn enabled<R>(f: impl FnOnce() -> R) -> R {
            f()
        }
        // SAFETY: `select` checked these features.
        unsafe { enabled(f) }
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { vdupq_n_u8(byte) }
    }

    #[inline(always)]
    fn add(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { vaddq_u8(a, b) }
    }

    #[inline(always)]
    fn and(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { vandq_u8(a, b) }
    }

    #[inline(always)]
    fn or(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { vorrq_u8(a, b) }
    }

    #[inline(always)]
    fn xor(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { veorq_u8(a, b) }
    }

    #[inline(always)]
    fn zip(self, a: uint8x16_t, b: uint8x16_t) -> [uint8x16_t; 2] {
        // SAFETY: `select` checked the features.
        unsafe { [vzip1q_u8(a, b), vzip2q_u8(a, b)] }
    }

    #[inline(always)]
    fn shuffle(self, a: uint8x16_t, lanes: uint8x16_t) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { vqtbl1q_u8(a, lanes) }
    }

    #[inline(always)]
    fn add_ones(self, sum: uint8x16_t, a: uint8x16_t) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { vaddq_u8(sum, vcntq_u8(a)) }
    }

    #[inline(always)]
    fn add_to_cells(self, pairs: uint8x16_t, cells: &mut [u16]) {
        let cells = cells[..Self::LANES / 2].as_mut_ptr();
        // SAFETY: `select` checked the features, and the slice above is a vector of cells.
        unsafe { vst1q_u16(cells, vqaddq_u16(vld1q_u16(cells), vpaddlq_u8(pairs))) }
    }

    #[inline(always)]
    fn nonzero_words(self, vectors: [uint8x16_t; 4]) -> u32 {
        // SAFETY: `select` checked the features.
        unsafe {
            // Three rounds of pairwise maxima leave a byte for each word.
            let halves = vpmaxq_u8(
                vpmaxq_u8(vectors[0], vectors[1]),
                vpmaxq_u8(vectors[2], vectors[3]),
            );
            let words = vpmax_u8(vget_low_u8(halves), vget_high_u8(halves));
            vaddv_u8(vand_u8(
                vtst_u8(words, words),
                vcreate_u8(0x8040_2010_0804_0201),
            ))
            .into()
        }
    }

    #[inline(always)]
    fn transpose(
        self,
        chunks: &Chunks<'_>,
        key_bytes: usize,
        plane: impl FnMut(usize, uint8x16_t),
    ) {
        transpose(self, chunks, key_bytes, plane);
    }

    #[inline(always)]
    fn disjoint(self, values: &[u64; CHUNK], taken: u64) -> u8 {
        Portable::<1>.disjoint(values, taken)
    }

    #[inline(always)]
    fn compress(self, values: &[u64; CHUNK], keep: u8, add: u64, out: &mut [u64; CHUNK]) {
        Portable::<1>.compress(values, keep, add, out);
    }
}

impl Pieces for Neon {
    #[inline(always)]
    fn gather(self, pieces: [&[u64; 2]; MAX_LANES / PIECE]) -> uint8x16_t {
        // SAFETY: `select` checked the features, and the load reads one piece.
        unsafe { vreinterpretq_u8_u64(vld1q_u64(pieces[0].as_ptr())) }
    }

    #[inline(always)]
    fn shift_up(self, a: uint8x16_t, bits: u32) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { vshlq_u8(a, vdupq_n_s8(bits as i8)) }
    }

    #[inline(always)]
    fn shift_down(self, a: uint8x16_t, bits: u32) -> uint8x16_t {
        // SAFETY: `select` checked the features.
        unsafe { vshlq_u8(a, vdupq_n_s8(-(bits as i8))) }
    }
}
