//! A fixed pseudo-random order of `0..len` that needs no table.

/// The `index`-th number in the order.
///
/// A Feistel network permutes the numbers of an even count of bits. Applying it until the result is
/// below `len` again permutes `0..len`, in under four tries on average.
pub(crate) fn shuffle(index: u64, len: u64) -> u64 {
    let half = len.next_power_of_two().ilog2().div_ceil(2);
    let mask = (1 << half) - 1;
    let mut value = index;
    loop {
        let mut left = value >> half;
        let mut right = value & mask;
        for round in 1..=6u64 {
            left ^= mix(right ^ round << 56) & mask;
            std::mem::swap(&mut left, &mut right);
        }
        value = left << half | right;
        if value < len {
            return value;
        }
    }
}

/// The index that [`shuffle`] turns into `number`.
pub(crate) fn unshuffle(number: u64, len: u64) -> u64 {
    let half = len.next_power_of_two().ilog2().div_ceil(2);
    let mask = (1 << half) - 1;
    let mut value = number;
    loop {
        let mut left = value >> half;
        let mut right = value & mask;
        for round in (1..=6u64).rev() {
            std::mem::swap(&mut left, &mut right);
            left ^= mix(right ^ round << 56) & mask;
        }
        value = left << half | right;
        if value < len {
            return value;
        }
    }
}

/// Spreads every bit of `x` over the result. The multipliers are SplitMix64's.
pub(crate) fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_comes_once() {
        for len in (1..300).chain([4096, 4097, 65_521]) {
            let mut order: Vec<u64> = (0..len).map(|index| shuffle(index, len)).collect();
            assert!(
                order
                    .iter()
                    .map(|&number| unshuffle(number, len))
                    .eq(0..len),
                "len {len}"
            );
            order.sort_unstable();
            assert!(order.into_iter().eq(0..len), "len {len}");
        }
    }
}
