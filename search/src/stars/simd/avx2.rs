//! AVX2, which compresses vectors and counts bits (four at a time) with lookup tables.

use std::arch::x86_64::*;
use std::array;

use bytemuck::{cast, cast_ref, pod_read_unaligned};

use super::vector::{
    BIT_SWAPS, Chunk, GROUP, Group, Lanes, Simd, Tails, compressions, is_half_empty,
};
use crate::stars::subsets::MAX_WIDTH;
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::stars) struct Avx2(());

impl Avx2 {
    pub(in crate::stars) fn new() -> Option<Self> {
        Kernel::Avx2
            .check_for(Method::Stars)
            .is_ok()
            .then_some(Self(()))
    }
}

#[repr(align(32))]
struct Aligned([[u32; 8]; 256]);

static COMPRESSIONS: Aligned = Aligned(compressions());

/// A shuffle works within each 16 bytes, so its pattern is repeated.
#[inline(always)]
fn twice(bytes: [u8; 16]) -> __m256i {
    cast([bytes; 2])
}

impl Simd for Avx2 {
    /// By direction, then for each eight placements a byte for each diagonal. The falling ones are in
    /// reverse, the order of the rows.
    type Planes = [[__m256i; 2]; 2];
    type Picks = __m256i;
    /// A factor of 0 or 1 for both bytes of each lane.
    type Mask = __m256i;
    /// Each vector has four placements, in the low bits of a byte for each of a lane's rows.
    type Word = [__m256i; 4];
    /// Two bytes for each lane.
    type Sums = __m256i;

