//! The coordinator: it lends jobs to workers, keeps their counts, and trusts none of them blindly.
//!
//! At the heart is the `queue`, a state machine with no sockets or clock. The `engine` is the
//! one thread that drives it, and commits its writes to the `store` before it sends its replies. A
//! [`Coordinator`] is a handle on that thread. Everything else uses the handle: the gRPC `service`,
//! and background tasks such as the `referee`, which counts the jobs that workers disagree about.
//! [`http`] adds the page and the metrics to the services. [`access`] owns the socket and decides who
//! may call.
//! `symmetric` makes counts for the check of a total, and [`ledger`] moves a run to and from a CSV file.

pub mod access;
mod engine;
mod error;
mod files;
mod forecast;
mod handle;
mod history;
pub mod http;
pub mod ledger;
mod model;
mod problems;
mod queue;
mod referee;
mod service;
#[cfg(test)]
mod simulation;
mod store;
mod symmetric;

pub use error::Error;
pub use handle::Coordinator;
pub use ledger::import::{restore, restore_records};
pub use model::{Config, Submission};
use nqueens_ledger::checks;
pub use nqueens_ledger::{Entry, RunHeader, Source};
pub use queue::Entries;
pub use store::{holds_state, remove_state};

const VERSION: &str = env!("CARGO_PKG_VERSION");
