//! A rough model of the cycles that a table takes. It chooses how to fill the table, which changes
//! no count, and it guesses the cost of a whole board.

use super::quarter::{Quarter, Row, Shape};
use super::query::MAX_TAIL;
use super::simd::{CHUNK, Portable, Simd};
use crate::plan::v1::join::Chain;
use crate::plan::v1::join::lines::Half;

// Cycles, fitted with AVX2 on Zen 3. `cost::join` uses them too, so a change affects the choice of
// `--method auto`.
const PER_STEM: f64 = 3800.0;
const PER_FILTERED_PLACEMENT: f64 = 2.2;
const PER_FILTERED_SET: f64 = 12.0;
const PER_BLOCK: f64 = 1200.0;
const PER_LOOKUP: f64 = 1.0;
const PER_SPARSE_PAIR: f64 = 18.0;
const PER_LISTED_PLACEMENT: f64 = 28.0;
const PER_CELL: f64 = 0.5;

/// How a scan adds up the pairs that fit.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Mode {
    /// Count bits by lane. Faster where many pairs fit.
    #[default]
    Dense,
    /// Find the pairs one at a time. Faster where few pairs fit.
    Sparse,
}

/// Which rows of the even quarter form the stem and which the tail, and how to scan.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) quarter: Quarter,
    pub(super) stem: Vec<Row>,
    pub(super) tail: Vec<Row>,
    pub(super) mode: Mode,
    /// The estimated cycles to fill the table.
    pub(super) cycles: f64,
}

/// The size of a table, and of its odd quarter's list.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) even_sets: usize,
    pub(super) odd_sets: usize,
    pub(super) placements: f64,
}

impl Layout {
    /// The layout with the fewest estimated cycles. A longer stem leaves fewer placements to scan, but
    /// also fewer queries to share the cost of each transposition.
    pub(super) fn choose<S: Simd>(shape: &Shape, sizes: Sizes) -> Self {
        let mut rows = shape.even.rows.clone();
        // The stem takes the rows nearest to the odd quarter, whose queens rule out the most placements.
        rows.sort_by_key(|row| distance_to_odd_rows(shape, row));

        // Six rows of a wide quarter have too many placements to keep.
        let longest_tail = if shape.even.width <= 12 {
            MAX_TAIL
        } else {
            MAX_TAIL - 1
        };
        let depths = rows.len().saturating_sub(longest_tail)..=rows.len().saturating_sub(4);
        let options =
            depths.flat_map(|depth| [Mode::Dense, Mode::Sparse].map(|mode| (depth, mode)));
        let costs = options
            .map(|(depth, mode)| (cycles::<S>(shape, &rows[..depth], sizes, mode), depth, mode));
        let (cycles, depth, mode) = costs
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("some depth");
        let tail = rows.split_off(depth);
        assert!(tail.len() <= MAX_TAIL);
        Self {
            quarter: shape.even.clone(),
            stem: rows,
            tail,
            mode,
            cycles,
        }
    }
}

/// The sum of the distances from a row of the even quarter to each row of the odd quarter.
#[inline(always)]
fn distance_to_odd_rows(shape: &Shape, row: &Row) -> i32 {
    shape
        .odd
        .rows
        .iter()
        .map(|odd| (row.offset + shape.gap - odd.offset).abs())
        .sum()
}

impl Quarter {
    /// About how many ways there are to put a queen in each of `rows`.
    fn expected_placements(&self, rows: &[Row]) -> f64 {
        let columns = self.open_columns();
        let ways = rows.iter().zip(0u8..).map(|(row, placed)| {
            let free_column = (1.0 - f64::from(placed) / columns).max(0.0);
            // A queen takes a random square's diagonal about 0.7 times as often as its column.
            let free_diagonal = 1.0 - 0.7 * f64::from(placed) / f64::from(self.width.max(1));
            f64::from(row.allowed.count_ones()) * free_column * free_diagonal * free_diagonal
        });
        ways.product()
    }

