//! The star method: count each colour's placements for up to 16 sets of rows in one search.
//!
//! Start with [`reference`], which is the whole method in plain code. The kernel departs from it in
//! five ways:
//!
//! 1. It adds a row to all placements at once, 32 at a time and without a branch ([`lists`]), in
//!    [`passes`] that fit the cache.
//! 2. It never places the last two queens, but counts them with bit operations ([`tails`]).
//! 3. A [`table`] is an array by the rank of the even columns ([`subsets`]), with a lane for each
//!    member, and weights are applied to whole sums where they can be ([`product`]).
//! 4. For even n, one colour's tables serve both pivots of a [`block`].
//! 5. Cells have 32 bits. A block that might overflow them goes to the reference.
//!
//! The kernel is written once, over the few operations in [`simd`]. Placements are stored in a
//! [`buffer`], extended by a [`row`] at a time, and carried between passes by a [`queue`]. Results are
//! [`sums`], and [`offload`] gives the GPU crate the same blocks.

mod block;
#[expect(
    unsafe_code,
    reason = "stores that the hottest loops cannot afford to check"
)]
mod buffer;
#[cfg(test)]
mod faults;
#[cfg(test)]
mod flip;
#[expect(
    unsafe_code,
    reason = "loads and stores that the hottest loop cannot afford to check"
)]
mod lists;
pub mod offload;
mod passes;
mod product;
#[expect(
    unsafe_code,
    reason = "stores that the hottest loop cannot afford to check"
)]
mod queue;
mod reference;
mod row;
#[allow(unsafe_code, reason = "vector instructions")]
mod simd;
mod subsets;
mod sums;
mod table;
#[expect(
    unsafe_code,
    reason = "loads and stores that the hottest loop cannot afford to check"
)]
mod tails;

use std::ops::Range;

pub(crate) use self::block::Workspace;
use self::simd::with_simd;
use self::sums::Sums;
use crate::plan::v1::stars::{PivotBlocks, Prefixes};
use crate::{Control, Kernel, Stopped, Tally};

/// Counts a range of numbers. `first` holds the blocks of the range's first pivot, if
/// [`Job::prepare`](crate::Job::prepare) has found them. The processor must run `kernel`.
pub(crate) fn tally(
    kernel: Kernel,
    prefixes: &Prefixes,
    first: Option<&PivotBlocks>,
    mut numbers: Range<u64>,
    workspace: &mut Workspace,
    control: &Control,
) -> Result<Tally, Stopped> {
    let mut sums = Sums::default();
    if let Some(first) = first {
        sums += count_pivot(kernel, prefixes, first, workspace, control)?;
        numbers.start = prefixes.end_of_pivot(numbers.start);
    }
    for of_pivot in prefixes.by_pivot(numbers) {
        sums += count_pivot(kernel, prefixes, &of_pivot, workspace, control)?;
    }
    Ok(Tally {
        count: sums.count,
        balance: Some(sums.balance),
    })
}

/// Counts some blocks of one pivot.
#[inline(always)]
fn count_pivot(
    kernel: Kernel,
    prefixes: &Prefixes,
    of_pivot: &PivotBlocks,
    workspace: &mut Workspace,
    control: &Control,
) -> Result<Sums, Stopped> {
    control.step()?;
    with_simd!(kernel, |simd| workspace.count(
        simd,
        prefixes,
        &of_pivot.pivots,
        of_pivot.blocks(),
        control
    ))
}

#[cfg(test)]
mod tests;
