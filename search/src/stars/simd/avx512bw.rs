//! AVX-512 F, BW and VL, as on Skylake-X and Cascade Lake. They have a compress instruction but no vector
//! population count or GFNI, so this counts bits by table lookup and transposes them by shifts and masks.

use std::arch::x86_64::*;
use std::array;

use bytemuck::{bytes_of, cast, pod_read_unaligned};

use super::vector::{BIT_SWAPS, Chunk, GROUP, Group, LANES, Lanes, Simd, Tails};
use crate::stars::subsets::MAX_WIDTH;
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::stars) struct Avx512Bw(());

impl Avx512Bw {
    pub(in crate::stars) fn new() -> Option<Self> {
        Kernel::Avx512
            .check_for(Method::Stars)
            .is_ok()
            .then_some(Self(()))
    }
}

/// A shuffle works within each 16 bytes, so its pattern is repeated four times.
#[inline(always)]
fn repeated(bytes: [u8; 16]) -> __m512i {
    cast([bytes; 4])
}

/// The permutation that transposes a 4 by 4 matrix, of bytes or of 32-bit elements.
const FOUR_BY_FOUR: [u8; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
/// Puts a diagonal's byte for the first eight placements beside its byte for the others.
const BY_DIAGONAL: [u8; 16] = [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15];

impl Simd for Avx512Bw {
    /// By direction: sixteen bits for each diagonal. The falling ones are in reverse, the order of the rows.
    type Planes = [__m512i; 2];
    /// For each lane's two rows, the 16 bits that `free` selects: number `row` for lanes 0 to 7, which read
    /// the first chunk, and `row + 16` for lanes 8 to 15, which read the last.
    type Picks = __m512i;
    /// A factor of 0 or 1 for both halves of each lane.
    type Mask = __m512i;
    /// Sixteen bits for each of a lane's rows, split so that a byte shuffle can count them: the first vector
    /// has the low four bits of each byte, and the second the high four, shifted down.
    type Word = [__m512i; 2];
    /// Four bytes for each lane.
    type Sums = __m512i;

    #[inline(always)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2,popcnt")]
        fn enabled<R>(f: impl FnOnce() -> R) -> R {
            f()
        }
        // SAFETY: `new` checked these features.
        unsafe { enabled(f) }
    }

    #[inline(always)]
    fn free_columns(self, group: Group<'_>, first_diagonals: [u32; 2]) -> Lanes {
        const NEITHER: i32 = 0x03;
        let low_halves: __m512i = cast(array::from_fn::<u16, GROUP, _>(|place| 2 * place as u16));
        let [rising, falling]: [[__m512i; 2]; 2] = cast([*group[0], *group[1]]);
        // SAFETY: `new` checked the features.
        unsafe {
            let mut free = [_mm512_setzero_si512(); 2];
            for chunk in 0..2 {
                let rising =
                    _mm512_srlv_epi32(rising[chunk], _mm512_set1_epi32(first_diagonals[0] as i32));
                let falling =
                    _mm512_srlv_epi32(falling[chunk], _mm512_set1_epi32(first_diagonals[1] as i32));
                free[chunk] = _mm512_ternarylogic_epi32::<NEITHER>(rising, falling, falling);
            }
            cast(_mm512_permutex2var_epi16(free[0], low_halves, free[1]))
        }
    }

    #[inline(always)]
    fn with_any(self, sets: &Lanes, columns: u16) -> u32 {
        // SAFETY: `new` checked the features.
        unsafe { _mm512_test_epi16_mask(cast(*sets), _mm512_set1_epi16(columns as i16)) }
    }

    #[inline(always)]
    fn select(self, group: Group<'_>, chosen: u32, square: [u32; 2], out: [&mut [u32; GROUP]; 2]) {
        let halves = [chosen as u16, (chosen >> LANES) as u16];
        let starts = [0, halves[0].count_ones() as usize];
        for direction in 0..2 {
            for (half, chunk) in cast::<_, [__m512i; 2]>(*group[direction])
                .into_iter()
                .enumerate()
            {
                // SAFETY: `new` checked the features.
                let kept = unsafe {
                    let chunk = _mm512_or_si512(chunk, _mm512_set1_epi32(square[direction] as i32));
                    _mm512_mask_compress_epi32(chunk, halves[half], chunk)
                };
                out[direction][starts[half]..][..LANES]
                    .copy_from_slice(&cast::<_, [u32; LANES]>(kept));
            }
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u32) {
        // SAFETY: every x86-64 has the instruction, and it never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    #[inline(always)]
    fn transpose(self, chunk: Chunk<'_>) -> Self::Planes {
        let mut planes: Self::Planes = [cast(*chunk[0]), cast(*chunk[1])];
        // SAFETY: `new` checked the features.
        unsafe {
            for plane in &mut planes {
                // Brings together, in each 64 bits, the same byte of eight placements.
                *plane = _mm512_shuffle_epi8(*plane, repeated(FOUR_BY_FOUR));
                *plane = _mm512_permutexvar_epi32(cast(FOUR_BY_FOUR.map(u32::from)), *plane);
                for (distance, mask) in BIT_SWAPS {
                    let distance = _mm_cvtsi32_si128(distance);
                    let differing = _mm512_xor_si512(*plane, _mm512_srl_epi64(*plane, distance));
                    let differing = _mm512_and_si512(differing, _mm512_set1_epi64(mask as i64));
                    *plane = _mm512_xor_si512(
                        _mm512_xor_si512(*plane, differing),
                        _mm512_sll_epi64(differing, distance),
                    );
                }
                *plane = _mm512_shuffle_epi8(*plane, repeated(BY_DIAGONAL));
            }
            let reversed = array::from_fn::<u16, 32, _>(|diagonal| 31 - diagonal as u16);
            planes[1] = _mm512_permutexvar_epi16(cast(reversed), planes[1]);
        }
        planes
    }

    fn picks(self, tails: &Tails) -> Self::Picks {
        cast::<[[u16; 2]; LANES], _>(array::from_fn(|lane| {
            tails[lane].map(|row| u16::from(row) + lane as u16 / 8 * 16)
        }))
    }

    #[inline(always)]
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Self::Picks,
        column: usize,
    ) -> Self::Word {
        let first_diagonals = [column % MAX_WIDTH, 16 - column % MAX_WIDTH];
        // SAFETY: `new` checked the features.
        unsafe {
            // The sixteen diagonals that cross the column are neighbours, in the order of the rows.
            let mut taken = _mm512_setzero_si512();
            for (direction, first) in first_diagonals.into_iter().enumerate() {
                let crossing = |chunk: usize| -> __m256i {
                    pod_read_unaligned(&bytes_of(&planes[chunk][direction])[2 * first..][..32])
                };
                taken = _mm512_or_si512(taken, cast([crossing(0), crossing(CHUNKS - 1)]));
            }
            let taken = _mm512_permutexvar_epi16(*picks, taken);
            let low_bits = _mm512_set1_epi8(0x0f);
            [
                _mm512_andnot_si512(taken, low_bits),
                _mm512_andnot_si512(_mm512_srli_epi16::<4>(taken), low_bits),
            ]
        }
    }

    #[inline(always)]
    fn swap(self, word: Self::Word) -> Self::Word {
        // SAFETY: `new` checked the features.
        unsafe {
            [
                _mm512_rol_epi32::<16>(word[0]),
                _mm512_rol_epi32::<16>(word[1]),
            ]
        }
    }

    #[inline(always)]
    fn add_common(self, mut sums: __m512i, a: Self::Word, b: Self::Word) -> __m512i {
        // The number of bits in each value from 0 to 15.
        let ones = repeated([0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]);
        for (a, b) in a.into_iter().zip(b) {
            // SAFETY: `new` checked the features.
            sums =
                unsafe { _mm512_add_epi8(sums, _mm512_shuffle_epi8(ones, _mm512_and_si512(a, b))) };
        }
        sums
    }

    fn mask(self, lanes: u16) -> Self::Mask {
        cast::<[u16; 32], _>(array::from_fn(|half| lanes >> (half / 2) & 1))
    }

    #[inline(always)]
    fn add_to_cells(self, sums: __m512i, lanes: &Self::Mask, cells: &mut Lanes) {
        // SAFETY: `new` checked the features.
        unsafe {
            let totals = _mm512_madd_epi16(_mm512_maddubs_epi16(sums, _mm512_set1_epi8(1)), *lanes);
            *cells = cast(_mm512_add_epi32(cast(*cells), totals));
        }
    }
}
