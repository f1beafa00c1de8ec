//! The protocol between coordinators, workers and clients.
//!
//! [`v1`] is generated from `nqueens/v1/*.proto`, whose comments are the contract, and its boards and
//! plans convert to and from those of `nqueens-search`. A generated client talks over a [`Transport`],
//! which [`client`] opens to a coordinator.
//! [`status`] is the JSON that describes a coordinator.

pub mod client;
mod convert;
pub mod detailed;
pub mod kernels;
pub mod metadata;
pub mod status;
mod transport;

pub use convert::ConvertError;
pub use transport::{Transport, transport};

/// The generated messages, clients and servers.
#[allow(missing_docs)]
pub mod v1 {
    tonic::include_proto!("nqueens.v1");
}

/// What a coordinator refuses to exceed.
pub mod limits {
    use std::time::Duration;

    /// The most jobs that one call leases or reports.
    pub const MAX_BATCH: usize = 1024;
    /// The most leases that one worker holds.
    pub const MAX_HELD: usize = 8192;
    /// The most bytes in a worker's name, host, kernel or program version.
    pub const MAX_NAME: usize = nqueens_ledger::MAX_NAME;
    /// The longest that a request for jobs is held open.
    pub const MAX_POLL: Duration = Duration::from_secs(20);
}

/// The encoded descriptors of [`v1`], for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptor");
