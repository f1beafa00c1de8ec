//! Tests of the real binary, one module for each topic. They share one executable to save link time.
//!
//! `support` starts processes and waits for them, `made_up` fakes ledgers and faulty workers, and `checker`
//! builds the checkers in C.
//!
//! A test checks the exit status and JSON fields where it can. Of a message it matches only the part that
//! tells this outcome from others, such as an option, a file or a number, so that the wording can change.

mod checker;
mod made_up;
mod support;

// Counting.
mod campaign;
mod count;
mod faults;
mod gpu;
mod shards;
mod ssh;
mod state;
mod steering;
mod usage;
mod worker;

// Boards and measurements.
mod boards;

// Watching a run.
mod stars;
mod status;
mod watch;

// Ledgers.
mod cases;
mod coverage;
mod evidence;
mod explain;
mod ledger;
mod row_sets;
mod stored;

// Access and deployment.
mod access;
mod install;
mod limits;
mod protocol;
mod signals;
mod slurm;
