//! Internal to nqueens, with no stable API: a run's evidence, and its ledger as a CSV file.
//!
//! The ledger is a run's backup, the way to move a run, and the proof of its total. Checking a ledger
//! needs only this crate, which has no store, network or async runtime. Ledgers are streamed, and never
//! held in memory whole.
//!
//! [`chunks`] writes a ledger, [`Ledger`] verifies one, and [`Merger`] joins several.
//!
//! | modules | job |
//! | --- | --- |
//! | `evidence` | the counts and doubts that a run keeps. Start here. |
//! | `belief`, `summary` | the rules that lead from evidence to a total, and the running sums that they judge |
//! | `model`, `shard` | a run's header, and the part of the plan that it counts |
//! | `old`, `packed` | evidence as releases before 0.3.0 stored it, and as a store holds it now |
//! | `header`, `doubt_text`, `line`, `cell` | the file format |
//! | `table`, `reader`, `writer` | streaming a file in and out |
//! | `ledger`, `survey`, `fault`, [`checks`], `recount` | verifying a file |
//! | `work`, `by_colour` | breakdowns of a run by host, and of its total by colour |
//! | `merge`, `spill` | the union of several files, sorted by job |
//! | `row_sets` | verifying the files of pnqueens, another counting program |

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
mod summary;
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
pub use recount::{Choice, SpotCheck};
pub use row_sets::RowSets;
pub use shard::{InvalidShard, Shard};
pub use survey::Survey;
pub use work::{HostWork, WorkTable};
pub use writer::{chunks, commit, set_commit};
