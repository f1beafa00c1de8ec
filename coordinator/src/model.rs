//! The plain values that go into a coordinator and come out of it.

use std::time::Duration;

use nqueens_proto::status::RunState;
use nqueens_search::{Board, Method, Plan, PlanError, Symmetric};
use serde::{Deserialize, Serialize};

/// A coordinator's settings. None of them is stored.
#[derive(Clone, Debug)]
pub struct Config {
    /// How long a lease lasts unless it is renewed. Less than 100 ms is taken as that.
    pub lease: Duration,
    /// The share of jobs that is counted twice, for submissions that do not say.
    pub audit: f64,
    /// Whether stored leases get a new term. Not if their workers ended with the last coordinator.
    pub keep_leases: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { lease: Duration::from_secs(60), audit: 0.01, keep_leases: true }
    }
}

/// A count that is asked for.
#[derive(Clone, Debug)]
pub struct Submission {
    /// The board to count.
    pub board: Board,
    /// By default, the quicker for this board.
    pub method: Option<Method>,
    /// By default, a number that suits the board.
    pub jobs: Option<u64>,
    /// The share of jobs that is counted twice, from 0 to 1. By default, [`Config::audit`].
    pub audit: Option<f64>,
    /// Runs of higher priority go first, and equal ones in order of submission.
    pub priority: i32,
}

impl Submission {
    /// The count of this board, with every default.
    pub fn new(board: Board) -> Self {
        Self { board, method: None, jobs: None, audit: None, priority: 0 }
    }

    pub(crate) fn plan(&self) -> Result<Plan, PlanError> {
        let method = self.method.unwrap_or_else(|| Method::best_for(&self.board));
        method.check(&self.board)?;
        match self.jobs {
            Some(jobs) => Plan::with_jobs(self.board, method, jobs),
            None => Ok(Plan::new(self.board, method)),
        }
    }
}

/// Everything about a run but its entries.
#[derive(Clone, Debug, PartialEq)]
pub struct RunHeader {
    /// The run's id, such as `q22-3fa9c0112b`.
    pub id: String,
    /// The board that is counted.
    pub board: Board,
    /// The method that counts it.
    pub method: Method,
    /// The number of jobs.
    pub jobs: u64,
    /// The version of the plan.
    pub plan_version: u32,
    /// The share of jobs that is counted twice.
    pub audit: f64,
    /// Runs of higher priority go first.
    pub priority: i32,
    /// Where the run stands.
    pub state: RunState,
    /// The symmetric solutions of a full board, once they are counted.
    pub symmetric: Option<Symmetric>,
    /// The worker names that the coordinator has shut out.
    pub shut_out: Vec<String>,
}

impl RunHeader {
    /// The run's plan, if this program knows its version.
    pub fn plan(&self) -> Result<Plan, PlanError> {
        Plan::with_version(self.board, self.method, self.jobs, self.plan_version)
    }
}

/// Who made a count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The worker's name.
    pub worker: String,
    /// Its host.
    pub host: String,
    /// Its kernel.
    pub kernel: String,
    /// The version of its program.
    pub program_version: String,
}

/// What the ledger says of one finished job, but for its balance: a [`Record`](crate::ledger::Record) has that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// The job's id.
    pub job: u64,
    /// The solutions that it stands for.
    pub count: u128,
    /// The time that one thread spent on it.
    pub micros: u64,
    /// Who counted it.
    pub source: Source,
    /// Who counted it again and agreed.
    pub confirmed_by: Option<Source>,
    /// Whether it waits for its second count.
    pub audit_due: bool,
    /// Who counted it again and got something else, while that conflict is open.
    pub rival: Option<(u128, Source)>,
}
