//! AVX-512 has an instruction for each operation.

use std::arch::x86_64::*;

use super::vector::{CHUNK, Chunks, Simd};
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::join) struct Avx512(());

impl Avx512 {
    pub(in crate::join) fn select(kernel: Kernel) -> Option<Self> {
        (kernel == Kernel::Avx512 && kernel.check_for(Method::Join).is_ok()).then_some(Self(()))
    }

    /// Distributes 512 bytes round-robin to eight vectors. A vector's `i`-th byte goes to index `i ^ FLIP`.
    #[inline(always)]
    fn deinterleave<const FLIP: usize>(self, vectors: [__m512i; 8]) -> [__m512i; 8] {
        self.unzip::<FLIP>(self.unzip::<0>(self.unzip::<0>(vectors)))
    }

    /// The even bytes, and then the odd ones.
    #[inline(always)]
    fn unzip<const FLIP: usize>(self, vectors: [__m512i; 8]) -> [__m512i; 8] {
        let mut even = [0; Self::LANES];
        even.iter_mut()
            .enumerate()
            .for_each(|(i, source)| *source = 2 * (i ^ FLIP) as u8);
        let mut out = vectors;
        for (i, out) in out.iter_mut().enumerate() {
            let sources = self.add(self.load(&even), self.splat(i as u8 / 4));
            // SAFETY: `select` checked the features.
            *out = unsafe {
                _mm512_permutex2var_epi8(vectors[i % 4 * 2], sources, vectors[i % 4 * 2 + 1])
            };
        }
        out
    }

    /// In each word, moves bit `j` of byte `7 - i` to bit `i` of byte `j`.
    #[inline(always)]
    fn transpose_bits(self, words: __m512i) -> __m512i {
        let units = i64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]);
        // SAFETY: `select` checked the features.
        unsafe { _mm512_gf2p8affine_epi64_epi8::<0>(_mm512_set1_epi64(units), words) }
    }
}

impl Simd for Avx512 {
    type Vector = __m512i;

    const LANES: usize = 64;
    const STRETCH: usize = 64;
    const COUNT_CYCLES: f64 = 2.0;

    #[inline(always)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        #[target_feature(
            enable = "avx512f,avx512bw,avx512vl,avx512vbmi,avx512bitalg,gfni,bmi1,bmi2,popcnt"
        )]
        fn enabled<R>(f: impl FnOnce() -> R) -> R {
            f()
        }
        // SAFETY: `select` checked these features.
        unsafe { enabled(f) }
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> __m512i {
        // SAFETY: `select` checked the features.
        unsafe { _mm512_set1_epi8(byte as i8) }
    }

    #[inline(always)]
    fn add(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `select` checked the features.
        unsafe { _mm512_add_epi8(a, b) }
    }

    #[inline(always)]
    fn and(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `select` checked the features.
        unsafe { _mm512_and_si512(a, b) }
    }

    #[inline(always)]
    fn or(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `select` checked the features.
        unsafe { _mm512_or_si512(a, b) }
    }

    #[inline(always)]
    fn xor(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `select` checked the features.
        unsafe { _mm512_xor_si512(a, b) }
    }

    #[inline(always)]
    fn zip(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
        // SAFETY: `select` checked the features.
        unsafe { [_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)] }
    }

    #[inline(always)]
    fn shuffle(self, a: __m512i, lanes: __m512i) -> __m512i {
        // SAFETY: `select` checked the features.
        unsafe { _mm512_permutex2var_epi8(a, lanes, self.splat(0)) }
    }

    #[inline(always)]
    fn add_ones(self, sum: __m512i, a: __m512i) -> __m512i {
        // SAFETY: `select` checked the features.
        unsafe { _mm512_add_epi8(sum, _mm512_popcnt_epi8(a)) }
    }

    #[inline(always)]
    fn add_to_cells(self, pairs: __m512i, cells: &mut [u16]) {
        let cells = cells[..Self::LANES / 2].as_mut_ptr();
        // SAFETY: `select` checked the features, and the slice above is a vector of cells.
        unsafe {
            _mm512_storeu_si512(
                cells.cast(),
                _mm512_adds_epu16(
                    _mm512_loadu_si512(cells.cast()),
                    _mm512_maddubs_epi16(pairs, self.splat(1)),
                ),
            )
        }
    }

    #[inline(always)]
    fn prefetch_cells(self, row: *const u16) {
        // SAFETY: a prefetch never faults.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(row.cast());
            _mm_prefetch::<_MM_HINT_T0>(row.wrapping_add(Self::LANES / 2).cast());
        }
    }

    #[inline(always)]
    fn nonzero_words(self, vectors: [__m512i; 4]) -> u32 {
        let mut nonzero = 0;
        for (i, vector) in vectors.into_iter().enumerate() {
            // SAFETY: `select` checked the features.
            nonzero |= u32::from(unsafe { _mm512_test_epi64_mask(vector, vector) }) << (8 * i);
        }
        nonzero
    }

    #[inline(always)]
    fn transpose(
        self,
        chunks: &Chunks<'_>,
        key_bytes: usize,
        mut plane: impl FnMut(usize, __m512i),
    ) {
        // Word `k` of vector `[j][i]` gets byte `j` of the keys in lane `8 * i + k`. They go in
        // reverse, because `transpose_bits` reverses them.
        let mut bytes = [[self.splat(0); 8]; 8];
        for (i, chunks) in chunks.as_chunks::<8>().0.iter().enumerate() {
            let mut keys = [self.splat(0); 8];
            for (keys, &chunk) in keys.iter_mut().zip(chunks) {
                *keys = self.load(bytemuck::bytes_of(chunk));
            }
            for (bytes, vector) in bytes.iter_mut().zip(self.deinterleave::<7>(keys)) {
                bytes[i] = vector;
            }
        }

        for (byte, &(mut words)) in bytes.iter().enumerate().take(key_bytes) {
            for words in &mut words {
                *words = self.transpose_bits(*words);
            }
            for (bit, placements) in self.deinterleave::<0>(words).into_iter().enumerate() {
                plane(8 * byte + bit, placements);
            }
        }
    }

    #[inline(always)]
    fn disjoint(self, values: &[u64; CHUNK], taken: u64) -> u8 {
        // SAFETY: `select` checked the features, and `values` is one vector long.
        unsafe {
            _mm512_testn_epi64_mask(
                _mm512_loadu_si512(values.as_ptr().cast()),
                _mm512_set1_epi64(taken as i64),
            )
        }
    }

    #[inline(always)]
    fn compress(self, values: &[u64; CHUNK], keep: u8, add: u64, out: &mut [u64; CHUNK]) {
        // Compressing straight to memory is very slow on Zen 4.
        // SAFETY: `select` checked the features, and `values` and `out` are one vector long.
        unsafe {
            let kept =
                _mm512_maskz_compress_epi64(keep, _mm512_loadu_si512(values.as_ptr().cast()));
            _mm512_storeu_si512(
                out.as_mut_ptr().cast(),
                _mm512_add_epi64(kept, _mm512_set1_epi64(add as i64)),
            );
        }
    }
}
