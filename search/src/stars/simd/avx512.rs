//! From Ice Lake and Zen 4, AVX-512 has one instruction for nearly each operation.

use std::arch::x86_64::*;
use std::{array, ptr};

use bytemuck::cast;

use super::vector::{Chunk, LANES, Lanes, Simd, Tails};
use crate::stars::subsets::MAX_WIDTH;
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::stars) struct Avx512(());

impl Avx512 {
    pub(in crate::stars) fn new() -> Option<Self> {
        let has_extensions = is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("avx512vpopcntdq")
            && is_x86_feature_detected!("gfni");
        (Kernel::Avx512.check_for(Method::Stars).is_ok() && has_extensions).then_some(Self(()))
    }
}

pub(in crate::stars) struct Picks {
    /// By column and direction: the bytes of the planes that cross each lane's two squares.
    crossing: [[__m512i; 2]; MAX_WIDTH],
    apart: [__mmask16; MAX_WIDTH],
}

/// Brings together, in each 64 bits, the same byte of eight placements.
const BY_BYTE: [u8; 64] = {
    let (mut order, mut place) = ([0; 64], 0);
    while place < 64 {
        order[place] = (place % LANES * 4 + place / LANES) as u8;
        place += 1;
    }
    order
};

/// Where a plane has a diagonal's byte for the first eight placements. The others' is eight further on.
fn byte_of(diagonal: usize) -> usize {
    diagonal / 8 * 16 + diagonal % 8
}

/// The placements of a chunk that take neither diagonal of a square.
#[inline]
#[target_feature(enable = "avx512f")]
fn leaving_free([rising, falling]: [__m512i; 2], square: [__m512i; 2]) -> __mmask16 {
    _mm512_mask_testn_epi32_mask(_mm512_testn_epi32_mask(rising, square[0]), falling, square[1])
}

// SAFETY: each length is the number of free placements in the chunks.
unsafe impl Simd for Avx512 {
    type Planes = [__m512i; 2];
    type Picks = Picks;
    /// Sixteen bits for each of a lane's rows.
    type Word = __m512i;
    type Sums = __m512i;

