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

/// What listing costs for each placement of the last level but one, where the tails of eight members
/// cost 1 for each of the last level.
const LISTING_COST: u64 = 8;
/// What any star costs, in the same unit. It is large, so few stars matter more than central stems:
/// by measurement such covers are the quickest.
const STAR_COST: u64 = 100;
/// The pairs of 16 rows.
const MOST_TAILS: usize = 120;

/// What is to be covered.
pub(super) struct Family {
    pub(super) lines: Lines,
    pub(super) parity: usize,
    /// The queens of the colour whose rows these are.
    pub(super) queens: usize,
    pub(super) sets: Vec<Half>,
}

impl Family {
    /// Stars that hold, of each set and its `twin`, exactly one. The best value comes first.
    ///
    /// This is the greedy rule for a weighted set cover: take the star whose members are worth the
    /// most for its cost. A set is worth what its cheapest stem costs, or else the dear sets would be
    /// left to the last stars, which are nearly empty.
    pub(super) fn cover(&self, twin: impl Fn(Half) -> Half) -> Vec<Star> {
        let size = self.sets.first().map_or(0, |set| set.count_ones() as usize);
        if size < 2 {
            let members: Vec<Half> = self
                .sets
                .iter()
                .copied()
                .filter(|&set| set <= twin(set))
                .collect();
            return vec![Star { stem: 0, members }];
        }
        // By set. It is 0 once the set is covered.
        let mut worth = vec![0; self.lines.all(self.parity) as usize + 1];
        for &set in &self.sets {
            worth[set as usize] =
                self.costs(self.without_outermost(self.without_outermost(set)))[1];
        }
        // A stem's value only falls, so one that is still the best when looked at again is the best.
        let mut stems: BinaryHeap<(u64, Half, [u64; 2])> = self
            .lines
            .sets(self.parity, size - 2)
            .map(|stem| (u64::MAX, stem, self.costs(stem)))
            .collect();
        let (mut stars, mut members) = (vec![], vec![]);
        while let Some((_, stem, costs)) = stems.pop() {
            let value = self.best_members(stem, costs, &worth, &twin, &mut members);
            if members.is_empty() {
                continue;
            }
            if stems.peek().is_none_or(|&(next, ..)| next <= value) {
                for &member in &members {
                    worth[member as usize] = 0;
                    worth[twin(member) as usize] = 0;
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

    /// Fills `members` with the best star on this stem, and gives its worth for its cost.
    fn best_members(
        &self,
        stem: Half,
        costs: [u64; 2],
        worth: &[u64],
        twin: impl Fn(Half) -> Half,
        members: &mut Vec<Half>,
    ) -> u64 {
        let twin_is_taken = |set: Half| twin(set) < set && twin(set) & stem == stem;
        // Every candidate is written and only some are counted, since a branch on that would be mispredicted.
        let mut candidates = [0; MOST_TAILS];
        let mut len = 0;
        let others = self.lines.all(self.parity) ^ stem;
        for high in bits(others) {
            for low in bits(others & ((1 << high) - 1)) {
                let set = stem | 1 << high | 1 << low;
                candidates[len] = set;
                len += usize::from((worth[set as usize] > 0) & !twin_is_taken(set));
            }
        }
        members.clear();
        members.extend(&candidates[..len]);
        members.sort_unstable_by_key(|&set| (Reverse(worth[set as usize]), set));
        let option = |(most, cost): (usize, u64)| {
            let worth: u64 = members
                .iter()
                .take(most)
                .map(|&set| worth[set as usize])
                .sum();
            ((worth << 16) / cost, most)
        };
        let (value, most) =
            option((MAX_MEMBERS / 2, costs[0])).max(option((MAX_MEMBERS, costs[1])));
        members.truncate(most);
        value
    }

    /// The cost of a star of up to eight members, and of a larger one: first to list the placements
    /// of the stem, then to add the tails to each.
    fn costs(&self, stem: Half) -> [u64; 2] {
        let placements = |rows| {
            effort::placements(
                self.lines,
                self.queens,
                self.lines.spread(self.parity, rows),
            )
        };
        let (listing, tails) = (placements(self.without_outermost(stem)), placements(stem));
        let before_tails = STAR_COST * placements(0) + LISTING_COST * listing;
        [before_tails + tails, before_tails + 2 * tails]
    }

    fn without_outermost(&self, set: Half) -> Half {
        let outermost = bits(set)
            .map(|i| 1 << i)
            .max_by_key(|&row| self.lines.spread(self.parity, row));
        set ^ outermost.unwrap_or(0)
    }
}
