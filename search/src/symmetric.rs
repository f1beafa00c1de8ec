//! Counts the solutions that a turn of the board leaves unchanged, and from them the unique ones.
//!
//! Such a solution is made of *orbits*: a queen with its images under the turn. The search places a
//! whole orbit at each step, so it is a half or a quarter as deep as the search for the total.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::board::bits;
use crate::{Control, MAX_N, Stopped};

/// A subtree with this many orbits left to place takes about a millisecond.
const ORBITS_PER_STEP: usize = 9;
/// Threads share out the ways to place this many orbits, of which a large board has thousands.
const ORBITS_PER_PREFIX: usize = 3;

/// A rotation of the board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// By 180 degrees. The solutions that it leaves unchanged are OEIS A032522.
    Half,
    /// By 90 degrees. The solutions that it leaves unchanged are OEIS A033148.
    Quarter,
}

impl Turn {
    /// Counts the full board's solutions that this turn leaves unchanged, on up to `threads` threads.
    ///
    /// The search is cut into parts. After each, `progress` is given how many are done and how many there are.
    ///
    /// ```
    /// use nqueens_search::{Control, Turn};
    ///
    /// assert_eq!(Turn::Quarter.count(20, 2, &Control::default(), |_, _| {}), Ok(480));
    /// ```
    ///
    /// # Panics
    ///
    /// Unless `n` is from 1 to [`MAX_N`].
    pub fn count(
        self,
        n: usize,
        threads: usize,
        control: &Control,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<u128, Stopped> {
        assert!((1..=MAX_N).contains(&n), "n must be from 1 to {MAX_N}");
        let orbit_size = if self == Self::Half { 2 } else { 4 };
        Search::new(n, orbit_size, control).count(threads, &progress)
    }
}

/// How many solutions of the full board are symmetric.
///
/// ```
/// use nqueens_search::{Control, Symmetric};
///
/// let symmetric = Symmetric::count(8, &Control::default())?;
/// assert_eq!(symmetric.unique(92), Some(12));
/// assert_eq!(symmetric.unique(93), None);
/// # Ok::<(), nqueens_search::Stopped>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symmetric {
    /// The board's size.
    pub n: usize,
    /// The solutions that a half turn leaves unchanged.
    pub half_turn: u128,
    /// The solutions that a quarter turn leaves unchanged.
    pub quarter_turn: u128,
}

impl Symmetric {
    /// Counts them on this thread, in a tiny share of the time that the total takes.
    ///
    /// # Panics
    ///
    /// Unless `n` is from 1 to [`MAX_N`].
    pub fn count(n: usize, control: &Control) -> Result<Self, Stopped> {
        let half_turn = Turn::Half.count(n, 1, control, |_, _| {})?;
        let quarter_turn = Turn::Quarter.count(n, 1, control, |_, _| {})?;
        Ok(Self {
            n,
            half_turn,
            quarter_turn,
        })
    }

    /// The solutions that are distinct under rotation and reflection, given the board's total.
    ///
    /// By Burnside's lemma this is the mean, over the eight symmetries, of the solutions that each
    /// leaves unchanged. `None` says that the mean is not a whole number, so the total is wrong.
    pub fn unique(&self, total: u128) -> Option<u128> {
        // The four reflections leave only the lone queen of n = 1 unchanged.
        let reflections = if self.n == 1 { 4 } else { 0 };
        let parts = [
            self.half_turn,
            self.quarter_turn,
            self.quarter_turn,
            reflections,
        ];
        let unchanged = parts.into_iter().try_fold(total, u128::checked_add)?;
        unchanged.is_multiple_of(8).then_some(unchanged / 8)
    }
}

/// The lines that some queens stand on. Diagonals are numbered so that one shift gives the squares
/// that they attack in a row.
#[derive(Clone, Copy, Default)]
struct Lines {
    rows: u32,
    columns: u32,
    rising: u64,
    falling: u64,
}

impl Lines {
    fn of(row: usize, column: usize) -> Self {
        let queen = 1u64 << column;
        Self {
            rows: 1 << row,
            columns: 1 << column,
            rising: queen << row,
            falling: queen << (31 - row),
        }
    }

    /// The lines of a queen and of its images under the turn whose orbits have `orbit_size` queens.
    fn of_orbit(row: usize, column: usize, n: usize, orbit_size: usize) -> Self {
        let turns = std::iter::successors(Some((row, column)), |&(r, c)| Some((c, n - 1 - r)));
        let images = turns.take(4).step_by(4 / orbit_size);
        images
            .map(|(r, c)| Self::of(r, c))
            .fold(Self::default(), Self::with)
    }

    /// Whether there are `queens` lines of each kind, so that no two of the queens attack each other.
    fn has_distinct_lines(self, queens: usize) -> bool {
        let kinds = [
            self.rows.into(),
            self.columns.into(),
            self.rising,
            self.falling,
        ];
        kinds
            .iter()
            .all(|lines| lines.count_ones() as usize == queens)
    }

