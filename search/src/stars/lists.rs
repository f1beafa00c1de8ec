//! Lists the placements of some rows, one list for each set of columns.
//!
//! A placement is only its diagonals: its rows are known, and its columns are those of its list. To
//! add a row, the list of a set takes, for each column of the set, the placements of the set without
//! that column (its *parent*) that leave the new square free. About a fifth do.

use std::ops::Range;

use super::buffer::{Buffer, List, OutOfMemory, Parent, grow_within};
use super::queue::Queue;
use super::row::Row;
use super::simd::{GROUP, Lanes, Simd};
use super::subsets::{MAX_WIDTH, SUBSETS};
use crate::board::bits;

/// Where a list lies in the buffer.
#[derive(Clone, Copy)]
struct Span {
    /// The list's first group.
    start: u32,
    /// The group after its last.
    end: u32,
    /// The number of placements, without the padding.
    len: u32,
}

/// The lists of consecutive sets, end to end and each padded to whole groups.
///
/// Start with [`reset`](Self::reset) or [`clear`](Self::clear), add lists with
/// [`extend`](Self::extend), and call [`make_parents`](Self::make_parents) before using them as the
/// parents of the next row. A method that allocates subtracts the bytes from its `spare` argument.
#[derive(Default)]
pub(super) struct Lists {
    buffer: Buffer,
    /// For each group of a parent: the columns that its placements leave free in the next row.
    free: Vec<Lanes>,
    spans: Vec<Span>,
    /// The number of groups in all lists together.
    groups: usize,
    /// The number of groups in the longest list.
    longest: usize,
}

/// What new lists are made from.
pub(super) struct Sources<'a> {
    /// The row of the new queen.
    pub(super) row: &'a Row,
    /// The lists of all sets that have one [near](super::passes) column less, by rank.
    pub(super) parents: &'a Lists,
    /// The [far](super::passes) columns that every new set has.
    pub(super) far: u16,
    /// By far column: the placements that earlier passes made for these lists.
    pub(super) queues: &'a mut [Queue; MAX_WIDTH],
}

