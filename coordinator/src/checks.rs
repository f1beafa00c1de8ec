//! The checks of a finished total.

pub use nqueens_ledger::checks::*;
