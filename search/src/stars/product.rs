//! Multiplies the two colours' tables, and computes the balance in the same pass.
//!
//! One colour's tables are *kept*, and each table of the other colour is multiplied as soon as it
//! is filled. That table belongs to one member of the kept colour's star, and its lanes are the
//! members of its own star. The kept tables are transposed to match.

use std::array;
use std::cmp::Ordering;

use super::simd::{LANES, Lanes};
use super::subsets::SUBSETS;
use super::sums::Sums;
use crate::plan::v1::stars::{EVEN, Half, ODD, Prefixes, Split, Star, WHITE, reversed, tilt};

/// A set of even columns, shared out between the colours. Each pair has the kept colour first.
#[derive(Clone, Copy)]
struct Columns {
    /// The kept colour's even columns.
    set: Half,
    /// The row of each colour's table that belongs to its even columns.
    ranks: [u16; 2],
    tilts: [i32; 2],
}

/// The part of the multiplication that depends on the pivot alone. Make one for each pivot, then call
/// [`Product::multiply`] for each table of the colour that is not kept.
pub(super) struct Product<'a> {
    prefixes: &'a Prefixes,
    kept_colour: usize,
    pivot: Half,
    /// The sets that come after the pivot in the symmetry's order. All have one weight, unless the rows tie.
    later: Vec<Columns>,
    /// The sets that tie with the pivot.
    tied: Vec<Columns>,
}

/// The rows of one split: a member of the kept colour's star with a member of the other star.
#[derive(Clone, Copy)]
struct Rows {
    /// The kept colour's even rows and odd rows.
    set: [Half; 2],
    /// The tilt of the kept colour's rows, and of the other colour's.
    tilts: [i32; 2],
    /// Whether a half ties with the pivot, so that each set of columns has its own weight.
    tied: bool,
}

impl<'a> Product<'a> {
    /// The product for one pivot. If `mirrored`, the kept tables were filled for the pivot's partner.
    pub(super) fn new(
        prefixes: &'a Prefixes,
        kept_colour: usize,
        pivot: Half,
        mirrored: bool,
    ) -> Self {
        let lines = prefixes.lines;
        let mut product = Self {
            prefixes,
            kept_colour,
            pivot,
            later: vec![],
            tied: vec![],
        };
        let odd = product.odd_columns();
        let size =
            odd[0].count_ones() as usize + if kept_colour == WHITE { lines.n % 2 } else { 0 };
        for &set in SUBSETS.of(lines.width(EVEN), size) {
            let even = [set.into(), lines.all(EVEN) ^ Half::from(set)];
            let kept = if mirrored {
                reversed(even[0], lines.width(EVEN))
            } else {
                even[0]
            };
            let ranks = [kept, even[1]].map(|set| SUBSETS.rank(set as u16) as u16);
            let columns = Columns {
                set: even[0],
                ranks,
                tilts: [0, 1].map(|i| tilt(lines, [even[i], odd[i]])),
            };
            match prefixes.symmetry.compare(EVEN, even[0], pivot) {
                Ordering::Less => {}
                Ordering::Equal => product.tied.push(columns),
                Ordering::Greater => product.later.push(columns),
            }
        }
        product
    }

    /// The odd columns of the kept colour, and those of the other.
    pub(super) fn odd_columns(&self) -> [Half; 2] {
        swapped_for_black(
            [self.pivot, self.prefixes.lines.all(ODD) ^ self.pivot],
            self.kept_colour,
        )
    }

