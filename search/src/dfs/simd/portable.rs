//! Plain arrays, for any processor.

use super::vector::{Task, Vector};
use crate::Stopped;

pub(super) fn run(task: &mut impl Task) -> Result<(), Stopped> {
    task.run::<[u32; 1]>()
}

impl<const N: usize> Vector for [u32; N] {
    const LANES: usize = N;

    #[inline(always)]
    fn splat(value: u32) -> Self {
        [value; N]
    }

    #[inline(always)]
    fn load(from: &[u32]) -> Self {
        std::array::from_fn(|lane| from[lane])
    }

    #[inline(always)]
    fn pack(self, lanes: u32, to: &mut [u32]) {
        let to = &mut to[..N];
        let mut at = 0;
        for (lane, value) in self.into_iter().enumerate() {
            to[at] = value;
            at += (lanes >> lane & 1) as usize;
        }
    }

    #[inline(always)]
    fn nonzero_lanes(self) -> u32 {
        (0..N).map(|lane| u32::from(self[lane] != 0) << lane).sum()
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        std::array::from_fn(|lane| self[lane] & other[lane])
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        std::array::from_fn(|lane| self[lane] | other[lane])
    }

    #[inline(always)]
    fn without(self, other: Self) -> Self {
        std::array::from_fn(|lane| self[lane] & !other[lane])
    }

    #[inline(always)]
    fn without_lowest_bit(self) -> Self {
        self.map(|value| value & value.wrapping_sub(1))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        std::array::from_fn(|lane| self[lane].min(other[lane]))
    }

    #[inline(always)]
    fn where_equal(self, a: Self, b: Self) -> Self {
        std::array::from_fn(|lane| if a[lane] == b[lane] { self[lane] } else { 0 })
    }

    #[inline(always)]
    fn shift_left(self, by: Self) -> Self {
        self.map(|value| value.wrapping_shl(by[0]))
    }

    #[inline(always)]
    fn shift_right(self, by: Self) -> Self {
        self.map(|value| value.wrapping_shr(by[0]))
    }
}
