//! Improves a cover by moving members into lanes that other stars leave empty.
//!
//! A star is paid for in steps of eight members. No move here takes a star over a step, so the cost
//! never rises, and it falls whenever a star drops to eight members or to none.

use super::lines::{Half, pairs};
use super::star::{MAX_MEMBERS, Star};

const STEP: usize = MAX_MEMBERS / 2;

struct Cover {
    stars: Vec<Star>,
    /// By stem: the index of a star that has it.
    by_stem: Vec<Option<u16>>,
}

/// Takes the stars best first, and keeps their order. `all` holds every row.
pub(super) fn tighten(stars: Vec<Star>, all: Half) -> Vec<Star> {
    let mut by_stem = vec![None; all as usize + 1];
    for (index, star) in stars.iter().enumerate() {
        by_stem[star.stem as usize] = Some(index as u16);
    }
    let mut cover = Cover { stars, by_stem };
    (0..cover.stars.len())
        .rev()
        .for_each(|star| cover.shrink(star));
    cover.stars.retain(|star| !star.members.is_empty());
    cover
        .stars
        .iter_mut()
        .for_each(|star| star.members.sort_unstable());
    cover.stars
}

impl Cover {
    /// Takes a star down as many whole steps as its members find other places for.
    fn shrink(&mut self, star: usize) {
        let mut moves = vec![];
        for member in self.stars[star].members.clone() {
            let Some(path) = self.way_out(member, star) else {
                continue;
            };
            path.iter()
                .for_each(|&(member, from, to)| self.shift(member, from, to));
            moves.extend(path);
            if self.stars[star].members.len().is_multiple_of(STEP) {
                moves.clear();
            }
        }
        // These moves saved nothing, and the lanes that they took may serve another star.
        moves
            .into_iter()
            .rev()
            .for_each(|(member, from, to)| self.shift(member, to, from));
    }

    /// The moves that take a member out of its star: to an empty lane, or to the lane of a member
    /// that can move to one. Each is a member, its star and its new star.
    fn way_out(&self, member: Half, star: usize) -> Option<Vec<(Half, usize, usize)>> {
        let others = |member: Half| {
            let stars =
                pairs(member).filter_map(move |tail| self.by_stem[(member ^ tail) as usize]);
            stars.map(usize::from).filter(move |&other| other != star)
        };
        let empty_lane =
            |member| others(member).find(|&to| !self.stars[to].members.len().is_multiple_of(STEP));
        if let Some(to) = empty_lane(member) {
            return Some(vec![(member, star, to)]);
        }
        others(member).find_map(|via| {
            let displace =
                |&other: &Half| Some(vec![(other, via, empty_lane(other)?), (member, star, via)]);
            self.stars[via].members.iter().find_map(displace)
        })
    }

    fn shift(&mut self, member: Half, from: usize, to: usize) {
        self.stars[from].members.retain(|&other| other != member);
        self.stars[to].members.push(member);
    }
}
