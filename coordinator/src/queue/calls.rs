//! What workers say to the queue, and what it answers, as plain values.

use nqueens_ledger::Source;
use nqueens_search::{Board, Method};

/// The worker that makes a call.
pub struct Caller {
    /// A random number other than 0, which the process chose when it started.
    pub id: u64,
    pub source: Source,
    pub threads: u32,
    /// The oldest and the newest plan version that it counts.
    pub plan_versions: (u32, u32),
}

/// A lease as its worker knows it.
#[derive(Default)]
pub struct LeaseName {
    pub id: u64,
    pub run: String,
    pub job: u64,
}

pub struct JobRequest {
    pub caller: Caller,
    pub max_jobs: usize,
    /// The run whose short jobs `max_jobs` was chosen for, if any. Of another run, one job is given.
    pub sized_for_run: Option<String>,
}

/// The answer to a request for jobs.
pub enum Offer {
    /// Leases of one run, with all that determines its jobs.
    Jobs {
        leases: Vec<LeaseName>,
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
    NoFreeJob,
    Paused,
    BudgetSpent,
    Done,
    ShutOut,
    NotStars,
}

/// How far a worker is with one lease.
pub struct Progress {
    pub lease: LeaseName,
    /// Grows while the count moves. `None` for a job that waits for a thread, or to be reported.
    pub steps: Option<u64>,
}

pub struct JobResult {
    pub lease: LeaseName,
    /// `None` if the worker sent something that is no count.
    pub count: Option<u128>,
    pub balance: Option<u64>,
    pub cpu_micros: u64,
    pub wall_micros: u64,
}

/// A result that was not taken, and will not be if it is sent again.
pub struct Refusal {
    pub lease: u64,
    pub reason: String,
}
