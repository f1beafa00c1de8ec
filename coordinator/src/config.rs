//! The plain values that go into a coordinator.

use std::time::Duration;

use nqueens_ledger::{RunHeader, Shard, Source, TIE_BREAK_NAME};
use nqueens_proto::{Budget, machine};
use nqueens_search::{Board, Kernel, Method, Plan, PlanError};

/// A coordinator's settings. None of them is stored.
#[derive(Clone, Debug)]
pub struct Config {
    /// How long a lease lasts unless it is renewed. Less than 100 ms is taken as that.
    pub lease: Duration,
    /// The share of jobs that is counted twice, for submissions that do not say.
    pub audit: f64,
    /// Whether stored leases get a new term. Not if their workers ended with the last coordinator.
    pub keep_leases: bool,
    /// The host that its tie-breaks are recorded under.
    pub host: String,
}

impl Config {
    /// The slowest kernel, but the one least likely to share a fault with a worker's.
    pub(crate) const TIE_BREAK_KERNEL: Kernel = Kernel::Portable;

    /// The source of its tie-breaks.
    pub(crate) fn own_source(&self) -> Source {
        Source {
            worker: TIE_BREAK_NAME.into(),
            host: self.host.clone(),
            kernel: Self::TIE_BREAK_KERNEL.to_string(),
            program_version: crate::VERSION.into(),
            processor: machine::processor(),
            commit: machine::commit(),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(60),
            audit: 0.01,
            keep_leases: true,
            host: machine::host(),
        }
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
    /// Runs of higher priority go first, and equal ones in order of submission. By default 0.
    pub priority: Option<i32>,
    /// The part of the plan to count. By default, all of it.
    pub shard: Option<Shard>,
    /// The time at which the run is paused. By default, none.
    pub budget: Budget,
}

impl Submission {
    /// The count of this board, with every default.
    pub fn new(board: Board) -> Self {
        Self {
            board,
            method: None,
            jobs: None,
            audit: None,
            priority: None,
            shard: None,
            budget: Budget::default(),
        }
    }

    /// Whether the run counts the same solutions, by whatever plan. A shard that has taken in others does.
    pub fn has_same_goal(&self, run: &RunHeader) -> bool {
        run.board == self.board
            && (run.shard == self.shard || self.shard.is_some() && run.first_shard == self.shard)
    }

    /// Whether a stored run is this count. What the submission leaves open, the run decides.
    pub fn matches(&self, run: &RunHeader) -> bool {
        self.has_same_goal(run)
            && self.method.is_none_or(|method| method == run.method)
            && self
                .jobs
                .is_none_or(|jobs| would_have_the_same_jobs(run, jobs))
    }

    /// An id for its run, such as `q22-3fa9c0112b` or `q22-3fa9c0112b-2of8`.
    pub(crate) fn new_id(&self, random: u64) -> String {
        let shard = self
            .shard
            .as_ref()
            .map(|shard| format!("-{:.24}", shard.file_name()));
        format!(
            "q{}-{:010x}{}",
            self.board.n(),
            random >> 24,
            shard.unwrap_or_default()
        )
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

/// A plan has fewer jobs than were asked for when its method has no work for more.
fn would_have_the_same_jobs(run: &RunHeader, asked: u64) -> bool {
    let plan = || Plan::with_version(run.board, run.method, asked, run.plan_version);
    asked == run.jobs || asked > run.jobs && plan().is_ok_and(|plan| plan.len() == run.jobs)
}
