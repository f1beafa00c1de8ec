//! The checks of a finished total.

pub use nqueens_proto::status::nqueens_ledger::checks::*;
