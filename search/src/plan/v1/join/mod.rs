//! Numbers the work of the [join](crate::join).
//!
//! A prefix is a row split and a *part* of its sets of odd columns. The splits are shuffled, so
//! that a job mixes cheap and expensive ones. On the full board, one split of each chain
//! represents the whole chain, and the others are skipped. [`symmetry`] says which to count, with what
//! weight, and [`lines`] has the helpers for sets of rows and columns.

pub(crate) mod lines;
mod symmetry;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::lines::{Half, half, interleave, spread};
use self::symmetry::Symmetry;
use super::shuffle::shuffle;
use crate::Board;
use crate::board::bits;

/// From n = 20 a full board has at least this many split numbers, so that it can have as many jobs.
const LEAST_SPLITS: u64 = 4096;

/// A chain's sets of odd columns are shared among its parts in groups of this many.
const SETS_PER_PART: usize = 64;

const EVEN_LINES: u32 = 0x5555_5555;

/// The numbering of one board's join. [`Prefixes::by_chain`] cuts a job's range into split numbers and
/// parts, and [`Prefixes::chain`] gives what to count for each.
#[derive(Debug)]
pub(crate) struct Prefixes {
    /// The board without its fixed queens: their rows allow nothing.
    allowed: Vec<u32>,
    /// The rows, and the columns of each parity, that have no fixed queen.
    rows: u32,
    columns: [Half; 2],
    /// By parity and size: the sets of those columns, the most central first.
    column_sets: [Vec<Vec<Half>>; 2],
    symmetry: Option<Symmetry>,
    /// Sets of white rows of one parity. The ranges of the pairings index this list.
    halves: Vec<Half>,
    pairings: Vec<Pairing>,
    /// How many split numbers there are. Those past the last pairing are skipped.
    splits: u64,
    /// How many parts each split number has.
    parts: u64,
    sets_per_part: usize,
}

/// A run of split numbers: each set of even rows in `halves[even]` with each set of odd rows in
/// `halves[odd]`.
#[derive(Debug)]
struct Pairing {
    first_split: u64,
    even: Range<usize>,
    odd: Range<usize>,
}

/// The tables to multiply for one prefix, or for several neighbouring parts.
pub(crate) struct Chain<'a> {
    pub(crate) allowed: &'a [u32],
    /// The rows of each split, by colour.
    pub(crate) splits: Vec<[QuarterRows; 2]>,
    /// The columns of each parity that the colours share out.
    columns: [Half; 2],
    /// The first colour's sets of columns. A table has a cell for each even set with each odd set.
    pub(crate) even: Vec<EvenColumns>,
    pub(crate) odd: Vec<OddColumns>,
}

/// The rows of one colour's two quarters.
#[derive(Clone, Copy)]
pub(crate) struct QuarterRows {
    pub(crate) on_even_columns: u32,
    pub(crate) on_odd_columns: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct EvenColumns {
    pub(crate) set: Half,
    /// Whether its label equals that of the rows. See [`symmetry`].
    pub(crate) tied: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct OddColumns {
    pub(crate) set: Half,
    /// How often its cells count: with even columns that are not tied, and with those that are.
    pub(crate) weights: [u8; 2],
}

impl QuarterRows {
    /// Divides a colour's rows, given the rows in which that colour lies on the even columns.
    fn new(rows: u32, on_even_columns: u32) -> Self {
        Self {
            on_even_columns: rows & on_even_columns,
            on_odd_columns: rows & !on_even_columns,
        }
    }
}

impl Chain<'_> {
    /// A colour's even and odd columns, given the first colour's.
    pub(crate) fn columns_of(&self, colour: usize, [even, odd]: [Half; 2]) -> [Half; 2] {
        if colour == 0 {
            [even, odd]
        } else {
            [even ^ self.columns[0], odd ^ self.columns[1]]
        }
    }
}

/// By size: the sets that hold all of `fixed` and any of `free`, in ascending order.
fn sets_by_size(fixed: Half, free: Half) -> Vec<Vec<Half>> {
    let mut sets = vec![vec![]; Half::BITS as usize + 1];
    let mut chosen: Half = 0;
    loop {
        sets[(fixed | chosen).count_ones() as usize].push(fixed | chosen);
        // The next larger subset of `free`. After the largest, this wraps to 0.
        chosen = chosen.wrapping_sub(free) & free;
        if chosen == 0 {
            return sets;
        }
    }
}

impl Prefixes {
    pub(crate) fn new(board: &Board) -> Self {
        // Each part of a chain repeats the listing, so cut chains only where they take seconds.
        Self::with_parts(board, (board.n() > 24).then_some(SETS_PER_PART))
    }

