//! Lists all placements of a fixed quarter and a stem, with little traffic to memory.
//!
//! All lists of one row can take tens of megabytes, and each is read once for each column that it lacks.
//! A server has too little bandwidth for that on every core. So only the lowest even columns are *near*,
//! and the others are *far*. Each *pass* takes one set of far columns, and lists it with every set of near
//! ones, row by row. Those lists fit the cache.
//!
//! A list also needs the parents that lack one of its far columns, and they were in earlier passes. Each
//! such parent has put the placements that this list needs, about a fifth, into the [`Queue`] of that column.
//! The passes take the far sets in ascending order, so a queue is read in the order in which it was written.

use std::mem;

use super::buffer::OutOfMemory;
use super::lists::{Lists, Sources};
use super::queue::Queue;
use super::row::Row;
use super::simd::Simd;
use super::subsets::{MAX_WIDTH, SUBSETS};
use crate::board::bits;
use crate::{Control, Stopped};

/// Lists are made a few at a time, with about this many placements, and used while they are in the cache.
const PLACEMENTS_AT_ONCE: usize = 16 << 10;
/// A pass takes about as many bytes as the fixed quarter's placements times the sets of near columns, or a
/// third of that. This product is kept below the size of a few L2 caches.
const PASS_SIZE: usize = 2 << 20;
/// Short lists take as much memory as if the fixed quarter had this many placements, since they are padded.
const FEWEST_PLACEMENTS: usize = 128;
/// Dead ends are dropped when at most this many rows of the stem remain. Before that there are few.
/// A *dead end* is a placement that leaves some later row no free square.
const ROWS_WITH_DEAD_ENDS: usize = 3;
/// Dead ends stay in lists of up to this many placements, where dropping them saves too few groups.
const SHORT_LIST: usize = 128;

/// Why a listing has ended early.
pub(super) enum Interrupted {
    Stopped(Stopped),
    OutOfMemory,
}

impl From<Stopped> for Interrupted {
    fn from(stopped: Stopped) -> Self {
        Self::Stopped(stopped)
    }
}

impl From<OutOfMemory> for Interrupted {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

/// The rows that a star's members share.
pub(super) struct Stem {
    pub(super) rows: Vec<Row>,
    /// The number of even columns.
    pub(super) width: usize,
    /// Whether dead ends are common enough to be worth dropping.
    pub(super) is_crowded: bool,
}

/// Lists placements, in memory that a thread reuses between tables.
///
/// For each table, call [`list_fixed`](Self::list_fixed) and then [`list_stem`](Self::list_stem). After
/// an error for lack of memory, call [`free`](Self::free) before trying again.
pub(super) struct Lister {
    /// The lists of the current row.
    lists: Lists,
    /// The lists of the row before.
    parents: Lists,
    queues: [Queue; MAX_WIDTH],
    /// The most bytes that the lists and queues may take together.
    limit: usize,
    /// The bytes of `limit` that are still unused.
    spare: usize,
    /// A bit flip to plant in a list.
    #[cfg(test)]
    pub(super) fault: Option<super::flip::Flip>,
}

impl Lister {
    /// A lister that takes at most `limit` bytes.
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

    /// Frees all buffers.
    pub(super) fn free(&mut self) {
        *self = Self::new(self.limit);
    }

    /// Lists the placements of the fixed quarter.
    pub(super) fn list_fixed<S: Simd>(&mut self, simd: S, rows: &[Row]) -> Result<(), OutOfMemory> {
        self.queues.iter_mut().for_each(Queue::clear);
        self.lists.reset(&mut self.spare)?;
        for (placed, row) in rows.iter().enumerate() {
            self.lists.make_parents(simd, 0, row, &mut self.spare)?;
            self.begin_row();
            self.extend(simd, SUBSETS.of(rows.len(), placed + 1), 0, row)?;
        }
        Ok(())
    }

    /// Adds the stem's rows. Calls `take` with the finished lists, a few at a time, with each list's set
    /// of near columns, and with the far columns that all of them share.
    pub(super) fn list_stem<S: Simd>(
        &mut self,
        simd: S,
        stem: &Stem,
        control: &Control,
        mut take: impl FnMut(&Lists, &[u16], u16),
    ) -> Result<(), Interrupted> {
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
                let sets_at_once = PLACEMENTS_AT_ONCE.div_ceil(self.parents.longest().max(1));
                for sets in SUBSETS.of(near, placed - first).chunks(sets_at_once) {
                    self.add_lists(simd, stem, placed, sets, far)?;
                    if let Some(row) = stem.rows.get(placed) {
                        self.feed_queues(simd, sets.len(), far_columns ^ far, row)?;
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

    /// Adds the lists of these sets of near columns, with queens in the first `placed` rows of the stem.
    fn add_lists<S: Simd>(
        &mut self,
        simd: S,
        stem: &Stem,
        placed: usize,
        sets: &[u16],
        far: u16,
    ) -> Result<(), OutOfMemory> {
        let (earlier, later) = stem.rows.split_at(placed);
        // The list of the empty set is the fixed quarter's.
        let Some(row) = earlier.last() else {
            return Ok(());
        };
        let has_dead_ends = stem.is_crowded && (1..=ROWS_WITH_DEAD_ENDS).contains(&later.len());
        if !has_dead_ends || self.parents.longest() <= SHORT_LIST {
            return self.extend(simd, sets, far, row);
        }

        for &set in sets {
            self.extend(simd, &[set], far, row)?;
            self.lists
                .drop_dead_ends(simd, later, row.columns ^ set ^ far);
        }
        Ok(())
    }

    fn extend<S: Simd>(
        &mut self,
        simd: S,
        sets: &[u16],
        far: u16,
        row: &Row,
    ) -> Result<(), OutOfMemory> {
        let sources = Sources {
            row,
            parents: &self.parents,
            far,
            queues: &mut self.queues,
        };
        self.lists.extend(simd, sets, sources, &mut self.spare)
    }

    /// Makes parents of the last `lists` lists, and fills the queues of the far `columns` from them.
    fn feed_queues<S: Simd>(
        &mut self,
        simd: S,
        lists: usize,
        columns: u16,
        row: &Row,
    ) -> Result<(), OutOfMemory> {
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
