//! What `/status` says: every run and every worker, at one moment.
//!
//! Counts are decimal strings in JSON, because they outgrow a double. Times named `…_at` are seconds
//! since the Unix epoch. The manual lists every field, so fields are only ever added.

use std::ops::Range;

use nqueens_ledger::{Check, CheckOutcome, Count, RunState};
use serde::{Deserialize, Serialize};

use crate::budget::{Budget, SpentBudget};

/// A coordinator's runs and workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// The coordinator's program version.
    pub version: String,
    /// When the status was taken, by the coordinator's clock.
    pub taken_at: u64,
    /// The problems that need an operator, the worst first.
    pub problems: Vec<Problem>,
    /// The runs, in order of submission.
    pub runs: Vec<Run>,
    /// The workers that were heard from lately.
    pub workers: Vec<Worker>,
    /// The hosts that gave a wrong count and get no jobs until they are readmitted.
    pub shut_out: Vec<String>,
    /// Whether a worker needs a token to join.
    pub needs_token: bool,
    /// Whether this is the last status before the coordinator stops.
    pub stopping: bool,
}

/// Something that needs an operator's attention.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Problem {
    /// Whether a count is or was wrong, or a run cannot go on. Otherwise work is only late.
    pub serious: bool,
    /// What is wrong. It may quote workers' names.
    pub what: String,
    /// What happens next, or what to do.
    pub advice: String,
}

/// A plan being worked on, or a shard of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The run's id.
    pub id: String,
    /// The board's size.
    pub n: u32,
    /// Whether every square is allowed.
    pub full_board: bool,
    /// In a few words, how the board differs from the full one.
    pub board: Option<String>,
    /// The part of the plan that the run counts. A shard is done without ever having a total.
    pub shard: Option<ShardPlace>,
    /// `stars`, `join` or `dfs`.
    pub method: String,
    /// The version of the plan.
    pub plan_version: u32,
    /// Where the run stands.
    pub state: RunState,
    /// Whether the run is running, but gets no worker because another run goes first.
    pub queued: bool,
    /// In a few words, what the run is doing or waiting for; none unless it is running.
    pub activity: Option<String>,
    /// The further counts that the run's total waits for, each in words and with its reason.
    pub waits_for: Vec<String>,
    /// The jobs that silent workers hold, once there are no others to give out.
    pub waits_for_silent: u64,
    /// Why the run needs an operator, if none of the workers may count its remaining jobs.
    pub blocked: Option<String>,
    /// Runs of higher priority get workers first.
    pub priority: i32,
    /// When the run was submitted.
    pub submitted_at: u64,
    /// When the run was done, cancelled or failed. A later count that changes nothing does not move this.
    pub ended_at: Option<u64>,
    /// When the run's latest result arrived.
    pub last_result_at: Option<u64>,
    /// The numbers of finished, leased and pending jobs.
    pub jobs: Jobs,
    /// The number of counts, audits and recounts included.
    pub counts: u64,
    /// The sum of the counts so far.
    pub solutions: Count,
    /// The total, once every job is believed and no check has failed.
    pub total: Option<Count>,
    /// The time left at the present pace; none when nothing is working on the run.
    pub eta_seconds: Option<f64>,
    /// Whether the time left rests on so few jobs that it may be several times off.
    pub eta_is_rough: bool,
    /// The present pace; none when nothing is working on the run.
    pub jobs_per_second: Option<f64>,
    /// What the total is likely to be; none when the sample is too small, or the total is known.
    pub projected: Option<Projection>,
    /// The processor time that all results took, audits and recounts included.
    pub core_seconds: f64,
    /// The GPU time that all results took.
    pub gpu_seconds: f64,
    /// The limits on processor time and GPU time. A run that has reached one is paused.
    pub budget: Budget,
    /// Whether the run is paused by its budget, and no worker holds any of its jobs.
    pub stopped_by_budget: bool,
    /// The jobs that were counted again as a check.
    pub audits: Audits,
    /// The jobs whose count a second host has agreed with.
    pub confirmed_by_other_host: u64,
    /// The jobs that wait for another count because of a doubt, a suspect host or the balance.
    pub rechecks: u64,
    /// How far others have checked each host that is suspect or that a recount has named.
    pub host_checks: Vec<HostCheck>,
    /// The jobs that got two different counts.
    pub conflicts: Conflicts,
    /// How many unfinished jobs have had their lease lapse three times or more.
    pub flagged: u64,
    /// The first [`LISTED_JOBS`] flagged jobs.
    pub flagged_jobs: Vec<FlaggedJob>,
    /// The checks of the total.
    pub checks: Vec<Check>,
    /// Throughput since the first result.
    pub history: Throughput,
    /// Where the finished and leased jobs are among the ids.
    pub map: JobMap,
}

