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
    /// The shard that the run started as, before other shards were merged in. No ledger records this.
    pub first_shard: Option<Shard>,
    /// The run's audit share and its doubts.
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
        let figures = self.plan_figures();
        figures
            .map(|(name, figure)| format!("# {name}: {figure}\n"))
            .concat()
    }

    fn plan_figures(&self) -> [(&'static str, String); 5] {
        let board = if self.board.is_full() {
            "full".into()
        } else {
            let rows = self.board.rows().iter().map(|row| format!("{row:#x}"));
            Vec::from_iter(rows).join(" ")
        };

        [
            ("n", self.board.n().to_string()),
            ("board", board),
            ("method", self.method.to_string()),
            ("plan version", self.plan_version.to_string()),
            ("jobs", self.jobs.to_string()),
        ]
    }

    /// A hash of the plan, which seeds the choice of audited jobs. Every run of a plan has the same hash.
    pub fn plan_hash(&self) -> u128 {
        hash_of(self.plan_lines().as_bytes(), 0)
    }

    /// Describes the first difference between the two runs' plans. `None` if the plans are the same.
    pub fn plan_difference(&self, other: &Self) -> Option<String> {
        for ((name, ours), (_, theirs)) in std::iter::zip(self.plan_figures(), other.plan_figures())
        {
            if ours != theirs {
                let name = name.replace("jobs", "number of jobs");
                return Some(format!("its {name} is {ours}, not {theirs}"));
            }
        }
        None
    }

    /// The run's plan, if this program knows its version.
    pub fn plan(&self) -> Result<Plan, PlanError> {
        Plan::with_version(self.board, self.method, self.jobs, self.plan_version)
    }

    /// Validates the id, the plan and the audit share. Returns the plan, or what is wrong.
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

        check_audit(self.policy.audit)?;
        Ok(plan)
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
    /// The run's jobs are leased, unless another run goes first.
    #[default]
    Running,
    /// No jobs are leased until the run is resumed.
    Paused,
    /// The run has its total, and no check failed.
    Done,
    /// An operator ended the run.
    Cancelled,
    /// A check of the run's total failed.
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

/// An upper bound on the count of any job: the number of ways to give each row a column. The bound is
/// capped at 2^95, which is far beyond any estimate of Q(32) and keeps a sum of 2^32 jobs from overflowing.
pub fn max_count(board: &Board) -> u128 {
    let permutations: u128 = (1..=board.n() as u128).product();
    let squares = board.rows().iter().map(|row| u128::from(row.count_ones()));
    squares
        .fold(1, u128::saturating_mul)
        .min(permutations)
        .min(1 << 95)
}

/// Validates a name's length and characters. `what` describes the name in the error.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    if !(1..=MAX_NAME).contains(&name.len()) || name.contains(char::is_control) {
        return Err(format!(
            "{what} must have from 1 to {MAX_NAME} bytes and no control character"
        ));
    }
    Ok(())
}

/// Validates an audit share, which must be from 0 to 1.
pub fn check_audit(share: f64) -> Result<(), String> {
    if !(0.0..=1.0).contains(&share) {
        return Err(format!(
            "the audit share must be from 0% to 100%, not {}%",
            share * 100.0
        ));
    }
    Ok(())
}
