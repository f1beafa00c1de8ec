//! Tests of the real binary, one module for each topic. They share one executable to save links.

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

// Access.
mod access;
mod install;
mod limits;
mod protocol;
mod signals;
mod slurm;
