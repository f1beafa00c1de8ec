//! Lists the queries of an even-column quarter, stem by stem, into batches.
//!
//! The tails are listed once. Each queen of a stem then filters the tails that fit the earlier queens.

use std::ops::Range;

use super::batch::{Batch, Group, Queens};
use super::layout::Layout;
use super::list::List;
use super::listing::{Interrupted, Lister};
use super::query::Query;
use super::simd::Simd;
use super::subsets::Subsets;
use crate::board::bits;
use crate::plan::v1::join::lines::Half;
use crate::{Control, Stopped};

/// Marks a column set that has no cells.
pub(super) const UNWANTED: u16 = u16::MAX;

/// The wanted sets of even columns.
#[derive(Default)]
pub(super) struct Sets {
    pub(super) subsets: Subsets,
    /// By set: its index in the table, or [`UNWANTED`].
    pub(super) index: Vec<u16>,
}

/// Where in a list the tails on one set of columns are.
#[derive(Clone, Default)]
struct Span {
    /// The tails' columns together with the stem's.
    columns: Half,
    tails: Range<u32>,
}

impl Span {
    #[inline(always)]
    fn range(&self) -> Range<usize> {
        self.tails.start as usize..self.tails.end as usize
    }
}

/// The tails that fit a stem: the key and the [`Query`] of each.
#[derive(Default)]
struct Tails {
    list: List<2>,
    spans: Vec<Span>,
}

/// A depth-first search over the stems, which pauses whenever a batch is full.
///
/// Call [`Batcher::start`], then [`Batcher::next_batch`] until [`Batcher::is_done`].
#[derive(Default)]
pub(super) struct Batcher {
    /// A batch ends at about this many queries. Each batch filters the other quarter afresh.
    pub(super) batch_len: usize,
    lister: Lister<2>,
    /// The whole and partial stems that are still to visit.
    stack: Vec<Queens>,
    /// By number of queens: the tails that fit the first queens of the current stem.
    tails: Vec<Tails>,
    /// The spans that are worth filtering by the next queen.
    chosen: Vec<Span>,
    /// The last stem's queries, and how many are on each set of columns.
    queries: List<1>,
    groups: Vec<Group>,
}

impl Batcher {
    /// Lists the tails, and goes back to the first stem.
    pub(super) fn start<S: Simd>(
        &mut self,
        simd: S,
        layout: &Layout,
        sets: &Sets,
        control: &Control,
    ) -> Result<(), Interrupted> {
        self.tails
            .resize_with(self.tails.len().max(layout.stem.len() + 1), Tails::default);
        let Tails { list, spans } = &mut self.tails[0];
        // What a queen of the tail adds to a placement's key and to its query.
        let fields = |row, column| {
            [
                layout.quarter.key(layout.tail[row], column),
                Query::queen_term::<S>(row, column),
            ]
        };
        self.lister
            .list(simd, &layout.tail, &sets.subsets, fields, list, control)?;
        spans.clear();
        for &columns in sets.subsets.of_size(layout.tail.len()) {
            let Range { start, end } = self.lister.span(columns);
            spans.extend((start < end).then_some(Span {
                columns,
                tails: start as u32..end as u32,
            }));
        }

        self.stack.clear();
        self.stack.push(Queens::default());
        Ok(())
    }

    /// Whether the batches so far have held every query.
    pub(super) fn is_done(&self) -> bool {
        self.stack.is_empty()
    }

    /// Fills `batch` with the next stems. The layout and the sets must be those given to `start`.
    pub(super) fn next_batch<S: Simd>(
        &mut self,
        simd: S,
        layout: &Layout,
        sets: &Sets,
        batch: &mut Batch,
        control: &Control,
    ) -> Result<(), Stopped> {
        batch.clear();
        while batch.queries.len() <= self.batch_len {
            let Some(queens) = self.stack.pop() else {
                break;
            };
            if queens.len == layout.stem.len() {
                self.list_queries(simd, queens, &sets.index);
                if self.queries.len() > 0 {
                    batch.add_stem(layout, queens, &self.queries, &self.groups);
                }
            } else if queens.len == 0 || self.filter_tails(simd, queens) {
                control.step()?;
                self.push_next_queens(layout, queens);
            }
        }
        Ok(())
    }

    fn push_next_queens(
        &mut self,
        layout: &Layout,
        Queens {
            len,
            path,
            columns,
            key,
        }: Queens,
    ) {
        let row = layout.stem[len];
        let free = row.allowed & !columns & !layout.quarter.attacked(row, key);
        self.stack.extend(bits(free).map(|column| Queens {
            len: len + 1,
            path: path.with(len, column),
            columns: columns | 1 << column,
            key: key | layout.quarter.key(row, column),
        }));
    }

    /// Finds the tails that also fit the last of these queens, and tells whether there are any.
    fn filter_tails<S: Simd>(&mut self, simd: S, queens: Queens) -> bool {
        let (above, below) = self.tails.split_at_mut(queens.len);
        let tails = &above[queens.len - 1];
        let Tails { list, spans } = &mut below[0];
        let chosen = tails.choose(queens.last_column(), &mut self.chosen, |_| true);
        list.clear();
        spans.clear();
        simd.run(
            #[inline(always)]
            || {
                for span in chosen {
                    let start = list.len() as u32;
                    list.extend_disjoint(
                        simd,
                        &tails.list,
                        span.range(),
                        queens.key,
                        [0; 2],
                        |_, _, _| (),
                    );
                    spans.push(Span {
                        columns: span.columns,
                        tails: start..list.len() as u32,
                    });
                }
            },
        );
        spans.retain(|span| !span.tails.is_empty());
        !spans.is_empty()
    }

    /// Leaves a whole stem's queries in `queries` and `groups`.
    fn list_queries<S: Simd>(&mut self, simd: S, queens: Queens, index: &[u16]) {
        let Self {
            tails,
            chosen,
            queries,
            groups,
            ..
        } = self;
        let tails = &tails[queens.len.saturating_sub(1)];
        let chosen = tails.choose(queens.last_column(), chosen, |columns| {
            index[usize::from(columns)] != UNWANTED
        });
        queries.clear();
        groups.resize(chosen.len(), Group::default());
        simd.run(
            #[inline(always)]
            || {
                for (group, span) in groups.iter_mut().zip(chosen) {
                    let first = queries.len();
                    let set = index[usize::from(span.columns)];
                    let add = [Query::set_term(set)];
                    queries.extend_disjoint(
                        simd,
                        &tails.list,
                        span.range(),
                        queens.key,
                        add,
                        |_, _, _| (),
                    );
                    *group = Group {
                        len: (queries.len() - first) as u16,
                        set,
                    };
                }
            },
        );
    }
}

impl Tails {
    /// Adds `column` to each span that does not use it yet, and returns the spans whose new set of
    /// columns is `wanted`. `chosen` is the buffer for the result.
    fn choose<'a>(
        &self,
        column: Half,
        chosen: &'a mut Vec<Span>,
        wanted: impl Fn(Half) -> bool,
    ) -> &'a [Span] {
        chosen.resize(chosen.len().max(self.spans.len()), Span::default());
        let mut len = 0;
        // Write every span, and advance only past the chosen ones: a branch here would be mispredicted.
        for Span { columns, tails } in &self.spans {
            chosen[len] = Span {
                columns: columns | column,
                tails: tails.clone(),
            };
            len += usize::from((columns & column == 0) & wanted(columns | column));
        }
        &chosen[..len]
    }
}
