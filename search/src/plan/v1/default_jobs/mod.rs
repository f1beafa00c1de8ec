//! How many jobs a plan gets when no number is asked for.
//!
//! The numbers are frozen with the plan, because shards that are counted at different sites, and by
//! different releases, must agree on them. They aim at 4096 jobs, which is enough for a good forecast
//! and for many workers. Small boards get fewer, so that a job lasts some milliseconds. Large boards
//! get more, so that a job lasts about a minute at most.
//!
//! The times here are those of one core with AVX2 when the version was made. They stay as they are
//! when a kernel gets faster. Only operations that IEEE 754 defines exactly may be used on them, so that
//! every machine gets the same number: `sqrt` is one, and `powf` is not.

pub(crate) mod dfs;
pub(crate) mod join;
pub(crate) mod stars;
