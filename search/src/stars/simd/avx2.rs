//! AVX2 compresses by table, and counts bits by table, four at a time.

use std::arch::x86_64::*;
use std::array;

use bytemuck::{cast, pod_read_unaligned};

use super::vector::{BIT_SWAPS, Chunk, LANES, Lanes, Simd, Tails, compressions};
use crate::stars::subsets::MAX_WIDTH;
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::stars) struct Avx2(());

impl Avx2 {
    pub(in crate::stars) fn new() -> Option<Self> {
        Kernel::Avx2.check_for(Method::Stars).is_ok().then_some(Self(()))
    }
}

pub(in crate::stars) struct Picks {
    rows: __m256i,
    /// Both bytes are 1 in the lanes that are apart.
    apart: [__m256i; MAX_WIDTH],
}

#[repr(align(32))]
struct Aligned([[u32; 8]; 256]);

static COMPRESSIONS: Aligned = Aligned(compressions());

/// A shuffle works within each 16 bytes, so its pattern stands twice.
#[inline(always)]
fn twice(bytes: [u8; 16]) -> __m256i {
    cast([bytes; 2])
}

// SAFETY: each length is the number of free placements in the chunks.
unsafe impl Simd for Avx2 {
    /// By direction, then for each eight placements a byte for each diagonal.
    type Planes = [[__m256i; 2]; 2];
    type Picks = Picks;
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
    fn add_queen(self, chunk: Chunk<'_>, square: [u32; 2], out: [&mut [u32; LANES]; 2]) -> usize {
        let [rising, falling]: [[__m256i; 2]; 2] = [cast(*chunk[0]), cast(*chunk[1])];
        let mut len = 0;
        // SAFETY: `new` checked the features. `len` is at most 8 at each store of 8.
        unsafe {
            let square = [_mm256_set1_epi32(square[0] as i32), _mm256_set1_epi32(square[1] as i32)];
            for half in 0..2 {
                let values = [rising[half], falling[half]];
                let taken = _mm256_or_si256(
                    _mm256_and_si256(values[0], square[0]),
                    _mm256_and_si256(values[1], square[1]),
                );
                let free = _mm256_movemask_ps(cast(_mm256_cmpeq_epi32(taken, _mm256_setzero_si256()))) as u8;
                let order = cast(COMPRESSIONS.0[usize::from(free)]);
                for direction in 0..2 {
                    let kept = _mm256_permutevar8x32_epi32(
                        _mm256_or_si256(values[direction], square[direction]),
                        order,
                    );
                    _mm256_storeu_si256(out[direction].as_mut_ptr().add(len).cast(), kept);
                }
                len += u32::from(free).count_ones() as usize;
            }
        }
        len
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
                *plane = _mm256_permutevar8x32_epi32(by_byte, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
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
        }
        planes
    }

    fn picks(self, tails: &Tails) -> Picks {
        let factors =
            |lanes: u16| cast::<[u8; 32], _>(array::from_fn(|byte| (lanes >> (byte / 2) & 1) as u8));
        Picks { rows: cast(tails.rows), apart: tails.apart.map(factors) }
    }

    #[inline(always)]
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Picks,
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
                    taken = _mm256_or_si256(taken, _mm256_set_m128i(crossing(CHUNKS - 1), crossing(0)));
                }
                let taken = _mm256_shuffle_epi8(taken, picks.rows);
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
                _mm256_shuffle_epi8(*vector, twice([1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14]))
            };
        }
        word
    }

    #[inline(always)]
    fn add_common(self, mut sums: __m256i, a: Self::Word, b: Self::Word) -> __m256i {
        let ones = twice([0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]);
        for (a, b) in a.into_iter().zip(b) {
            // SAFETY: `new` checked the features.
            sums = unsafe { _mm256_add_epi8(sums, _mm256_shuffle_epi8(ones, _mm256_and_si256(a, b))) };
        }
        sums
    }

    #[inline(always)]
    fn add_to_cells(self, sums: __m256i, picks: &Picks, distance: usize, cells: &mut Lanes) {
        let cells: &mut [__m256i; 2] = bytemuck::cast_mut(cells);
        // SAFETY: `new` checked the features.
        unsafe {
            let totals: [__m128i; 2] = cast(_mm256_maddubs_epi16(sums, picks.apart[distance]));
            for (cells, totals) in cells.iter_mut().zip(totals) {
                *cells = _mm256_add_epi32(*cells, _mm256_cvtepu16_epi32(totals));
            }
        }
    }
}
