//! Lists all placements of a fixed quarter and a stem, with little traffic to memory.
//!
//! All lists of one row can take tens of megabytes, and each is read once for each column that it lacks.
//! A server has too little bandwidth for that on every core. So only the lowest even columns are *near*,
//! and the others are *far*. Each *pass* takes one set of far columns, and lists it with every set of near
//! ones, row by row. Those lists fit the cache.
//!
//! A list also needs the parents that lack one of its far columns, and they were in earlier passes. Each of
//! them has put what this list wants, about a fifth of it, into the [`Queue`] of that column. The passes count
//! up in binary, so a queue is read in the order in which it was written.

use std::mem;

use super::buffer::TooLong;
use super::lists::{Lists, Sources};
use super::queue::Queue;
use super::row::Row;
use super::simd::Simd;
use super::subsets::{MAX_WIDTH, SUBSETS};
use crate::board::bits;
use crate::{Control, Stopped};

/// Lists are made this many at a time and used at once, while they are in the nearest cache.
const SETS_AT_ONCE: usize = 12;
/// A pass takes about as many bytes as the fixed quarter's placements times the sets of near columns, or a
/// third of that. This product is kept below the size of a few L2 caches.
const PASS_SIZE: usize = 2 << 20;
/// Short lists take as much memory as if the fixed quarter had this many placements, since they are padded.
const FEWEST_PLACEMENTS: usize = 128;
/// Dead placements are dropped before this many of the last rows of a stem. Earlier ones are nearly all alive.
const ROWS_WITH_DEAD: usize = 3;
/// Up to this many placements, dropping some saves too few groups.
const SHORT_LIST: usize = 128;

/// Why a listing has ended early.
pub(super) enum Interruption {
    Stopped(Stopped),
    TooLong,
}

impl From<Stopped> for Interruption {
    fn from(stopped: Stopped) -> Self {
        Self::Stopped(stopped)
    }
}

impl From<TooLong> for Interruption {
    fn from(_: TooLong) -> Self {
        Self::TooLong
    }
}

/// The rows that a star's members share.
pub(super) struct Stem {
    pub(super) rows: Vec<Row>,
    /// The number of even columns.
    pub(super) width: usize,
    /// Whether so many placements leave a later row no free square that it pays to look for them.
    pub(super) is_crowded: bool,
}

/// The memory that a thread keeps between tables.
///
/// [`list_fixed`](Self::list_fixed), and then [`list_stem`](Self::list_stem).
pub(super) struct Lister {
    /// Those of the row at hand, and those of the row before.
    lists: Lists,
    parents: Lists,
    queues: [Queue; MAX_WIDTH],
    /// The bytes that all may take, and by which they may still grow.
    limit: usize,
    spare: usize,
    /// Flips a bit in the lists of the table after this many.
    #[cfg(test)]
    pub(super) fault: Option<super::flip::Flip>,
}

impl Lister {
    /// It takes at most `limit` bytes.
    pub(super) fn new(limit: usize) -> Self {
        Self {
            lists: Lists::default(),
            parents: Lists::default(),
            queues: Default::default(),
            limit,
            spare: limit,
            #[cfg(test)]
            fault: None,
        }
    }

    /// Gives its memory back.
    pub(super) fn free(&mut self) {
        *self = Self::new(self.limit);
    }

    /// Lists the placements of the fixed quarter.
    pub(super) fn list_fixed<S: Simd>(&mut self, simd: S, rows: &[Row]) -> Result<(), TooLong> {
        self.queues.iter_mut().for_each(Queue::clear);
        self.lists.reset(&mut self.spare)?;
        for (placed, row) in rows.iter().enumerate() {
            self.lists.make_parents(simd, 0, row, &mut self.spare)?;
            self.begin_row();
            self.extend(simd, SUBSETS.of(rows.len(), placed + 1), 0, row)?;
        }
        Ok(())
    }

