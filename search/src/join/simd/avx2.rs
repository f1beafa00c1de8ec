//! AVX2, which counts bits and compresses vectors with lookup tables.

use std::arch::x86_64::*;

use super::transpose::{Pieces, transpose};
use super::vector::{CHUNK, Chunks, MAX_LANES, PIECE, Simd};
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::join) struct Avx2(());

impl Avx2 {
    pub(in crate::join) fn select(kernel: Kernel) -> Option<Self> {
        (kernel == Kernel::Avx2 && kernel.check_for(Method::Join).is_ok()).then_some(Self(()))
    }
}

/// For each mask of four 64-bit values, the permutation of 32-bit halves that moves the marked values
/// to the front.
static COMPRESS: [[u32; 8]; 16] = {
    let mut table = [[0; 8]; 16];
    let mut i = 0;
    while i < 16 * 8 {
        let mask = i / 8;
        let half = i % 8;
        // A value goes after the marked ones before it. An unmarked one is overwritten by the next.
        let before = (mask & ((1usize << (half / 2)) - 1)).count_ones() as usize;
        table[mask][2 * before + half % 2] = half as u32;
        i += 1;
    }
    table
};

impl Simd for Avx2 {
    type Vector = __m256i;

    const LANES: usize = 32;
    const COUNT_CYCLES: f64 = 1.8;

    #[inline(always)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn enabled<R>(f: impl FnOnce() -> R) -> R {
            f()
        }
        // SAFETY: `select` checked these features.
        unsafe { enabled(f) }
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe { _mm256_set1_epi8(byte as i8) }
    }

    #[inline(always)]
    fn add(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe { _mm256_add_epi8(a, b) }
    }

    #[inline(always)]
    fn and(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe { _mm256_and_si256(a, b) }
    }

    #[inline(always)]
    fn or(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe { _mm256_or_si256(a, b) }
    }

    #[inline(always)]
    fn xor(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe { _mm256_xor_si256(a, b) }
    }

    #[inline(always)]
    fn zip(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
        // SAFETY: `select` checked the features.
        unsafe { [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)] }
    }

    #[inline(always)]
    fn shuffle(self, a: __m256i, lanes: __m256i) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe { _mm256_shuffle_epi8(a, lanes) }
    }

    #[inline(always)]
    fn add_ones(self, sum: __m256i, a: __m256i) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe {
            let ones = _mm256_broadcastsi128_si256(_mm_setr_epi8(
                0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4,
            ));
            let low = _mm256_shuffle_epi8(ones, self.and(a, self.splat(15)));
            let high = _mm256_shuffle_epi8(ones, self.and(self.shift_down(a, 4), self.splat(15)));
            _mm256_add_epi8(sum, _mm256_add_epi8(low, high))
        }
    }

    #[inline(always)]
    fn add_to_cells(self, pairs: __m256i, cells: &mut [u16]) {
        let cells = cells[..Self::LANES / 2].as_mut_ptr();
        // SAFETY: `select` checked the features, and the slice above is a vector of cells.
        unsafe {
            _mm256_storeu_si256(
                cells.cast(),
                _mm256_adds_epu16(
                    _mm256_loadu_si256(cells.cast()),
                    _mm256_maddubs_epi16(pairs, self.splat(1)),
                ),
            )
        }
    }

    #[inline(always)]
    fn prefetch_cells(self, row: *const u16) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(row.cast()) }
    }

    #[inline(always)]
    fn nonzero_words(self, vectors: [__m256i; 4]) -> u32 {
        let mut zero = 0;
        for (i, vector) in vectors.into_iter().enumerate() {
            // SAFETY: `select` checked the features.
            zero |= unsafe {
                _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(
                    vector,
                    self.splat(0),
                )))
            } << (4 * i);
        }
        zero as u32 ^ 0xffff
    }

    #[inline(always)]
    fn transpose(self, chunks: &Chunks<'_>, key_bytes: usize, plane: impl FnMut(usize, __m256i)) {
        transpose(self, chunks, key_bytes, plane);
    }

    #[inline(always)]
    fn disjoint(self, values: &[u64; CHUNK], taken: u64) -> u8 {
        // SAFETY: `select` checked the features, and `values` is two vectors long.
        unsafe {
            let mut keep = 0;
            for half in [0, 4] {
                let shared = self.and(
                    _mm256_loadu_si256(values.as_ptr().add(half).cast()),
                    _mm256_set1_epi64x(taken as i64),
                );
                keep |= _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(
                    shared,
                    self.splat(0),
                ))) << half;
            }
            keep as u8
        }
    }

    #[inline(always)]
    fn compress(self, values: &[u64; CHUNK], keep: u8, add: u64, out: &mut [u64; CHUNK]) {
        // SAFETY: `select` checked the features, and each half starts at most four values in.
        unsafe {
            for (from, to) in [(0, 0), (4, (keep & 15).count_ones() as usize)] {
                let order =
                    _mm256_loadu_si256(COMPRESS[usize::from(keep >> from & 15)].as_ptr().cast());
                let kept = _mm256_permutevar8x32_epi32(
                    _mm256_loadu_si256(values.as_ptr().add(from).cast()),
                    order,
                );
                _mm256_storeu_si256(
                    out.as_mut_ptr().add(to).cast(),
                    _mm256_add_epi64(kept, _mm256_set1_epi64x(add as i64)),
                );
            }
        }
    }
}

impl Pieces for Avx2 {
    #[inline(always)]
    fn gather(self, pieces: [&[u64; 2]; MAX_LANES / PIECE]) -> __m256i {
        // SAFETY: `select` checked the features, and each load reads one piece.
        unsafe { _mm256_loadu2_m128i(pieces[1].as_ptr().cast(), pieces[0].as_ptr().cast()) }
    }

    #[inline(always)]
    fn shift_up(self, a: __m256i, bits: u32) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe { _mm256_sll_epi32(a, _mm_cvtsi32_si128(bits as i32)) }
    }

    #[inline(always)]
    fn shift_down(self, a: __m256i, bits: u32) -> __m256i {
        // SAFETY: `select` checked the features.
        unsafe { _mm256_srl_epi32(a, _mm_cvtsi32_si128(bits as i32)) }
    }
}
