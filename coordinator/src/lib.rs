//! Internal to nqueens, with no stable API: the coordinator, which leases jobs to workers and stores their counts.
//!
//! Each layer imports only those below it:
//!
//! | layer | job |
//! | --- | --- |
//! | [`server`] | gRPC, HTTP, and who may call |
//! | [`Coordinator`] | a handle together with its background tasks |
//! | `tasks`, `import`, `export` | slow work, done outside the engine's thread |
//! | [`Handle`], `engine` | the one thread that drives the queue, commits, and only then replies |
//! | [`Snapshot`] | a read-only view of a stopped coordinator's state directory |
//! | `queue` | a state machine with no sockets or clock |
//! | `store`, `report` | the stored rows; and the forecast, problems and metrics |
//! | [`state_dir`] | the directory's file names, its lock, and which process holds it |

mod config;
mod coordinator;
mod engine;
mod error;
mod export;
mod files;
mod handle;
mod import;
mod queue;
mod report;
pub mod server;
#[cfg(test)]
mod simulation;
mod snapshot;
pub mod state_dir;
mod store;
mod tasks;

pub use config::{Config, Submission};
pub use coordinator::Coordinator;
pub use error::Error;
pub use handle::Handle;
pub use import::{Imported, import};
pub use snapshot::Snapshot;

const VERSION: &str = env!("CARGO_PKG_VERSION");