    #[inline(always)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(
            enable = "avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,avx512vpopcntdq,gfni,bmi1,bmi2,popcnt"
        )]
        fn enabled<R>(f: impl FnOnce() -> R) -> R {
            f()
        }
        // SAFETY: `new` checked these features.
        unsafe { enabled(f) }
    }

    #[inline(always)]
    fn add_queen(self, chunk: Chunk<'_>, square: [u32; 2], out: [&mut [u32; LANES]; 2]) -> usize {
        let [rising, falling] = [cast(*chunk[0]), cast(*chunk[1])];
        // SAFETY: `new` checked the features.
        unsafe {
            let square = [_mm512_set1_epi32(square[0] as i32), _mm512_set1_epi32(square[1] as i32)];
            let free = leaving_free([rising, falling], square);
            // Zeroing the other lanes would make Zen 4 wait for the register's old value.
            *out[0] = cast(_mm512_or_si512(_mm512_mask_compress_epi32(rising, free, rising), square[0]));
            *out[1] = cast(_mm512_or_si512(_mm512_mask_compress_epi32(falling, free, falling), square[1]));
            u32::from(free).count_ones() as usize
        }
    }

    /// Most often the survivors of both fit one vector, which halves the stores.
    #[inline(always)]
    fn add_queen_to_two(
        self,
        chunks: [Chunk<'_>; 2],
        square: [u32; 2],
        out: [&mut [u32; 2 * LANES]; 2],
    ) -> usize {
        let places: __m512i = cast(array::from_fn::<u16, { 2 * LANES }, _>(|place| place as u16));
        let [first, second]: [[__m512i; 2]; 2] = chunks.map(|chunk| [cast(*chunk[0]), cast(*chunk[1])]);
        // SAFETY: `new` checked the features.
        unsafe {
            let square = [_mm512_set1_epi32(square[0] as i32), _mm512_set1_epi32(square[1] as i32)];
            let free =
                _mm512_kunpackw(leaving_free(second, square).into(), leaving_free(first, square).into());
            let len = free.count_ones() as usize;
            // The lists of the next sets follow these, and are seldom in the nearest cache.
            for direction in 0..2 {
                for chunk in chunks {
                    _mm_prefetch::<_MM_HINT_T0>(ptr::from_ref(chunk[direction]).wrapping_add(8).cast());
                }
                _mm_prefetch::<_MM_HINT_T0>(out[direction].as_ptr().wrapping_add(3 * LANES).cast());
            }
            let survivors: [__m256i; 2] = cast(_mm512_mask_compress_epi16(places, free, places));
            for half in 0..2 {
                let survivors = _mm512_cvtepu16_epi32(survivors[half]);
                for direction in 0..2 {
                    let kept = _mm512_permutex2var_epi32(first[direction], survivors, second[direction]);
                    out[direction].as_chunks_mut::<LANES>().0[half] =
                        cast(_mm512_or_si512(kept, square[direction]));
                }
                if len <= LANES {
                    break;
                }
            }
            len
        }
    }

    #[inline(always)]
    fn transpose(self, chunk: Chunk<'_>) -> Self::Planes {
        // SAFETY: `new` checked the features.
        unsafe {
            // Multiplying the unit matrix by 8 by 8 bits transposes them.
            let unit = _mm512_set1_epi64(0x8040_2010_0804_0201_u64 as i64);
            let rising = _mm512_permutexvar_epi8(cast(BY_BYTE), cast(*chunk[0]));
            let falling = _mm512_permutexvar_epi8(cast(BY_BYTE), cast(*chunk[1]));
            [
                _mm512_gf2p8affine_epi64_epi8::<0>(unit, rising),
                _mm512_gf2p8affine_epi64_epi8::<0>(unit, falling),
            ]
        }
    }

    fn picks(self, tails: &Tails) -> Picks {
        let crossing = |first_diagonal: usize| {
            cast::<[u8; 64], _>(array::from_fn(|byte| {
                let (lane, side, group) = (byte / 4, byte / 2 % 2, byte % 2);
                // A permutation of a single chunk ignores the bit that chooses between two.
                let chunk = lane / (LANES / 2);
                (64 * chunk + byte_of(first_diagonal + usize::from(tails.rows[lane][side])) + 8 * group) as u8
            }))
        };
        Picks { crossing: array::from_fn(|column| [column, 16 - column].map(crossing)), apart: tails.apart }
    }

    #[inline(always)]
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Picks,
        column: usize,
    ) -> __m512i {
        const NEITHER: i32 = 0x03;
        let mut taken = picks.crossing[column % MAX_WIDTH];
        // SAFETY: `new` checked the features.
        unsafe {
            for (direction, bytes) in taken.iter_mut().enumerate() {
                *bytes = match planes[..] {
                    [only] => _mm512_permutexvar_epi8(*bytes, only[direction]),
                    _ => {
                        _mm512_permutex2var_epi8(planes[0][direction], *bytes, planes[CHUNKS - 1][direction])
                    }
                };
            }
            _mm512_ternarylogic_epi32::<NEITHER>(taken[0], taken[1], taken[1])
        }
    }

    #[inline(always)]
    fn swap(self, word: __m512i) -> __m512i {
        // SAFETY: `new` checked the features.
        unsafe { _mm512_rol_epi32::<16>(word) }
    }

    #[inline(always)]
    fn add_common(self, sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `new` checked the features.
        unsafe { _mm512_add_epi32(sums, _mm512_popcnt_epi32(_mm512_and_si512(a, b))) }
    }

    #[inline(always)]
    fn add_to_cells(self, sums: __m512i, picks: &Picks, distance: usize, cells: &mut Lanes) {
        // SAFETY: `new` checked the features.
        *cells =
            cast(unsafe { _mm512_mask_add_epi32(cast(*cells), picks.apart[distance], cast(*cells), sums) });
    }
}
