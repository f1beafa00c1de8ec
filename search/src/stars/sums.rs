//! What the star method adds up.

use std::ops::AddAssign;

/// Solutions, and a share of the balance modulo 2^64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sums {
    pub(super) count: u128,
    pub(super) balance: u64,
}

impl Sums {
    /// The one place that applies a weight, so that the balance sees a wrong one.
    pub(super) fn add_weighted(&mut self, weight: u8, unweighted: Self) {
        self.count += u128::from(weight) * unweighted.count;
        self.balance = self
            .balance
            .wrapping_add(unweighted.balance.wrapping_mul(weight.into()));
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.add_weighted(1, other);
    }
}
