//! The plain values that go into a coordinator.

use std::time::Duration;

use nqueens_search::{Board, Method, Plan, PlanError};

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
