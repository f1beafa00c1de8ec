//! Counts one board's solutions, a vector of partial boards at a time.
//!
//! Boards wait on one stack for each open row. A *pass* takes a batch off a stack and tries the
//! lowest untried square of each board. Boards with more to try are packed back, and the children
//! that survive are packed onto the next stack. The deepest stack that holds a whole batch goes
//! first, so vectors stay full and the busy stacks stay in the first-level cache.

use super::simd::{self, MAX_LANES, Task, Vector};
use crate::{Board, Control, Kernel, Stopped};

/// The boards in a pass.
const BATCH: usize = 256;
/// The room on a stack. A stack with less than a batch may receive another batch, and the last
/// store writes a whole vector.
const CAPACITY: usize = 2 * BATCH + MAX_LANES;
/// About a millisecond of passes.
const PASSES_PER_STEP: u32 = 4096;

/// What a search is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Goal {
    /// Every solution. Children that leave a row or a column without a free square are dropped.
    AllSolutions,
    /// Whether any solution exists. It prunes as `AllSolutions` does, and ends soon after the first.
    AnySolution,
    /// Every node of the plain tree. Only children that have no child themselves are dropped.
    AllNodes,
}

/// A depth-first search and its stacks, which are reused from one board to the next.
///
/// Make one with [`Search::new`], then call [`Search::count`] or [`Search::tries`] for each board.
pub(crate) struct Search<'a> {
    kernel: Kernel,
    goal: Goal,
    control: &'a Control,
    levels: Vec<Level>,
    /// How many levels the present board uses.
    depth: usize,
}

/// One open row and the boards that wait at it.
#[repr(C, align(64))]
struct Level {
    /// The waiting boards, as four arrays: the open columns, the squares of this row that rising
    /// and that falling diagonals attack, and the squares left to try (at least one).
    fields: [[u32; CAPACITY]; 4],
    len: usize,
    row: u32,
    /// The allowed squares of this row.
    allowed: u32,
    /// How many squares of this row have been tried.
    tries: u128,
}

impl<'a> Search<'a> {
    pub(crate) fn new(kernel: Kernel, goal: Goal, control: &'a Control) -> Self {
        Self {
            kernel,
            goal,
            control,
            levels: Vec::new(),
            depth: 0,
        }
    }

    /// The solutions of a board, without symmetry.
    pub(crate) fn count(&mut self, board: &Board) -> Result<u128, Stopped> {
        self.control.step()?;
        let board = board.without_attacked_squares();
        if board.has_empty_line() {
            return Ok(0);
        }
        let rows: Vec<(usize, u32)> = board.open_rows().collect();
        let columns = rows.iter().fold(0, |columns, (_, free)| columns | free);
        // One column is open in the last row, so each try there is a solution.
        Ok(self.tries(&rows, columns)?.last().unwrap_or(1))
    }

    /// Searches the ways to put one queen in each of `rows` (a row's number and allowed squares) and
    /// in each of `columns`. Returns how many squares were tried in each row.
    pub(crate) fn tries(
        &mut self,
        rows: &[(usize, u32)],
        columns: u32,
    ) -> Result<impl Iterator<Item = u128>, Stopped> {
        self.start(rows, columns);
        simd::run(self.kernel, self)?;
        Ok(self.levels[..self.depth].iter().map(|level| level.tries))
    }

    /// Puts the empty board on the first stack.
    fn start(&mut self, rows: &[(usize, u32)], columns: u32) {
        self.depth = rows.len();
        self.levels
            .resize_with(self.levels.len().max(self.depth), Level::new);
        for (level, &(row, allowed)) in self.levels.iter_mut().zip(rows) {
            level.len = 0;
            level.row = row as u32;
            level.allowed = allowed;
            level.tries = 0;
        }

        if let Some(&(_, allowed)) = rows.first().filter(|(_, allowed)| *allowed != 0) {
            for (field, value) in self.levels[0]
                .fields
                .iter_mut()
                .zip([columns, 0, 0, allowed])
            {
                field[0] = value;
            }
            self.levels[0].len = 1;
        }
    }
}

impl Task for Search<'_> {
    /// Runs passes until every stack is empty. Each instruction set compiles its own copy of this.
    #[inline(always)]
    fn run<V: Vector>(&mut self) -> Result<(), Stopped> {
        let levels = &mut self.levels[..self.depth];
        // No board waits above `top`, so only there is a pass worth making with less than a batch.
        let mut top = 0;
        let mut at = 0;
        let mut passes = 0u32;
        while top < levels.len() {
            if self.goal == Goal::AnySolution && levels[levels.len() - 1].len > 0 {
                top = levels.len() - 1;
                at = levels.len() - 1;
            }
            if levels[at].len >= BATCH || (at == top && levels[at].len > 0) {
                pass::<V>(&mut levels[at..], self.goal);
                at = (at + 1).min(levels.len() - 1);
                passes = (passes + 1) % PASSES_PER_STEP;
                if passes == 0 {
                    self.control.step()?;
                }
            } else if at > top {
                at -= 1;
            } else {
                top += 1;
                at = top;
            }
        }
        Ok(())
    }
}