    /// About how many placements the quarter has on each set of columns.
    pub(super) fn placements_per_set(&self) -> f64 {
        let columns = self.open_columns();
        let sets: f64 = (0..self.rows.len())
            .map(|i| (columns - i as f64) / (i + 1) as f64)
            .product();
        self.expected_placements(&self.rows) / sets.max(1.0)
    }

    fn open_columns(&self) -> f64 {
        self.rows
            .iter()
            .fold(0, |all: Half, row| all | row.allowed)
            .count_ones()
            .max(1)
            .into()
    }
}

/// The estimated cycles to fill a chain's tables. The estimate is the same for every kernel.
pub(crate) fn expected_cycles(chain: &Chain<'_>) -> f64 {
    colour_cycles(chain, 0) + colour_cycles(chain, 1)
}

/// The estimated cycles to fill one colour's tables along a chain.
#[inline(always)]
fn colour_cycles(chain: &Chain<'_>, colour: usize) -> f64 {
    let mut shapes: Vec<Shape> = chain
        .splits
        .iter()
        .map(|split| Shape::new(chain.allowed, split[colour]))
        .collect();
    shapes.dedup();

    let sizes = Sizes {
        even_sets: chain.even.len(),
        odd_sets: chain.odd.len(),
        placements: shapes[0].odd.placements_per_set() * chain.odd.len() as f64,
    };
    let layout = Layout::choose::<Portable<2>>(&shapes[0], sizes);
    layout.cycles * shapes.len() as f64
}

/// About how many placements of the odd quarter fit the first `queens` queens of the even quarter.
#[inline(always)]
fn survivors(shape: &Shape, sizes: Sizes, queens: usize) -> f64 {
    let mut survivors = sizes.placements;
    for before in 0..queens {
        // Queens crowd into the longer diagonals, as if there were 1.5 for each column.
        let diagonals = 1.5 * f64::from(shape.even.width) - before as f64;
        let free_share = (1.0 - shape.odd.rows.len() as f64 / diagonals).max(0.1);
        survivors = survivors * free_share * free_share;
    }
    survivors
}

/// The estimated cycles to fill one table with this stem and mode.
fn cycles<S: Simd>(shape: &Shape, stem: &[Row], sizes: Sizes, mode: Mode) -> f64 {
    let even = &shape.even;
    let depth = stem.len();
    let tail = even.rows.len() - stem.len();
    let sets = sizes.odd_sets as f64;
    let lanes = S::LANES as f64;
    let lookups = tail.div_ceil(2) as f64;
    let queries = even.placements_per_set() * sizes.even_sets as f64;

    let (blocks, per_query, pairs) = match mode {
        Mode::Dense => {
            // Packing evens out most of the difference in length between a tile's lists.
            let per_set = survivors(shape, sizes, depth) / sets;
            let per_lane = if S::SHUFFLES {
                1.15 * per_set + 4.0
            } else {
                1.4 * per_set + 2.2 * per_set.sqrt()
            };
            let blocks = (sets / lanes).ceil() * (per_lane / CHUNK as f64 + 0.5);
            (blocks, S::COUNT_CYCLES + PER_LOOKUP * lookups / 2.0, 0.0)
        }
        Mode::Sparse => {
            let blocks = survivors(shape, sizes, depth) / (CHUNK as f64 * lanes) + 0.5;
            (
                blocks,
                PER_LOOKUP * (lookups + 0.5),
                queries * survivors(shape, sizes, even.rows.len()),
            )
        }
    };
    let filtering = depth.checked_sub(1).map_or(0.0, |above| {
        PER_FILTERED_PLACEMENT * survivors(shape, sizes, above) + PER_FILTERED_SET * sets
    });
    even.expected_placements(stem) * (PER_STEM + filtering + PER_BLOCK * blocks)
        + queries * blocks * per_query
        + PER_SPARSE_PAIR * pairs
        + PER_LISTED_PLACEMENT * (queries + sizes.placements)
        + PER_CELL * sets * sizes.even_sets as f64
}
