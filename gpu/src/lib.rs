//! Internal to nqueens: any release may change this crate. It counts the jobs of `stars` on a GPU.
//!
//! [`devices`] lists what OpenCL offers, and a [`Device`] counts jobs to the same count and balance as
//! [`nqueens_search::Counter`]. OpenCL is loaded at run time, so a build needs no driver or toolkit.
//!
//! ```no_run
//! use nqueens_gpu::Device;
//! use nqueens_search::{Board, Control, Method, Plan};
//!
//! let plan = Plan::new(Board::full(20)?, Method::Stars);
//! let mut device = Device::open(0)?;
//! let mut total = 0;
//! for job in plan.jobs() {
//!     total += device.tally(&job, &Control::default())?.tally.count;
//! }
//! assert_eq!(total, 39_029_188_884);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # How the modules fit
//!
//! `listing` finds a `device`, whose `engine` owns the OpenCL objects. `self_check` tests it before a
//! board's first job. For each job, a `pipeline` turns blocks into *steps* and keeps several in the
//! `queue`. A step either fills a `part` of a block's `tables` or multiplies the tables. It does so by
//! launching the `kernels` on the buffers of a `workspace`, and it ends with a `report` to the host.
//!
//! # Words
//!
//! - A *placement* is some queens that do not attack each other, kept as the diagonals that they take.
//! - A *list* holds a table's placements that use one set of columns.
//! - A *level* is all the lists after one more row has a queen.
//! - A star's members share all their rows but two. The shared rows are the *stem*, and a member's own two
//!   are its *tail*.
//! - A table's *fixed quarter* is its queens in odd columns. They are placed first, and then the stem's.

mod device;
mod engine;
mod error;
#[expect(unsafe_code, reason = "a call of the C library")]
mod exit;
mod info;
#[expect(unsafe_code, reason = "OpenCL's bindings")]
mod kernels;
mod listing;
mod part;
mod pipeline;
mod profile;
#[expect(unsafe_code, reason = "OpenCL's bindings")]
mod queue;
mod report;
mod self_check;
mod tables;
#[cfg(test)]
mod tests;
#[expect(unsafe_code, reason = "OpenCL's bindings")]
mod workspace;

pub use device::Device;
pub use error::Error;
pub use exit::exit_if_loaded;
pub use info::DeviceInfo;
pub use listing::{device, devices, gpus};
pub use profile::{Commands, Counted, Profile};
