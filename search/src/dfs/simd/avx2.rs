//! Eight boards to a vector, packed by a table of permutations.

use std::arch::x86_64::*;

use super::vector::{Task, Vector, packing_orders};
use crate::Stopped;

#[repr(align(32))]
struct Orders([[u32; 8]; 256]);

static ORDERS: Orders = Orders(packing_orders());

/// Private, so that only [`run`] can use it.
#[derive(Clone, Copy)]
struct Avx2(__m256i);

pub(super) fn run(task: &mut impl Task) -> Result<(), Stopped> {
    #[target_feature(enable = "avx2,popcnt")]
    fn compiled(task: &mut impl Task) -> Result<(), Stopped> {
        task.run::<Avx2>()
    }
    assert!(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt"));
    // SAFETY: the processor has both features.
    unsafe { compiled(task) }
}

impl Vector for Avx2 {
    const LANES: usize = 8;

    #[inline(always)]
    fn splat(value: u32) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm256_set1_epi32(value as i32)) }
    }

    #[inline(always)]
    fn load(from: &[u32]) -> Self {
        // SAFETY: `run` checked the processor, and slicing checks the length.
        unsafe { Self(_mm256_loadu_si256(from[..Self::LANES].as_ptr().cast())) }
    }

    #[inline(always)]
    fn pack(self, lanes: u32, to: &mut [u32]) {
        // SAFETY: `run` checked the processor, and slicing checks the length.
        unsafe {
            let packed = _mm256_permutevar8x32_epi32(
                self.0,
                Self::load(&ORDERS.0[usize::from(lanes as u8)]).0,
            );
            _mm256_storeu_si256(to[..Self::LANES].as_mut_ptr().cast(), packed);
        }
    }

    #[inline(always)]
    fn nonzero_lanes(self) -> u32 {
        // SAFETY: `run` checked the processor.
        unsafe {
            let zero = _mm256_cmpeq_epi32(self.0, _mm256_setzero_si256());
            _mm256_movemask_ps(_mm256_castsi256_ps(zero)) as u32 ^ 0xff
        }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm256_and_si256(self.0, other.0)) }
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm256_or_si256(self.0, other.0)) }
    }

    #[inline(always)]
    fn without(self, other: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm256_andnot_si256(other.0, self.0)) }
    }

    #[inline(always)]
    fn without_lowest_bit(self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { self.and(Self(_mm256_sub_epi32(self.0, Self::splat(1).0))) }
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm256_min_epu32(self.0, other.0)) }
    }

    #[inline(always)]
    fn where_equal(self, a: Self, b: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { self.and(Self(_mm256_cmpeq_epi32(a.0, b.0))) }
    }

    #[inline(always)]
    fn shift_left(self, by: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm256_sllv_epi32(self.0, by.0)) }
    }

    #[inline(always)]
    fn shift_right(self, by: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm256_srlv_epi32(self.0, by.0)) }
    }
}
