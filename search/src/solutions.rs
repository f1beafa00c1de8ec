//! The solutions themselves. Each is the column of every row's queen, from the top.

use std::iter::FusedIterator;

use crate::dfs::has_solution;
use crate::{Board, MAX_N};

/// With this many rows left to fill, it pays to ask the vector search whether they can be filled.
/// Asking in every row would search the same dead ends again and again.
const LOOK_AHEAD_AT_ROWS_LEFT: [usize; 2] = [15, 19];

/// A board's solutions in backtracking order: rows from the top, columns from the left.
///
/// ```
/// use nqueens_search::{Board, solutions};
///
/// let board = Board::full(4)?;
/// assert_eq!(solutions(&board).collect::<Vec<_>>(), [[1, 3, 0, 2], [2, 0, 3, 1]]);
/// assert_eq!(solutions(&Board::full(8)?).unique().count(), 12);
/// # Ok::<(), nqueens_search::BoardError>(())
/// ```
pub fn solutions(board: &Board) -> Solutions {
    let narrowed = board.narrowed();
    let mut frames = [Frame::default(); MAX_N];
    frames[0].open = u32::MAX >> (MAX_N - board.n());
    frames[0].untried = if narrowed.has_empty_line() {
        0
    } else {
        narrowed.rows()[0]
    };
    Solutions {
        board: narrowed,
        frames,
        row: 0,
    }
}

/// The iterator that [`solutions`] gives. It takes constant memory.
#[derive(Clone, Debug)]
pub struct Solutions {
    board: Board,
    frames: [Frame; MAX_N],
    row: usize,
}

/// The search's state in one row: the unused columns, the squares that the queens above attack along
/// each kind of diagonal, and the squares still to try.
#[derive(Clone, Copy, Debug, Default)]
struct Frame {
    open: u32,
    rising: u32,
    falling: u32,
    untried: u32,
}

impl Solutions {
    /// Keeps one solution of each class under rotation and reflection: the first that the board allows.
    pub fn unique(mut self) -> impl Iterator<Item = Vec<usize>> {
        let board = self.board;
        if board.is_full() {
            self.frames[0].untried &= (1 << board.n().div_ceil(2)) - 1;
        }
        self.filter(move |solution| is_first_of_its_class(solution, &board))
    }

    /// The next row's frame after placing `queen`, or `None` if that is known to be a dead end.
    fn below(&self, queen: u32) -> Option<Frame> {
        let here = &self.frames[self.row];
        let open = here.open ^ queen;
        let rising = (here.rising | queen) >> 1;
        let falling = (here.falling | queen) << 1;
        let untried = self.board.rows()[self.row + 1] & open & !(rising | falling);
        if untried == 0 {
            return None;
        }

        let rows_left = self.board.n() - self.row - 1;
        if LOOK_AHEAD_AT_ROWS_LEFT.contains(&rows_left) && !has_solution(self.board_with(queen)) {
            return None;
        }

        Some(Frame {
            open,
            rising,
            falling,
            untried,
        })
    }

    /// The board with the queens of the rows above, and with `queen` in the current row.
    fn board_with(&self, queen: u32) -> Board {
        let mut board = self.board;
        for (row, column) in self.columns(queen).enumerate() {
            board = board.placing(row, column);
        }
        board
    }

    /// The columns of the queens above, and then that of `queen`.
    fn columns(&self, queen: u32) -> impl Iterator<Item = usize> {
        let above = self.frames[..=self.row]
            .windows(2)
            .map(|pair| pair[0].open ^ pair[1].open);
        above.chain([queen]).map(|queen| queen.ilog2() as usize)
    }
}

impl Iterator for Solutions {
    type Item = Vec<usize>;

    fn next(&mut self) -> Option<Vec<usize>> {
        loop {
            let untried = &mut self.frames[self.row].untried;
            let queen = *untried & untried.wrapping_neg();
            *untried ^= queen;
            if queen == 0 {
                self.row = self.row.checked_sub(1)?;
            } else if self.row + 1 == self.board.n() {
                return Some(self.columns(queen).collect());
            } else if let Some(frame) = self.below(queen) {
                self.row += 1;
                self.frames[self.row] = frame;
            }
        }
    }
}

impl FusedIterator for Solutions {}

/// Whether every image of the solution either comes no earlier or is not allowed on the board.
fn is_first_of_its_class(solution: &[usize], board: &Board) -> bool {
    let n = solution.len();
    let mut transposed = [0; MAX_N];
    for (row, &column) in solution.iter().enumerate() {
        transposed[column] = row;
    }

    // Bit 0 of `symmetry` transposes, bit 1 mirrors the columns, and bit 2 mirrors the rows.
    (1..8).all(|symmetry| {
        let source = if symmetry & 1 == 0 {
            solution
        } else {
            &transposed[..n]
        };
        let image = (0..n).map(|row| {
            let row = if symmetry & 4 == 0 { row } else { n - 1 - row };
            if symmetry & 2 == 0 {
                source[row]
            } else {
                n - 1 - source[row]
            }
        });
        image.clone().ge(solution.iter().copied())
            || image
                .zip(board.rows())
                .any(|(column, allowed)| allowed >> column & 1 == 0)
    })
}

/// One solution of the full board of any size, without a search. Only n = 2 and 3 have none.
///
/// The queens go down in knight's moves, first through the odd columns and then the even ones. When
/// n divided by 6 leaves 2 or 3, a few of them change places.
///
/// ```
/// let columns: Vec<usize> = nqueens_search::construct(6).unwrap().collect();
/// assert_eq!(columns, [1, 3, 5, 0, 2, 4]);
/// ```
pub fn construct(n: usize) -> Option<impl Iterator<Item = usize> + Clone> {
    let (first_odd, between, first_even, last): (_, &[usize], _, &[usize]) = match n % 6 {
        2 => (1, &[2, 0], 6, &[4]),
        3 => (3, &[1], 4, &[0, 2]),
        _ => (1, &[], 0, &[]),
    };
    let odd = (first_odd..n).step_by(2);
    let even = (first_even..n).step_by(2);
    (n != 2 && n != 3).then(|| {
        odd.chain(between.iter().copied())
            .chain(even)
            .chain(last.iter().copied())
    })
}