    fn with(self, other: Self) -> Self {
        Self {
            rows: self.rows | other.rows,
            columns: self.columns | other.columns,
            rising: self.rising | other.rising,
            falling: self.falling | other.falling,
        }
    }

    fn attacked(self, row: usize) -> u32 {
        self.columns | (self.rising >> row) as u32 | (self.falling >> (31 - row)) as u32
    }
}

/// The prefixes that the threads share.
struct Work {
    prefixes: Vec<Lines>,
    /// The orbits to place after each prefix.
    orbits_left: usize,
    /// The index of the next prefix to start.
    next: AtomicUsize,
    /// How many prefixes are finished.
    done: AtomicUsize,
}

/// The search for the solutions that one turn leaves unchanged.
struct Search<'a> {
    n: usize,
    orbit_size: usize,
    /// The orbit of each square of the upper half.
    orbits: [[Lines; MAX_N]; MAX_N / 2],
    /// The squares of the upper half whose orbits do not attack themselves.
    allowed: [u32; MAX_N / 2],
    control: &'a Control,
}

impl<'a> Search<'a> {
    fn new(n: usize, orbit_size: usize, control: &'a Control) -> Self {
        let mut search = Self {
            n,
            orbit_size,
            orbits: Default::default(),
            allowed: [0; _],
            control,
        };
        for row in 0..n / 2 {
            for column in 0..n {
                let orbit = Lines::of_orbit(row, column, n, orbit_size);
                if orbit.has_distinct_lines(orbit_size) {
                    search.allowed[row] |= 1 << column;
                    search.orbits[row][column] = orbit;
                }
            }
        }
        search
    }

    fn count(
        mut self,
        threads: usize,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<u128, Stopped> {
        let half = self.n / 2;
        if self.n == 1 || self.n % self.orbit_size > 1 {
            return Ok(u128::from(self.n == 1));
        }

        // An odd board has a queen in its centre.
        let centre = if self.n % 2 == 1 {
            Lines::of(half, half)
        } else {
            Lines::default()
        };
        // Solutions come in mirror pairs, so keep the left half of the row that is filled first, and
        // count each solution twice.
        self.allowed[half - 1] &= (1 << half) - 1;
        let orbits = self.n / self.orbit_size;
        let placed = ORBITS_PER_PREFIX.min(orbits - 1);
        let prefixes = self.prefixes(centre, placed);

        let work = Work {
            prefixes,
            orbits_left: orbits - placed,
            next: AtomicUsize::new(0),
            done: AtomicUsize::new(0),
        };
        thread::scope(|scope| {
            let mut helpers = Vec::new();
            for _ in 1..threads.min(work.prefixes.len()) {
                let spawned = thread::Builder::new()
                    .spawn_scoped(scope, || self.count_share(&work, progress));
                // A thread that cannot start leaves its share to the others.
                let Ok(helper) = spawned else { break };
                helpers.push(helper);
            }

            let mut count = self.count_share(&work, progress)?;
            for helper in helpers {
                count += helper.join().expect("counting does not panic")?;
            }
            Ok(count)
        })
    }

    /// One thread's loop: counts prefixes until none is left.
    fn count_share(
        &self,
        work: &Work,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<u128, Stopped> {
        let mut count = 0;
        while let Some(&taken) = work.prefixes.get(work.next.fetch_add(1, Ordering::Relaxed)) {
            count += 2 * u128::from(self.place(taken, work.orbits_left)?);
            let done = work.done.fetch_add(1, Ordering::Relaxed) + 1;
            progress(done, work.prefixes.len());
        }
        Ok(count)
    }

    /// The ways to add this many orbits to `start`.
    fn prefixes(&self, start: Lines, orbits: usize) -> Vec<Lines> {
        let mut prefixes = vec![start];
        for _ in 0..orbits {
            let mut longer = Vec::new();
            for taken in prefixes {
                let (row, free) = self.next_row(taken);
                longer.extend(bits(free).map(|column| taken.with(self.orbits[row][column])));
            }
            prefixes = longer;
        }
        prefixes
    }

    /// Counts the ways to add `orbits_left` more orbits.
    fn place(&self, taken: Lines, orbits_left: usize) -> Result<u64, Stopped> {
        if orbits_left == ORBITS_PER_STEP {
            self.control.step()?;
        }

        let (row, free) = self.next_row(taken);
        if orbits_left == 1 {
            return Ok(free.count_ones().into());
        }

        let mut count = 0;
        for column in bits(free) {
            let taken = taken.with(self.orbits[row][column]);
            if self.next_row(taken).1 != 0 {
                count += self.place(taken, orbits_left - 1)?;
            }
        }
        Ok(count)
    }

    /// The empty row that is nearest the middle, where a queen attacks the most squares, and its free squares.
    fn next_row(&self, taken: Lines) -> (usize, u32) {
        let row = (!taken.rows & ((1 << (self.n / 2)) - 1)).ilog2() as usize;
        (row, self.allowed[row] & !taken.attacked(row))
    }
}
