//! Internal to nqueens, with no stable API: the protocol between coordinators, workers and commands.
//!
//! | modules | job |
//! | --- | --- |
//! | [`rpc`], [`limits`] | the gRPC calls, generated from `nqueens/v2/*.proto`, whose comments are the contract |
//! | `convert` | boards and plans as messages, and back |
//! | [`version`] | how each end detects that the other has another protocol |
//! | [`client`], `transport` | opening a [`Transport`] to a coordinator, for a generated client to use |
//! | [`status`], `budget` | the JSON that describes a coordinator and its runs |
//! | [`machine`], [`kernels`] | how a worker describes itself |

mod budget;
pub mod client;
mod convert;
pub mod kernels;
pub mod machine;
pub mod status;
mod transport;
pub mod version;

pub use budget::{Budget, SpentBudget};
pub use convert::ConvertError;
pub use transport::{Transport, transport};

/// The generated messages, clients and servers.
#[allow(missing_docs)]
pub mod rpc {
    tonic::include_proto!("nqueens.v2");
}

/// The limits that a coordinator enforces on requests.
pub mod limits {
    use std::time::Duration;

    /// The most jobs that one call leases or reports.
    pub const MAX_BATCH: usize = 1024;
    /// The most leases that one worker holds.
    pub const MAX_HELD: usize = 8192;
    /// The most bytes of a ledger that one message uploads.
    pub const MAX_UPLOAD_BYTES: usize = 256 << 10;
    /// The longest that a request for jobs is held open.
    pub const MAX_POLL: Duration = Duration::from_secs(20);
}

/// The encoded descriptors of [`rpc`], for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptor");
