//! One module for each command, with its clap `Args` and a `run` function. [`steer`] holds the six small
//! commands that change a run.

pub mod bench;
pub mod checkpoints;
pub mod completions;
pub mod coordinator;
pub mod count;
pub mod estimate;
pub mod explain;
pub mod export;
pub mod import;
pub mod list;
pub mod man_pages;
pub mod merge;
pub mod slurm;
pub mod solve;
pub mod status;
pub mod steer;
pub mod tree;
pub mod verify;
pub mod wait;
pub mod worker;
