//! Numbers the work of the star method, for a full board.
//!
//! A *pivot* is a set of white odd columns, and its size is its *class*. For each pivot that
//! [`symmetry`] leaves, a [`cover`] cuts the white even rows into stars, and another the black odd
//! rows. A [`Block`] is a pivot and one star of each colour.
//!
//! Making a cover takes milliseconds, so finding a job must not need one. Instead, each pivot owns a
//! range of numbers in proportion to its [`effort`], and its blocks are divided among those numbers in
//! a shuffled order.
//!
//! [`lines`] and [`star`] define the sets, [`tighten`] improves a cover, and [`mod@tilt`] gives the
//! coefficients of the balance.

mod cover;
mod effort;
mod lines;
mod star;
mod symmetry;
mod tighten;
mod tilt;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use self::cover::Family;
pub(crate) use self::lines::{BLACK, EVEN, Half, Lines, ODD, Split, WHITE, interleaved, reversed};
pub(crate) use self::star::{MAX_MEMBERS, Star};
pub(crate) use self::symmetry::Symmetry;
use self::symmetry::partner;
pub(crate) use self::tilt::tilt;
use super::shuffle::shuffle;

/// A number stands for this many pairs of a white and a black row set of average effort. That is
/// about two blocks, so that few numbers are left without one.
const ROW_PAIRS_PER_NUMBER: u64 = 400;

/// The numbering of one full board. [`Prefixes::job_numbers`] gives a job's range of numbers, and
/// [`Prefixes::by_pivot`] positions such a range into blocks.
#[derive(Debug)]
pub(crate) struct Prefixes {
    pub(crate) lines: Lines,
    pub(crate) symmetry: Symmetry,
    classes: Vec<Class>,
    /// By class, then in the symmetry's order.
    pivots: Vec<Pivot>,
}

/// The pivots of one size.
#[derive(Debug)]
struct Class {
    size: usize,
    numbers: Range<u64>,
    /// For odd n, all pivots of a class share their covers.
    covers: [OnceLock<Arc<[Star]>>; 2],
}

#[derive(Debug)]
struct Pivot {
    set: Half,
    /// An index into `Prefixes::classes`.
    class: usize,
    numbers: Range<u64>,
}

/// The blocks of one pivot that a range of numbers holds.
#[derive(Clone, Debug)]
pub(crate) struct PivotBlocks {
    /// The pivot and, for even n, its partner if that differs. The partner has the same stars.
    pub(crate) pivots: Vec<Half>,
    pub(crate) covers: [Arc<[Star]>; 2],
    /// The index of the first black star that is paired with this pivot. Symmetry skips earlier ones.
    first_black: usize,
    /// Which blocks these are, as positions in the shuffled order of all the pivot's blocks.
    positions: Range<u64>,
}

/// Every split whose white even rows are a member of one star, whose black odd rows are a member of
/// the other, and whose white odd columns are one of the pivots. The even columns take every set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block<'a> {
    pub(crate) pivots: &'a [Half],
    /// By colour. A colour's number is also the parity of its star's rows.
    pub(crate) stars: [&'a Star; 2],
}

impl Prefixes {
    pub(crate) fn new(n: usize) -> Self {
        let lines = Lines { n };
        let width = lines.width(ODD);
        // For even n, a mirror turns the smaller classes into the larger.
        let least = if n % 2 == 1 { 0 } else { width.div_ceil(2) };
        let classes: Vec<Class> = (least..=width)
            .filter(|&size| lines.has_room(size))
            .map(|size| Class {
                size,
                numbers: 0..0,
                covers: Default::default(),
            })
            .collect();

        let symmetry = if n % 2 == 1 {
            Symmetry::of_odd_board(
                lines,
                classes
                    .iter()
                    .map(|class| &class.shared_cover(lines, BLACK)[..]),
            )
        } else {
            Symmetry::of_even_board(lines)
        };
        let mut prefixes = Self {
            lines,
            symmetry,
            classes,
            pivots: vec![],
        };
        for class in 0..prefixes.classes.len() {
            prefixes.number_class(class);
        }
        prefixes
    }

    /// Gives each pivot of a class its range of numbers.
    fn number_class(&mut self, class: usize) {
        let first = self.len();
        let pivots = if self.lines.n % 2 == 1 {
            self.odd_efforts(class)
        } else {
            self.even_efforts(class)
        };
        for (set, effort) in pivots {
            let start = self.len();
            let len = effort.div_ceil(effort::AVERAGE * ROW_PAIRS_PER_NUMBER);
            self.pivots.push(Pivot {
                set,
                class,
                numbers: start..start + len,
            });
        }
        self.classes[class].numbers = first..self.len();
    }

