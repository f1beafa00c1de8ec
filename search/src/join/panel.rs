//! Counts a chain, one *panel* at a time: as many of its sets of odd columns as fit in memory.

use super::cells::{TileProduct, multiply};
use super::listing::Interrupted;
use super::quarter::{Quarter, Shape};
use super::reference;
use super::simd::Simd;
use super::table::{Scratch, Table};
use crate::plan::v1::join::{Chain, OddColumns, QuarterRows};
use crate::{Control, Stopped};

/// The most bytes that a thread uses up to n = 28. A one-thread process then fits 256 MiB.
const MOST_MEMORY: usize = 224 << 20;
/// The most bytes that a thread uses from n = 29. A one-thread process then fits 512 MiB.
const MOST_MEMORY_FROM_29: usize = 448 << 20;

/// The tables and buffers that a thread reuses between jobs. Call [`Workspace::count`] for each chain.
pub(crate) struct Workspace {
    memory: usize,
    /// A cell that reaches this value may have saturated, so the reference counts it again.
    pub(super) cell_limit: u16,
    tables: [Table; 2],
    scratch: Scratch,
}

impl Workspace {
    /// A workspace that takes at most `memory` bytes.
    pub(crate) fn new(memory: usize) -> Self {
        Self {
            memory,
            cell_limit: u16::MAX,
            tables: Default::default(),
            scratch: Scratch::default(),
        }
    }

    /// The solutions that a chain stands for. A panel that runs out of memory is retried at half the size.
    pub(super) fn count<S: Simd>(
        &mut self,
        simd: S,
        chain: &Chain<'_>,
        control: &Control,
    ) -> Result<u128, Stopped> {
        let ceiling = if chain.allowed.len() <= 28 {
            MOST_MEMORY
        } else {
            MOST_MEMORY_FROM_29
        };
        // An eighth each for two tables and three lists leaves enough for filtered copies and queries.
        let bytes_each = self.memory.min(ceiling) / 8;
        let list_limit = bytes_each / size_of::<u64>();
        self.scratch.batcher.batch_len = list_limit / 8;
        let cells_that_fit = bytes_each / size_of::<u16>();
        let mut most_sets =
            (cells_that_fit / chain.even.len()).min(sets_that_fit(chain, list_limit));
        let mut remaining = &chain.odd[..];
        let mut total = 0;
        while !remaining.is_empty() {
            let panel = &remaining[..panel_len(remaining.len(), most_sets.max(1), S::LANES)];
            // A single set cannot be cut, so it gets the memory that it needs.
            self.scratch.lister.limit = if panel.len() > 1 {
                list_limit
            } else {
                usize::MAX
            };
            match self.count_panel(simd, chain, panel, control) {
                Ok(count) => {
                    remaining = &remaining[panel.len()..];
                    total += count;
                }
                Err(Interrupted::OutOfMemory) => most_sets = panel.len() / 2,
                Err(Interrupted::Stopped) => return Err(Stopped),
            }
        }
        Ok(total)
    }

    fn count_panel<S: Simd>(
        &mut self,
        simd: S,
        chain: &Chain<'_>,
        panel: &[OddColumns],
        control: &Control,
    ) -> Result<u128, Interrupted> {
        for (colour, table) in self.tables.iter_mut().enumerate() {
            let even = chain
                .even
                .iter()
                .map(|even| chain.columns_of(colour, [even.set, 0])[0])
                .collect();
            let odd = panel
                .iter()
                .map(|odd| chain.columns_of(colour, [0, odd.set])[1])
                .collect();
            table.reset(chain.allowed.len(), even, odd);
        }

        let mut total = 0;
        for split in &chain.splits {
            let shapes = split.map(|rows| Shape::new(chain.allowed, rows));
            if self
                .tables
                .iter()
                .zip(&shapes)
                .any(|(table, shape)| table.feasible_sets(shape).is_empty())
            {
                continue;
            }
            for (table, shape) in self.tables.iter_mut().zip(&shapes) {
                table.fill(simd, shape, &mut self.scratch, control)?;
            }
            for (tile, sets) in panel.chunks(S::LANES).enumerate() {
                let cells = self.tables.each_ref().map(|table| table.cells.tile(tile));
                let TileProduct { sum, largest_cell } = simd.run(
                    #[inline(always)]
                    || multiply::<S>(cells, &chain.even, sets),
                );
                total += if largest_cell < self.cell_limit {
                    sum
                } else {
                    self.multiply_wide::<S>(chain, split, cells, sets, control)?
                };
            }
        }
        Ok(total)
    }

    /// As [`multiply`], for a tile with saturated cells, which the reference counts again. That is
    /// slow, but no cell is expected to saturate below n = 31.
    fn multiply_wide<S: Simd>(
        &self,
        chain: &Chain<'_>,
        split: &[QuarterRows; 2],
        cells: [&[u16]; 2],
        odd_sets: &[OddColumns],
        control: &Control,
    ) -> Result<u128, Stopped> {
        let mut total = 0;
        for (i, even) in chain.even.iter().enumerate() {
            for (lane, odd) in odd_sets.iter().enumerate() {
                let mut product = u128::from(odd.weights[usize::from(even.tied)]);
                for colour in 0..2 {
                    let columns = chain.columns_of(colour, [even.set, odd.set]);
                    product *= match cells[colour][i * S::LANES + lane] {
                        cell if cell < self.cell_limit => cell.into(),
                        _ => reference::cell(chain.allowed, split[colour], columns, control)?,
                    };
                }
                total += product;
            }
        }
        Ok(total)
    }
}

/// How many of the `remaining` sets go into the next panel. Each panel lists the queries again, so
/// panels are as few as `most` allows. They are of about equal size, in whole tiles where a tile fits.
fn panel_len(remaining: usize, most: usize, tile: usize) -> usize {
    let equal = remaining.div_ceil(remaining.div_ceil(most));
    let most = if most > tile {
        most / tile * tile
    } else {
        most
    };
    equal.next_multiple_of(tile).min(most).min(remaining)
}

/// A guess at how many sets of odd columns have `limit` placements.
fn sets_that_fit(chain: &Chain<'_>, limit: usize) -> usize {
    let [first, second] = chain.splits[0]
        .map(|rows| Quarter::new(chain.allowed, rows.on_odd_columns, 1).placements_per_set());
    (limit as f64 / (2.0 * first.max(second))) as usize
}
