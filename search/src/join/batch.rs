//! The placements of an even-column quarter, the *queries*, as a scan reads them.
//!
//! A query's first queens are its *stem*, by which the other quarter is filtered. The rest are its
//! *tail*, which is looked up two rows at a time. A stem's queries come in *groups* that share a set
//! of columns, so that their sum stays in a register.

use std::ops::Range;

use super::layout::{Layout, Mode};
use super::list::List;
use super::query::{LONGEST_GROUP, MAX_TAIL, Query, pair_slot_term, square_slot};
use super::simd::CHUNK;
use crate::board::bits;
use crate::plan::v1::join::lines::Half;

/// The column of each queen of a stem, in four bits, the first queen's lowest.
#[derive(Clone, Copy, Default)]
pub(super) struct Path(u64);

impl Path {
    const COLUMN_BITS: usize = Half::BITS.ilog2() as usize;

    pub(super) fn with(self, queen: usize, column: usize) -> Self {
        const {
            assert!(
                Self::COLUMN_BITS * Half::BITS as usize <= 64,
                "a stem may have a queen in each column"
            )
        };
        Self(self.0 | (column as u64) << (Self::COLUMN_BITS * queen))
    }

    pub(super) fn column(self, queen: usize) -> usize {
        (self.0 >> (Self::COLUMN_BITS * queen)) as usize % Half::BITS as usize
    }

    /// The length of the common prefix of two equally long stems. If the stems are equal, the result
    /// may exceed their length.
    pub(super) fn common_len(self, other: Self) -> usize {
        (self.0 ^ other.0).trailing_zeros() as usize / Self::COLUMN_BITS
    }
}

/// A stem, or its first few queens while the [`Batcher`](super::batcher::Batcher) builds it.
#[derive(Clone, Copy, Default)]
pub(super) struct Queens {
    pub(super) len: usize,
    pub(super) path: Path,
    pub(super) columns: Half,
    /// A bit for each diagonal that the queens take.
    pub(super) key: u64,
}

impl Queens {
    /// The last queen's column as a one-element set, or the empty set if there is no queen.
    pub(super) fn last_column(self) -> Half {
        self.len
            .checked_sub(1)
            .map_or(0, |last| 1 << self.path.column(last))
    }
}

/// A stem, and its ranges of the [`Batch`]'s arrays.
pub(super) struct Stem {
    pub(super) path: Path,
    pub(super) queries: Range<usize>,
    /// Only for a dense scan.
    pub(super) groups: Range<usize>,
    pub(super) squares: Range<usize>,
    pub(super) pairs: Range<usize>,
}

/// Queries of one stem that have the same set of columns. The groups' queries are stored end to end,
/// so a group needs no start index.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub(super) len: u16,
    /// The index of their column set in the table.
    pub(super) set: u16,
}

const _: () = assert!(
    MAX_TAIL <= 8,
    "a group's length, at most MAX_TAIL factorial, has 16 bits"
);

/// A group, and where its queries start in the stem's list.
#[derive(Clone, Copy, Default)]
struct SortedGroup {
    group: Group,
    first_query: u32,
}

/// Where the lookup table holds a pair of free squares, and each of the two by itself.
#[derive(Clone, Copy)]
pub(super) struct PairSlots {
    pub(super) pair: u16,
    pub(super) first: u16,
    pub(super) second: u16,
}

impl PairSlots {
    fn new(pair: usize, first: usize, second: usize) -> Self {
        Self {
            pair: pair as u16,
            first: first as u16,
            second: second as u16,
        }
    }
}

/// Some stems, in depth-first order, and the arrays that their ranges index.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) stems: Vec<Stem>,
    pub(super) groups: Vec<Group>,
    pub(super) queries: Vec<Query>,
    /// The slots of the squares that a stem leaves free.
    pub(super) squares: Vec<u16>,
    pub(super) pairs: Vec<PairSlots>,
    /// Scratch space: the groups of the stem that was added last, longest first.
    sorted: Vec<SortedGroup>,
}

impl Batch {
    pub(super) fn clear(&mut self) {
        self.stems.clear();
        self.groups.clear();
        self.queries.clear();
        self.squares.clear();
        self.pairs.clear();
    }

