//! Numbers the work of the star method, for a full board.
//!
//! A *pivot* is a set of white odd columns, and its size is its *class*. For each pivot that
//! [`symmetry`] leaves, a [`cover`] cuts the white even rows into stars, and another the black odd
//! rows. A [`Block`] is a pivot and one star of each colour.
//!
//! Covers take milliseconds, so they are not needed to find a job. Each pivot owns a range of
//! numbers in proportion to its [`effort`], and its blocks are dealt among those in a shuffled order.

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

#[derive(Debug)]
pub(crate) struct Prefixes {
    pub(crate) lines: Lines,
    pub(crate) symmetry: Symmetry,
    classes: Vec<Class>,
    /// By class, then in the symmetry's order.
    pivots: Vec<Pivot>,
}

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
    class: usize,
    numbers: Range<u64>,
}

/// The blocks of one pivot that a range of numbers holds.
#[derive(Clone, Debug)]
pub(crate) struct PivotBlocks {
    /// The pivot and, for even n, its partner if that differs. The partner has the same stars.
    pub(crate) pivots: Vec<Half>,
    pub(crate) covers: [Arc<[Star]>; 2],
    /// The black stars before this one are not met.
    first_black: usize,
    turns: Range<u64>,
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
        let class = |size| Class {
            size,
            numbers: 0..0,
            covers: Default::default(),
        };
        let classes: Vec<Class> = (least..=width)
            .filter(|&size| lines.has_room(size))
            .map(class)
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
        (0..prefixes.classes.len()).for_each(|class| prefixes.number_class(class));
        prefixes
    }

    fn number_class(&mut self, class: usize) {
        let first = self.len();
        let pivots = if self.lines.n % 2 == 1 {
            self.odd_efforts(class)
        } else {
            self.even_efforts(class)
        };
        for (set, effort) in pivots {
            let (start, len) = (
                self.len(),
                effort.div_ceil(effort::AVERAGE * ROW_PAIRS_PER_NUMBER),
            );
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
        let (lines, class) = (self.lines, &self.classes[class]);
        let white_sets = lines.sets(EVEN, class.size + 1).count();
        let mut pivots = vec![];
        let mut black_sets = 0;
        for star in class.shared_cover(lines, BLACK).iter().rev() {
            black_sets += star.members.len();
            for pivot in star.members.iter().map(|&member| lines.all(ODD) ^ member) {
                pivots.push((
                    pivot,
                    (white_sets * black_sets) as u64 * effort::of_block(lines, pivot, [1, 1]),
                ));
            }
        }
        pivots.reverse();
        pivots
    }

    /// The same for even n, where a pivot stands for its partner too.
    fn even_efforts(&self, class: usize) -> Vec<(Half, u64)> {
        let (lines, size) = (self.lines, self.classes[class].size);
        let mut sets: Vec<Half> = lines
            .sets(ODD, size)
            .filter(|&set| self.symmetry.compare(ODD, set, set).is_eq())
            .collect();
        sets.sort_by_key(|&set| self.symmetry.place(set));
        // In the middle class, the complement of a later set is a row set of the class too.
        let copies = if 2 * size == lines.width(ODD) { 2 } else { 1 };
        let effort = |(earlier, &pivot): (usize, &Half)| {
            let mut tables = [if partner(lines, pivot) == pivot { 1 } else { 2 }; 2];
            tables[self.shared_colour(pivot)] = 1;
            let row_sets = (copies * (sets.len() - earlier)) as u64;
            (
                pivot,
                row_sets.pow(2) * effort::of_block(lines, pivot, tables),
            )
        };
        sets.iter()
            .enumerate()
            .filter(|&(_, &set)| set <= partner(lines, set))
            .map(effort)
            .collect()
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
    pub(crate) fn cut(&self, slot: u64, slots: u64) -> (Range<u64>, u32) {
        let classes = self.classes.len() as u64;
        let start = |class: u64| {
            self.classes
                .get(class as usize)
                .map_or(self.len(), |class| class.numbers.start)
        };
        if slots < classes || classes == 0 {
            return (
                start(slot * classes / slots)..start((slot + 1) * classes / slots),
                slot as u32,
            );
        }
        // Each class has one slot, and a share of the others.
        let first_slot =
            |class: u64| class + scale(slots - classes, start(class) - class, self.len() - classes);
        let class = (1..classes)
            .take_while(|&class| first_slot(class) <= slot)
            .count() as u64;
        let (len, slots) = (
            start(class + 1) - start(class),
            first_slot(class + 1) - first_slot(class),
        );
        let edge = |slot: u64| start(class) + scale(len, slot - first_slot(class), slots);
        (edge(slot)..edge(slot + 1), class as u32)
    }

    /// Into how many groups the jobs fall, each of whose balances add up to 0.
    pub(crate) fn balance_classes(&self, slots: u64) -> u32 {
        slots.min(self.classes.len().max(1) as u64) as u32
    }

    /// The queens on the more crowded colour, if that is the same for all these numbers.
    pub(crate) fn crowded_colour_queens(&self, numbers: Range<u64>) -> Option<usize> {
        let holds = |class: &&Class| {
            class.numbers.start <= numbers.start && numbers.end <= class.numbers.end
        };
        let white: usize = self
            .lines
            .queens(self.classes.iter().find(holds)?.size, WHITE)
            .iter()
            .sum();
        Some(white.max(self.lines.n - white))
    }

    /// The blocks that a range of numbers holds, pivot by pivot.
    pub(crate) fn by_pivot(&self, numbers: Range<u64>) -> impl Iterator<Item = PivotBlocks> {
        self.by_pivot_reusing(numbers, None)
    }

    /// The same, without making the covers of `known`'s pivot again.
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
            let Range { start, end } = pivot.numbers;
            let edge = |number: u64| {
                scale(
                    of_pivot.pairs(),
                    number.clamp(start, end) - start,
                    end - start,
                )
            };
            of_pivot.turns = edge(numbers.start)..edge(numbers.end);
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

    fn all_blocks(&self, pivot: &Pivot) -> PivotBlocks {
        let (lines, class, mut pivots) = (self.lines, &self.classes[pivot.class], vec![pivot.set]);
        let (covers, first_black) = if lines.n % 2 == 1 {
            let cover = |colour| Arc::clone(class.shared_cover(lines, colour));
            ([WHITE, BLACK].map(cover), self.symmetry.place(pivot.set))
        } else {
            pivots.extend(Some(partner(lines, pivot.set)).filter(|&partner| partner != pivot.set));
            let cover = |colour| {
                let mut family = class.family(lines, colour);
                family
                    .sets
                    .retain(|&rows| self.symmetry.compare(colour, rows, pivot.set).is_ge());
                Arc::from(family.cover(|set| set))
            };
            ([WHITE, BLACK].map(cover), 0)
        };
        let mut all = PivotBlocks {
            pivots,
            covers,
            first_black,
            turns: 0..0,
        };
        all.turns.end = all.pairs();
        all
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

    fn shared_cover(&self, lines: Lines, colour: usize) -> &Arc<[Star]> {
        self.covers[colour].get_or_init(|| {
            let twin = |set| {
                if colour == BLACK {
                    reversed(set, lines.width(ODD))
                } else {
                    set
                }
            };
            // Later black stars meet more pivots, so the best go last.
            self.family(lines, colour)
                .cover(twin)
                .into_iter()
                .rev()
                .collect()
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
        self.turns.clone().map(move |turn| {
            let index = shuffle(turn, self.pairs()) as usize;
            [index / blacks, self.first_black + index % blacks]
        })
    }

    /// How many pairs of stars the pivot meets, in all jobs together.
    fn pairs(&self) -> u64 {
        (self.covers[WHITE].len() * (self.covers[BLACK].len() - self.first_black)) as u64
    }
}

/// `value * numerator / denominator`, rounded down. It is 0 where both are 0.
fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(value) * u128::from(numerator) / u128::from(denominator.max(1))) as u64
}

#[cfg(test)]
mod tests;