    #[inline(always)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn enabled<R>(f: impl FnOnce() -> R) -> R {
            f()
        }
        // SAFETY: `new` checked these features.
        unsafe { enabled(f) }
    }

    #[inline(always)]
    fn free_columns(self, group: Group<'_>, first_diagonals: [u32; 2]) -> Lanes {
        let [rising, falling]: [[__m256i; 4]; 2] = cast([*group[0], *group[1]]);
        // SAFETY: `new` checked the features.
        unsafe {
            let mut free = [_mm256_setzero_si256(); 4];
            for eight in 0..4 {
                let rising =
                    _mm256_srlv_epi32(rising[eight], _mm256_set1_epi32(first_diagonals[0] as i32));
                let falling =
                    _mm256_srlv_epi32(falling[eight], _mm256_set1_epi32(first_diagonals[1] as i32));
                free[eight] = _mm256_andnot_si256(
                    _mm256_or_si256(rising, falling),
                    _mm256_set1_epi32(0xffff),
                );
            }
            // In this order, packing both into bytes gives the order of the placements.
            let low =
                _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packus_epi32(free[0], free[2]));
            let high =
                _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packus_epi32(free[1], free[3]));
            cast([low, high])
        }
    }

    #[inline(always)]
    fn with_any(self, sets: &Lanes, columns: u16) -> u32 {
        let sets: [__m256i; 2] = cast(*sets);
        // SAFETY: `new` checked the features.
        unsafe {
            let columns = _mm256_set1_epi16(columns as i16);
            let low =
                _mm256_cmpeq_epi16(_mm256_and_si256(sets[0], columns), _mm256_setzero_si256());
            let high =
                _mm256_cmpeq_epi16(_mm256_and_si256(sets[1], columns), _mm256_setzero_si256());
            !_mm256_movemask_epi8(_mm256_packs_epi16(low, high)) as u32
        }
    }

    /// Transposes the sets, so that a column's placements are one load.
    #[inline(always)]
    fn by_column(self, sets: Lanes) -> Lanes {
        let [first, second]: [__m256i; 2] = cast(sets);
        let mut by_column = Lanes::default();
        // SAFETY: `new` checked the features.
        unsafe {
            let low_byte = _mm256_set1_epi16(0xff);
            let mut low = _mm256_packus_epi16(
                _mm256_and_si256(first, low_byte),
                _mm256_and_si256(second, low_byte),
            );
            let mut high = _mm256_packus_epi16(
                _mm256_srli_epi16::<8>(first),
                _mm256_srli_epi16::<8>(second),
            );
            for column in (0..8).rev() {
                by_column.0[column] = _mm256_movemask_epi8(low) as u32;
                by_column.0[column + 8] = _mm256_movemask_epi8(high) as u32;
                low = _mm256_add_epi8(low, low);
                high = _mm256_add_epi8(high, high);
            }
        }
        by_column
    }

    #[inline(always)]
    fn with_column(self, sets: &Lanes, column: u8) -> u32 {
        sets.0[usize::from(column) % MAX_WIDTH]
    }

    #[inline(always)]
    fn select(self, group: Group<'_>, chosen: u32, square: [u32; 2], out: [&mut [u32; GROUP]; 2]) {
        let eights: [&[__m256i; 4]; 2] = [cast_ref(group[0]), cast_ref(group[1])];
        let mut len = 0;
        for (eight, chosen) in chosen.to_le_bytes().into_iter().enumerate() {
            if eight == 2 && is_half_empty(group) {
                break;
            }
            let order = cast(COMPRESSIONS.0[usize::from(chosen)]);
            for direction in 0..2 {
                // SAFETY: `new` checked the features. `len` is at most 24 at each store of 8.
                unsafe {
                    let square = _mm256_set1_epi32(square[direction] as i32);
                    let kept = _mm256_permutevar8x32_epi32(
                        _mm256_or_si256(eights[direction][eight], square),
                        order,
                    );
                    _mm256_storeu_si256(out[direction].as_mut_ptr().add(len).cast(), kept);
                }
            }
            len += u32::from(chosen).count_ones() as usize;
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
            for plane in planes.as_flattened_mut() {
                // Brings together, in each 64 bits, the same byte of eight placements.
                let by_byte = _mm256_shuffle_epi8(
                    *plane,
                    twice([0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]),
                );
                *plane =
                    _mm256_permutevar8x32_epi32(by_byte, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
                for (distance, mask) in BIT_SWAPS {
                    let distance = _mm_cvtsi32_si128(distance);
                    let differing = _mm256_xor_si256(*plane, _mm256_srl_epi64(*plane, distance));
                    let differing = _mm256_and_si256(differing, _mm256_set1_epi64x(mask as i64));
                    *plane = _mm256_xor_si256(
                        _mm256_xor_si256(*plane, differing),
                        _mm256_sll_epi64(differing, distance),
                    );
                }
            }
            for plane in &mut planes[1] {
                let reversed = twice([15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
                *plane = _mm256_permute4x64_epi64::<0b01_00_11_10>(_mm256_shuffle_epi8(
                    *plane, reversed,
                ));
            }
        }
        planes
    }

    fn picks(self, tails: &Tails) -> Self::Picks {
        cast(*tails)
    }

    #[inline(always)]
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Self::Picks,
        column: usize,
    ) -> Self::Word {
        let first_diagonals = [column % MAX_WIDTH, 16 - column % MAX_WIDTH];
        let mut word: Self::Word = bytemuck::Zeroable::zeroed();
        // SAFETY: `new` checked the features.
        unsafe {
            for group in 0..2 {
                // The sixteen diagonals that cross the column are neighbours, in the order of the rows.
                let mut taken = _mm256_setzero_si256();
                for (direction, first) in first_diagonals.into_iter().enumerate() {
                    let crossing = |chunk: usize| -> __m128i {
                        pod_read_unaligned(
                            &bytemuck::bytes_of(&planes[chunk][direction][group])[first..][..16],
                        )
                    };
                    taken =
                        _mm256_or_si256(taken, _mm256_set_m128i(crossing(CHUNKS - 1), crossing(0)));
                }
                let taken = _mm256_shuffle_epi8(taken, *picks);
                word[2 * group] = _mm256_andnot_si256(taken, _mm256_set1_epi8(0x0f));
                word[2 * group + 1] =
                    _mm256_andnot_si256(_mm256_srli_epi16::<4>(taken), _mm256_set1_epi8(0x0f));
            }
        }
        word
    }

    #[inline(always)]
    fn swap(self, mut word: Self::Word) -> Self::Word {
        for vector in &mut word {
            // SAFETY: `new` checked the features.
            *vector = unsafe {
                _mm256_shuffle_epi8(
                    *vector,
                    twice([1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14]),
                )
            };
        }
        word
    }

    #[inline(always)]
    fn add_common(self, mut sums: __m256i, a: Self::Word, b: Self::Word) -> __m256i {
        let ones = twice([0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]);
        for (a, b) in a.into_iter().zip(b) {
            // SAFETY: `new` checked the features.
            sums =
                unsafe { _mm256_add_epi8(sums, _mm256_shuffle_epi8(ones, _mm256_and_si256(a, b))) };
        }
        sums
    }

    fn mask(self, lanes: u16) -> Self::Mask {
        cast::<[u8; 32], _>(array::from_fn(|byte| (lanes >> (byte / 2) & 1) as u8))
    }

    #[inline(always)]
    fn add_to_cells(self, sums: __m256i, lanes: &Self::Mask, cells: &mut Lanes) {
        let cells: &mut [__m256i; 2] = bytemuck::cast_mut(cells);
        // SAFETY: `new` checked the features.
        unsafe {
            let totals: [__m128i; 2] = cast(_mm256_maddubs_epi16(sums, *lanes));
            for (cells, totals) in cells.iter_mut().zip(totals) {
                *cells = _mm256_add_epi32(*cells, _mm256_cvtepu16_epi32(totals));
            }
        }
    }
}
