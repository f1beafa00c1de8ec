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

/// The numbering of one board's search.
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
        let mut roots = Vec::new();
        let mut add = |edges, weight, len: u64| {
            let start = roots.last().map_or(0, |root: &Root| root.numbers.end);
            roots.push(Root {
                edges,
                weight,
                numbers: start..start + len,
            });
        };
        // The numbers grow four times for each row, and the work about eight times.
        if board.is_full() && n >= 4 {
            let len = 1 << (2 * n.saturating_sub(15));
            for (edges, weight) in Edges::searched(n) {
                add(
                    Some(edges),
                    weight,
                    if edges.has_corner() {
                        len * (n as u64 / 3)
                    } else {
                        len
                    },
                );
            }
        } else {
            let open = board.narrowed().open_rows().count() as u64;
            add(None, 1, open.max(1) << (2 * open.saturating_sub(10)));
        }
        Self {
            board: *board,
            roots,
        }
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
        tightest_side_up(
            root.edges
                .map_or(self.board, |edges| edges.on(self.board))
                .narrowed(),
        )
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
    let edge = |share: u64| {
        numbers.start + (numbers.end - numbers.start) * share / u64::from(free.count_ones())
    };
    for (share, column) in (0..).zip(bits(free)) {
        // Where there are more squares than numbers, neighbours get the same number.
        let numbers = edge(share)..edge(share + 1).max(edge(share) + 1);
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
    let choices = |image: &Board| -> u128 {
        image
            .open_rows()
            .take(first_rows)
            .map(|(_, free)| u128::from(free.count_ones()))
            .product()
    };
    let turned = board.transposed();
    [board, board.upside_down(), turned, turned.upside_down()]
        .into_iter()
        .min_by_key(choices)
        .unwrap_or(board)
}