    /// Adds a stem. Its queries come in `groups` of any length.
    pub(super) fn add_stem(
        &mut self,
        layout: &Layout,
        queens: Queens,
        queries: &List<1>,
        groups: &[Group],
    ) {
        let first_query = self.queries.len();
        let first_group = self.groups.len();
        match layout.mode {
            Mode::Dense => self.add_groups(queries, groups),
            Mode::Sparse => self
                .queries
                .extend(queries.field(0).iter().copied().map(Query)),
        }

        let queries = first_query..self.queries.len();
        let groups = first_group..self.groups.len();

        let (squares, pairs) = self.add_free_squares(layout, queens);
        self.stems.push(Stem {
            path: queens.path,
            queries,
            groups,
            squares,
            pairs,
        });
    }

    /// Appends a stem's groups, and their queries in the order of the scan, which lets the processor
    /// prefetch them.
    fn add_groups(&mut self, queries: &List<1>, groups: &[Group]) {
        const { assert!(LONGEST_GROUP <= CHUNK) };
        self.cut_and_sort(groups);
        self.groups
            .extend(self.sorted.iter().map(|sorted| sorted.group));
        let mut end = self.queries.len();
        self.queries
            .resize(end + queries.len() + CHUNK, Query::default());
        for &SortedGroup { group, first_query } in &self.sorted {
            self.queries[end..][..CHUNK]
                .copy_from_slice(&queries.chunk(0, first_query as usize).map(Query));
            end += usize::from(group.len);
        }
        self.queries.truncate(end);
    }

    /// Cuts groups down to [`LONGEST_GROUP`], and sorts them by length with a counting sort. With equal
    /// lengths together, the processor predicts where each group ends.
    fn cut_and_sort(&mut self, groups: &[Group]) {
        const LONGEST: u16 = LONGEST_GROUP as u16;
        // By length: first how many groups have it, and then where the next such group goes.
        let mut next = [0; LONGEST_GROUP];
        let mut end = 0;
        for group in groups {
            next[usize::from(group.len % LONGEST)] += 1;
            end += usize::from(group.len / LONGEST);
        }

        // The longest groups go first. Empty groups go last, and are truncated below.
        for next in next.iter_mut().rev() {
            end += std::mem::replace(next, end);
        }

        let first_empty = next[0];
        let mut next_longest = 0;
        let mut first_query = 0;
        self.sorted.resize(end, Default::default());
        for &(mut group) in groups {
            while group.len >= LONGEST {
                self.sorted[next_longest] = SortedGroup {
                    group: Group {
                        len: LONGEST,
                        ..group
                    },
                    first_query,
                };
                next_longest += 1;
                first_query += u32::from(LONGEST);
                group.len -= LONGEST;
            }
            let next = &mut next[usize::from(group.len)];
            self.sorted[*next] = SortedGroup { group, first_query };
            *next += 1;
            first_query += u32::from(group.len);
        }
        self.sorted.truncate(first_empty);
    }

    /// Adds the slots that a stem's queries can look up, and gives their ranges: squares, then pairs.
    fn add_free_squares(
        &mut self,
        layout: &Layout,
        queens: Queens,
    ) -> (Range<usize>, Range<usize>) {
        let first_square = self.squares.len();
        let first_pair = self.pairs.len();

        let mut free = [0; MAX_TAIL];
        for (i, &row) in layout.tail.iter().enumerate() {
            free[i] = row.allowed & !queens.columns & !layout.quarter.attacked(row, queens.key);
            self.squares
                .extend(bits(free[i]).map(|column| square_slot(i, column) as u16));
        }

        for i in (0..layout.tail.len()).step_by(2) {
            for first in bits(free[i]) {
                let pair = pair_slot_term(i, first);
                let square = square_slot(i, first);
                let Some(&next) = layout.tail.get(i + 1) else {
                    self.pairs.push(PairSlots::new(pair, square, square));
                    continue;
                };
                let attacked = layout
                    .quarter
                    .attacked(next, layout.quarter.key(layout.tail[i], first));
                for second in bits(free[i + 1] & !attacked & !(1 << first)) {
                    let pair = pair + pair_slot_term(i + 1, second);
                    self.pairs
                        .push(PairSlots::new(pair, square, square_slot(i + 1, second)));
                }
            }
        }

        (
            first_square..self.squares.len(),
            first_pair..self.pairs.len(),
        )
    }
}
