//! Tests of the real binary, one module for each topic. They share one executable to save links.

mod support;

// Counting.
mod count;
mod faults;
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
mod evidence;
mod explain;
mod ledger;
mod row_sets;

// Access.
mod access;
mod install;
mod limits;
mod signals;
mod slurm;
