//! NEON, which compresses vectors with a lookup table, and has an instruction to count a byte's bits.

use std::arch::aarch64::*;
use std::array;

use bytemuck::{cast, pod_read_unaligned};

use super::vector::{BIT_SWAPS, Chunk, GROUP, Group, LANES, Lanes, Simd, Tails, compressions};
use crate::stars::subsets::MAX_WIDTH;
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::stars) struct Neon(());

impl Neon {
    pub(in crate::stars) fn new() -> Option<Self> {
        Kernel::Neon
            .check_for(Method::Stars)
            .is_ok()
            .then_some(Self(()))
    }
}

/// For each set of four lanes, the bytes of those lanes side by side.
static COMPRESSIONS: [[u32; 4]; 16] = {
    let mut table = compressions::<4, 16>();
    let mut index = 0;
    while index < 64 {
        table[index / 4][index % 4] = table[index / 4][index % 4] * 0x0404_0404 + 0x0302_0100;
        index += 1;
    }
    table
};

impl Simd for Neon {
    /// By direction, then for each eight placements a byte for each diagonal. The falling ones are in
    /// reverse, the order of the rows.
    type Planes = [[[uint64x2_t; 2]; 2]; 2];
    /// For the lower and the upper eight lanes.
    type Picks = [uint8x16_t; 2];
    /// All ones in each of its lanes.
    type Mask = [uint16x8_t; 2];
    /// For each eight placements and each eight lanes: a byte for each of a lane's rows.
    type Word = [[uint8x16_t; 2]; 2];
    /// Two bytes for each lane.
    type Sums = [uint8x16_t; 2];

    #[inline(never)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        f()
    }

    #[inline(always)]
    fn free_columns(self, group: Group<'_>, first_diagonals: [u32; 2]) -> Lanes {
        let [rising, falling]: [[uint32x4_t; 8]; 2] = cast([*group[0], *group[1]]);
        // SAFETY: `new` checked the feature.
        unsafe {
            let shifts = first_diagonals.map(|first| vdupq_n_s32(-(first as i32)));
            let taken: [uint16x8_t; 8] = array::from_fn(|four| {
                cast(vorrq_u32(
                    vshlq_u32(rising[four], shifts[0]),
                    vshlq_u32(falling[four], shifts[1]),
                ))
            });
            cast::<[uint16x8_t; 4], _>(array::from_fn(|eight| {
                vmvnq_u16(vuzp1q_u16(taken[2 * eight], taken[2 * eight + 1]))
            }))
        }
    }

    #[inline(always)]
    fn with_any(self, sets: &Lanes, columns: u16) -> u32 {
        let sets: [uint16x8_t; 4] = cast(*sets);
        let bits: uint16x8_t = cast([1u16, 2, 4, 8, 16, 32, 64, 128]);
        // SAFETY: `new` checked the feature.
        let bytes = sets.map(|sets| unsafe {
            vaddvq_u16(vandq_u16(vtstq_u16(sets, vdupq_n_u16(columns)), bits))
        });
        u32::from_le_bytes(bytes.map(|byte| byte as u8))
    }

    #[inline(always)]
    fn select(self, group: Group<'_>, chosen: u32, square: [u32; 2], out: [&mut [u32; GROUP]; 2]) {
        /// The number of bits in each value from 0 to 15, in four bits each.
        const ONES: u64 = 0x4332_3221_3221_2110;
        let [rising, falling]: [[uint32x4_t; 8]; 2] = cast([*group[0], *group[1]]);
        let mut len = 0;
        for four in 0..8 {
            let chosen = (chosen >> (4 * four)) as usize % 16;
            let diagonals = [rising[four], falling[four]];
            for direction in 0..2 {
                // SAFETY: `new` checked the feature. `len` is at most 28 at each store of 4.
                unsafe {
                    let values = vorrq_u32(diagonals[direction], vdupq_n_u32(square[direction]));
                    let kept = vqtbl1q_u8(cast(values), cast(COMPRESSIONS[chosen]));
                    vst1q_u32(out[direction].as_mut_ptr().add(len), cast(kept));
                }
            }
            len += (ONES >> (4 * chosen)) as usize % 16;
        }
    }

    #[inline(always)]
    fn transpose(self, chunk: Chunk<'_>) -> Self::Planes {
        let falling = Lanes(chunk[1].0.map(u32::reverse_bits));
        // SAFETY: `new` checked the feature, and the load reads the 64 bytes of the lanes.
        [chunk[0], &falling].map(|lanes| unsafe {
            // Brings together, in each 64 bits, the same byte of eight placements.
            let uint8x16x4_t(a, b, c, d) = vld4q_u8(lanes.0.as_ptr().cast());
            let [a, b, c, d] = [a, b, c, d].map(|bytes| {
                BIT_SWAPS
                    .iter()
                    .fold(vreinterpretq_u64_u8(bytes), |bits, &(distance, mask)| {
                        let shifted = |bits, by: i32| vshlq_u64(bits, vdupq_n_s64(by.into()));
                        let differing =
                            vandq_u64(veorq_u64(bits, shifted(bits, -distance)), vdupq_n_u64(mask));
                        veorq_u64(veorq_u64(bits, differing), shifted(differing, distance))
                    })
            });
            [
                [vzip1q_u64(a, b), vzip1q_u64(c, d)],
                [vzip2q_u64(a, b), vzip2q_u64(c, d)],
            ]
        })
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
        array::from_fn(|group| {
            array::from_fn(|half| {
                // The sixteen diagonals that cross the column are neighbours, in the order of the rows.
                let [rising, falling] = [0, 1].map(|direction| {
                    let bytes = bytemuck::bytes_of(&planes[half * (CHUNKS - 1)][direction][group]);
                    pod_read_unaligned(&bytes[first_diagonals[direction]..][..16])
                });
                // SAFETY: `new` checked the feature.
                unsafe { vqtbl1q_u8(vmvnq_u8(vorrq_u8(rising, falling)), picks[half]) }
            })
        })
    }

    #[inline(always)]
    fn swap(self, word: Self::Word) -> Self::Word {
        // SAFETY: `new` checked the feature.
        word.map(|group| group.map(|bytes| unsafe { vrev16q_u8(bytes) }))
    }

    #[inline(always)]
    fn add_common(self, mut sums: Self::Sums, a: Self::Word, b: Self::Word) -> Self::Sums {
        for (a, b) in a.into_iter().zip(b) {
            for half in 0..2 {
                // SAFETY: `new` checked the feature.
                sums[half] = unsafe { vaddq_u8(sums[half], vcntq_u8(vandq_u8(a[half], b[half]))) };
            }
        }
        sums
    }

    fn mask(self, lanes: u16) -> Self::Mask {
        cast::<[u16; LANES], _>(array::from_fn(|lane| (lanes >> lane & 1) * u16::MAX))
    }

    #[inline(always)]
    fn add_to_cells(self, sums: Self::Sums, lanes: &Self::Mask, cells: &mut Lanes) {
        let cells: &mut [[uint32x4_t; 2]; 2] = bytemuck::cast_mut(cells);
        for (half, [low, high]) in cells.iter_mut().enumerate() {
            // SAFETY: `new` checked the feature.
            unsafe {
                let totals = vandq_u16(vpaddlq_u8(sums[half]), lanes[half]);
                *low = vaddw_u16(*low, vget_low_u16(totals));
                *high = vaddw_high_u16(*high, totals);
            }
        }
    }
}
