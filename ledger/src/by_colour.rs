//! A breakdown of a total that is the same for every method and plan. If two programs get different
//! totals, it shows in which part they differ.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::Count;

/// The solutions by the number of queens on the more crowded colour of the chessboard.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ByColour(BTreeMap<usize, Count>);

impl ByColour {
    pub(crate) fn add(&mut self, queens: usize, solutions: u128) {
        if solutions > 0 {
            let sum = self.0.entry(queens).or_default();
            sum.0 = sum.0.saturating_add(solutions);
        }
    }

    /// Each number of queens that has solutions, in ascending order, with its number of solutions.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Count)> {
        self.0
            .iter()
            .map(|(&queens, &solutions)| (queens, solutions))
    }
}