    /// For odd n: the pivots of a class, each with the effort of all its blocks.
    fn odd_efforts(&self, class: usize) -> Vec<(Half, u64)> {
        let lines = self.lines;
        let class = &self.classes[class];
        let white_sets = lines.sets(EVEN, class.size + 1).count();
        let mut pivots = vec![];
        let mut black_sets = 0;
        for star in class.shared_cover(lines, BLACK).iter().rev() {
            black_sets += star.members.len();
            for pivot in star.members.iter().map(|&member| lines.all(ODD) ^ member) {
                let row_pairs = (white_sets * black_sets) as u64;
                pivots.push((pivot, row_pairs * effort::of_block(lines, pivot, [1, 1])));
            }
        }

        pivots.reverse();
        pivots
    }

    /// For even n: the pivots of a class, each with the effort of all its blocks and its partner's.
    fn even_efforts(&self, class: usize) -> Vec<(Half, u64)> {
        let lines = self.lines;
        let size = self.classes[class].size;
        let mut sets: Vec<Half> = lines
            .sets(ODD, size)
            .filter(|&set| self.symmetry.compare(ODD, set, set).is_eq())
            .collect();
        sets.sort_by_key(|&set| self.symmetry.place(set));
        // In the middle class, the complement of a later set is a row set of the class too.
        let copies = if 2 * size == lines.width(ODD) { 2 } else { 1 };

        let mut pivots = vec![];
        for (earlier, &pivot) in sets.iter().enumerate() {
            let partner = partner(lines, pivot);
            if partner < pivot {
                continue;
            }
            let mut tables = [if partner == pivot { 1 } else { 2 }; 2];
            tables[self.shared_colour(pivot)] = 1;
            let row_sets = (copies * (sets.len() - earlier)) as u64;
            pivots.push((
                pivot,
                row_sets.pow(2) * effort::of_block(lines, pivot, tables),
            ));
        }
        pivots
    }

