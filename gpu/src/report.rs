//! The few words that the host reads after each step.

use nqueens_search::MAX_N;

/// The kernels' `REPORT_` macros give the same order. It is all zeros when a step starts.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Report {
    /// Lowest word first.
    count: [u32; 3],
    /// Lowest word first.
    balance: [u32; 2],
    /// The placements in the longest list of the last level.
    pub(crate) longest: u32,
    /// For each level of lists, which adds one queen: the placements that it needs room for.
    used: [u32; MAX_N],
}

impl Report {
    pub(crate) fn count(&self) -> u128 {
        self.count
            .iter()
            .rev()
            .fold(0, |high, &word| high << 32 | u128::from(word))
    }

    pub(crate) fn balance(&self) -> u64 {
        u64::from(self.balance[1]) << 32 | u64::from(self.balance[0])
    }

    /// The room that the largest level needs. If that is more than it had, the step changed no table.
    pub(crate) fn room_needed(&self) -> u32 {
        self.used.into_iter().fold(0, u32::max)
    }
}
