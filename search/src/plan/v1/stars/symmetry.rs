//! Which splits are counted, and with what weight.
//!
//! The board's eight symmetries carry a split to its *images*, which have equally many solutions.
//! Over the distinct images of any split, the weights add up to their number.
//!
//! **Even n.** A mirror swaps the even lines with the odd ones, and white with black. So each of a
//! split's four halves, and the complement of each, is the pivot of one image. The image whose
//! halves come first in a fixed order counts for all.
//!
//! **Odd n.** The left-right mirror reverses the pivot, and the top-bottom mirror the odd rows: of
//! each such pair of sets, one counts for both. Transposing swaps the pivot with the white odd rows.
//! Both are placed in order by the black star that holds their complement, and a split counts twice
//! if the pivot comes first, once on a tie, and otherwise not at all.

use std::cmp::{Ordering, Reverse};

use super::lines::{Half, Lines, ODD, Split, reversed};
use super::star::Star;
use crate::board::bits;

/// The fixed order of the sets of odd lines, from which each split's [weight](Symmetry::weight) follows.
#[derive(Debug)]
pub(crate) struct Symmetry {
    lines: Lines,
    /// By set of odd lines: its place in the order.
    places: Vec<u16>,
}

impl Symmetry {
    /// Larger sets come first, so that white has at least half of the queens. Then come the sets
    /// without the last line, whose white tables serve two pivots, and then the most spread out.
    pub(super) fn of_even_board(lines: Lines) -> Self {
        let width = lines.width(ODD);
        let mut sets: Vec<Half> = (0..=lines.all(ODD)).collect();
        sets.sort_by_cached_key(|&set| {
            // The spread is measured from the middle of the first n - 1 lines, so that a set and its
            // partner are neighbours.
            let spread: usize = bits(set).map(|i| (2 * i + 2).abs_diff(width).pow(2)).sum();
            (
                set.count_zeros(),
                set >> (width - 1),
                Reverse(spread),
                set.min(partner(lines, set)),
                set,
            )
        });
        let mut places = vec![0; sets.len()];
        for (place, &set) in sets.iter().enumerate() {
            places[set as usize] = place as u16;
        }
        Self { lines, places }
    }

    /// The order for odd n, given the black cover of each class. A pivot's place is the index of the star
    /// that holds its complement, or that complement's mirror image.
    pub(super) fn of_odd_board<'a>(lines: Lines, covers: impl Iterator<Item = &'a [Star]>) -> Self {
        let mut places = vec![0; lines.all(ODD) as usize + 1];
        for (place, star) in covers.flat_map(|stars| stars.iter().enumerate()) {
            for &member in &star.members {
                for set in [member, reversed(member, lines.width(ODD))] {
                    places[(lines.all(ODD) ^ set) as usize] = place as u16;
                }
            }
        }
        Self { lines, places }
    }

    /// The place of a set of odd lines in the order.
    pub(crate) fn place(&self, set: Half) -> usize {
        self.places[set as usize].into()
    }

    /// Compares a half of a split with the split's pivot. `Less` makes the weight 0. The weight is the
    /// same for all sets of even columns that are `Greater`, unless a half of the rows is `Equal`.
    pub(crate) fn compare(&self, parity: usize, half: Half, pivot: Half) -> Ordering {
        if self.lines.n % 2 == 1 {
            return Ordering::Greater;
        }
        let [own, complement] = self.places_of(parity, half);
        own.min(complement).cmp(&self.places[pivot as usize])
    }

    /// How often the solutions of a split count, given its white lines: 0, 1, 2, 4 or 8. For odd n,
    /// a block must hold the split.
    pub(crate) fn weight(&self, white: Split) -> u8 {
        let Split {
            rows: [even_rows, odd_rows],
            columns: [even_columns, pivot],
        } = white;
        if self.lines.n % 2 == 1 {
            let transposes = match self.place(pivot).cmp(&self.place(odd_rows)) {
                Ordering::Less => 2,
                Ordering::Equal => 1,
                Ordering::Greater => 0,
            };
            return self.mirror_images(pivot) * self.mirror_images(odd_rows) * transposes;
        }

        let [a, not_a] = self.places_of(1, pivot);
        let [b, not_b] = self.places_of(0, even_columns);
        let [c, not_c] = self.places_of(1, odd_rows);
        let [d, not_d] = self.places_of(0, even_rows);
        // The split, its half turn, its transpose, and both; then the same of its mirror image.
        let images = [
            image_keys([a, b, c, d]),
            image_keys([not_a, not_b, not_d, not_c]),
        ];
        let own = images[0][0];
        let images = images.as_flattened();

        let equal = images.iter().filter(|&&image| image == own).count() as u8;
        if images.iter().any(|&image| image < own) {
            0
        } else {
            8 / equal
        }
    }

    /// For odd n: 1 if a set of odd lines is its own mirror image, and otherwise 2.
    fn mirror_images(&self, set: Half) -> u8 {
        if reversed(set, self.lines.width(ODD)) == set {
            1
        } else {
            2
        }
    }

    /// The places of a half and of its complement. Even lines are first mirrored onto the odd ones.
    fn places_of(&self, parity: usize, half: Half) -> [u16; 2] {
        let odd = if parity == ODD {
            half
        } else {
            reversed(half, self.lines.width(ODD))
        };
        [
            self.places[odd as usize],
            self.places[(self.lines.all(ODD) ^ odd) as usize],
        ]
    }
}

/// The sort keys of a split, its half turn, its transpose, and both, given the places of its four halves.
fn image_keys([a, b, c, d]: [u16; 4]) -> [u64; 4] {
    [
        sort_key([a, b, c, d]),
        sort_key([b, a, d, c]),
        sort_key([c, d, a, b]),
        sort_key([d, c, b, a]),
    ]
}

/// Packs four places into a number that sorts as the array does.
fn sort_key(places: [u16; 4]) -> u64 {
    places
        .into_iter()
        .fold(0, |key, place| key << 16 | u64::from(place))
}

/// For even n: a set of odd lines, mirrored within the first n - 1 lines. The last line stays.
///
/// One colour lacks the last column, so its counts are the same for a pivot and for its partner,
/// with the even columns mirrored too.
pub(super) fn partner(lines: Lines, set: Half) -> Half {
    let last = lines.width(ODD) - 1;
    set & 1 << last | reversed(set, last)
}