impl Lists {
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.spans.clear();
        self.groups = 0;
        self.longest = 0;
    }

    /// Leaves one list, of the one placement without queens.
    pub(super) fn reset(&mut self, spare: &mut usize) -> Result<(), OutOfMemory> {
        self.clear();
        self.buffer.reserve(1, spare)?;
        for diagonals in self.buffer.writer(0).group() {
            diagonals[0] = 0;
        }
        self.end_list(1);
        Ok(())
    }

    /// How many lists there are.
    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.spans.len()
    }

    /// No list has more placements than this.
    #[inline(always)]
    pub(super) fn longest(&self) -> usize {
        self.longest * GROUP
    }

    #[inline(always)]
    pub(super) fn list(&self, index: usize) -> List<'_> {
        let span = self.spans[index];
        self.buffer.list(span.start as usize, span.len as usize)
    }

    /// All groups. They must have been [made parents](Self::make_parents).
    #[inline(always)]
    fn as_parent(&self) -> Parent<'_> {
        let groups = self.groups;
        Parent {
            rising: &self.buffer.rising[..groups],
            falling: &self.buffer.falling[..groups],
            free: &self.free[..groups],
        }
    }

    /// One list, which must have been [made a parent](Self::make_parents).
    #[inline(always)]
    pub(super) fn parent(&self, index: usize) -> Parent<'_> {
        // SAFETY: each span lies within the groups.
        unsafe { self.as_parent().part(self.spans[index].groups()) }
    }

    /// Adds the list of each of these sets of near columns, which all have one size.
    #[inline(always)]
    pub(super) fn extend<S: Simd>(
        &mut self,
        simd: S,
        sets: &[u16],
        sources: Sources<'_>,
        spare: &mut usize,
    ) -> Result<(), OutOfMemory> {
        simd.run(
            #[inline(always)]
            move || {
                let Sources {
                    row,
                    parents,
                    far,
                    queues,
                } = sources;
                let ranks = SUBSETS.ranks();
                let all = parents.as_parent();
                let spans = &parents.spans[..];
                let longest = parents.longest();
                for &set in sets {
                    let columns = set & row.columns;
                    let start = self.groups * GROUP;
                    self.buffer
                        .reserve(start + columns.count_ones() as usize * longest, spare)?;
                    let mut writer = self.buffer.writer(start);
                    for column in bits(columns) {
                        let span = spans[usize::from(ranks[usize::from(set ^ 1 << column)])];
                        // SAFETY: each span lies within the groups, and each column has room for the longest.
                        unsafe {
                            writer.add_queen(simd, all.part(span.groups()), row.squares[column])
                        };
                    }
                    let mut end = writer.end;
                    for column in bits(far) {
                        end += queues[column].pop(simd, &mut self.buffer, end, spare)?;
                    }
                    self.end_list(end - start);
                }
                Ok(())
            },
        )
    }

    /// Pads and records a new list, whose `len` placements have been written after the last list.
    #[inline(always)]
    fn end_list(&mut self, len: usize) {
        self.buffer.writer(self.groups * GROUP + len).pad();
        let start = self.groups;
        self.groups += len.div_ceil(GROUP);
        self.longest = self.longest.max(self.groups - start);
        self.spans.push(Span {
            start: start as u32,
            end: self.groups as u32,
            len: len as u32,
        });
    }

    /// Drops from the last list each placement that leaves one of these rows no free square in these columns.
    #[inline(always)]
    pub(super) fn drop_dead_ends<S: Simd>(&mut self, simd: S, rows: &[Row], columns: u16) {
        let Some(span) = self.spans.pop() else { return };
        self.groups = span.start as usize;
        let start = self.groups * GROUP;
        let mut len = 0;
        simd.run(
            #[inline(always)]
            || {
                for index in span.groups() {
                    let group = [self.buffer.rising[index], self.buffer.falling[index]];
                    let mut alive = u32::MAX;
                    for row in rows {
                        alive &= simd.with_any(
                            &simd.free_columns(group.each_ref(), row.first_diagonals),
                            columns,
                        );
                    }
                    simd.select(
                        group.each_ref(),
                        alive,
                        [0; 2],
                        self.buffer.writer(start + len).group(),
                    );
                    len += alive.count_ones() as usize;
                }
            },
        );
        self.end_list(len);
    }

    /// Prepares the lists from index `first` on for a queen in `row`: finds the columns that each
    /// placement leaves free there.
    #[inline(always)]
    pub(super) fn make_parents<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        row: &Row,
        spare: &mut usize,
    ) -> Result<(), OutOfMemory> {
        if self.free.len() < self.groups {
            grow_within(&mut self.free, self.buffer.rising.len(), spare)?;
        }

        let groups = self.spans[first].start as usize..self.groups;
        let rising = &self.buffer.rising[groups.clone()];
        let falling = &self.buffer.falling[groups.clone()];
        let free = &mut self.free[groups];
        let first_diagonals = row.first_diagonals;
        simd.run(
            #[inline(always)]
            move || {
                for ((rising, falling), free) in rising.iter().zip(falling).zip(free) {
                    *free = simd.by_column(simd.free_columns([rising, falling], first_diagonals));
                }
            },
        );
        Ok(())
    }

    /// Flips one of the bits that are in use, as faulty memory would.
    #[cfg(test)]
    pub(super) fn flip_bit(&mut self, choice: usize) {
        let span = self.spans[choice / 64 % self.count()];
        let position =
            span.start as usize * GROUP + choice / 64 / self.count() % span.len.max(1) as usize;
        self.buffer.writer(position).group()[choice % 2][0] ^= 1 << (choice / 2 % 32);
    }
}

impl Span {
    #[inline(always)]
    fn groups(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}