    /// Cuts the widest chains into parts of `sets_per_part` sets of odd columns, or leaves them whole.
    fn with_parts(board: &Board, sets_per_part: Option<usize>) -> Self {
        let n = board.n();
        let symmetry = (board.is_full() && n > 1).then(|| Symmetry::new(n));
        let mut allowed = board.without_attacked_squares().rows().to_vec();
        let mut rows = u32::MAX >> (32 - n);
        let mut columns = u32::MAX >> (32 - n);
        for (row, squares) in allowed.iter_mut().enumerate() {
            // A row with one allowed square has a fixed queen.
            if squares.is_power_of_two() {
                rows ^= 1 << row;
                columns ^= *squares;
                *squares = 0;
            }
        }

        let columns = [0, 1].map(|parity| half(columns, parity));
        let column_sets = [0, 1].map(|parity| {
            let mut sets = sets_by_size(0, columns[parity]);
            for of_size in &mut sets {
                of_size.sort_by_cached_key(|&set| spread(n, set, parity));
            }
            sets
        });
        let widest = column_sets[1].iter().map(Vec::len).max().unwrap_or(1);
        let sets_per_part = sets_per_part.unwrap_or(widest);
        let parts = widest.div_ceil(sets_per_part) as u64;

        let mut prefixes = Self {
            allowed,
            rows,
            columns,
            column_sets,
            symmetry,
            halves: vec![],
            pairings: vec![],
            splits: 0,
            parts,
            sets_per_part,
        };
        prefixes.number_splits();
        prefixes.splits = prefixes.splits.max(prefixes.least_splits());
        prefixes
    }

    /// The rows without a fixed queen that allow a square of this colour (0 is white).
    fn rows_allowing(&self, colour: usize) -> u32 {
        let mut rows = 0;
        for row in bits(self.rows) {
            let squares_of_colour = EVEN_LINES << ((row + colour) % 2);
            if self.allowed[row] & squares_of_colour != 0 {
                rows |= 1 << row;
            }
        }
        rows
    }

    /// Numbers every choice of white rows that the board allows.
    fn number_splits(&mut self) {
        let white = self.rows_allowing(0);
        let black = self.rows_allowing(1);
        if white | black != self.rows {
            return;
        }

        let [even, odd] = [0, 1]
            .map(|parity| sets_by_size(half(white & !black, parity), half(white & black, parity)));
        for (size, even) in even.iter().enumerate() {
            // Black's queens on even columns stand in odd rows, which fixes how many odd rows are white.
            let odd_size = (size as u32 + half(self.rows, 1).count_ones())
                .checked_sub(self.columns[0].count_ones());
            if let Some(odd) = odd_size.and_then(|size| odd.get(size as usize)) {
                self.number_class(even, odd);
            }
        }
    }

    /// Numbers the splits whose white rows are one set of `even` and one of `odd`. On a full board of even n
    /// the two lists are equal, so only `odd` is stored.
    fn number_class(&mut self, even: &[Half], odd: &[Half]) {
        let start = self.halves.len();
        let n_is_even = self.allowed.len().is_multiple_of(2);
        let pairings = match self.symmetry.as_ref().filter(|_| n_is_even) {
            // A chain is numbered by the least of its splits and their images. That split's even rows
            // are their own label, and its odd rows have no lower label, so no others need a number.
            Some(symmetry) => {
                self.halves.extend(odd);
                self.halves[start..].sort_by_key(|&set| symmetry.half_label(set));
                let labels = (start..self.halves.len())
                    .filter(|&i| symmetry.half_label(self.halves[i]) == self.halves[i]);
                labels.map(|i| (i..i + 1, i..self.halves.len())).collect()
            }
            None => {
                self.halves.extend(even.iter().chain(odd));
                vec![(
                    start..start + even.len(),
                    start + even.len()..self.halves.len(),
                )]
            }
        };

        for (even, odd) in pairings {
            if even.is_empty() || odd.is_empty() {
                continue;
            }
            let first_split = self.splits;
            self.splits += (even.len() * odd.len()) as u64;
            self.pairings.push(Pairing {
                first_split,
                even,
                odd,
            });
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.splits * self.parts
    }

    pub(crate) fn splits(&self) -> u64 {
        self.splits
    }

    pub(crate) fn parts(&self) -> u64 {
        self.parts
    }

    pub(crate) fn uses_symmetry(&self) -> bool {
        self.symmetry.is_some()
    }

    pub(crate) fn least_splits(&self) -> u64 {
        if self.uses_symmetry() && self.allowed.len() >= 20 {
            LEAST_SPLITS
        } else {
            0
        }
    }

    /// Cuts a range of prefixes into split numbers, each with its range of parts.
    pub(crate) fn by_chain(&self, range: Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
        let parts = self.parts;
        (range.start / parts..range.end.div_ceil(parts)).map(move |number| {
            let first = number * parts;
            (
                number,
                range.start.saturating_sub(first)..parts.min(range.end - first),
            )
        })
    }

    /// The white rows of a split number, or `None` for a number that only pads the plan.
    fn white_rows(&self, number: u64) -> Option<u32> {
        let split = shuffle(number, self.splits);
        let after = self
            .pairings
            .partition_point(|pairing| pairing.first_split <= split);
        let pairing = &self.pairings[after - 1];

        let index = (split - pairing.first_split) as usize;
        let even = index / pairing.odd.len();
        let odd = index % pairing.odd.len();
        (even < pairing.even.len()).then(|| {
            interleave([
                self.halves[pairing.even.start + even],
                self.halves[pairing.odd.start + odd],
            ])
        })
    }

    /// What to count for these parts of a split, if anything.
    pub(crate) fn chain(&self, number: u64, parts: Range<u64>) -> Option<Chain<'_>> {
        let white_rows = self.white_rows(number)?;
        let mut chain = match &self.symmetry {
            Some(symmetry) => self.symmetric_chain(symmetry, white_rows)?,
            None => self.lone_split(white_rows),
        };
        let groups = chain.odd.len().div_ceil(self.sets_per_part) as u64;
        let start = (parts.start * groups / self.parts) as usize * self.sets_per_part;
        let end = (parts.end * groups / self.parts) as usize * self.sets_per_part;
        chain.odd.truncate(end);
        chain.odd.drain(..start.min(chain.odd.len()));

        (!chain.even.is_empty() && !chain.odd.is_empty()).then_some(chain)
    }

