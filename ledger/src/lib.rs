//! Internal to nqueens, with no stable API: a run's evidence, and its ledger as a CSV file.
//!
//! The ledger is a run's backup, the way to move it, and the proof of its total. This crate is all that it
//! takes to check one: it has no store, network or async runtime. Nothing holds a whole ledger in memory.
//!
//! | modules | job |
//! | --- | --- |
//! | `evidence`, `belief` | what a run keeps, and what follows from it. Start here. |
//! | `old`, `packed` | the evidence in what older releases stored, and in few bytes |
//! | `header`, `doubt_text`, `line`, `cell` | the file format |
//! | `table`, `reader`, `writer` | streaming it in and out |
//! | `ledger`, `survey`, `fault`, [`checks`], `recount`, `work` | verifying a file |
//! | `merge`, `spill` | the union of several files, sorted |
//! | `row_sets` | the files of pnqueens |

mod belief;
mod by_colour;
mod cell;
pub mod checks;
mod doubt_text;
mod error;
mod evidence;
mod fault;
mod header;
mod ledger;
mod line;
mod merge;
mod model;
mod old;
mod packed;
mod reader;
mod recount;
mod row_sets;
mod shard;
mod spill;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod work;
mod writer;

pub use belief::{HostSummary, Losses, Standing, Summary, Verdict, Voters};
pub use by_colour::ByColour;
pub use checks::{Check, CheckOutcome};
pub use error::LedgerError;
pub use evidence::{Doubt, GPU_KERNEL, JobCount, Marks, Policy, Record, Source, Subject};
pub use fault::{Fault, FaultKind, Faults};
pub use ledger::Ledger;
pub use merge::{Merged, Merger, UnfinishedShards};
pub use model::{Count, MAX_NAME, RunHeader, RunState, check_audit, check_name, max_count};
pub use old::{Brief, TIE_BREAK_NAME};
pub use packed::{PackedRecord, Sources};
pub use recount::{Choice, Recount};
pub use row_sets::RowSets;
pub use shard::{InvalidShard, Shard};
pub use survey::Survey;
pub use work::{HostWork, WorkTable};
pub use writer::{chunks, commit, set_commit};
