//! Carries placements from the lists of one pass to those of a later one.

use super::buffer::{Buffer, OutOfMemory, Parent, Square};
use super::simd::{GROUP, Simd};

/// The placements whose last queen is in one far column. Some passes [push](Self::push) to it, and later
/// passes [pop](Self::pop) until it is empty.
///
/// Each parent adds a *segment*: one entry that holds a length, followed by that many placements.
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
    ) -> Result<(), OutOfMemory> {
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

    /// Moves the oldest segment to `position` in `target`, and returns its length.
    #[inline(always)]
    pub(super) fn pop<S: Simd>(
        &mut self,
        simd: S,
        target: &mut Buffer,
        position: usize,
        spare: &mut usize,
    ) -> Result<usize, OutOfMemory> {
        let len = self.buffer.starting_at(self.start)[0][0] as usize;
        target.reserve(position + len, spare)?;
        target
            .writer(position)
            .copy(simd, self.buffer.starting_at(self.start + 1), len);
        self.start += 1 + len;
        if self.start == self.end {
            self.clear();
        }
        Ok(len)
    }
}
