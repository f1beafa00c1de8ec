//! Four boards to a vector, packed by a table of byte shuffles.

use std::arch::aarch64::*;

use super::vector::{Vector, packing_orders};

/// For each set of lanes, the bytes of those lanes side by side.
static BYTE_ORDERS: [[u8; 16]; 16] = {
    let lanes: [[u32; 4]; 16] = packing_orders();
    let mut bytes = [[0; 16]; 16];
    let mut index = 0;
    while index < 16 * 16 {
        let set = index / 16;
        let byte = index % 16;
        bytes[set][byte] = (4 * lanes[set][byte / 4] as usize + byte % 4) as u8;
        index += 1;
    }
    bytes
};

#[derive(Clone, Copy)]
pub(super) struct Neon(uint32x4_t);

impl Vector for Neon {
    const LANES: usize = 4;

    #[inline(always)]
    fn splat(value: u32) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { Self(vdupq_n_u32(value)) }
    }

    #[inline(always)]
    fn load(from: &[u32]) -> Self {
        // SAFETY: this module is only built with NEON, and slicing checks the length.
        unsafe { Self(vld1q_u32(from[..Self::LANES].as_ptr())) }
    }

    #[inline(always)]
    fn pack(self, lanes: u32, to: &mut [u32]) {
        // SAFETY: this module is only built with NEON, an order has 16 bytes, and slicing checks the length.
        unsafe {
            let order = vld1q_u8(BYTE_ORDERS[lanes as usize % 16].as_ptr());
            let packed = vreinterpretq_u32_u8(vqtbl1q_u8(vreinterpretq_u8_u32(self.0), order));
            vst1q_u32(to[..Self::LANES].as_mut_ptr(), packed);
        }
    }

    #[inline(always)]
    fn nonzero_lanes(self) -> u32 {
        // SAFETY: this module is only built for processors with NEON.
        unsafe {
            vaddvq_u32(vandq_u32(
                vtstq_u32(self.0, self.0),
                Self::load(&[1, 2, 4, 8]).0,
            ))
        }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { Self(vandq_u32(self.0, other.0)) }
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { Self(vorrq_u32(self.0, other.0)) }
    }

    #[inline(always)]
    fn without(self, other: Self) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { Self(vbicq_u32(self.0, other.0)) }
    }

    #[inline(always)]
    fn without_lowest_bit(self) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { self.and(Self(vsubq_u32(self.0, Self::splat(1).0))) }
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { Self(vminq_u32(self.0, other.0)) }
    }

    #[inline(always)]
    fn where_equal(self, a: Self, b: Self) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { self.and(Self(vceqq_u32(a.0, b.0))) }
    }

    #[inline(always)]
    fn shift_left(self, by: Self) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { Self(vshlq_u32(self.0, vreinterpretq_s32_u32(by.0))) }
    }

    #[inline(always)]
    fn shift_right(self, by: Self) -> Self {
        // SAFETY: this module is only built for processors with NEON.
        unsafe { Self(vshlq_u32(self.0, vnegq_s32(vreinterpretq_s32_u32(by.0)))) }
    }
}
