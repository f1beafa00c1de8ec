//! Plain Rust, on whatever 128-bit vectors every processor of the target has.

use std::array;

use bytemuck::cast;
use wide::u16x8;

use super::{Chunk, LANES, Lanes, MAX_WIDTH, Simd, Tails};

#[derive(Clone, Copy)]
pub(in crate::stars) struct Portable;

pub(in crate::stars) struct Picks {
    rows: [[u8; 2]; LANES],
    /// All ones in the lanes that are apart.
    apart: [[u16x8; 2]; MAX_WIDTH],
}

impl Simd for Portable {
    /// By direction and diagonal.
    type Planes = [[u16; 32]; 2];
    type Picks = Picks;
    /// By row, then by half of the lanes.
    type Word = [[u16x8; 2]; 2];
    /// Two bytes for each lane.
    type Sums = [u16x8; 2];

    #[inline(never)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        f()
    }

    #[inline(always)]
    fn add_queen(self, [rising, falling]: Chunk<'_>, square: [u32; 2], out: [&mut [u32; LANES]; 2]) -> usize {
        let mut len = 0;
        for (rising, falling) in rising.0.into_iter().zip(falling.0) {
            out[0][len % LANES] = rising | square[0];
            out[1][len % LANES] = falling | square[1];
            len += usize::from(rising & square[0] | falling & square[1] == 0);
        }
        len
    }

    #[inline(always)]
    fn transpose(self, chunk: Chunk<'_>) -> Self::Planes {
        let mut planes = [[0; 32]; 2];
        for (planes, &Lanes(mut rows)) in planes.iter_mut().zip(chunk) {
            // Two squares of 16 by 16 bits, side by side. Each step swaps the corners of smaller squares.
            for (size, mask) in [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)] {
                for row in (0..LANES).filter(|row| row & size == 0) {
                    let differing = (rows[row] >> size ^ rows[row + size]) & mask;
                    rows[row] ^= differing << size;
                    rows[row + size] ^= differing;
                }
            }
            for (diagonal, row) in rows.into_iter().enumerate() {
                (planes[diagonal], planes[diagonal + 16]) = (row as u16, (row >> 16) as u16);
            }
        }
        planes
    }

    fn picks(self, tails: &Tails) -> Picks {
        let mask =
            |lanes: u16| cast::<[u16; LANES], _>(array::from_fn(|lane| (lanes >> lane & 1) * u16::MAX));
        Picks { rows: tails.rows, apart: tails.apart.map(mask) }
    }

    #[inline(always)]
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Picks,
        column: usize,
    ) -> Self::Word {
        let column = column % MAX_WIDTH;
        let by_row: [[u16; 16]; CHUNKS] = array::from_fn(|chunk| {
            let [rising, falling] = &planes[chunk];
            array::from_fn(|row| !(rising[row + column] | falling[row + 16 - column]))
        });
        let mut word = [[0u16; LANES]; 2];
        for (lane, rows) in picks.rows.iter().enumerate() {
            for side in 0..2 {
                word[side][lane] = by_row[lane * CHUNKS / LANES][usize::from(rows[side]) % 16];
            }
        }
        cast(word)
    }

    #[inline(always)]
    fn swap(self, [first, second]: Self::Word) -> Self::Word {
        [second, first]
    }

    #[inline(always)]
    fn add_common(self, mut sums: Self::Sums, a: Self::Word, b: Self::Word) -> Self::Sums {
        let add_neighbours =
            |x: u16x8, bits: u32, mask: u16| (x & u16x8::splat(mask)) + (x >> bits & u16x8::splat(mask));
        for (half, sum) in sums.iter_mut().enumerate() {
            let nibbles = |side: usize| {
                let common = a[side][half] & b[side][half];
                add_neighbours(common - (common >> 1u32 & u16x8::splat(0x5555)), 2, 0x3333)
            };
            *sum += add_neighbours(nibbles(0) + nibbles(1), 4, 0x0f0f);
        }
        sums
    }

    #[inline(always)]
    fn add_to_cells(self, sums: Self::Sums, picks: &Picks, distance: usize, cells: &mut Lanes) {
        let total = |half: usize| {
            ((sums[half] & u16x8::splat(0xff)) + (sums[half] >> 8u32)) & picks.apart[distance][half]
        };
        for (cell, total) in cells.0.iter_mut().zip(cast::<_, [u16; LANES]>([total(0), total(1)])) {
            *cell = cell.wrapping_add(total.into());
        }
    }
}
