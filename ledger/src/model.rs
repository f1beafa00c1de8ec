//! The plain values of a run: its header, who counted, and what they found.

use std::fmt;

use nqueens_search::{Board, Method, Plan, PlanError, Symmetric};
use serde::{Deserialize, Serialize};

/// The most bytes in a worker's name, host, kernel or program version.
pub const MAX_NAME: usize = 255;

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

    /// The run's plan, or else why no run can have this header.
    pub fn check(&self) -> Result<Plan, String> {
        let id = &self.id;
        // An id goes into file names and URLs, and must not be taken for an n.
        let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if !plain || id.len() > 64 || !id.starts_with(char::is_alphabetic) {
            return Err(format!("{id:?} is not a run's id, which looks like q22-3fa9c0112b"));
        }
        let plan = self.plan().map_err(|error| error.to_string())?;
        if plan.len() != self.jobs {
            return Err(format!("this board has work for {} jobs, not {}", plan.len(), self.jobs));
        }
        self.shut_out.iter().try_for_each(|name| check_name("a worker's name", name))?;
        check_audit(self.audit).map(|()| plan)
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

/// What the ledger says of one finished job, but for its balance: a [`Record`](crate::Record) has that.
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

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    /// Its jobs are given out, when its turn comes.
    #[default]
    Running,
    /// No jobs are given out until it is resumed.
    Paused,
    /// It has its total, and no check failed.
    Done,
    /// It was given up.
    Cancelled,
    /// A check of its total did not hold.
    Failed,
}

impl RunState {
    /// Every state.
    pub const ALL: [Self; 5] = [Self::Running, Self::Paused, Self::Done, Self::Cancelled, Self::Failed];

    /// The state's name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
        }
    }

    /// Whether a run in this state has not ended.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }
}

/// A number of solutions, which JSON holds as a decimal string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Count(pub u128);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Count> for String {
    fn from(count: Count) -> Self {
        count.to_string()
    }
}

impl TryFrom<String> for Count {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        digits.parse().map(Self)
    }
}

/// Says what is wrong with a name, which the message calls `what`.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    if !(1..=MAX_NAME).contains(&name.len()) || name.contains(char::is_control) {
        return Err(format!("{what} must have from 1 to {MAX_NAME} bytes and no control character"));
    }
    Ok(())
}

/// Says what is wrong with a share of jobs to count twice.
pub fn check_audit(share: f64) -> Result<(), String> {
    if !(0.0..=1.0).contains(&share) {
        return Err(format!("the audit share must be from 0% to 100%, not {}%", share * 100.0));
    }
    Ok(())
}
