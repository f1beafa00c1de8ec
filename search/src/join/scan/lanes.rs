//! Which placements of a list form a block.

use crate::join::list::List;
use crate::join::simd::{CHUNK, MAX_LANES, Simd};

/// Which placements of a list each lane holds: up to eight from `starts[lane]`, but none from
/// `ends[lane]` on.
pub(super) struct Lanes {
    pub(super) starts: [u32; MAX_LANES],
    pub(super) ends: [u32; MAX_LANES],
}

impl Lanes {
    /// A vector with a bit set for each placement that exists, so not for the padding.
    #[inline(always)]
    pub(super) fn present<S: Simd>(&self, simd: S) -> S::Vector {
        let mut bytes = [0; MAX_LANES];
        for (byte, (start, end)) in bytes[..S::LANES]
            .iter_mut()
            .zip(self.starts.iter().zip(&self.ends))
        {
            *byte = !(0xff_u32 << end.saturating_sub(*start).min(CHUNK as u32)) as u8;
        }
        simd.load(&bytes)
    }

    /// As [`Simd::transpose`].
    #[inline(always)]
    pub(super) fn transpose<S: Simd>(
        &self,
        simd: S,
        list: &List<1>,
        key_bytes: usize,
        plane: impl FnMut(usize, S::Vector),
    ) {
        let mut chunks = [list.chunk(0, 0); MAX_LANES];
        for (chunk, &start) in chunks.iter_mut().zip(&self.starts[..S::LANES]) {
            *chunk = list.chunk(0, start as usize);
        }
        simd.transpose(&chunks, key_bytes, plane);
    }
}
