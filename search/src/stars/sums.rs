//! What the star method adds up.

use std::ops::AddAssign;

/// Solutions, and a share of the balance modulo 2^64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sums {
    pub(super) count: u128,
    pub(super) balance: u64,
}

impl Sums {
    /// Adds `unweighted` times `weight`. Every weight is applied here, to the count and the balance
    /// alike, so that a wrong weight shows in the balance.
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
