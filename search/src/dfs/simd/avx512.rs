//! Sixteen boards to a vector. They are packed in a register, because Zen 4 is very slow at packing
//! straight into memory.

use std::arch::x86_64::*;

use super::vector::{Task, Vector};
use crate::Stopped;

/// Private, so that only [`run`] can use it.
#[derive(Clone, Copy)]
struct Avx512(__m512i);

pub(super) fn run(task: &mut impl Task) -> Result<(), Stopped> {
    #[target_feature(enable = "avx512f,popcnt")]
    fn compiled(task: &mut impl Task) -> Result<(), Stopped> {
        task.run::<Avx512>()
    }
    assert!(is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("popcnt"));
    // SAFETY: the processor has both features.
    unsafe { compiled(task) }
}

impl Vector for Avx512 {
    const LANES: usize = 16;

    #[inline(always)]
    fn splat(value: u32) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm512_set1_epi32(value as i32)) }
    }

    #[inline(always)]
    fn load(from: &[u32]) -> Self {
        // SAFETY: `run` checked the processor, and slicing checks the length.
        unsafe { Self(_mm512_loadu_si512(from[..Self::LANES].as_ptr().cast())) }
    }

    #[inline(always)]
    fn pack(self, lanes: u32, to: &mut [u32]) {
        // SAFETY: `run` checked the processor, and slicing checks the length.
        unsafe {
            let packed = _mm512_maskz_compress_epi32(lanes as __mmask16, self.0);
            _mm512_storeu_si512(to[..Self::LANES].as_mut_ptr().cast(), packed);
        }
    }

    #[inline(always)]
    fn nonzero_lanes(self) -> u32 {
        // SAFETY: `run` checked the processor.
        unsafe { _mm512_test_epi32_mask(self.0, self.0).into() }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm512_and_si512(self.0, other.0)) }
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm512_or_si512(self.0, other.0)) }
    }

    #[inline(always)]
    fn without(self, other: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm512_andnot_si512(other.0, self.0)) }
    }

    #[inline(always)]
    fn without_lowest_bit(self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { self.and(Self(_mm512_sub_epi32(self.0, Self::splat(1).0))) }
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm512_min_epu32(self.0, other.0)) }
    }

    #[inline(always)]
    fn where_equal(self, a: Self, b: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe {
            Self(_mm512_maskz_mov_epi32(
                _mm512_cmpeq_epi32_mask(a.0, b.0),
                self.0,
            ))
        }
    }

    #[inline(always)]
    fn shift_left(self, by: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm512_sllv_epi32(self.0, by.0)) }
    }

    #[inline(always)]
    fn shift_right(self, by: Self) -> Self {
        // SAFETY: `run` checked the processor.
        unsafe { Self(_mm512_srlv_epi32(self.0, by.0)) }
    }
}