/// Where a shard lies in its plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardPlace {
    /// The shard as `--shard` takes it, such as `2/8` or `1-7/8`.
    pub name: String,
    /// The number of the shard's first part, from 1.
    pub index: u64,
    /// How many equal parts the plan is cut into.
    pub of: u64,
    /// The id of the shard's first job.
    pub first_job: u64,
}

/// How far others have checked one host's results.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostCheck {
    /// The host.
    pub host: String,
    /// The jobs that the host has counted.
    pub jobs: u64,
    /// The host's jobs that another host has counted too.
    pub checked: u64,
    /// The host's jobs in which its count differs from another, and has not won.
    pub differ: u64,
}

/// The most jobs that a list in the status names.
pub const LISTED_JOBS: usize = 20;

/// A run's jobs by state. `done`, `leased` and `pending` add up to `total`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Jobs {
    /// All the jobs of the plan.
    pub total: u64,
    /// The jobs that have a count.
    pub done: u64,
    /// The jobs that a worker holds.
    pub leased: u64,
    /// The jobs that wait for a worker.
    pub pending: u64,
}

/// The likely total, with its 95% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Projection {
    /// The best guess.
    pub total: Count,
    /// The lower end of the interval.
    pub low: Count,
    /// The upper end of the interval.
    pub high: Count,
    /// The size of the sample: the number of consecutive finished ids.
    pub sample_jobs: u64,
}

/// The jobs that were counted again as a check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Audits {
    /// The share of jobs to count again, from 0 to 1.
    pub share: f64,
    /// The jobs whose two counts agreed.
    pub confirmed: u64,
    /// The jobs that wait for their second count.
    pub open: u64,
}

/// The jobs that got two different counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conflicts {
    /// The jobs in which no count has won yet.
    pub open: u64,
    /// The jobs in which a miscount was replaced.
    pub settled: u64,
}

/// A job whose leases keep lapsing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlaggedJob {
    /// The job's id.
    pub job: u64,
    /// How many of its leases lapsed.
    pub lapses: u32,
}

/// The jobs finished in consecutive periods of equal length.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Throughput {
    /// When the first period began.
    pub start_at: u64,
    /// The length of a period.
    pub step_seconds: u64,
    /// The jobs finished in each period, up to that of the latest result.
    pub jobs: Vec<u64>,
}

/// A run's ids cut into cells of equal size. The last cell may be smaller.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobMap {
    /// The ids in a cell.
    pub cell_jobs: u64,
    /// The finished jobs of each cell.
    pub done: Vec<u64>,
    /// The leased jobs of each cell.
    pub leased: Vec<u64>,
}

/// A worker process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    /// Distinguishes workers that share a name.
    pub id: String,
    /// The worker's name, by default its host's. Several workers may share one.
    pub name: String,
    /// The worker's host.
    pub host: String,
    /// The worker's program version.
    pub version: String,
    /// The worker's kernel.
    pub kernel: String,
    /// The number of counting threads.
    pub threads: u32,
    /// The id of the run whose jobs the worker holds.
    pub run: Option<String>,
    /// The jobs that the worker holds.
    pub jobs_leased: u64,
    /// The results that the worker has reported since it joined.
    pub jobs_done: u64,
    /// The worker's recent pace; none before its first result.
    pub jobs_per_second: Option<f64>,
    /// The time since the worker was last heard from.
    pub last_contact_seconds: f64,
    /// How many of its leases lapsed.
    pub lapses: u64,
    /// What is wrong with the worker now, if anything.
    pub trouble: Option<Trouble>,
    /// The state of the worker's connection. A worker without an open connection counts as silent.
    pub connection: Connection,
}

/// What is known of a worker's connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Connection {
    /// The connection has not been seen to close.
    #[default]
    Open,
    /// The connection has closed, and the worker has not called again.
    Dropped,
    /// The worker has not called since the coordinator was restarted.
    None,
}

