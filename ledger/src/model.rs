//! The plain values of a run: its header, its state and its counts.

use std::fmt;

use nqueens_search::{Board, Method, Plan, PlanError, Symmetric};
use serde::{Deserialize, Serialize};

use crate::cell::hash_of;
use crate::evidence::Policy;
use crate::shard::Shard;

/// The most bytes in a worker's name, host, kernel or program version.
pub const MAX_NAME: usize = 255;

/// Everything about a run but its counts.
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
    /// The part of the plan that the run counts, if that is not all of it.
    pub shard: Option<Shard>,
    /// The shard that it was started as, before it took in others. No ledger records this.
    pub first_shard: Option<Shard>,
    /// Its audit share and its doubts.
    pub policy: Policy,
    /// Runs of higher priority go first.
    pub priority: i32,
    /// Where the run stands.
    pub state: RunState,
    /// The symmetric solutions of a full board, once they are counted.
    pub symmetric: Option<Symmetric>,
}

impl RunHeader {
    /// The header of a running run of this whole plan, with no audits.
    pub fn new(id: impl Into<String>, plan: &Plan) -> Self {
        Self {
            id: id.into(),
            board: *plan.board(),
            method: plan.method(),
            jobs: plan.len(),
            plan_version: plan.version(),
            shard: None,
            first_shard: None,
            policy: Policy::default(),
            priority: 0,
            state: RunState::Running,
            symmetric: None,
        }
    }

    /// The lines of a ledger's header that say what a job's number means.
    pub(crate) fn plan_lines(&self) -> String {
        let figures = self
            .plan_figures()
            .map(|(name, figure)| format!("# {name}: {figure}\n"));
        figures.concat()
    }

    fn plan_figures(&self) -> [(&'static str, String); 5] {
        let rows = Vec::from_iter(self.board.rows().iter().map(|row| format!("{row:#x}")));
        [
            ("n", self.board.n().to_string()),
            (
                "board",
                if self.board.is_full() {
                    "full".into()
                } else {
                    rows.join(" ")
                },
            ),
            ("method", self.method.to_string()),
            ("plan version", self.plan_version.to_string()),
            ("jobs", self.jobs.to_string()),
        ]
    }

    /// Chooses the jobs that are audited. It is the same for every run of the plan.
    pub fn plan_hash(&self) -> u128 {
        hash_of(self.plan_lines().as_bytes(), 0)
    }

    /// How its plan differs from the other run's, if it does.
    pub fn plan_difference(&self, other: &Self) -> Option<String> {
        let mut figures = std::iter::zip(self.plan_figures(), other.plan_figures());
        let ((name, own), (_, other)) = figures.find(|(own, other)| own != other)?;
        Some(format!(
            "its {} is {own}, not {other}",
            name.replace("jobs", "number of jobs")
        ))
    }

    /// The run's plan, if this program knows its version.
    pub fn plan(&self) -> Result<Plan, PlanError> {
        Plan::with_version(self.board, self.method, self.jobs, self.plan_version)
    }

    /// The run's plan, or else why no run can have this header.
    pub fn check(&self) -> Result<Plan, String> {
        let id = &self.id;
        // An id goes into file names and URLs, and must not be taken for an n.
        let plain = id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !plain || id.len() > 64 || !id.starts_with(char::is_alphabetic) {
            return Err(format!(
                "{id:?} is not a run's id, which looks like q22-3fa9c0112b"
            ));
        }
        let plan = self.plan().map_err(|error| error.to_string())?;
        if plan.len() != self.jobs {
            return Err(format!(
                "this board has work for {} jobs, not {}",
                plan.len(),
                self.jobs
            ));
        }
        check_audit(self.policy.audit).map(|()| plan)
    }
}

/// Where a run stands.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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

/// No job stands for more solutions than there are ways to give each row a column. Nor for more
/// than 2^95, which is far beyond any estimate of Q(32) and keeps 2^32 jobs from overflowing.
pub fn max_count(board: &Board) -> u128 {
    let permutations: u128 = (1..=board.n() as u128).product();
    let squares = board.rows().iter().map(|row| u128::from(row.count_ones()));
    squares
        .fold(1, u128::saturating_mul)
        .min(permutations)
        .min(1 << 95)
}

/// Says what is wrong with a name, which the message calls `what`.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    if !(1..=MAX_NAME).contains(&name.len()) || name.contains(char::is_control) {
        return Err(format!(
            "{what} must have from 1 to {MAX_NAME} bytes and no control character"
        ));
    }
    Ok(())
}

/// Says what is wrong with a share of jobs to count twice.
pub fn check_audit(share: f64) -> Result<(), String> {
    if !(0.0..=1.0).contains(&share) {
        return Err(format!(
            "the audit share must be from 0% to 100%, not {}%",
            share * 100.0
        ));
    }
    Ok(())
}
