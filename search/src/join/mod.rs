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
//! The [plan](crate::plan::v1::join) says which row splits to count, with what weight.
//!
//! - [`panel`] takes as many columns as fit in memory, and multiplies the two colours' tables.
//! - [`table`] fills one table's [`cells`]. [`listing`] lists the placements of a [`quarter`].
//!   [`queries`] arranges those on even columns by the [`layout`], and a [`sweep`] takes each
//!   [`batch`] of them across the table: the [`sieve`] thins out those on odd columns, and [`scan`]
//!   tests the pairs.
//! - [`simd`] holds all that differs between instruction sets.

#![allow(unsafe_code, reason = "vector instructions, and loads that the hot loops cannot afford to check")]

mod batch;
mod cells;
mod layout;
mod listing;
mod panel;
mod quarter;
mod queries;
mod scan;
mod sieve;
mod simd;
mod sweep;
mod table;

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
    with_simd!(kernel, |simd| count_on(simd, prefixes, range, workspace, control))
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
