//! Everything that the store holds, in the newest format.
//!
//! Values are encoded by postcard, which has no field names. So any change here, or to a type that
//! is named here, raises [`FORMAT_VERSION`](crate::state_dir::FORMAT_VERSION) and needs a
//! migration. The fixtures fail on a change that has none.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nqueens_ledger::{PackedRecord, Source, Summary, Voters};
use nqueens_proto::Budget;
use nqueens_proto::status::Throughput;
use serde::{Deserialize, Serialize};

use super::ids::{JobId, LeaseId, WorkerId};
use crate::report::forecast;

/// A kind of row. Its letter is the first byte of each key. Older formats share `Format` and
/// `NextRun`, and use other letters for the rest.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Table {
    /// Key: none. Value: the format of the rows, a `u32`. It is written with the first run.
    Format = b'f',
    /// Key: none. Value: the next `RunKey`.
    NextRun = b'k',
    /// Key: run and host. Value: that host and its `HostSummary`.
    Hosts = b'H',
    /// Key: run and page. Value: a [`LedgerPage`].
    Ledger = b'L',
    /// Key: run and page. Value: an [`OpenPage`].
    Open = b'O',
    /// Key: run. Value: its `Policy`, which is large but seldom changes.
    Policies = b'P',
    /// Key: run. Value: a [`RunRow`].
    Runs = b'R',
    /// Key: a number. Value: the [`Source`] that records name by that number.
    Sources = b'S',
    /// Key: run and the end of a range of jobs. Value: the range's start.
    Unissued = b'U',
    /// Key: worker. Value: its [`WorkerRow`], while it takes jobs.
    Workers = b'W',
}

/// A run's stored state. It is written in the same batch as the records that it sums.
#[derive(Default, Serialize, Deserialize)]
pub struct RunRow {
    pub id: String,
    pub board: Vec<u32>,
    pub method: String,
    /// The number of jobs in the whole plan, even if the run counts only a shard.
    pub jobs: u64,
    pub plan_version: u32,
    /// The run's shard as `--shard` takes it, if the run counts only a part of the plan.
    pub shard: Option<String>,
    /// The shard that the run was started as, before it imported other shards.
    pub first_shard: Option<String>,
    pub priority: i32,
    pub state: State,
    pub budget: Budget,
    pub submitted_at: u64,
    pub last_result_at: Option<u64>,
    /// When nothing was left to count. Later counts keep this time, unless they change a job's
    /// value.
    pub finished_at: Option<u64>,
    pub summary: Summary,
    /// Whether any count has the mark `OLD`.
    pub has_old_counts: bool,
    /// How many results workers have reported to this coordinator. Imported counts are not
    /// included.
    pub results: u64,
    /// The total wall-clock time of those results.
    pub wall_micros: u128,
    pub pending: Pending,
    /// The classes that do not balance, and whose jobs are therefore counted again.
    pub searched_classes: BTreeSet<u32>,
    pub revisions: Revisions,
    /// The solutions that a half turn and a quarter turn leave unchanged.
    pub symmetric: Option<(u128, u128)>,
    #[serde(with = "StoredSample")]
    pub sample: forecast::Sample,
    #[serde(with = "StoredThroughput")]
    pub history: Throughput,
}

/// The state that the operator has set. Whether a run has finished is derived from its counts
/// instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Running,
    Paused,
    /// `at` is in seconds since the Unix epoch.
    Cancelled {
        at: u64,
    },
}

/// The work on stored records that is left. A run has no total while there is any.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// The next page that the sweep must judge by the current doubts and suspects.
    pub sweep: Option<u64>,
    /// The hosts whose miscounts the current sweep pardons.
    pub pardons: BTreeSet<String>,
    /// The first page that may have a job which needs an extra count but is not open.
    pub backlog: Option<u64>,
    /// The ids of the ledgers whose import has begun and not completed.
    pub imports: BTreeSet<String>,
}

/// Revision numbers of a run's ledger, which tell whether the ledger file is out of date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revisions {
    /// Goes up with every change to the ledger.
    pub current: u64,
    /// The last revision that must be backed up at once, such as a change of doubts or suspects.
    pub urgent: u64,
    /// The revision in the ledger file, if one has been written.
    pub saved: Option<u64>,
}

/// The records of one page, by each job's offset in the page.
pub type LedgerPage = BTreeMap<u8, PackedRecord>;

/// The jobs of one page that have been issued and still need a count.
pub type OpenPage = Vec<(JobId, OpenJob)>;

/// A job that needs a count: either it has been issued and has none yet, or it needs an extra one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OpenJob {
    pub need: Need,
    /// At most two: the first lease, and a copy if the job is a straggler.
    pub leases: Vec<Lease>,
    /// How many of the job's leases have expired.
    pub lapses: u32,
    /// The earliest time at which the job may be leased again, after repeated lapses.
    #[serde(skip)]
    pub not_before: Duration,
}

/// Why a job needs a count, and which hosts have counted it already.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Need {
    pub reason: Reason,
    pub voters: Voters,
    /// Whether this is the audit of a GPU's count. All GPUs run the same kernels and would repeat a
    /// bug, so a CPU worker does the audit if one is active.
    pub prefers_cpu: bool,
}

/// Why a job needs a count. Jobs are leased in the order of these variants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    /// The job's counts differ. Another host decides, or else the coordinator does with a
    /// tie-break.
    Conflict,
    /// The job's counts differ, and the coordinator's tie-break has not decided between them.
    Deadlock,
    /// Only a suspect host has counted the job's value.
    Suspect,
    /// A single host has confirmed itself or broken a tie. The job is open only while another host
    /// can count it.
    OtherHost,
    /// The job has one count, and is chosen for an audit.
    Audit,
    /// The job has one count, and its class does not balance.
    Balance,
    /// Doubts cover all of the job's counts.
    Doubted,
    /// The job has no count.
    #[default]
    FirstCount,
}

/// One worker's claim on one job. Its times are not stored, and the queue's clock starts at 0, so a
/// restart gives each lease a full term.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub id: LeaseId,
    pub worker: WorkerId,
    #[serde(skip)]
    pub granted: Duration,
    #[serde(skip)]
    pub renewed: Duration,
    /// The highest progress that the worker has reported for the job.
    #[serde(skip)]
    pub steps: Option<u64>,
}

/// What is stored of an active worker.
#[derive(Default, Serialize, Deserialize)]
pub struct WorkerRow {
    /// Its `kernel` lists the kernels of all methods. [`Source::for_method`] picks one for a count.
    pub source: Source,
    pub threads: u32,
    pub plan_versions: (u32, u32),
    pub jobs_done: u64,
    pub lapses: u64,
}

/// The stored layout of [`Throughput`]. It is spelled out so that a new field in the status fails
/// to compile here, rather than silently changing the store's format.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Throughput")]
pub struct StoredThroughput {
    start_at: u64,
    step_seconds: u64,
    jobs: Vec<u64>,
}

/// The stored layout of [`forecast::Sample`], spelled out so that it cannot change unnoticed.
#[derive(Serialize, Deserialize)]
#[serde(remote = "forecast::Sample")]
pub struct StoredSample {
    #[serde(with = "StoredCounts")]
    counts: nqueens_search::Sample,
    seconds: f64,
}

/// The stored layout of [`nqueens_search::Sample`].
#[derive(Serialize, Deserialize)]
#[serde(remote = "nqueens_search::Sample")]
struct StoredCounts {
    len: u64,
    sum: f64,
    squares: f64,
    cubes: f64,
}
