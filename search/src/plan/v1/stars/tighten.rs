//! Improves a cover by moving members into lanes that other stars leave empty.
//!
//! A star's cost rises in steps of eight members. No move here takes a star over a step, so the cost
//! never rises, and it falls whenever a star drops to eight members or to none.

use super::lines::{Half, pairs};
use super::star::{MAX_MEMBERS, Star};

const STEP: usize = MAX_MEMBERS / 2;

/// A member's move between two stars, which are given by index.
#[derive(Clone, Copy)]
struct Move {
    member: Half,
    from: usize,
    to: usize,
}

struct Cover {
    stars: Vec<Star>,
    /// By stem: the index of a star that has it.
    by_stem: Vec<Option<u16>>,
}

/// Empties or shrinks the stars that it can, worst first. `stars` come best first, and keep their
/// order. `all` is the set of every row.
pub(super) fn tighten(stars: Vec<Star>, all: Half) -> Vec<Star> {
    let mut by_stem = vec![None; all as usize + 1];
    for (index, star) in stars.iter().enumerate() {
        by_stem[star.stem as usize] = Some(index as u16);
    }

    let mut cover = Cover { stars, by_stem };
    for star in (0..cover.stars.len()).rev() {
        cover.shrink(star);
    }

    cover.stars.retain(|star| !star.members.is_empty());
    for star in &mut cover.stars {
        star.members.sort_unstable();
    }
    cover.stars
}

impl Cover {
    /// Moves members out of a star, and keeps only the moves that bring it down by whole steps.
    fn shrink(&mut self, star: usize) {
        let mut moves = vec![];
        for member in self.stars[star].members.clone() {
            let Some(path) = self.find_moves(member, star) else {
                continue;
            };
            for &Move { member, from, to } in &path {
                self.move_member(member, from, to);
            }
            moves.extend(path);
            if self.stars[star].members.len().is_multiple_of(STEP) {
                moves.clear();
            }
        }

        // Undo the moves that saved nothing: the lanes that they took may serve another star.
        for Move { member, from, to } in moves.into_iter().rev() {
            self.move_member(member, to, from);
        }
    }

    /// The moves that take a member out of its star: straight to an empty lane, or to the lane of
    /// another member that first moves to an empty lane.
    fn find_moves(&self, member: Half, star: usize) -> Option<Vec<Move>> {
        if let Some(to) = self.star_with_empty_lane(member, star) {
            return Some(vec![Move {
                member,
                from: star,
                to,
            }]);
        }

        for via in self.stars_that_fit(member, star) {
            for &displaced in &self.stars[via].members {
                if let Some(to) = self.star_with_empty_lane(displaced, star) {
                    return Some(vec![
                        Move {
                            member: displaced,
                            from: via,
                            to,
                        },
                        Move {
                            member,
                            from: star,
                            to: via,
                        },
                    ]);
                }
            }
        }
        None
    }

    /// The stars, other than `except`, whose stem is `member` without two rows.
    fn stars_that_fit(&self, member: Half, except: usize) -> impl Iterator<Item = usize> {
        pairs(member)
            .filter_map(move |tail| self.by_stem[(member ^ tail) as usize])
            .map(usize::from)
            .filter(move |&star| star != except)
    }

    /// The first star, other than `except`, that can take `member` at no extra cost.
    fn star_with_empty_lane(&self, member: Half, except: usize) -> Option<usize> {
        self.stars_that_fit(member, except)
            .find(|&star| !self.stars[star].members.len().is_multiple_of(STEP))
    }

    fn move_member(&mut self, member: Half, from: usize, to: usize) {
        self.stars[from].members.retain(|&other| other != member);
        self.stars[to].members.push(member);
    }
}
