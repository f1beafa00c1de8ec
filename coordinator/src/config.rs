//! A coordinator's settings, and the description of a count to start.

use std::time::Duration;

use nqueens_ledger::{RunHeader, Shard, Source, TIE_BREAK_NAME};
use nqueens_proto::{Budget, machine};
use nqueens_search::{Board, Kernel, Method, Plan, PlanError};

/// A coordinator's settings. None of them is stored.
#[derive(Clone, Debug)]
pub struct Config {
    /// How long a lease lasts unless it is renewed. Values below 100 ms are raised to 100 ms.
    pub lease: Duration,
    /// The share of jobs that is counted twice, for submissions that give no share.
    pub audit: f64,
    /// Whether stored leases are renewed at the start. False if their workers exited with the previous
    /// coordinator, so that their jobs are free at once.
    pub keep_leases: bool,
    /// The host name that is recorded with the coordinator's own tie-break counts.
    pub host: String,
}

impl Config {
    /// The kernel for tie-breaks. It is the slowest, but the least likely to share a fault with a worker's.
    pub(crate) const TIE_BREAK_KERNEL: Kernel = Kernel::Portable;

    /// The name, host and program that are recorded with the coordinator's own tie-break counts.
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

/// A request to start a run. See [`Handle::submit`](crate::Handle::submit).
#[derive(Clone, Debug)]
pub struct Submission {
    /// The board to count.
    pub board: Board,
    /// The counting method. By default, the fastest for this board.
    pub method: Option<Method>,
    /// The number of jobs. By default, a number that suits the board.
    pub jobs: Option<u64>,
    /// The share of jobs that is counted twice, from 0 to 1. By default, [`Config::audit`].
    pub audit: Option<f64>,
    /// Runs of higher priority go first, and equal ones in order of submission. By default 0.
    pub priority: Option<i32>,
    /// The part of the plan to count. By default, all of it.
    pub shard: Option<Shard>,
    /// The processor and GPU time after which the run is paused. By default, no limit.
    pub budget: Budget,
}

impl Submission {
    /// A request to count this board, with every option at its default.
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

    /// Whether `run` counts the same board and shard, with any method and number of jobs. A run that
    /// began as this shard still matches after other shards were imported into it.
    pub fn has_same_goal(&self, run: &RunHeader) -> bool {
        let began_as_this_shard = self.shard.is_some() && run.first_shard == self.shard;
        run.board == self.board && (run.shard == self.shard || began_as_this_shard)
    }

    /// Whether a stored run satisfies this submission. An unset method or number of jobs matches any.
    pub fn matches(&self, run: &RunHeader) -> bool {
        self.has_same_goal(run)
            && self.method.is_none_or(|method| method == run.method)
            && self
                .jobs
                .is_none_or(|jobs| would_have_the_same_jobs(run, jobs))
    }

    /// An id for a new run, such as `q22-3fa9c0112b` or `q22-3fa9c0112b-2of8`.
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

    /// Builds the plan, with defaults for the unset options.
    pub(crate) fn plan(&self) -> Result<Plan, PlanError> {
        let method = self.method.unwrap_or_else(|| Method::best_for(&self.board));
        method.check(&self.board)?;
        match self.jobs {
            Some(jobs) => Plan::with_jobs(self.board, method, jobs),
            None => Ok(Plan::new(self.board, method)),
        }
    }
}

/// Whether a request for `asked` jobs gives the run's plan. The numbers may differ, because a plan has
/// fewer jobs than requested when its method cannot split the work further.
fn would_have_the_same_jobs(run: &RunHeader, asked: u64) -> bool {
    if asked <= run.jobs {
        return asked == run.jobs;
    }
    Plan::with_version(run.board, run.method, asked, run.plan_version)
        .is_ok_and(|plan| plan.len() == run.jobs)
}