/// One pass over the first level, looking as far ahead as pays at its depth.
#[inline(always)]
fn pass<V: Vector>(levels: &mut [Level], goal: Goal) {
    let [here, below @ ..] = levels else { return };
    match below.len() {
        0 => here.tries += std::mem::take(&mut here.len) as u128,
        _ if goal == Goal::AllNodes => advance::<V, 1, false>(here, below),
        1 => advance::<V, 1, true>(here, below),
        2 => advance::<V, 2, true>(here, below),
        3 => advance::<V, 3, true>(here, below),
        4 => advance::<V, 4, true>(here, below),
        5 => advance::<V, 5, true>(here, below),
        _ => advance::<V, 3, false>(here, below),
    }
}

/// Tries one square on each board of a batch. A child survives if it has a free square in each of
/// the next `AHEAD` rows. `ALL` says that those are all the remaining rows: each open column must
/// then have a free square too.
#[inline(always)]
fn advance<V: Vector, const AHEAD: usize, const ALL: bool>(here: &mut Level, below: &mut [Level]) {
    let mut ahead = [(V::splat(0), V::splat(0)); AHEAD];
    for (ahead, level) in ahead.iter_mut().zip(&below[..AHEAD]) {
        // Without `% 32`, the compiler guards every shift against a larger gap.
        *ahead = (
            V::splat((level.row - here.row) % 32),
            V::splat(level.allowed),
        );
    }

    let next = &mut below[0];
    let start = here.len.saturating_sub(BATCH);
    let end = here.len;
    // The lanes past the last board get nothing to try, so they leave nothing behind.
    here.fields[3][end..end + V::LANES].fill(0);
    let mut at = start;
    let mut kept = start;
    let mut children = next.len;
    while at < end {
        let [open, rising, falling, untried] = here.load::<V>(at);
        at += V::LANES;
        let rest = untried.without_lowest_bit();
        kept = here.pack(kept, rest.nonzero_lanes(), [open, rising, falling, rest]);

        let queen = untried.without(rest);
        let open = open.without(queen);
        let rising = rising.or(queen);
        let falling = falling.or(queen);

        // `least` is 0 if some row ahead has no free square. `reached` has the columns that have one.
        let mut least = queen;
        let mut reached = V::splat(0);
        let mut child = [open; 4];
        for &(gap, allowed) in ahead.iter().rev() {
            let rising = rising.shift_right(gap);
            let falling = falling.shift_left(gap);
            let free = open.and(allowed).without(rising.or(falling));
            least = least.min(free);
            reached = reached.or(free);
            child = [open, rising, falling, free];
        }
        let alive = if ALL {
            least.where_equal(reached, open)
        } else {
            least
        };
        children = next.pack(children, alive.nonzero_lanes(), child);
    }

    here.tries += (end - start) as u128;
    here.len = kept;
    next.len = children;
}

impl Level {
    fn new() -> Self {
        Self {
            fields: [[0; CAPACITY]; 4],
            len: 0,
            row: 0,
            allowed: 0,
            tries: 0,
        }
    }

    // `load` and `pack` avoid closures, which would be compiled without the kernel's instruction set.
    #[inline(always)]
    fn load<V: Vector>(&self, at: usize) -> [V; 4] {
        assert!(at <= CAPACITY - V::LANES);
        let [a, b, c, d] = &self.fields;
        [
            V::load(&a[at..]),
            V::load(&b[at..]),
            V::load(&c[at..]),
            V::load(&d[at..]),
        ]
    }

    /// Stores the boards in `lanes` side by side from `at`, and returns the index after them.
    #[inline(always)]
    fn pack<V: Vector>(&mut self, at: usize, lanes: u32, boards: [V; 4]) -> usize {
        assert!(at <= CAPACITY - V::LANES);
        for (field, values) in self.fields.iter_mut().zip(&boards) {
            values.pack(lanes, &mut field[at..]);
        }
        at + lanes.count_ones() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Few machines have AVX-512, so plain arrays of its width test full and partial batches here.
    #[test]
    fn the_widest_vectors_try_the_same_squares_as_single_lanes() {
        let control = Control::default();
        for (n, goal) in (1..=11).flat_map(|n| [(n, Goal::AllSolutions), (n, Goal::AllNodes)]) {
            let columns = (1 << n) - 1;
            let rows: Vec<_> = (0..n).map(|row| (row, columns)).collect();
            let mut search = Search::new(Kernel::Portable, goal, &control);
            let narrow: Vec<u128> = search.tries(&rows, columns).unwrap().collect();
            search.start(&rows, columns);
            search.run::<[u32; MAX_LANES]>().unwrap();
            assert!(
                search.levels.iter().map(|level| level.tries).eq(narrow),
                "n = {n}"
            );
        }
    }
}
