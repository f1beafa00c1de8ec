//! Lists the placements of some rows, one list for each set of columns.
//!
//! A placement is only its diagonals: its rows are known, and its columns are those of its list. To
//! add a row, the list of a set takes, for each column of the set, the placements of the set without
//! that column that leave the new square free. About a fifth do.

use super::simd::{Chunk, LANES, Lanes, Simd};
use super::subsets::{MAX_WIDTH, SUBSETS};
use crate::board::bits;

/// Pads a list to whole chunks. It takes every rising diagonal, so it leaves no square free.
pub(super) const PADDING: Lanes = Lanes([u32::MAX; LANES]);

/// A row on which to place a queen.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// For each column: the bit of the square's rising diagonal, and of its falling one.
    squares: [[u32; 2]; MAX_WIDTH],
    /// The columns to try.
    pub(super) columns: u16,
}

impl Row {
    /// Takes lines of the board. All the squares must have one colour, whose diagonals fit 32 bits.
    pub(super) fn new(row: usize, columns: impl Iterator<Item = usize>) -> Self {
        let mut this = Self { squares: [[0; 2]; MAX_WIDTH], columns: 0 };
        for (index, column) in columns.enumerate() {
            this.squares[index] = [1 << ((row + column) / 2), 1 << ((row + 32 - column) / 2)];
            this.columns |= 1 << index;
        }
        this
    }
}

/// The placements on one set of columns, padded to whole chunks.
#[derive(Clone, Copy)]
pub(super) struct List<'a> {
    rising: &'a [Lanes],
    falling: &'a [Lanes],
}

impl<'a> List<'a> {
    /// In chunks.
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.rising.len()
    }

    /// Past the end there is only padding.
    #[inline(always)]
    pub(super) fn chunk(self, index: usize) -> Chunk<'a> {
        [self.rising, self.falling].map(|diagonals| diagonals.get(index).unwrap_or(&PADDING))
    }

    /// # Safety
    ///
    /// `index` must be below the length.
    #[inline(always)]
    unsafe fn chunk_unchecked(self, index: usize) -> Chunk<'a> {
        // SAFETY: the caller's promise, and both directions have one length.
        unsafe { [self.rising.get_unchecked(index), self.falling.get_unchecked(index)] }
    }

    #[inline(always)]
    pub(super) fn split_at(self, chunks: usize) -> [Self; 2] {
        let (rising, falling) = (self.rising.split_at(chunks), self.falling.split_at(chunks));
        [Self { rising: rising.0, falling: falling.0 }, Self { rising: rising.1, falling: falling.1 }]
    }
}

/// The lists would pass their limit.
pub(super) struct TooLong;

/// The lists of consecutive sets, end to end.
#[derive(Default)]
pub(super) struct Lists {
    rising: Vec<Lanes>,
    falling: Vec<Lanes>,
    /// Where each list starts, and where the last one ends, in chunks.
    starts: Vec<u32>,
    /// The chunks in the longest list.
    longest: usize,
}

impl Lists {
    /// The bytes of a chunk.
    pub(super) const CHUNK_BYTES: usize = 2 * size_of::<Lanes>();

    /// Leaves one list, of the one placement without queens.
    pub(super) fn reset(&mut self) {
        self.grow(1);
        self.rising[0] = PADDING;
        (self.rising[0].0[0], self.falling[0].0[0]) = (0, 0);
        self.starts.clear();
        self.starts.extend([0, 1]);
        self.longest = 1;
    }

    /// In chunks.
    pub(super) fn longest(&self) -> usize {
        self.longest
    }

    #[inline(always)]
    pub(super) fn list(&self, index: usize) -> List<'_> {
        let chunks = self.starts[index] as usize..self.starts[index + 1] as usize;
        List { rising: &self.rising[chunks.clone()], falling: &self.falling[chunks] }
    }

    /// Becomes the lists of `sets`, given the `parents` of all sets that are one smaller, by rank.
    /// They may take `limit` chunks.
    #[inline(always)]
    pub(super) fn extend<S: Simd>(
        &mut self,
        simd: S,
        parents: &Self,
        sets: &[u16],
        row: &Row,
        limit: usize,
    ) -> Result<(), TooLong> {
        let ranks = SUBSETS.ranks();
        let (starts, all) =
            (&parents.starts[..], List { rising: &parents.rising, falling: &parents.falling });
        self.starts.clear();
        self.starts.push(0);
        self.longest = 0;
        // In chunks.
        let mut start = 0;
        for &set in sets {
            let columns = set & row.columns;
            self.make_room(start + columns.count_ones() as usize * parents.longest + 2, limit)?;
            let [rising, falling] =
                [&mut self.rising, &mut self.falling].map(|lanes| Lanes::flatten(&mut lanes[start..]));
            // In placements.
            let mut len = 0;
            for column in bits(columns) {
                let (rank, square) =
                    (usize::from(ranks[usize::from(set ^ 1 << column)]), row.squares[column]);
                let (end, mut next) = (starts[rank + 1] as usize, starts[rank] as usize);
                // SAFETY: `starts` lie within the parents' arrays. `len` grows by at most a chunk for
                // each that is read, and there is room for a longest parent in each column.
                unsafe {
                    while next + 2 <= end {
                        let chunks = [all.chunk_unchecked(next), all.chunk_unchecked(next + 1)];
                        len += simd.add_queen_to_two(
                            chunks,
                            square,
                            [room_at(rising, len), room_at(falling, len)],
                        );
                        next += 2;
                    }
                    if next < end {
                        let chunk = all.chunk_unchecked(next);
                        len += simd.add_queen(chunk, square, [room_at(rising, len), room_at(falling, len)]);
                    }
                }
            }
            rising[len..][..LANES].copy_from_slice(&PADDING.0);
            self.longest = self.longest.max(len.div_ceil(LANES));
            start += len.div_ceil(LANES);
            self.starts.push(start as u32);
        }
        Ok(())
    }

    #[inline(always)]
    fn make_room(&mut self, chunks: usize, limit: usize) -> Result<(), TooLong> {
        if chunks > limit {
            return Err(TooLong);
        }
        if chunks > self.rising.len() {
            self.grow((chunks + chunks / 4).min(limit));
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self, chunks: usize) {
        assert!(u32::try_from(chunks).is_ok(), "starts are 32 bits");
        for diagonals in [&mut self.rising, &mut self.falling] {
            diagonals.reserve_exact(chunks.saturating_sub(diagonals.len()));
            diagonals.resize(chunks.max(diagonals.len()), PADDING);
        }
    }

    /// Flips one of the bits that are in use, as faulty memory would.
    #[cfg(test)]
    pub(super) fn flip_bit(&mut self, choice: usize) {
        let len = self.starts.last().map_or(0, |&end| end as usize * LANES);
        let diagonals = if choice.is_multiple_of(2) { &mut self.rising } else { &mut self.falling };
        Lanes::flatten(diagonals)[choice / 64 % len.max(1)] ^= 1 << (choice / 2 % 32);
    }
}

/// # Safety
///
/// `start + LEN` must be within `values`.
#[inline(always)]
unsafe fn room_at<const LEN: usize>(values: &mut [u32], start: usize) -> &mut [u32; LEN] {
    debug_assert!(start + LEN <= values.len());
    // SAFETY: the caller's promise.
    unsafe { &mut *values.as_mut_ptr().add(start).cast() }
}
