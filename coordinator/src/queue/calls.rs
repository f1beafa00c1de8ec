//! What workers say to the queue, and what it answers, as plain values.

use nqueens_ledger::Source;
use nqueens_search::{Board, Method};

/// The worker that makes a call.
pub struct Caller {
    /// A random number other than 0, which the process chose when it started.
    pub id: u64,
    pub source: Source,
    pub threads: u32,
    /// The oldest and the newest plan version that the worker supports.
    pub plan_versions: (u32, u32),
}

/// A lease as its worker knows it.
#[derive(Default)]
pub struct LeaseRef {
    pub id: u64,
    pub run: String,
    pub job: u64,
}

pub struct JobRequest {
    pub caller: Caller,
    pub max_jobs: usize,
    /// The run whose job length `max_jobs` was chosen for, if any. Another run's jobs may be far
    /// longer, so the worker gets only one of those.
    pub sized_for_run: Option<String>,
}

/// The answer to a request for jobs.
pub enum Offer {
    /// Leases of one run, with everything that the worker needs to rebuild the run's plan.
    Jobs {
        leases: Vec<LeaseRef>,
        board: Box<Board>,
        method: Method,
        jobs: u64,
        plan_version: u32,
    },
    Idle(Idle),
}

/// Why a worker gets no job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idle {
    NoRuns,
    /// A run is running, but has no job that this worker may take now.
    NoFreeJob,
    Paused,
    /// Every run has ended or has stopped at its budget.
    BudgetSpent,
    /// Every run has ended.
    Done,
    ShutOut,
    /// The worker is a GPU, and no running run uses `stars`, the only method that GPUs have.
    NotStars,
}

/// How far a worker is with one lease.
pub struct Progress {
    pub lease: LeaseRef,
    /// Grows while the job is being counted. `None` while the job waits for a thread or to be
    /// reported.
    pub steps: Option<u64>,
}

/// A worker's result for one lease, not yet validated.
pub struct JobResult {
    pub lease: LeaseRef,
    /// `None` if the worker sent something that is not a number.
    pub count: Option<u128>,
    pub balance: Option<u64>,
    pub cpu_micros: u64,
    pub wall_micros: u64,
}

/// A result that was rejected. Retrying will not help.
pub struct Refusal {
    pub lease: u64,
    pub reason: String,
}
