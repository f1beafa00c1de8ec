//! From Ice Lake and Zen 4, AVX-512 has one instruction for nearly each operation.

use std::arch::x86_64::*;
use std::array;

use bytemuck::cast;

use super::avx512bw::Avx512Bw;
use super::vector::{Chunk, GROUP, Group, LANES, Lanes, Simd, Tails};
use crate::stars::subsets::MAX_WIDTH;

/// It leaves to [`Avx512Bw`] the operations that gain nothing from the later extensions.
#[derive(Clone, Copy)]
pub(in crate::stars) struct Avx512(Avx512Bw);

impl Avx512 {
    pub(in crate::stars) fn new() -> Option<Self> {
        let has_extensions = is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("avx512vpopcntdq")
            && is_x86_feature_detected!("gfni");
        Avx512Bw::new().filter(|_| has_extensions).map(Self)
    }
}

/// Brings together, in each 64 bits, the same byte of eight placements.
const BY_BYTE: [u8; 64] = {
    let mut order = [0; 64];
    let mut place = 0;
    while place < 64 {
        order[place] = (place % LANES * 4 + place / LANES) as u8;
        place += 1;
    }
    order
};

/// The index in a plane of a diagonal's byte for the first eight placements. The byte for the other
/// eight comes eight later.
fn byte_of(diagonal: u8) -> u8 {
    diagonal / 8 * 16 + diagonal % 8
}

impl Simd for Avx512 {
    type Planes = [__m512i; 2];
    /// By column and direction: the bytes of the planes that cross each lane's two squares.
    type Picks = [[__m512i; 2]; MAX_WIDTH];
    type Mask = __mmask16;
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
    fn free_columns(self, group: Group<'_>, first_diagonals: [u32; 2]) -> Lanes {
        self.0.free_columns(group, first_diagonals)
    }

    #[inline(always)]
    fn with_any(self, sets: &Lanes, columns: u16) -> u32 {
        self.0.with_any(sets, columns)
    }

    /// Most often the chosen placements fit one vector, which halves the work.
    #[inline(always)]
    fn select(self, group: Group<'_>, chosen: u32, square: [u32; 2], out: [&mut [u32; GROUP]; 2]) {
        let places: __m512i = cast(array::from_fn::<u16, GROUP, _>(|place| place as u16));
        let group: [[__m512i; 2]; 2] = cast([*group[0], *group[1]]);
        // SAFETY: `new` checked the features.
        unsafe {
            // Zeroing the other lanes would make Zen 4 wait for the register's old value.
            let places: [__m256i; 2] = cast(_mm512_mask_compress_epi16(places, chosen, places));
            for half in 0..2 {
                let places = _mm512_cvtepu16_epi32(places[half]);
                for (direction, [first, second]) in group.into_iter().enumerate() {
                    let kept = _mm512_permutex2var_epi32(first, places, second);
                    out[direction].as_chunks_mut::<LANES>().0[half] = cast(_mm512_or_si512(
                        kept,
                        _mm512_set1_epi32(square[direction] as i32),
                    ));
                }
                if chosen.count_ones() as usize <= LANES {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u32) {
        self.0.prefetch(address);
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

    fn picks(self, tails: &Tails) -> Self::Picks {
        let mut picks = [[[[[0u8; 2]; 2]; LANES]; 2]; MAX_WIDTH];
        for (column, picks) in picks.iter_mut().enumerate() {
            for (lane, rows) in tails.iter().enumerate() {
                // A permutation of a single chunk ignores the bit that chooses between two.
                let chunk = if lane < LANES / 2 { 0 } else { 64 };
                for (side, &row) in rows.iter().enumerate() {
                    for (direction, offset) in [row, 15 - row].into_iter().enumerate() {
                        let byte = chunk + byte_of(column as u8 + offset);
                        picks[direction][lane][side] = [byte, byte + 8];
                    }
                }
            }
        }
        cast(picks)
    }

    #[inline(always)]
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Self::Picks,
        column: usize,
    ) -> __m512i {
        const NEITHER: i32 = 0x03;
        let mut taken = picks[column % MAX_WIDTH];
        // SAFETY: `new` checked the features.
        unsafe {
            for (direction, bytes) in taken.iter_mut().enumerate() {
                *bytes = match planes[..] {
                    [only] => _mm512_permutexvar_epi8(*bytes, only[direction]),
                    _ => _mm512_permutex2var_epi8(
                        planes[0][direction],
                        *bytes,
                        planes[CHUNKS - 1][direction],
                    ),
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

    fn mask(self, lanes: u16) -> Self::Mask {
        lanes
    }

    #[inline(always)]
    fn add_to_cells(self, sums: __m512i, lanes: &Self::Mask, cells: &mut Lanes) {
        // SAFETY: `new` checked the features.
        *cells = cast(unsafe { _mm512_mask_add_epi32(cast(*cells), *lanes, cast(*cells), sums) });
    }
}
