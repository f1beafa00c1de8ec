//! What the search needs of an instruction set.

use crate::Stopped;

/// The lanes of the widest vector.
pub(in crate::dfs) const MAX_LANES: usize = 16;

/// Some 32-bit lanes, one for each board. In a set of lanes, bit `i` is lane `i`.
pub(in crate::dfs) trait Vector: Copy {
    const LANES: usize;

    fn splat(value: u32) -> Self;
    /// Reads the first `LANES` values.
    fn load(from: &[u32]) -> Self;
    /// Writes the chosen lanes side by side. The rest of the first `LANES` places get any values.
    fn pack(self, lanes: u32, to: &mut [u32]);
    fn nonzero_lanes(self) -> u32;

    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    /// The bits that are not in `other`.
    fn without(self, other: Self) -> Self;
    fn without_lowest_bit(self) -> Self;
    fn min(self, other: Self) -> Self;
    /// `self` in the lanes where `a` equals `b`, and zero in the others.
    fn where_equal(self, a: Self, b: Self) -> Self;
    /// Shifts each lane left. `by` must be the same in every lane, and under 32.
    fn shift_left(self, by: Self) -> Self;
    /// Shifts each lane right. `by` must be the same in every lane, and under 32.
    fn shift_right(self, by: Self) -> Self;
}

/// Work that is written once for every [`Vector`].
pub(in crate::dfs) trait Task {
    /// Does the work with vectors of type `V`. Mark each implementation `#[inline(always)]`: only
    /// inlined code is compiled with the kernel's instruction set.
    fn run<V: Vector>(&mut self) -> Result<(), Stopped>;
}

/// For each set of lanes, the numbers of those lanes side by side.
#[cfg(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", target_feature = "neon")
))]
pub(super) const fn packing_orders<const LANES: usize, const SETS: usize>() -> [[u32; LANES]; SETS]
{
    let mut orders = [[0; LANES]; SETS];
    let mut index = 0;
    while index < SETS * LANES {
        let set = index / LANES;
        let lane = index % LANES;
        let chosen_before = (set & ((1 << lane) - 1)).count_ones();
        // A lane that is not chosen is overwritten by the next one that is.
        orders[set][chosen_before as usize] = lane as u32;
        index += 1;
    }
    orders
}
