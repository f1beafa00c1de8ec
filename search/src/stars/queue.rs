//! Carries placements from the lists of one pass to those of a later one.

use super::buffer::{Buffer, Parent, Square, TooLong};
use super::simd::{GROUP, Simd};

/// The placements whose last queen is in one far column. It is filled, and then emptied, in turns.
///
/// Each parent adds a *segment*: one place that holds a length, and then so many placements.
#[derive(Default)]
pub(super) struct Queue {
    buffer: Buffer,
    start: usize,
    end: usize,
}

impl Queue {
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.start = 0;
        self.end = 0;
    }

    /// Adds a segment for each parent: its placements that leave this square free, each with a queen on it.
    #[inline(always)]
    pub(super) fn push<'a, S: Simd>(
        &mut self,
        simd: S,
        parents: impl Iterator<Item = Parent<'a>>,
        square: Square,
        spare: &mut usize,
    ) -> Result<(), TooLong> {
        simd.run(
            #[inline(always)]
            || {
                for parent in parents {
                    let start = self.end + 1;
                    self.buffer
                        .reserve(start + parent.free.len() * GROUP, spare)?;
                    let mut writer = self.buffer.writer(start);
                    // SAFETY: the room has just been reserved.
                    unsafe { writer.add_queen(simd, parent, square) };
                    self.end = writer.end;
                    self.buffer.writer(start - 1).group()[0][0] = (self.end - start) as u32;
                }
                Ok(())
            },
        )
    }

    /// Moves the oldest segment to this place of a buffer. Gives its length.
    #[inline(always)]
    pub(super) fn pop<S: Simd>(
        &mut self,
        simd: S,
        target: &mut Buffer,
        place: usize,
        spare: &mut usize,
    ) -> Result<usize, TooLong> {
        let len = self.buffer.from(self.start)[0][0] as usize;
        target.reserve(place + len, spare)?;
        target
            .writer(place)
            .copy(simd, self.buffer.from(self.start + 1), len);
        self.start += 1 + len;
        if self.start == self.end {
            self.clear();
        }
        Ok(len)
    }
}
