//! Which tables a block needs, and where they lie. Sets of lines are as in [`nqueens_search::offload`].

use nqueens_search::offload::{self, Block};

/// The most members of a star, and so the cells in a row of a table.
pub(crate) const LANES: usize = 16;

pub(crate) const WHITE: usize = 0;
pub(crate) const BLACK: usize = 1;
pub(crate) const EVEN: usize = 0;
pub(crate) const ODD: usize = 1;

/// How many lines of an n by n board have this parity.
pub(crate) fn width(n: usize, parity: usize) -> usize {
    (n + 1 - parity) / 2
}

/// The set of all lines of this parity.
pub(crate) fn all_lines(n: usize, parity: usize) -> u32 {
    (1 << width(n, parity)) - 1
}

/// The indexes of the bits that are set, in ascending order.
pub(crate) fn bits(set: u32) -> impl Iterator<Item = usize> {
    (0..32).filter(move |bit| set >> bit & 1 == 1)
}

/// Whether the kernels can count this block. They place the last two queens separately, so every
/// member needs at least two rows.
pub(crate) fn has_tails(block: &Block) -> bool {
    block
        .members
        .iter()
        .all(|members| members[0].count_ones() >= 2)
}

/// One colour's tables for one set of odd columns. There is a table for each member of the other colour's star.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TableSet {
    pub(crate) colour: usize,
    pub(crate) odd_columns: u32,
    /// The number of tables.
    pub(crate) tables: usize,
    /// Where the first table starts in the device's buffer.
    pub(crate) first_cell: usize,
}

/// A block that [has tails](has_tails), and its tables.
pub(crate) struct Tables {
    pub(crate) block: Block,
    /// By colour: the number of queens in a member of the star.
    pub(crate) queens: [usize; 2],
    /// The number of rows in each table: one for each set of even columns.
    pub(crate) height: usize,
    /// First the shared colour's set, and then one set of the other colour for each pivot.
    pub(crate) sets: Vec<TableSet>,
    /// The number of cells in all the sets, which are contiguous in the device's buffer.
    pub(crate) cells: usize,
}

impl Tables {
    /// The most cells that a block of this board takes.
    pub(crate) fn max_cells(n: usize) -> usize {
        let sets = if n.is_multiple_of(2) { 3 } else { 2 };
        sets * LANES * max_column_sets(n) * LANES
    }

    pub(crate) fn new(n: usize, block: Block, first_cell: usize) -> Self {
        let queens = block
            .members
            .each_ref()
            .map(|members| members[0].count_ones() as usize);
        let height = offload::sets(width(n, EVEN), queens[WHITE]).len();

        let shared = (block.shared_colour, block.pivots[0]);
        let others = block
            .pivots
            .iter()
            .map(|&pivot| (1 - block.shared_colour, pivot));

        let mut sets = Vec::new();
        let mut cells = 0;
        for (colour, pivot) in std::iter::once(shared).chain(others) {
            let odd_columns = if colour == WHITE {
                pivot
            } else {
                all_lines(n, ODD) ^ pivot
            };
            let tables = block.members[1 - colour].len();
            sets.push(TableSet {
                colour,
                odd_columns,
                tables,
                first_cell: first_cell + cells,
            });
            cells += tables * height * LANES;
        }

        assert!(
            cells <= Self::max_cells(n)
                && block.members.iter().all(|members| members.len() <= LANES)
        );
        Self {
            block,
            queens,
            height,
            sets,
            cells,
        }
    }
}

/// The most sets of columns that a level of lists or a table has.
pub(crate) fn max_column_sets(n: usize) -> usize {
    offload::sets(width(n, EVEN), width(n, EVEN) / 2).len()
}
