//! The *tilts*: the coefficients of the balance, which is the checksum of `stars`.
//!
//! A colour's count does not change when its rows, or its columns, are shifted together, and a class
//! holds every shift of each pattern. The tilts of a pattern's shifts add up to 0, and a mirror
//! changes no tilt. So over a class, `weight * count * (tilt(rows) + tilt(columns))` adds up to 0.

use super::lines::{Half, Lines, interleaved};
use crate::plan::v1::shuffle::mix;

/// The tilt of a set of rows or of columns. The sum of two still fits an `i32`.
pub(crate) fn tilt(lines: Lines, halves: [Half; 2]) -> i32 {
    let set = interleaved(halves);
    if set == 0 {
        return 0;
    }
    // For odd n, a shift by one line gives a colour the wrong numbers of even and odd lines.
    let shift = 1 + lines.n as u32 % 2;
    let lines_before = set.trailing_zeros();
    let lines_after = set.leading_zeros() + lines.n as u32 - 32;

    // A mirror changes the sign of both factors.
    let side = (lines_before / shift).cmp(&(lines_after / shift)) as i32;
    side * (pattern_hash(set) - pattern_hash(set.reverse_bits()))
}

/// A 30-bit hash that is the same for every shift of a set.
fn pattern_hash(set: u32) -> i32 {
    let pattern = set >> set.trailing_zeros();
    (mix(pattern.into()) >> 34) as i32
}