    /// The sums for one member of the kept colour's star and all members of `other_star`. Cells must
    /// be below 2^31, and the products of a lane must add up to less than 2^64.
    #[inline(always)]
    pub(super) fn multiply(
        &self,
        member: Half,
        other_star: &Star,
        [kept, other]: [&[Lanes]; 2],
    ) -> Sums {
        let rows: Vec<Rows> = other_star
            .members
            .iter()
            .map(|&other| self.rows(member, other))
            .collect();
        let mut row_tilts = [[0i32; LANES]; 2];
        for (lane, rows) in rows.iter().enumerate() {
            [row_tilts[0][lane], row_tilts[1][lane]] = rows.tilts;
        }

        // One cell's unweighted terms of the count and of the balance.
        let terms = |columns: &Columns, lane: usize| {
            let cells = [
                &kept[usize::from(columns.ranks[0])],
                &other[usize::from(columns.ranks[1])],
            ];
            let [x, y] = cells.map(|cells| cells.0[lane]);
            let tilted = |cell: u32, colour: usize| {
                i64::from(cell as i32) * i64::from(row_tilts[colour][lane] + columns.tilts[colour])
            };
            (
                u64::from(x) * u64::from(y),
                tilted(x, 0).wrapping_add(tilted(y, 1)) as u64,
            )
        };

        // The `later` sets share a weight, so add them up first and weight each lane's sum once.
        let mut counts = [0u64; LANES];
        let mut balances = [0u64; LANES];
        for columns in &self.later {
            for lane in 0..LANES {
                let (count, balance) = terms(columns, lane);
                counts[lane] += count;
                balances[lane] = balances[lane].wrapping_add(balance);
            }
        }

        let mut sums = Sums::default();
        for (lane, rows) in rows.iter().enumerate() {
            let one_by_one = if rows.tied { &self.later[..] } else { &[] };
            for columns in self.tied.iter().chain(one_by_one) {
                let (count, balance) = terms(columns, lane);
                sums.add_weighted(
                    self.weight(rows, columns),
                    Sums {
                        count: count.into(),
                        balance,
                    },
                );
            }
            if let Some(columns) = self.later.first().filter(|_| !rows.tied) {
                let unweighted = Sums {
                    count: counts[lane].into(),
                    balance: balances[lane],
                };
                sums.add_weighted(self.weight(rows, columns), unweighted);
            }
        }
        sums
    }

    fn rows(&self, member: Half, other_member: Half) -> Rows {
        let lines = self.prefixes.lines;
        let parity = self.kept_colour;
        let set = swapped_for_black(
            [member, lines.all(1 - parity) ^ other_member],
            self.kept_colour,
        );
        let others = [EVEN, ODD].map(|parity| lines.all(parity) ^ set[parity]);

        Rows {
            set,
            tilts: [tilt(lines, set), tilt(lines, others)],
            tied: self.ties_with_pivot(EVEN, set[EVEN]) || self.ties_with_pivot(ODD, set[ODD]),
        }
    }

    #[inline(always)]
    fn ties_with_pivot(&self, parity: usize, half: Half) -> bool {
        self.prefixes
            .symmetry
            .compare(parity, half, self.pivot)
            .is_eq()
    }

    fn weight(&self, rows: &Rows, columns: &Columns) -> u8 {
        let kept = Split {
            rows: rows.set,
            columns: [columns.set, self.odd_columns()[0]],
        };
        let white = if self.kept_colour == WHITE {
            kept
        } else {
            self.prefixes.lines.complement(kept)
        };
        self.prefixes.symmetry.weight(white)
    }
}

fn swapped_for_black([first, second]: [Half; 2], colour: usize) -> [Half; 2] {
    if colour == WHITE {
        [first, second]
    } else {
        [second, first]
    }
}

/// Swaps tables with lanes: lane `i` of table `j` goes to lane `j` of table `i`, in each of `height`
/// rows. Lanes past the number of tables become 0.
#[inline(always)]
pub(super) fn transpose(tables: &mut [Lanes], height: usize, [from, to]: [usize; 2]) {
    for rank in 0..height {
        let mut square = [Lanes::default(); LANES];
        for (table, row) in square[..from].iter_mut().enumerate() {
            *row = tables[table * height + rank];
        }
        for (table, lane) in (0..to).zip(0..LANES) {
            tables[table * height + rank] = Lanes(array::from_fn(|source| square[source].0[lane]));
        }
    }
}
