//! Numbers the depth-first search.
//!
//! A *root* is the whole board or, with symmetry, the board with its edge queens. Each root owns a
//! range of numbers, and a board shares its range equally among the free squares of its first open
//! row. So a number is a prefix in mixed radix, where each radix is a row's free squares: no number
//! names queens that attack each other, and a range is as fine as it needs to be.
//!
//! [`edges`] uses the eight symmetries: it fixes the four edge queens, one way for each class.

mod edges;

use std::ops::Range;

use self::edges::Edges;
use crate::Board;
use crate::board::bits;

/// The numbering of one board's search. [`Prefixes::for_each_board`] turns a range of numbers into
/// the boards to count.
#[derive(Debug)]
pub(crate) struct Prefixes {
    board: Board,
    roots: Vec<Root>,
}

#[derive(Debug)]
struct Root {
    edges: Option<Edges>,
    weight: u8,
    numbers: Range<u64>,
}

impl Prefixes {
    pub(crate) fn new(board: &Board) -> Self {
        let n = board.n();
        let mut prefixes = Self {
            board: *board,
            roots: Vec::new(),
        };

        // With each further row, a root gets four times the numbers, and about eight times the work.
        if board.is_full() && n >= 4 {
            let len: u64 = 1 << (2 * n.saturating_sub(15));
            for (edges, weight) in Edges::searched(n) {
                let factor = if edges.has_corner() { n as u64 / 3 } else { 1 };
                prefixes.add_root(Some(edges), weight, len * factor);
            }
        } else {
            let open = board.narrowed().open_rows().count() as u64;
            prefixes.add_root(None, 1, open.max(1) << (2 * open.saturating_sub(10)));
        }
        prefixes
    }

    /// Appends a root that owns the next `len` numbers.
    fn add_root(&mut self, edges: Option<Edges>, weight: u8, len: u64) {
        let start = self.len();
        self.roots.push(Root {
            edges,
            weight,
            numbers: start..start + len,
        });
    }

    pub(crate) fn len(&self) -> u64 {
        self.roots.last().map_or(0, |root| root.numbers.end)
    }

    pub(crate) fn roots(&self) -> usize {
        self.roots.len()
    }

    /// The root that owns a number, and how many numbers it owns.
    pub(crate) fn root_with(&self, number: u64) -> (Board, u64) {
        let root = &self.roots[self.root_of(number)];
        (self.board_of(root), root.numbers.end - root.numbers.start)
    }

    /// Calls `visit` with boards, and their weights, whose solutions are those of the range.
    pub(crate) fn for_each_board<E>(
        &self,
        range: Range<u64>,
        mut visit: impl FnMut(&Board, u8) -> Result<(), E>,
    ) -> Result<(), E> {
        let roots = self.roots[self.root_of(range.start)..].iter();
        for root in roots.take_while(|root| root.numbers.start < range.end) {
            split(
                self.board_of(root),
                root.numbers.clone(),
                &range,
                &mut |board| visit(board, root.weight),
            )?;
        }
        Ok(())
    }

    fn root_of(&self, number: u64) -> usize {
        self.roots
            .partition_point(|root| root.numbers.end <= number)
    }

    fn board_of(&self, root: &Root) -> Board {
        let board = root.edges.map_or(self.board, |edges| edges.on(self.board));
        tightest_side_up(board.narrowed())
    }
}

/// Visits the part of `board` that is in `wanted`, given that the board owns `numbers`.
fn split<E>(
    board: Board,
    numbers: Range<u64>,
    wanted: &Range<u64>,
    visit: &mut impl FnMut(&Board) -> Result<(), E>,
) -> Result<(), E> {
    if wanted.start <= numbers.start && numbers.end <= wanted.end {
        return visit(&board);
    }

    let Some((row, free)) = board.open_rows().next() else {
        return if wanted.contains(&numbers.start) {
            visit(&board)
        } else {
            Ok(())
        };
    };

    let len = numbers.end - numbers.start;
    let squares = u64::from(free.count_ones());
    for (share, column) in (0..).zip(bits(free)) {
        let start = numbers.start + len * share / squares;
        let end = numbers.start + len * (share + 1) / squares;
        // Where there are more squares than numbers, neighbours get the same number.
        let numbers = start..end.max(start + 1);
        if numbers.start < wanted.end && wanted.start < numbers.end {
            split(
                board.placing(row, column).without_attacked_squares(),
                numbers,
                wanted,
                visit,
            )?;
        }
    }
    Ok(())
}

/// The image of the board whose first rows have the fewest free squares. The search runs from the
/// top, and its tree is smallest when the rows with many choices come last.
pub(crate) fn tightest_side_up(board: Board) -> Board {
    let first_rows = board.open_rows().count() * 3 / 5;

    let turned = board.transposed();
    [board, board.upside_down(), turned, turned.upside_down()]
        .into_iter()
        .min_by_key(|image| choices(image, first_rows))
        .unwrap_or(board)
}

/// The product of the numbers of free squares in the first `rows` open rows.
fn choices(board: &Board, rows: usize) -> u128 {
    board
        .open_rows()
        .take(rows)
        .map(|(_, free)| u128::from(free.count_ones()))
        .product()
}