    /// Adds the stem's rows, and gives `take` the finished lists, a few at a time, with their sets of near
    /// columns and the far columns that all have.
    pub(super) fn list_stem<S: Simd>(
        &mut self,
        simd: S,
        stem: &Stem,
        control: &Control,
        mut take: impl FnMut(&Lists, &[u16], u16),
    ) -> Result<(), Interruption> {
        let near = self.near_columns().min(stem.width);
        let far_columns = ((1u32 << stem.width) - (1 << near)) as u16;
        for far in (0..=far_columns).step_by(1 << near) {
            control.step()?;
            let first = far.count_ones() as usize;
            for placed in first..=stem.rows.len().min(first + near) {
                if placed > 0 {
                    #[cfg(test)]
                    self.plant_fault(simd, stem, placed);
                    self.begin_row();
                }
                for sets in SUBSETS.of(near, placed - first).chunks(SETS_AT_ONCE) {
                    self.add_lists(simd, stem, placed, sets, far)?;
                    if let Some(row) = stem.rows.get(placed) {
                        self.pass_on(simd, sets.len(), far_columns ^ far, row)?;
                    } else {
                        take(&self.lists, sets, far);
                        self.lists.clear();
                    }
                }
            }
        }
        Ok(())
    }

    /// How many columns may be near, given the list of the fixed quarter.
    fn near_columns(&self) -> usize {
        let sets = PASS_SIZE.min(self.limit / 4) / self.lists.longest().max(FEWEST_PLACEMENTS);
        sets.max(1).ilog2() as usize
    }

    fn begin_row(&mut self) {
        mem::swap(&mut self.parents, &mut self.lists);
        self.lists.clear();
    }

    /// Adds the lists of these sets of near columns, whose placements have so many of the stem's rows.
    fn add_lists<S: Simd>(
        &mut self,
        simd: S,
        stem: &Stem,
        placed: usize,
        sets: &[u16],
        far: u16,
    ) -> Result<(), TooLong> {
        let (earlier, later) = stem.rows.split_at(placed);
        // The list of the empty set is the fixed quarter's.
        let Some(row) = earlier.last() else {
            return Ok(());
        };
        let has_dead = stem.is_crowded && (1..=ROWS_WITH_DEAD).contains(&later.len());
        if !has_dead || self.parents.longest() <= SHORT_LIST {
            return self.extend(simd, sets, far, row);
        }
        for &set in sets {
            self.extend(simd, &[set], far, row)?;
            self.lists.drop_dead(simd, later, row.columns ^ set ^ far);
        }
        Ok(())
    }

    fn extend<S: Simd>(
        &mut self,
        simd: S,
        sets: &[u16],
        far: u16,
        row: &Row,
    ) -> Result<(), TooLong> {
        let sources = Sources {
            row,
            parents: &self.parents,
            far,
            queues: &mut self.queues,
        };
        self.lists.extend(simd, sets, sources, &mut self.spare)
    }

    /// Makes parents of the newest so many lists, and fills the queues of these columns from them.
    fn pass_on<S: Simd>(
        &mut self,
        simd: S,
        lists: usize,
        columns: u16,
        row: &Row,
    ) -> Result<(), TooLong> {
        let newest = self.lists.count() - lists..self.lists.count();
        self.lists
            .make_parents(simd, newest.start, row, &mut self.spare)?;
        for column in bits(columns) {
            let parents = newest.clone().map(|index| self.lists.parent(index));
            self.queues[column].push(simd, parents, row.squares[column], &mut self.spare)?;
        }
        Ok(())
    }

    /// Flips a bit in the parents of the last row, if the fault is due.
    #[cfg(test)]
    fn plant_fault<S: Simd>(&mut self, simd: S, stem: &Stem, placed: usize) {
        if placed == stem.rows.len() && self.lists.count() > 0 {
            super::flip::Flip::when_due(&mut self.fault, |choice| {
                self.lists.flip_bit(choice);
                assert!(
                    self.lists
                        .make_parents(simd, 0, &stem.rows[placed - 1], &mut self.spare)
                        .is_ok()
                );
            });
        }
    }
}
