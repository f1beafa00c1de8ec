//! What the search needs of an instruction set, and the choice of one.

#![expect(unsafe_code, reason = "vector instructions")]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;

use super::Search;
use crate::{Kernel, Stopped};

/// The lanes of the widest vector.
pub(super) const MAX_LANES: usize = 16;

/// Some 32-bit lanes, one for each board. In a set of lanes, bit `i` is lane `i`.
pub(super) trait Vector: Copy {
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
    /// Zero in the lanes where `a` and `b` differ.
    fn where_equal(self, a: Self, b: Self) -> Self;
    /// `by` is the same in every lane, and under 32.
    fn shift_left(self, by: Self) -> Self;
    /// `by` is the same in every lane, and under 32.
    fn shift_right(self, by: Self) -> Self;
}

/// Runs the search with the kernel's vectors.
pub(super) fn run(kernel: Kernel, search: &mut Search) -> Result<(), Stopped> {
    match kernel {
        #[cfg(target_arch = "x86_64")]
        Kernel::Avx512 => avx512::run(search),
        #[cfg(target_arch = "x86_64")]
        Kernel::Avx2 => avx2::run(search),
        #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
        Kernel::Neon => search.run::<neon::Neon>(),
        Kernel::Portable => portable::run(search),
        lacking => panic!("this processor lacks the {lacking} kernel of dfs"),
    }
}

/// For each set of lanes, the numbers of those lanes side by side.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
const fn packing_orders<const LANES: usize, const SETS: usize>() -> [[u32; LANES]; SETS] {
    let mut orders = [[0; LANES]; SETS];
    let mut index = 0;
    while index < SETS * LANES {
        let (set, lane) = (index / LANES, index % LANES);
        let chosen_before = (set & ((1 << lane) - 1)).count_ones();
        // A lane that is not chosen is overwritten by the next one that is.
        orders[set][chosen_before as usize] = lane as u32;
        index += 1;
    }
    orders
}
