//! Lists the queries of an even-column quarter, stem by stem, into batches.
//!
//! The tails are listed once. Each queen of a stem then filters those that fit the queens before it.

use std::ops::Range;

use super::batch::{Batch, Group, Queens};
use super::layout::Layout;
use super::listing::{Interrupted, Ladder, List, Lister};
use super::scan::query_share;
use super::simd::Simd;
use crate::Control;
use crate::board::bits;
use crate::plan::v1::join::lines::Half;

/// Marks a column set that has no cells.
pub(super) const UNWANTED: u16 = u16::MAX;

/// The wanted sets of even columns.
#[derive(Default)]
pub(super) struct Sets {
    pub(super) ladder: Ladder,
    /// By set: its index in the table, or [`UNWANTED`].
    pub(super) index: Vec<u16>,
}

/// Takes each batch.
pub(super) type Consumer<'a> = &'a mut dyn FnMut(&Batch) -> Result<(), Interrupted>;

/// A set of columns, the stem's among them, and where the tails on it are in a list.
type Run = (Half, Range<u32>);

/// The tails that fit a stem: the key and the query of each.
#[derive(Default)]
struct Tails {
    list: List<2>,
    runs: Vec<Run>,
}

/// The memory that queries are made in.
#[derive(Default)]
pub(super) struct QueryMaker {
    /// A batch ends at about this many queries. Each batch filters the other quarter afresh.
    pub(super) batch_len: usize,
    lister: Lister<2>,
    /// By the queens of the stem, short of its last.
    tails: Vec<Tails>,
    /// The runs that are worth filtering by the next queen.
    chosen: Vec<Run>,
    /// The last stem's queries, and how many are on each set of columns.
    queries: List<1>,
    groups: Vec<Group>,
}

struct Walk<'a, S> {
    simd: S,
    layout: &'a Layout,
    sets: &'a Sets,
    batch: &'a mut Batch,
    consume: Consumer<'a>,
    control: &'a Control,
    batches: usize,
}

impl QueryMaker {
    /// Hands every query to `consume`, a batch at a time. Tells whether `batch` still holds them all.
    pub(super) fn make<S: Simd>(
        &mut self,
        simd: S,
        (layout, sets): (&Layout, &Sets),
        batch: &mut Batch,
        consume: Consumer<'_>,
        control: &Control,
    ) -> Result<bool, Interrupted> {
        self.tails.resize_with(self.tails.len().max(layout.stem.len() + 1), Tails::default);
        let Tails { list, runs } = &mut self.tails[0];
        let fields =
            |row, column| [layout.quarter.key(layout.tail[row], column), query_share::<S>(row, column)];
        self.lister.list(simd, (&layout.quarter, &layout.tail), &sets.ladder, fields, list, control)?;
        runs.clear();
        for &set in sets.ladder.rung(layout.tail.len()) {
            let span = self.lister.span(set);
            runs.extend((!span.is_empty()).then_some((set, span.start as u32..span.end as u32)));
        }
        batch.clear();
        let mut walk = Walk { simd, layout, sets, batch, consume, control, batches: 0 };
        if layout.stem.is_empty() {
            self.add_stem(&mut walk, Queens::default(), 0)?;
        } else {
            self.descend(&mut walk, Queens::default())?;
        }
        (walk.consume)(walk.batch)?;
        Ok(walk.batches == 0)
    }

    fn descend<S: Simd>(&mut self, walk: &mut Walk<'_, S>, queens: Queens) -> Result<(), Interrupted> {
        let Queens { len: depth, path, columns, key } = queens;
        let row = walk.layout.stem[depth];
        walk.control.step()?;
        for column in bits(row.allowed & !columns & !walk.layout.quarter.attacked(row, key)) {
            let next = Queens {
                len: depth + 1,
                path: path | (column as u64) << (4 * depth),
                columns: columns | 1 << column,
                key: key | walk.layout.quarter.key(row, column),
            };
            if next.len == walk.layout.stem.len() {
                self.add_stem(walk, next, 1 << column)?;
            } else if self.narrow(walk.simd, next, 1 << column) {
                self.descend(walk, next)?;
            }
        }
        Ok(())
    }

    /// Finds the tails that also fit the last of these queens, and tells whether there are any.
    fn narrow<S: Simd>(&mut self, simd: S, queens: Queens, column: Half) -> bool {
        let (above, below) = self.tails.split_at_mut(queens.len);
        let (tails, Tails { list, runs }) = (&above[queens.len - 1], &mut below[0]);
        let chosen = tails.choose(column, &mut self.chosen, |_| true);
        list.clear();
        runs.clear();
        simd.run(
            #[inline(always)]
            || {
                for (columns, run) in chosen {
                    let start = list.len() as u32;
                    let source = (&tails.list, run.start as usize..run.end as usize);
                    list.extend_disjoint(simd, source, queens.key, [0; 2], |_, _, _| ());
                    runs.push((*columns, start..list.len() as u32));
                }
            },
        );
        runs.retain(|(_, run)| !run.is_empty());
        !runs.is_empty()
    }

    /// Adds the queries of a stem whose last queen, if any, is on `column`.
    fn add_stem<S: Simd>(
        &mut self,
        walk: &mut Walk<'_, S>,
        queens: Queens,
        column: Half,
    ) -> Result<(), Interrupted> {
        if walk.batch.queries.len() > self.batch_len {
            (walk.consume)(walk.batch)?;
            walk.batch.clear();
            walk.batches += 1;
        }
        let Self { tails, chosen, queries, groups, .. } = self;
        let (simd, index, tails) = (walk.simd, &walk.sets.index[..], &tails[queens.len.saturating_sub(1)]);
        let chosen = tails.choose(column, chosen, |columns| index[usize::from(columns)] != UNWANTED);
        queries.clear();
        groups.resize(chosen.len(), Group::default());
        simd.run(
            #[inline(always)]
            || {
                for (group, (columns, run)) in groups.iter_mut().zip(chosen) {
                    let (first, set) = (queries.len(), index[usize::from(*columns)]);
                    let source = (&tails.list, run.start as usize..run.end as usize);
                    queries.extend_disjoint(simd, source, queens.key, [u64::from(set) << 48], |_, _, _| ());
                    *group = Group { len: (queries.len() - first) as u16, set };
                }
            },
        );
        if queries.len() > 0 {
            walk.batch.add_stem(walk.layout, queens, queries, groups);
        }
        Ok(())
    }
}

impl Tails {
    /// The runs that leave `column` free and are wanted with it, which is added to their columns.
    fn choose<'a>(&self, column: Half, chosen: &'a mut Vec<Run>, wanted: impl Fn(Half) -> bool) -> &'a [Run] {
        chosen.resize(chosen.len().max(self.runs.len()), Run::default());
        let mut len = 0;
        for (columns, run) in &self.runs {
            chosen[len] = (columns | column, run.clone());
            len += usize::from((columns & column == 0) & wanted(columns | column));
        }
        &chosen[..len]
    }
}