    /// The chain that `white_rows` represents, or `None` if another split represents it.
    fn symmetric_chain(&self, symmetry: &Symmetry, white_rows: u32) -> Option<Chain<'_>> {
        let chain = symmetry.chain(white_rows);
        let weight = symmetry.chain_weight(white_rows, &chain)?;
        let label = symmetry.label(white_rows);
        // A slide by one row moves the queens to the other colour. The split then counts as its
        // mirror image, in which the colours are swapped.
        let n_is_even = self.allowed.len().is_multiple_of(2);
        let splits = chain
            .iter()
            .enumerate()
            .map(|(slides, &rows)| self.quarter_rows(rows, slides % 2 == 1 && n_is_even));

        let even = self.sets(white_rows, 0).filter_map(|set| {
            Some(EvenColumns {
                set,
                tied: symmetry.even_columns_tie(label, set)?,
            })
        });
        let odd = self.sets(white_rows, 1).filter_map(|set| {
            let weights = symmetry.odd_columns_weights(label, set)?;
            Some(OddColumns {
                set,
                weights: weights.map(|own| own * weight),
            })
        });

        Some(Chain {
            allowed: &self.allowed,
            splits: splits.collect(),
            columns: self.columns,
            even: even.collect(),
            odd: odd.collect(),
        })
    }

    /// A chain of one split, for a board that is counted without symmetry.
    fn lone_split(&self, white_rows: u32) -> Chain<'_> {
        let split = self.quarter_rows(white_rows, false);

        let even = self
            .possible_sets(white_rows, split, 0)
            .map(|set| EvenColumns { set, tied: false })
            .collect();
        let odd = self
            .possible_sets(white_rows, split, 1)
            .map(|set| OddColumns {
                set,
                weights: [1; 2],
            })
            .collect();
        Chain {
            allowed: &self.allowed,
            splits: vec![split],
            columns: self.columns,
            even,
            odd,
        }
    }

    /// The sets of white columns of one parity that leave each colour only columns that it can use.
    fn possible_sets(
        &self,
        white_rows: u32,
        split: [QuarterRows; 2],
        parity: usize,
    ) -> impl Iterator<Item = Half> {
        let [white, black] = split.map(|rows| self.usable_columns(rows, parity));
        let all = self.columns[parity];
        self.sets(white_rows, parity)
            .filter(move |set| set & !white == 0 && (all ^ set) & !black == 0)
    }

    /// The columns of one parity in which a colour's rows have an allowed square.
    fn usable_columns(&self, rows: QuarterRows, parity: usize) -> Half {
        let rows = [rows.on_even_columns, rows.on_odd_columns][parity];
        let columns = bits(rows).fold(0, |all, row| all | self.allowed[row]);
        half(columns, parity)
    }

    /// The rows of both colours' quarters. The first colour is white, or black if `swapped`.
    fn quarter_rows(&self, first_colour: u32, swapped: bool) -> [QuarterRows; 2] {
        let on_even_columns = EVEN_LINES << u32::from(swapped);
        [
            QuarterRows::new(first_colour, on_even_columns),
            QuarterRows::new(self.rows ^ first_colour, !on_even_columns),
        ]
    }

    /// The sets of columns of one parity that have the right size for these white rows.
    fn sets(&self, white_rows: u32, parity: usize) -> impl Iterator<Item = Half> {
        self.column_sets[parity][half(white_rows, parity).count_ones() as usize]
            .iter()
            .copied()
    }
}