/// What is wrong with a worker, from bad to worst.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Trouble {
    /// The worker responds, but one of its leases lapsed and it has finished nothing since.
    Stuck,
    /// The worker's next call is overdue.
    Silent,
    /// The worker's host gave a wrong count, or a recount has barred it from every running run.
    ShutOut,
}

impl Run {
    /// The run's state, or `queued`.
    pub fn state_name(&self) -> String {
        if self.queued {
            "queued".into()
        } else {
            self.state.to_string()
        }
    }

    /// The limit that keeps the run paused, if one does.
    pub fn spent_budget(&self) -> Option<SpentBudget> {
        self.budget
            .spent(self.core_seconds, self.gpu_seconds)
            .filter(|_| self.state.is_open())
    }

    /// Whether the run has ended and its checks are made.
    pub fn is_final(&self) -> bool {
        self.ended_at.is_some()
            && self
                .checks
                .iter()
                .all(|check| check.outcome != CheckOutcome::Pending)
    }
}

impl Worker {
    /// The worker's name for display, with the start of its id if another worker has that name too.
    pub fn label(&self, shares_name: bool) -> String {
        let name = shortened(&self.name);
        if shares_name {
            format!("{name} #{:.6}", self.id)
        } else {
            name
        }
    }
}

/// Cuts a name to 63 characters, the longest that a Kubernetes pod has. The middle is removed, since the
/// numbers that tell workers apart tend to come last.
pub fn shortened(name: &str) -> String {
    let chars: Vec<char> = name.chars().collect();
    if chars.len() <= 63 {
        return name.into();
    }

    let start = String::from_iter(&chars[..40]);
    let end = String::from_iter(&chars[chars.len() - 22..]);
    format!("{start}…{end}")
}

impl JobMap {
    const MAX_CELLS: u64 = 512;

    /// The map of `total` jobs. Every id below `issued` is finished, unless it is in `leased` or in `waiting`.
    /// No id may be in both.
    pub fn new(
        total: u64,
        issued: u64,
        leased: impl IntoIterator<Item = u64>,
        waiting: impl IntoIterator<Item = Range<u64>>,
    ) -> Self {
        let cell_jobs = total.div_ceil(Self::MAX_CELLS).max(1);
        let empty = vec![0; total.div_ceil(cell_jobs) as usize];
        let mut map = Self {
            cell_jobs,
            done: empty.clone(),
            leased: empty,
        };
        let issued = issued.min(total);

        for (cell, jobs) in split_into_cells(0..issued, issued, cell_jobs) {
            map.done[cell] = jobs;
        }
        for ids in waiting {
            for (cell, jobs) in split_into_cells(ids, issued, cell_jobs) {
                map.done[cell] = map.done[cell].saturating_sub(jobs);
            }
        }
        for id in leased {
            for (cell, jobs) in split_into_cells(id..id + 1, issued, cell_jobs) {
                map.done[cell] = map.done[cell].saturating_sub(jobs);
                map.leased[cell] += jobs;
            }
        }
        map
    }
}

/// Each cell that the `ids` below `issued` touch, with how many of those ids it holds.
fn split_into_cells(
    ids: Range<u64>,
    issued: u64,
    cell_jobs: u64,
) -> impl Iterator<Item = (usize, u64)> {
    let end = ids.end.min(issued);
    let cells = ids.start / cell_jobs..end.div_ceil(cell_jobs);
    cells.map(move |cell| {
        let overlap_start = ids.start.max(cell * cell_jobs);
        let overlap_end = end.min((cell + 1) * cell_jobs);
        (cell as usize, overlap_end.saturating_sub(overlap_start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_map_puts_each_job_in_its_cell() {
        let map = JobMap::new(1025, 10, [4, 9], [2..4, 7..8]);
        assert_eq!((map.cell_jobs, map.done.len()), (3, 342));
        assert_eq!(map.done[..5], [2, 1, 2, 0, 0]);
        assert_eq!(map.leased[..5], [0, 1, 0, 1, 0]);
    }

    #[test]
    fn a_finished_map_holds_every_job() {
        for total in [1, 511, 512, 513, 5_000_011, 1 << 32] {
            let map = JobMap::new(total, total, [], []);
            assert!(map.done.len() <= 512);
            assert_eq!(map.done.iter().sum::<u64>(), total);
        }
    }
}
