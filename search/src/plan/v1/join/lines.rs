//! Sets of *lines* (rows or columns). The even lines and the odd lines are kept in separate sets.

use crate::board::bits;

/// A set of the even lines, or of the odd lines. Bit `i` is line `2 * i + parity`.
pub(crate) type Half = u16;

/// The lines of one parity among `lines`.
pub(crate) fn half(lines: u32, parity: usize) -> Half {
    let mut bits = lines >> parity & 0x5555_5555;
    for (shift, mask) in [
        (1, 0x3333_3333),
        (2, 0x0f0f_0f0f),
        (4, 0x00ff_00ff),
        (8, 0xffff),
    ] {
        bits = (bits | bits >> shift) & mask;
    }
    bits as Half
}

/// The lines of both halves.
pub(crate) fn interleave([even, odd]: [Half; 2]) -> u32 {
    bits(even)
        .map(|i| 1 << (2 * i))
        .chain(bits(odd).map(|i| 2 << (2 * i)))
        .sum()
}

/// The sum of the squared distances from the middle of the board, in half squares.
pub(crate) fn spread(n: usize, lines: Half, parity: usize) -> i64 {
    bits(lines)
        .map(|i| (2 * (2 * i + parity) as i64 + 1 - n as i64).pow(2))
        .sum()
}
