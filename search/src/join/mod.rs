//! The join method: multiply the placements on white squares by those on black squares.
//!
//! Queens on squares of different colours never share a diagonal. So once a *split* says which
//! rows and columns hold the white queens, the colours are independent, and their counts multiply.
//! A colour's squares form two *quarters*, one on the even columns and one on the odd:
//!
//! ```text
//!          0 1 2 3 4 5
//!   white  A . A . A .      A, B: the white quarters
//!   black  c . c . c .      c, d: the black quarters
//!   black  . d . d . d
//!   white  . B . B . B      A and B share no row or column,
//!   white  A . A . A .      so only their diagonals can clash.
//!   white  . B . B . B
//! ```
//!
//! For one split of the rows, a colour's *table* has a cell for every set of even columns and
//! every set of odd columns. The cell counts the pairs of placements, one from each quarter, that
//! share no diagonal. The solutions of the row split are the sum of white cell times black cell.
//!
//! The [plan](crate::plan::v1::join) says which row splits to count, with what weight. [`mod@reference`]
//! is that sum in plain code: start there. The kernel gets the same numbers from this nest of loops:
//!
//! ```text
//! for each chain of row splits                                      count_on
//!   for each panel: the sets of odd columns that fit in memory      panel
//!     for each split of the chain
//!       for each colour whose table differs from the last split's   table
//!         list the placements on odd columns                        listing
//!         for each batch of queries: placements on even columns     batcher
//!           for each range of tiles                                 traversal
//!             for each stem: the first queens of some queries
//!               keep the placements that fit the stem               stem_filter
//!               for each pass over up to four blocks                scan
//!                 make a vector for each pair of free squares       scan::lookup
//!                 for each query of the stem, and each block
//!                   AND the vectors of the query's other queens     scan::dense,
//!                   add the bits that are left to their cells       scan::sparse
//!       add up the products of the two colours' cells               cells
//! ```
//!
//! In a *chain* of row splits, each shares a table with the one before. A *tile* is as many sets of odd
//! columns as a vector has bytes, and a *block* as many placements as it has bits. A placement's *key* has
//! a bit for each diagonal that it takes. A query's *tail* is its queens after the stem.
//!
//! Those loops work on a [`quarter`]'s geometry, a [`list`] of placements, and a [`batch`] of
//! [`query`] values. The [`layout`] chooses the stem's rows and the kind of scan, and [`simd`] holds all
//! that differs between instruction sets.

mod batch;
mod batcher;
mod cells;
mod layout;
#[expect(
    unsafe_code,
    reason = "loads and stores that the filter cannot afford to check"
)]
mod list;
mod listing;
mod panel;
mod quarter;
mod query;
mod reference;
mod scan;
#[expect(unsafe_code, reason = "vector instructions")]
mod simd;
mod stem_filter;
mod subsets;
mod table;
mod traversal;

use std::ops::Range;

pub(crate) use layout::expected_cycles;
pub(crate) use panel::Workspace;
use simd::{Simd, with_simd};

use crate::plan::v1::join::Prefixes;
use crate::{Control, Kernel, Stopped};

/// The solutions that a range of prefixes stands for. The processor must run `kernel`.
pub(crate) fn count(
    kernel: Kernel,
    prefixes: &Prefixes,
    range: Range<u64>,
    workspace: &mut Workspace,
    control: &Control,
) -> Result<u128, Stopped> {
    with_simd!(kernel, |simd| count_on(
        simd, prefixes, range, workspace, control
    ))
}

fn count_on<S: Simd>(
    simd: S,
    prefixes: &Prefixes,
    range: Range<u64>,
    workspace: &mut Workspace,
    control: &Control,
) -> Result<u128, Stopped> {
    let mut total = 0;
    for (number, parts) in prefixes.by_chain(range) {
        control.step()?;
        if let Some(chain) = prefixes.chain(number, parts) {
            total += workspace.count(simd, &chain, control)?;
        }
    }
    Ok(total)
}

#[cfg(test)]
mod tests;
