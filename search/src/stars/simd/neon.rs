//! NEON compresses by table, and counts the bits of each byte.

use std::arch::aarch64::*;
use std::array;

use bytemuck::{cast, pod_read_unaligned};

use super::vector::{BIT_SWAPS, Chunk, LANES, Lanes, Simd, Tails, compressions};
use crate::stars::subsets::MAX_WIDTH;
use crate::{Kernel, Method};

#[derive(Clone, Copy)]
pub(in crate::stars) struct Neon(());

impl Neon {
    pub(in crate::stars) fn new() -> Option<Self> {
        Kernel::Neon.check_for(Method::Stars).is_ok().then_some(Self(()))
    }
}

/// Each pair is for the lower and the upper eight lanes.
pub(in crate::stars) struct Picks {
    rows: [uint8x16_t; 2],
    /// All ones in the lanes that are apart.
    apart: [[uint16x8_t; 2]; MAX_WIDTH],
}

/// For each set of four lanes, the bytes of those lanes side by side.
static COMPRESSIONS: [[u32; 4]; 16] = {
    let (mut table, mut index) = (compressions::<4, 16>(), 0);
    while index < 64 {
        table[index / 4][index % 4] = table[index / 4][index % 4] * 0x0404_0404 + 0x0302_0100;
        index += 1;
    }
    table
};

// SAFETY: each length is the number of free placements in the chunks.
unsafe impl Simd for Neon {
    /// By direction, then for each eight placements a byte for each diagonal.
    type Planes = [[[uint64x2_t; 2]; 2]; 2];
    type Picks = Picks;
    /// For each eight placements and each eight lanes: a byte for each of a lane's rows.
    type Word = [[uint8x16_t; 2]; 2];
    /// Two bytes for each lane.
    type Sums = [uint8x16_t; 2];

    #[inline(never)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        f()
    }

    #[inline(always)]
    fn add_queen(self, chunk: Chunk<'_>, square: [u32; 2], out: [&mut [u32; LANES]; 2]) -> usize {
        let [rising, falling]: [[uint32x4_t; 4]; 2] = [cast(*chunk[0]), cast(*chunk[1])];
        let mut len = 0;
        // SAFETY: `new` checked the feature. `len` is at most 12 at each store of 4.
        unsafe {
            let square = [vdupq_n_u32(square[0]), vdupq_n_u32(square[1])];
            for quarter in 0..4 {
                let values = [rising[quarter], falling[quarter]];
                let taken = vorrq_u32(vtstq_u32(values[0], square[0]), vtstq_u32(values[1], square[1]));
                // One sum gives the free lanes in its low four bits, and their number above them.
                let free = vaddvq_u32(vbicq_u32(cast([0x11u32, 0x12, 0x14, 0x18]), taken)) as usize;
                for direction in 0..2 {
                    let values = cast(vorrq_u32(values[direction], square[direction]));
                    let kept = vqtbl1q_u8(values, cast(COMPRESSIONS[free % 16]));
                    vst1q_u32(out[direction].as_mut_ptr().add(len), cast(kept));
                }
                len += free / 16;
            }
        }
        len
    }

    #[inline(always)]
    fn transpose(self, chunk: Chunk<'_>) -> Self::Planes {
        // SAFETY: `new` checked the feature, and the load reads the 64 bytes of the lanes.
        chunk.map(|lanes| unsafe {
            // Brings together, in each 64 bits, the same byte of eight placements.
            let uint8x16x4_t(a, b, c, d) = vld4q_u8(lanes.0.as_ptr().cast());
            let [a, b, c, d] = [a, b, c, d].map(|bytes| {
                BIT_SWAPS.iter().fold(vreinterpretq_u64_u8(bytes), |bits, &(distance, mask)| {
                    let shifted = |bits, by: i32| vshlq_u64(bits, vdupq_n_s64(by.into()));
                    let differing = vandq_u64(veorq_u64(bits, shifted(bits, -distance)), vdupq_n_u64(mask));
                    veorq_u64(veorq_u64(bits, differing), shifted(differing, distance))
                })
            });
            [[vzip1q_u64(a, b), vzip1q_u64(c, d)], [vzip2q_u64(a, b), vzip2q_u64(c, d)]]
        })
    }

    fn picks(self, tails: &Tails) -> Picks {
        let mask =
            |lanes: u16| cast::<[u16; LANES], _>(array::from_fn(|lane| (lanes >> lane & 1) * u16::MAX));
        Picks { rows: cast(tails.rows), apart: tails.apart.map(mask) }
    }

    #[inline(always)]
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Picks,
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
                unsafe { vqtbl1q_u8(vmvnq_u8(vorrq_u8(rising, falling)), picks.rows[half]) }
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

    #[inline(always)]
    fn add_to_cells(self, sums: Self::Sums, picks: &Picks, distance: usize, cells: &mut Lanes) {
        let cells: &mut [[uint32x4_t; 2]; 2] = bytemuck::cast_mut(cells);
        for (half, [low, high]) in cells.iter_mut().enumerate() {
            // SAFETY: `new` checked the feature.
            unsafe {
                let totals = vandq_u16(vpaddlq_u8(sums[half]), picks.apart[distance][half]);
                (*low, *high) = (vaddw_u16(*low, vget_low_u16(totals)), vaddw_high_u16(*high, totals));
            }
        }
    }
}
