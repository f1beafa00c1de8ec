//! Plain Rust, on whatever 128-bit vectors every processor of the target has.

use std::array;

use bytemuck::{cast, pod_read_unaligned};
use wide::{u16x8, u32x4, u64x2};

use super::vector::{Chunk, GROUP, Group, LANES, Lanes, Simd, Tails, is_half_empty};
use crate::stars::subsets::MAX_WIDTH;

#[derive(Clone, Copy)]
pub(in crate::stars) struct Portable;

/// `select` always copies this many placements, even if fewer are chosen. The end of a loop over just
/// the chosen ones would be mispredicted, and few groups have more.
const USUAL_CHOSEN: usize = 8;

/// Two steps in transposing bits. Each swaps the masked bits of one vector with those a distance above
/// them in another: first between vectors that are two apart, then between neighbours.
#[inline(always)]
fn swap_bits(mut vectors: [u32x4; 4], steps: [(u32, u32); 2]) -> [u32x4; 4] {
    for (pairs, (distance, mask)) in [[(0, 2), (1, 3)], [(0, 1), (2, 3)]].into_iter().zip(steps) {
        for (first, second) in pairs {
            let differing = (vectors[first] >> distance ^ vectors[second]) & u32x4::splat(mask);
            vectors[first] ^= differing << distance;
            vectors[second] ^= differing;
        }
    }
    vectors
}

/// Looks up eight rows in a table of pairs. Gives the first of each pair, and the second.
#[inline(always)]
fn gather(pairs: &[u32; 16], rows: &[u8; 8]) -> [u16x8; 2] {
    let one = |lane: usize| -> u16x8 { cast([pairs[usize::from(rows[lane]) % 16], 0, 0, 0]) };
    let two = |lane: usize| -> u32x4 { cast(one(lane).interleave_low(one(lane + 1))) };
    let four = |lane: usize| -> u64x2 { cast(two(lane).interleave_low(two(lane + 2))) };
    cast([
        four(0).interleave_low(four(4)),
        four(0).interleave_high(four(4)),
    ])
}

impl Simd for Portable {
    /// By direction and diagonal. The falling ones are in reverse, the order of the rows.
    type Planes = [[u16; 32]; 2];
    /// By row of the tail, then by half of the lanes.
    type Picks = [[[u8; 8]; 2]; 2];
    /// All ones in each of its lanes.
    type Mask = [u16x8; 2];
    /// By row, then by half of the lanes.
    type Word = [[u16x8; 2]; 2];
    /// Two bytes for each lane.
    type Sums = [u16x8; 2];

    #[inline(never)]
    fn run<R>(self, f: impl FnOnce() -> R) -> R {
        f()
    }

    #[inline(always)]
    fn free_columns(self, group: Group<'_>, first_diagonals: [u32; 2]) -> Lanes {
        let [rising, falling]: [[u32x4; 8]; 2] = cast([*group[0], *group[1]]);
        let free = |four: usize| {
            !(rising[four] >> first_diagonals[0] | falling[four] >> first_diagonals[1])
        };
        // The first chunk has the low half of each lane.
        cast::<[u32x4; 4], _>(array::from_fn(|four| {
            free(four) & u32x4::splat(0xffff) | free(four + 4) << 16u32
        }))
    }

    #[inline(always)]
    fn with_any(self, sets: &Lanes, columns: u16) -> u32 {
        let mut without = 0;
        for shift in [0, 16] {
            let columns = u32x4::splat(u32::from(columns) << shift);
            for (four, sets) in cast::<_, [u32x4; 4]>(*sets).into_iter().enumerate() {
                without |= (sets & columns).simd_eq(u32x4::ZERO).to_bitmask() << (shift + 4 * four);
            }
        }
        !without
    }

    #[inline(always)]
    fn select(self, group: Group<'_>, chosen: u32, square: [u32; 2], out: [&mut [u32; GROUP]; 2]) {
        let [rising, falling]: [&[u32; GROUP]; 2] = group.map(bytemuck::cast_ref);
        let usual = if is_half_empty(group) {
            USUAL_CHOSEN / 2
        } else {
            USUAL_CHOSEN
        };
        let mut left = chosen;
        let mut place = 0;
        while place < usual || left != 0 {
            let lane = left.trailing_zeros() as usize % GROUP;
            out[0][place % GROUP] = rising[lane] | square[0];
            out[1][place % GROUP] = falling[lane] | square[1];
            left &= left.wrapping_sub(1);
            place += 1;
        }
    }

