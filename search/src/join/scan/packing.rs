//! Shares out the lanes of a tile among its sets of odd columns, whose lists differ in length.
//!
//! Each set's list is cut into chunks of eight. A stretch of lanes takes as many sets. Their
//! chunks are laid end to end, and fill its lanes one after another:
//!
//! ```text
//!   lane      0 1 2 3 ...
//!   block 0   a a b d        set a has five chunks, b two, c one and d three
//!   block 1   a a c d
//!   block 2   a b d .
//! ```
//!
//! There are enough blocks that no set has more than two lanes in any. A *route* shuffles the sums
//! of those two lanes side by side, where they add up to the set's cell.

use std::ops::Range;

use super::lanes::Lanes;
use crate::join::simd::{CHUNK, MAX_LANES, NO_LANE, Simd};

/// Chunks are written this many at a time, and the next set overwrites the excess.
const WRITE_LEN: usize = 8;

/// The assignment of chunks to lanes and blocks. Call [`Packing::pack`], then [`Packing::lanes`] and
/// [`Packing::routes`] for each block.
pub(super) struct Packing {
    blocks: usize,
    /// By lane and block: from the chunk's start in the list to the end of its set.
    chunks: Vec<Range<u32>>,
    /// By set: where its chunks start, and where those of the next set do.
    edges: [Positions; 2],
}

/// For each set, a lane within its stretch and a block.
#[derive(Clone, Copy)]
struct Positions {
    lanes: [u32; MAX_LANES],
    blocks: [u32; MAX_LANES],
}

impl Default for Packing {
    fn default() -> Self {
        Self {
            blocks: 0,
            chunks: vec![],
            edges: [Positions {
                lanes: [0; MAX_LANES],
                blocks: [0; MAX_LANES],
            }; 2],
        }
    }
}

/// Which of a tile's sets is the `member`-th of a stretch.
///
/// A cell is two bytes, so a row of cells is two vectors, and a shuffle cannot leave its stretch. So the
/// first half of a stretch's sets have their cells in that stretch of the first vector, and the others
/// in that of the second.
fn set_of<S: Simd>(stretch: usize, member: usize) -> usize {
    let half = S::STRETCH / 2;
    member / half * (S::LANES / 2) + stretch * half + member % half
}

impl Packing {
    /// Packs the sets between these bounds, and returns the number of blocks.
    #[inline(always)]
    pub(super) fn pack<S: Simd>(&mut self, bounds: &[u32]) -> usize {
        assert!(bounds.len() == S::LANES + 1, "a dense scan takes one tile");
        let mut lens = [0; MAX_LANES];
        for (set, len) in lens[..S::LANES].iter_mut().enumerate() {
            *len = (bounds[set + 1] - bounds[set]).div_ceil(CHUNK as u32);
        }

        let mut blocks = lens[..S::LANES]
            .iter()
            .fold(0, |longest, &len| len.max(longest));
        if S::SHUFFLES {
            blocks = blocks.div_ceil(2);
            for stretch in 0..S::LANES / S::STRETCH {
                let chunks: u32 = (0..S::STRETCH)
                    .map(|member| lens[set_of::<S>(stretch, member)])
                    .sum();
                blocks = blocks.max(chunks.div_ceil(S::STRETCH as u32));
            }
        } else {
            lens.fill(blocks);
        }

        self.blocks = blocks as usize;
        self.chunks.resize(
            self.chunks.len().max(S::LANES * self.blocks + WRITE_LEN),
            0..0,
        );
        for stretch in 0..S::LANES / S::STRETCH {
            let mut at = stretch * S::STRETCH * self.blocks;
            let mut lane = 0;
            let mut block = 0;
            for set in (0..S::STRETCH).map(|member| set_of::<S>(stretch, member)) {
                self.write(at, lens[set] as usize, bounds[set]..bounds[set + 1]);
                at += lens[set] as usize;
                self.edges[0].lanes[set] = lane;
                self.edges[0].blocks[set] = block;
                block += lens[set];
                let full_lanes = u32::from(block >= blocks) + u32::from(block >= 2 * blocks);
                lane += full_lanes;
                block -= full_lanes * blocks;
                self.edges[1].lanes[set] = lane;
                self.edges[1].blocks[set] = block;
            }
            self.write(at, (stretch + 1) * S::STRETCH * self.blocks - at, 0..0);
        }
        self.blocks
    }

    /// Records `len` consecutive chunks of a set's range of the list, from index `at` of `chunks`.
    #[inline(always)]
    fn write(&mut self, mut at: usize, len: usize, Range { mut start, end }: Range<u32>) {
        let last = at + len;
        loop {
            for (chunk, i) in self.chunks[at..][..WRITE_LEN].iter_mut().zip(0..) {
                *chunk = start + i * CHUNK as u32..end;
            }
            at += WRITE_LEN;
            start += (WRITE_LEN * CHUNK) as u32;
            if at >= last {
                break;
            }
        }
    }

    #[inline(always)]
    pub(super) fn lanes<S: Simd>(&self, block: usize) -> Lanes {
        let mut lanes = Lanes {
            starts: [0; MAX_LANES],
            ends: [0; MAX_LANES],
        };
        for lane in 0..S::LANES {
            let Range { start, end } = self.chunks[lane * self.blocks + block];
            lanes.starts[lane] = start;
            lanes.ends[lane] = end;
        }
        lanes
    }

    /// For each half of a row of cells, the shuffle that brings each set's lanes to its cell.
    #[inline(always)]
    pub(super) fn routes<S: Simd>(&self, simd: S, block: usize) -> [S::Vector; 2] {
        let mut pairs = [[0; 2]; MAX_LANES];
        for (set, pair) in pairs[..S::LANES].iter_mut().enumerate() {
            // In this block, the set has the lanes from `edge(0)` up to `edge(1)`: at most two.
            let edge = |i: usize| {
                self.edges[i].lanes[set] + u32::from((block as u32) < self.edges[i].blocks[set])
            };
            let route = |lane: u32| if lane < edge(1) { lane as u8 } else { NO_LANE };
            *pair = [route(edge(0)), route(edge(0) + 1)];
        }
        let bytes = pairs.as_flattened();
        [simd.load(bytes), simd.load(&bytes[S::LANES..])]
    }
}
