//! Counts the ways to add each member's last two queens to a list of placements.
//!
//! Sixteen placements are transposed, into a bit for each placement on each diagonal. For
//! one column, a *word* then holds two such sets of bits for each member: the placements that leave
//! the square in the member's first tail row free, and in its second.
//!
//! ```text
//!                       member 0        member 1
//!   column a         [first | second] [first | second] ...
//!   column b, swapped [second | first] [second | first] ...
//! ```
//!
//! An AND of the two and a count of bits give, for all members at once, the placements that take
//! both queens on this pair of columns, either way round.

use std::array;

use super::buffer::List;
use super::lists::Lists;
use super::simd::{LANES, Lanes, MAX_WORDS, Simd, Tails};
use super::subsets::{MAX_WIDTH, SUBSETS};
use crate::board::bits;
use crate::plan::v1::stars::{MAX_MEMBERS, Star};

const _: () = assert!(MAX_MEMBERS == LANES);

/// Counts the tails of one star into a table. Call [`TailCounter::add`] for all lists, then
/// [`TailCounter::finish`].
pub(super) struct TailCounter<S: Simd> {
    simd: S,
    picks: S::Picks,
    /// Entry `15 - distance` has the lanes whose two tail queens do not attack each other when their
    /// columns are `distance` apart.
    safe_lanes: [S::Mask; 2 * MAX_WIDTH],
    /// The number of columns in each list's set.
    stem_size: u32,
    /// The number of rows in a table.
    height: usize,
    /// A star of up to eight members fills the lanes twice over, with other placements in each half.
    doubled: bool,
    /// All even columns.
    columns: u16,
    /// Scratch space: an entry for each column that the current batch does not use.
    unused: Box<[Column<S>; MAX_WIDTH]>,
}

/// One unused column, and the placements of a batch that leave its squares free.
#[derive(Clone, Copy)]
struct Column<S: Simd> {
    words: [S::Word; MAX_WORDS],
    number: usize,
    /// The rank of the batch's set with this column added, times the bytes of a table's row.
    offset: usize,
}

impl<S: Simd> TailCounter<S> {
    /// The star's members must have at least two rows.
    pub(super) fn new(simd: S, star: &Star, width: usize) -> Self {
        let doubled = star.members.len() <= LANES / 2;
        let mut tails: Tails = [[0; 2]; LANES];
        let mut safe_lanes = [0u16; 2 * MAX_WIDTH];
        for (lane, rows) in tails.iter_mut().enumerate() {
            if let Some(member) = star
                .members
                .get(if doubled { lane % (LANES / 2) } else { lane })
            {
                let tail = member ^ star.stem;
                assert_eq!(tail.count_ones(), 2);
                let [first, second] = [tail.trailing_zeros(), tail.ilog2()];
                *rows = [first as u8, second as u8];
                for (distance, safe_lanes) in (0..).zip(safe_lanes[..MAX_WIDTH].iter_mut().rev()) {
                    *safe_lanes |= u16::from(distance != second - first) << lane;
                }
            }
        }

        let columns = ((1u32 << width) - 1) as u16;
        Self {
            simd,
            picks: simd.picks(&tails),
            safe_lanes: safe_lanes.map(|lanes| simd.mask(lanes)),
            stem_size: star.stem.count_ones(),
            height: SUBSETS.of(width, star.stem.count_ones() as usize + 2).len(),
            doubled,
            columns,
            unused: Box::new(
                [Column {
                    words: bytemuck::Zeroable::zeroed(),
                    number: 0,
                    offset: 0,
                }; MAX_WIDTH],
            ),
        }
    }

    /// Adds some lists to `table`, whose rows are by the rank of a list's set with two more columns. Each list's
    /// set is one of `sets` together with `far`.
    pub(super) fn add(&mut self, lists: &Lists, sets: &[u16], far: u16, table: &mut [Lanes]) {
        assert_eq!(table.len(), self.height);
        for (index, set) in sets.iter().enumerate() {
            if self.doubled {
                self.add_batches::<2>(lists.list(index), set | far, table);
            } else {
                self.add_batches::<1>(lists.list(index), set | far, table);
            }
        }
    }

