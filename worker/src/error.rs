//! The errors that end a worker. Every other failure is retried.

use std::time::Duration;

use nqueens_proto::ConvertError;
use nqueens_search::{Kernel, KernelError, Method, Pool};

/// Why a worker ended before it was done or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The processor lacks the instructions that the kernel needs.
    #[error(transparent)]
    Kernel(#[from] KernelError),
    /// A kernel miscounted a test board.
    #[error(
        "self-check failed: {method} on the {kernel} kernel {fault}: suspect this machine or this build, \
         or try another kernel"
    )]
    SelfCheck {
        /// The kernel that miscounted.
        kernel: Kernel,
        /// The method that was checked.
        method: Method,
        /// The wrong result and the expected one, in words.
        fault: String,
    },
    /// A GPU cannot be opened, has failed its self-check, or was lost.
    #[error(transparent)]
    Gpu(#[from] nqueens_gpu::Error),
    /// The memory limit is too low for even one thread.
    #[error("too little memory: allow at least {} MiB", Pool::MIN_MEMORY >> 20)]
    Memory,
    /// The system would not start a thread.
    #[error("cannot start a counting thread ({0}): ask for fewer threads")]
    Thread(std::io::Error),
    /// A counting thread panicked.
    #[error(
        "a counting thread crashed, which is a bug or faulty hardware; its jobs go to other workers"
    )]
    Crashed,
    /// The token, the certificate, the protocol or the plan version is wrong, so trying again will not help.
    #[error("{0}")]
    Refused(String),
    /// The coordinator stayed out of reach.
    #[error("gave up after {}: {reason}", humantime::format_duration(*after))]
    GaveUp {
        /// How long the worker retried.
        after: Duration,
        /// The last failure.
        reason: String,
    },
    /// This program cannot make the run's plan.
    #[error("cannot count run {run}: {cause}: give this worker the coordinator's version")]
    Plan {
        /// The run's id.
        run: String,
        /// What is wrong with the plan.
        cause: ConvertError,
    },
}
