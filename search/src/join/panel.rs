//! Counts a chain, one *panel* at a time: as many of its sets of odd columns as fit in memory.

use super::cells::multiply;
use super::listing::{Interrupted, Ladder, List, Lister};
use super::quarter::{Quarter, Shape};
use super::simd::Simd;
use super::table::{Scratch, Table};
use crate::plan::v1::join::Chain;
use crate::plan::v1::join::lines::Half;
use crate::{Control, Stopped};

/// What a thread keeps between jobs.
pub(crate) struct Workspace {
    memory: usize,
    /// A cell that reaches this is counted again in wider numbers.
    pub(super) cell_limit: u16,
    tables: [Table; 2],
    scratch: Scratch,
}

type Weighted = (Half, [u8; 2]);

impl Workspace {
    /// `memory` is the most that it may take, in bytes.
    pub(crate) fn new(memory: usize) -> Self {
        Self { memory, cell_limit: u16::MAX, tables: Default::default(), scratch: Scratch::default() }
    }

    pub(super) fn count<S: Simd>(
        &mut self,
        simd: S,
        chain: &Chain<'_>,
        control: &Control,
    ) -> Result<u128, Stopped> {
        // An eighth each for two tables and three lists leaves enough for filtered copies and queries.
        let share = self.memory.min(if chain.allowed.len() <= 28 { 224 << 20 } else { 448 << 20 }) / 8;
        let list_limit = share / size_of::<u64>();
        self.scratch.query_maker.batch_len = list_limit / 8;
        let mut width = (share / size_of::<u16>() / chain.even.len()).min(sets_that_fit(chain, list_limit));
        let (mut left, mut total) = (&chain.odd[..], 0);
        while !left.is_empty() {
            let even_share = left.len().div_ceil(left.len().div_ceil(width.max(1)));
            let whole_tiles = if width > S::LANES { width / S::LANES * S::LANES } else { width.max(1) };
            let panel = &left[..even_share.next_multiple_of(S::LANES).min(whole_tiles).min(left.len())];
            self.scratch.lister.limit = if panel.len() > 1 { list_limit } else { usize::MAX };
            match self.count_panel(simd, chain, panel, control) {
                Ok(count) => (left, total) = (&left[panel.len()..], total + count),
                Err(Interrupted::OutOfMemory) => width = panel.len() / 2,
                Err(Interrupted::Stopped) => return Err(Stopped),
            }
        }
        Ok(total)
    }

    fn count_panel<S: Simd>(
        &mut self,
        simd: S,
        chain: &Chain<'_>,
        panel: &[Weighted],
        control: &Control,
    ) -> Result<u128, Interrupted> {
        for (table, [even_flip, odd_flip]) in self.tables.iter_mut().zip([[0; 2], chain.columns]) {
            let even: Vec<Half> = chain.even.iter().map(|(set, _)| set ^ even_flip).collect();
            let odd: Vec<Half> = panel.iter().map(|(set, _)| set ^ odd_flip).collect();
            table.reset(chain.allowed.len(), even, odd);
        }
        let mut total = 0;
        for split in &chain.splits {
            let shapes = split.map(|rows| Shape::new(chain.allowed, rows));
            if self.tables.iter().zip(&shapes).any(|(table, shape)| table.hopeful_sets(shape).is_empty()) {
                continue;
            }
            for (table, shape) in self.tables.iter_mut().zip(&shapes) {
                table.fill(simd, shape, &mut self.scratch, control)?;
            }
            for (tile, sets) in panel.chunks(S::LANES).enumerate() {
                let cells = self.tables.each_ref().map(|table| table.cells.tile(tile));
                let (sum, largest) = simd.run(
                    #[inline(always)]
                    || multiply::<S>(cells, &chain.even, sets),
                );
                total += if largest < self.cell_limit {
                    sum
                } else {
                    self.multiply_wide(simd, chain, &shapes, cells, sets, control)?
                };
            }
        }
        Ok(total)
    }

    /// As [`multiply`], for a tile in which some cells may have stopped at their limit.
    fn multiply_wide<S: Simd>(
        &self,
        simd: S,
        chain: &Chain<'_>,
        shapes: &[Shape; 2],
        cells: [&[u16]; 2],
        odd_sets: &[Weighted],
        control: &Control,
    ) -> Result<u128, Interrupted> {
        let mut total = 0;
        for (i, &(even, tie)) in chain.even.iter().enumerate() {
            for (lane, &(odd, weights)) in odd_sets.iter().enumerate() {
                let mut product = u128::from(weights[usize::from(tie)]);
                for (colour, [even_flip, odd_flip]) in [[0; 2], chain.columns].into_iter().enumerate() {
                    product *= match cells[colour][i * S::LANES + lane] {
                        cell if cell < self.cell_limit => cell.into(),
                        _ => count_cell(simd, &shapes[colour], [even ^ even_flip, odd ^ odd_flip], control)?,
                    };
                }
                total += product;
            }
        }
        Ok(total)
    }
}

/// A guess at how many sets of odd columns have `limit` placements.
fn sets_that_fit(chain: &Chain<'_>, limit: usize) -> usize {
    let [first, second] =
        chain.splits[0].map(|[_, odd]| Quarter::new(chain.allowed, odd, 1).placements_per_set());
    (limit as f64 / (2.0 * first.max(second))) as usize
}

/// One cell, by testing every pair. Slow, but no cell is expected to fill up below n = 31.
fn count_cell<S: Simd>(
    simd: S,
    shape: &Shape,
    sets: [Half; 2],
    control: &Control,
) -> Result<u128, Interrupted> {
    let (mut even, mut odd) = (List::default(), List::default());
    let [even_set, odd_set] = sets.map(|set| Ladder::new(&[set]));
    let keys = |row: usize, column| {
        let row = shape.even.rows[row];
        [shape.even.key(row, column), shape.crossing_key(row.offset, column)]
    };
    Lister::default().list(simd, (&shape.even, &shape.even.rows), &even_set, keys, &mut even, control)?;
    let key = |row: usize, column| [shape.odd.key(shape.odd.rows[row], column)];
    Lister::default().list(simd, (&shape.odd, &shape.odd.rows), &odd_set, key, &mut odd, control)?;
    let mut pairs = 0;
    for query in even.field(1) {
        control.step()?;
        pairs += odd.field(0).iter().filter(|&key| key & query == 0).count() as u128;
    }
    Ok(pairs)
}
