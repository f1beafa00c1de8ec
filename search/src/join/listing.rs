//! Lists a quarter's placements, grouped by their set of columns.
//!
//! The placements of k rows on a set of columns are those of k - 1 rows on the set less one
//! column, plus a queen on that column. So each row is a series of vector filters, and the groups
//! need no sorting.

use std::ops::Range;

use super::list::List;
use super::quarter::Row;
use super::simd::Simd;
use super::subsets::Subsets;
use crate::board::bits;
use crate::plan::v1::join::lines::Half;
use crate::{Control, Stopped};

/// Why work on a panel ended early.
pub(super) enum Interrupted {
    Stopped,
    OutOfMemory,
}

impl From<Stopped> for Interrupted {
    fn from(Stopped: Stopped) -> Self {
        Self::Stopped
    }
}

/// Scratch space for listing. Call [`Lister::list`], then [`Lister::span`] to find each set's
/// placements in the result.
pub(super) struct Lister<const FIELDS: usize> {
    /// The placements of the rows before the current one.
    shorter: List<FIELDS>,
    /// By column set: where its placements are.
    spans: Vec<Range<u32>>,
    /// The most placements that a list may hold.
    pub(super) limit: usize,
}

impl<const FIELDS: usize> Default for Lister<FIELDS> {
    fn default() -> Self {
        Self {
            shorter: List::default(),
            spans: vec![],
            limit: usize::MAX,
        }
    }
}

impl<const FIELDS: usize> Lister<FIELDS> {
    /// Lists the placements of `rows` on each of the `subsets` of that size, in order.
    /// `fields(i, column)` is what a queen in the `i`-th of the rows adds to a placement.
    pub(super) fn list<S: Simd>(
        &mut self,
        simd: S,
        rows: &[Row],
        subsets: &Subsets,
        fields: impl Fn(usize, usize) -> [u64; FIELDS],
        out: &mut List<FIELDS>,
        control: &Control,
    ) -> Result<(), Interrupted> {
        let largest_set = subsets
            .of_size(rows.len())
            .iter()
            .max()
            .map_or(0, |&set| usize::from(set));
        self.spans
            .resize(self.spans.len().max(largest_set + 1), 0..0);
        self.spans[0] = 0..1;
        out.reset();
        for (i, row) in rows.iter().enumerate() {
            let mut queens = [[0; FIELDS]; Half::BITS as usize];
            bits(row.allowed).for_each(|column| queens[column] = fields(i, column));
            std::mem::swap(&mut self.shorter, out);
            out.clear();
            for sets in subsets.of_size(i + 1).chunks(256) {
                control.step()?;
                simd.run(
                    #[inline(always)]
                    || self.add_row(simd, sets, row.allowed, &queens, out),
                )?;
            }
            assert!(u32::try_from(out.len()).is_ok(), "a span has 32 bits");
        }
        Ok(())
    }

    /// Appends the placements on each of `sets`, by adding a queen in the next row to those in `shorter`.
    #[inline(always)]
    fn add_row<S: Simd>(
        &mut self,
        simd: S,
        sets: &[Half],
        allowed: Half,
        queens: &[[u64; FIELDS]],
        out: &mut List<FIELDS>,
    ) -> Result<(), Interrupted> {
        for &set in sets {
            let start = out.len();
            for column in bits(set & allowed) {
                out.extend_disjoint(
                    simd,
                    &self.shorter,
                    self.span(set ^ 1 << column),
                    queens[column][0],
                    queens[column],
                    |_, _, _| (),
                );
            }
            self.spans[usize::from(set)] = start as u32..out.len() as u32;
            if out.len() > self.limit {
                return Err(Interrupted::OutOfMemory);
            }
        }
        Ok(())
    }

    /// Where the last listing put the placements on this set of columns.
    #[inline(always)]
    pub(super) fn span(&self, set: Half) -> Range<usize> {
        let Range { start, end } = self.spans[usize::from(set)];
        start as usize..end as usize
    }
}
