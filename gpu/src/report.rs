//! The few words that the host reads after each step.

use nqueens_search::MAX_N;

/// What the kernels of one step write for the host. It is all zeros when the step starts.
///
/// The layout must match the `REPORT_` macros in common.cl.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Report {
    /// The block's count, lowest word first.
    count: [u32; 3],
    /// The block's balance, lowest word first.
    balance: [u32; 2],
    /// The placements in the longest list of the last level.
    pub(crate) longest_list: u32,
    /// For each level of lists, which adds one queen: the placements that it needs room for.
    used: [u32; MAX_N],
}

impl Report {
    pub(crate) fn count(&self) -> u128 {
        let [low, middle, high] = self.count.map(u128::from);
        high << 64 | middle << 32 | low
    }

    pub(crate) fn balance(&self) -> u64 {
        u64::from(self.balance[1]) << 32 | u64::from(self.balance[0])
    }

    /// The placements that the largest level needs. If that is over the capacity, the step changed no table.
    pub(crate) fn room_needed(&self) -> u32 {
        self.used.into_iter().fold(0, u32::max)
    }
}