    /// The colour whose tables are the same for a pivot and its partner: it lacks the last odd column.
    pub(crate) fn shared_colour(&self, pivot: Half) -> usize {
        if pivot > self.lines.all(ODD) / 2 {
            BLACK
        } else {
            WHITE
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.pivots.last().map_or(0, |pivot| pivot.numbers.end)
    }

    /// The numbers of the `slot`-th of `slots` jobs, and which of the [`Self::balance_classes`] it is in.
    /// No job crosses from one class to the next, unless there are too few: then each has whole classes.
    pub(crate) fn job_numbers(&self, slot: u64, slots: u64) -> (Range<u64>, u32) {
        let classes = self.classes.len() as u64;
        if slots < classes || classes == 0 {
            let start = self.class_start(slot * classes / slots);
            let end = self.class_start((slot + 1) * classes / slots);
            return (start..end, slot as u32);
        }

        let class = (1..classes)
            .take_while(|&class| self.first_slot(class, slots) <= slot)
            .count() as u64;
        let class_start = self.class_start(class);
        let class_len = self.class_start(class + 1) - class_start;
        let first_slot = self.first_slot(class, slots);
        let class_slots = self.first_slot(class + 1, slots) - first_slot;

        let start = class_start + scale(class_len, slot - first_slot, class_slots);
        let end = class_start + scale(class_len, slot + 1 - first_slot, class_slots);
        (start..end, class as u32)
    }

    /// The first number of a class. Past the last class, this is the end of all numbers.
    fn class_start(&self, class: u64) -> u64 {
        self.classes
            .get(class as usize)
            .map_or(self.len(), |class| class.numbers.start)
    }

    /// The first slot of a class. Each class gets one slot, and a share of the others by its size.
    fn first_slot(&self, class: u64, slots: u64) -> u64 {
        let classes = self.classes.len() as u64;
        class
            + scale(
                slots - classes,
                self.class_start(class) - class,
                self.len() - classes,
            )
    }

    /// Into how many groups the jobs fall, each of whose balances add up to 0.
    pub(crate) fn balance_classes(&self, slots: u64) -> u32 {
        slots.min(self.classes.len().max(1) as u64) as u32
    }

    /// The queens on the more crowded colour, if that is the same for all these numbers.
    pub(crate) fn crowded_colour_queens(&self, numbers: Range<u64>) -> Option<usize> {
        let class = self.classes.iter().find(|class| {
            class.numbers.start <= numbers.start && numbers.end <= class.numbers.end
        })?;
        let white: usize = self.lines.queens(class.size, WHITE).iter().sum();
        Some(white.max(self.lines.n - white))
    }

    /// The blocks that a range of numbers holds, pivot by pivot.
    pub(crate) fn by_pivot(&self, numbers: Range<u64>) -> impl Iterator<Item = PivotBlocks> {
        self.by_pivot_reusing(numbers, None)
    }

    /// As [`Self::by_pivot`], but reuses the covers in `known` if its pivot is in the range.
    pub(crate) fn by_pivot_reusing(
        &self,
        numbers: Range<u64>,
        mut known: Option<PivotBlocks>,
    ) -> impl Iterator<Item = PivotBlocks> {
        let first = self
            .pivots
            .partition_point(|pivot| pivot.numbers.end <= numbers.start);
        let pivots = self.pivots[first..]
            .iter()
            .take_while(move |pivot| pivot.numbers.start < numbers.end);
        pivots.map(move |pivot| {
            let known = known.take_if(|known| known.pivots[0] == pivot.set);
            let mut of_pivot = known.unwrap_or_else(|| self.all_blocks(pivot));
            let blocks = of_pivot.block_count();
            of_pivot.positions =
                pivot.position_of(numbers.start, blocks)..pivot.position_of(numbers.end, blocks);
            of_pivot
        })
    }

    /// Where the numbers of the pivot that owns `number` end.
    pub(crate) fn end_of_pivot(&self, number: u64) -> u64 {
        let pivot = self
            .pivots
            .partition_point(|pivot| pivot.numbers.end <= number);
        self.pivots
            .get(pivot)
            .map_or(number, |pivot| pivot.numbers.end)
    }

    /// Every block of a pivot. For even n this makes the pivot's covers.
    fn all_blocks(&self, pivot: &Pivot) -> PivotBlocks {
        let lines = self.lines;
        let class = &self.classes[pivot.class];
        let mut pivots = vec![pivot.set];

        let (covers, first_black) = if lines.n % 2 == 1 {
            let covers = [WHITE, BLACK].map(|colour| Arc::clone(class.shared_cover(lines, colour)));
            (covers, self.symmetry.place(pivot.set))
        } else {
            let partner = partner(lines, pivot.set);
            if partner != pivot.set {
                pivots.push(partner);
            }
            let covers = [WHITE, BLACK].map(|colour| self.even_cover(pivot, colour));
            (covers, 0)
        };

        let mut all = PivotBlocks {
            pivots,
            covers,
            first_black,
            positions: 0..0,
        };
        all.positions.end = all.block_count();
        all
    }

    /// For even n: a cover of the row sets of one colour that symmetry leaves to this pivot.
    fn even_cover(&self, pivot: &Pivot, colour: usize) -> Arc<[Star]> {
        let mut family = self.classes[pivot.class].family(self.lines, colour);
        family
            .sets
            .retain(|&rows| self.symmetry.compare(colour, rows, pivot.set).is_ge());
        Arc::from(family.cover(|set| set))
    }
}

impl Pivot {
    /// Where the blocks of `number` start among this pivot's `blocks`. A number outside the pivot's
    /// range is clamped to it.
    fn position_of(&self, number: u64, blocks: u64) -> u64 {
        let Range { start, end } = self.numbers;
        scale(blocks, number.clamp(start, end) - start, end - start)
    }
}

impl Class {
    fn family(&self, lines: Lines, colour: usize) -> Family {
        let queens = lines.queens(self.size, colour);
        let sets = lines.sets(colour, queens[colour]).collect();
        Family {
            lines,
            parity: colour,
            queens: queens[EVEN] + queens[ODD],
            sets,
        }
    }

    /// For odd n: the cover that all pivots of this class use. It is made on first use.
    fn shared_cover(&self, lines: Lines, colour: usize) -> &Arc<[Star]> {
        self.covers[colour].get_or_init(|| {
            let family = self.family(lines, colour);
            // Of a set of black odd rows and its top-bottom mirror image, one counts for both.
            let stars = if colour == BLACK {
                family.cover(|set| reversed(set, lines.width(ODD)))
            } else {
                family.cover(|set| set)
            };
            // Later black stars are paired with more pivots, so the best go last.
            stars.into_iter().rev().collect()
        })
    }
}

impl PivotBlocks {
    pub(crate) fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.star_indices().map(|[white, black]| Block {
            pivots: &self.pivots,
            stars: [&self.covers[WHITE][white], &self.covers[BLACK][black]],
        })
    }

    /// For each block, where its two stars are in the covers.
    pub(crate) fn star_indices(&self) -> impl Iterator<Item = [usize; 2]> {
        let blacks = self.covers[BLACK].len() - self.first_black;
        self.positions.clone().map(move |position| {
            let index = shuffle(position, self.block_count()) as usize;
            [index / blacks, self.first_black + index % blacks]
        })
    }

    /// How many blocks the pivot has, in all jobs together.
    fn block_count(&self) -> u64 {
        (self.covers[WHITE].len() * (self.covers[BLACK].len() - self.first_black)) as u64
    }
}

/// `value * numerator / denominator`, rounded down. It is 0 where both are 0.
fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(value) * u128::from(numerator) / u128::from(denominator.max(1))) as u64
}

#[cfg(test)]
mod tests;
