//! Cuts a family of row sets into stars that are cheap to count.
//!
//! A star costs nearly as much with one member as with sixteen, and more the further out its stem
//! lies. So the best stars are full, and have their outer rows in the tails.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::effort;
use super::lines::{Half, Lines};
use super::star::{MAX_MEMBERS, Star};
use super::tighten::tighten;
use crate::board::bits;

/// The cost of listing, for each placement of the stem without its last row. The unit is the cost of
/// adding eight members' tails to one placement of the whole stem.
const LISTING_COST: u64 = 8;
/// The fixed cost of a star, in the unit of [`LISTING_COST`]. It is large, to favour few stars over
/// central stems: such covers were measured to be the quickest.
const STAR_COST: u64 = 100;
/// The most tails that a stem can have: the number of pairs among 16 rows.
const MOST_TAILS: usize = 120;

/// The row sets to cover with stars. All have one size and one parity.
pub(super) struct Family {
    pub(super) lines: Lines,
    pub(super) parity: usize,
    /// The queens of the colour whose rows these are.
    pub(super) queens: usize,
    pub(super) sets: Vec<Half>,
}

impl Family {
    /// Stars that hold exactly one of each set and its image under `mirror`, best value first.
    ///
    /// This is the greedy rule for a weighted set cover: take the star whose members are worth the
    /// most for its cost. A set is worth what its cheapest stem costs, or else the expensive sets would be
    /// left to the last stars, which are nearly empty.
    pub(super) fn cover(&self, mirror: impl Fn(Half) -> Half) -> Vec<Star> {
        let size = self.sets.first().map_or(0, |set| set.count_ones() as usize);
        if size < 2 {
            let members: Vec<Half> = self
                .sets
                .iter()
                .copied()
                .filter(|&set| set <= mirror(set))
                .collect();
            return vec![Star { stem: 0, members }];
        }

        // The worth of each set, which becomes 0 once the set is covered.
        let mut worth = vec![0; self.lines.all(self.parity) as usize + 1];
        for &set in &self.sets {
            let cheapest_stem = self.without_outermost(self.without_outermost(set));
            worth[set as usize] = self.costs(cheapest_stem)[1];
        }

        // Lazy greedy: values only fall, so a stem whose recomputed value still tops the heap is the best.
        let mut stems: BinaryHeap<(u64, Half, [u64; 2])> = self
            .lines
            .sets(self.parity, size - 2)
            .map(|stem| (u64::MAX, stem, self.costs(stem)))
            .collect();
        let mut stars = vec![];
        let mut members = vec![];
        while let Some((_, stem, costs)) = stems.pop() {
            let value = self.best_members(stem, costs, &worth, &mirror, &mut members);
            if members.is_empty() {
                continue;
            }
            if stems.peek().is_none_or(|&(next, ..)| next <= value) {
                for &member in &members {
                    worth[member as usize] = 0;
                    worth[mirror(member) as usize] = 0;
                }
                stars.push(Star {
                    stem,
                    members: members.clone(),
                });
            }
            stems.push((value, stem, costs));
        }
        tighten(stars, self.lines.all(self.parity))
    }

    /// Fills `members` with the best star on this stem, and returns its value: its worth for its cost.
    fn best_members(
        &self,
        stem: Half,
        costs: [u64; 2],
        worth: &[u64],
        mirror: impl Fn(Half) -> Half,
        members: &mut Vec<Half>,
    ) -> u64 {
        // Every candidate is written and only some are counted, since a branch on that would be mispredicted.
        let mut candidates = [0; MOST_TAILS];
        let mut len = 0;
        let others = self.lines.all(self.parity) ^ stem;
        for high in bits(others) {
            for low in bits(others & ((1 << high) - 1)) {
                let set = stem | 1 << high | 1 << low;
                // Of two mirror images on this stem, only the lower may be a member.
                let image = mirror(set);
                let image_comes_first = image < set && image & stem == stem;
                candidates[len] = set;
                len += usize::from((worth[set as usize] > 0) & !image_comes_first);
            }
        }

        members.clear();
        members.extend(&candidates[..len]);
        members.sort_unstable_by_key(|&set| (Reverse(worth[set as usize]), set));

        let half_star = (
            value_of(members, MAX_MEMBERS / 2, worth, costs[0]),
            MAX_MEMBERS / 2,
        );
        let full_star = (value_of(members, MAX_MEMBERS, worth, costs[1]), MAX_MEMBERS);
        let (value, most) = half_star.max(full_star);
        members.truncate(most);
        value
    }

    /// The cost of a star of up to eight members, and of a larger one: first to list the placements
    /// of the stem, then to add the tails to each.
    fn costs(&self, stem: Half) -> [u64; 2] {
        let listing = self.placements(self.without_outermost(stem));
        let tails = self.placements(stem);
        let before_tails = STAR_COST * self.placements(0) + LISTING_COST * listing;
        [before_tails + tails, before_tails + 2 * tails]
    }

    /// A number in proportion to the placements of these rows.
    fn placements(&self, rows: Half) -> u64 {
        let spread = self.lines.spread(self.parity, rows);
        effort::placements(self.lines, self.queens, spread)
    }

    fn without_outermost(&self, set: Half) -> Half {
        let outermost = bits(set)
            .map(|i| 1 << i)
            .max_by_key(|&row| self.lines.spread(self.parity, row));
        set ^ outermost.unwrap_or(0)
    }
}

/// The worth of the first `most` members divided by `cost`, with 16 fractional bits.
fn value_of(members: &[Half], most: usize, worth: &[u64], cost: u64) -> u64 {
    let total: u64 = members
        .iter()
        .take(most)
        .map(|&set| worth[set as usize])
        .sum();
    (total << 16) / cost
}