    #[inline(always)]
    fn transpose(self, chunk: Chunk<'_>) -> Self::Planes {
        let mut planes = [[0; 32]; 2];
        for (planes, &lanes) in planes.iter_mut().zip(chunk) {
            // Each half of the sixteen numbers is a square of 16 by 16 bits, and is transposed in four steps.
            let rows = swap_bits(cast(lanes), [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f)]);
            let rows = swap_bits(u32x4::transpose(rows), [(2, 0x3333_3333), (1, 0x5555_5555)]);
            // Vector `i` now has diagonals `i`, `i + 16`, `i + 4`, `i + 20`, `i + 8`, ...
            let [a, b, c, d]: [u16x8; 4] = cast(rows);
            let zip = |a: u16x8, b: u16x8| [a.interleave_low(b), a.interleave_high(b)];
            let [ac0, ac1] = zip(a, c);
            let [bd0, bd1] = zip(b, d);
            let fours: [[u64; 2]; 4] = cast([zip(ac0, bd0), zip(ac1, bd1)]);
            *planes = cast::<[u64; 8], _>(array::from_fn(|four| fours[four % 4][four / 4]));
        }

        planes[1].reverse();
        planes
    }

    fn picks(self, tails: &Tails) -> Self::Picks {
        cast([0, 1].map(|side| tails.map(|rows| rows[side])))
    }

    #[inline(always)]
    fn free<const CHUNKS: usize>(
        self,
        planes: &[Self::Planes; CHUNKS],
        picks: &Self::Picks,
        column: usize,
    ) -> Self::Word {
        let column = column % MAX_WIDTH;
        // The sixteen diagonals that cross the column are neighbours, in the order of the rows.
        let free_by_row = |[rising, falling]: &Self::Planes, first_row: usize| {
            let crossing = |plane: &[u16; 32], first: usize| -> u16x8 {
                pod_read_unaligned(bytemuck::cast_slice(&plane[first + first_row..][..8]))
            };
            !(crossing(rising, column) | crossing(falling, 16 - column))
        };
        let both_chunks = |first_row: usize| {
            let first = free_by_row(&planes[0], first_row);
            let last = free_by_row(&planes[CHUNKS - 1], first_row);
            [first.interleave_low(last), first.interleave_high(last)]
        };
        let pairs = cast([both_chunks(0), both_chunks(8)]);
        let mut word = [[u16x8::ZERO; 2]; 2];
        for (word, [lower, upper]) in word.iter_mut().zip(picks) {
            // With two chunks, the upper lanes have the rows of the lower.
            *word = gather(&pairs, lower);
            if CHUNKS == 1 {
                word[1] = gather(&pairs, upper)[0];
            }
        }
        word
    }

    #[inline(always)]
    fn swap(self, [first, second]: Self::Word) -> Self::Word {
        [second, first]
    }

    #[inline(always)]
    fn add_common(self, mut sums: Self::Sums, a: Self::Word, b: Self::Word) -> Self::Sums {
        let add_neighbours = |x: u16x8, bits: u32, mask: u16| {
            (x & u16x8::splat(mask)) + (x >> bits & u16x8::splat(mask))
        };
        for (half, sum) in sums.iter_mut().enumerate() {
            let nibbles = |side: usize| {
                let common = a[side][half] & b[side][half];
                add_neighbours(common - (common >> 1u32 & u16x8::splat(0x5555)), 2, 0x3333)
            };
            *sum += add_neighbours(nibbles(0) + nibbles(1), 4, 0x0f0f);
        }
        sums
    }

    fn mask(self, lanes: u16) -> Self::Mask {
        cast::<[u16; LANES], _>(array::from_fn(|lane| (lanes >> lane & 1) * u16::MAX))
    }

    #[inline(always)]
    fn add_to_cells(self, sums: Self::Sums, lanes: &Self::Mask, cells: &mut Lanes) {
        let total =
            |half: usize| ((sums[half] & u16x8::splat(0xff)) + (sums[half] >> 8u32)) & lanes[half];
        for (cell, total) in cells
            .0
            .iter_mut()
            .zip(cast::<_, [u16; LANES]>([total(0), total(1)]))
        {
            *cell = cell.wrapping_add(total.into());
        }
    }
}
