//! Cuts a scan into passes over a few blocks, and picks the unrolled loop for each pass.

use std::ops::Range;

use crate::join::query::BLOCKS_AT_ONCE;

/// Cuts `0..blocks` into the fewest passes, as even as can be.
pub(super) fn passes(blocks: usize) -> impl Iterator<Item = Range<usize>> {
    let passes = blocks.div_ceil(BLOCKS_AT_ONCE);
    (0..passes).map(move |pass| pass * blocks / passes..(pass + 1) * blocks / passes)
}

/// Picks the copy of a function that is compiled for these numbers of blocks and lookups.
macro_rules! unrolled {
    ($function:ident, $blocks:expr, $lookups:expr) => {
        [
            [
                $function::<S, 1, 1>,
                $function::<S, 1, 2>,
                $function::<S, 1, 3>,
            ],
            [
                $function::<S, 2, 1>,
                $function::<S, 2, 2>,
                $function::<S, 2, 3>,
            ],
            [
                $function::<S, 3, 1>,
                $function::<S, 3, 2>,
                $function::<S, 3, 3>,
            ],
            [
                $function::<S, 4, 1>,
                $function::<S, 4, 2>,
                $function::<S, 4, 3>,
            ],
        ][$blocks - 1][$lookups.max(1) - 1]
    };
}
pub(super) use unrolled;