    /// Brings each member's count into its own lane, once all lists are added.
    #[inline(always)]
    pub(super) fn finish(&self, table: &mut [Lanes]) {
        if self.doubled {
            for Lanes(cells) in table {
                *cells = array::from_fn(|lane| {
                    cells
                        .get(lane + LANES / 2)
                        .map_or(0, |other| cells[lane] + other)
                });
            }
        }
    }

    /// Adds one list, in *batches* of up to [`MAX_WORDS`] words of `CHUNKS` chunks each. Each size of
    /// batch is compiled separately, so that its words stay in registers.
    #[inline(always)]
    fn add_batches<const CHUNKS: usize>(
        &mut self,
        mut list: List<'_>,
        set: u16,
        table: &mut [Lanes],
    ) {
        let simd = self.simd;
        while list.len() > 0 {
            let batch;
            [batch, list] = list.split_at(list.len().min(CHUNKS * MAX_WORDS));
            macro_rules! by_size {
                ($($words:literal)*) => {
                    match batch.len().div_ceil(CHUNKS) {
                        $($words => simd.run(#[inline(always)] || self.add_batch::<CHUNKS, $words>(batch, set, table)),)*
                        words => unreachable!("a batch of {words} words"),
                    }
                };
            }
            by_size!(1 2 3 4 5 6 7 8);
        }
    }

    #[inline(always)]
    fn add_batch<const CHUNKS: usize, const WORDS: usize>(
        &mut self,
        batch: List<'_>,
        set: u16,
        table: &mut [Lanes],
    ) {
        assert!(set.count_ones() == self.stem_size && set & !self.columns == 0);
        let simd = self.simd;
        let mut planes = [[bytemuck::Zeroable::zeroed(); CHUNKS]; WORDS];
        for (index, planes) in planes.as_flattened_mut().iter_mut().enumerate() {
            *planes = simd.transpose(batch.chunk(index));
        }

        let ranks = SUBSETS.ranks();
        // The byte offset of a set's row in the table.
        let offset_of = |set: u16| usize::from(ranks[usize::from(set)]) * size_of::<Lanes>();
        let unused = self.columns ^ set;
        let with_first = set | unused & unused.wrapping_neg();
        let offset_of_first = offset_of(with_first);
        let mut swapped = [bytemuck::Zeroable::zeroed(); WORDS];
        for (index, high) in (0..MAX_WIDTH).zip(bits(unused)) {
            let (earlier, later) = self.unused.split_at_mut(index);
            let column = &mut later[0];
            column.number = high;
            column.offset = offset_of(set | 1 << high);
            for word in 0..WORDS {
                column.words[word] = simd.free(&planes[word], &self.picks, high);
                swapped[word] = simd.swap(column.words[word]);
            }
            // A column raises the rank by the same amount whichever lower column joins the set too.
            let rise = offset_of(with_first | 1 << high).wrapping_sub(offset_of_first);
            let rows = table.as_mut_ptr().wrapping_byte_add(rise);
            let safe_lanes = &self.safe_lanes[MAX_WIDTH - 1 - high..][..MAX_WIDTH];
            for low in &*earlier {
                let mut sums = bytemuck::Zeroable::zeroed();
                for (&low, &high) in low.words.iter().zip(&swapped) {
                    sums = simd.add_common(sums, low, high);
                }
                // SAFETY: the row is that of the set with two more even columns, and the assertions here and
                // in `add` say that the table has all of those.
                let cells = unsafe { &mut *rows.wrapping_byte_add(low.offset) };
                // SAFETY: a column's number is below `MAX_WIDTH`.
                let lanes = unsafe { safe_lanes.get_unchecked(low.number) };
                simd.add_to_cells(sums, lanes, cells);
            }
        }
    }
}
