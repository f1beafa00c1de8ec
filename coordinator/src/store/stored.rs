//! Everything that the store holds, in the newest format.
//!
//! Values are encoded by postcard, which has no field names. So any change here, or to a type that is
//! named here, raises [`FORMAT_VERSION`](crate::state_dir::FORMAT_VERSION) and needs a migration. The
//! fixtures fail on a change that has none.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nqueens_ledger::{PackedRecord, Source, Summary, Voters};
use nqueens_proto::Budget;
use nqueens_proto::status::Throughput;
use serde::{Deserialize, Serialize};

use super::ids::{JobId, LeaseId, WorkerId};
use crate::report::forecast;

/// A kind of row. Older formats have other letters, but for the first two.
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

/// A run. It is written in the same batch as the records that it sums.
#[derive(Default, Serialize, Deserialize)]
pub struct RunRow {
    pub id: String,
    pub board: Vec<u32>,
    pub method: String,
    pub jobs: u64,
    pub plan_version: u32,
    /// As `--shard` takes it, if the run counts only a part of the plan.
    pub shard: Option<String>,
    /// The shard that it was started as, before it took in others.
    pub first_shard: Option<String>,
    pub priority: i32,
    pub state: State,
    pub budget: Budget,
    pub submitted_at: u64,
    pub last_result_at: Option<u64>,
    /// When nothing was left to count. It stays through later checks, unless they change a job's value.
    pub finished_at: Option<u64>,
    pub summary: Summary,
    /// Whether any count has the mark `OLD`.
    pub has_old_counts: bool,
    /// The results that workers have reported here, and their time by the wall clock.
    pub results: u64,
    pub wall_micros: u128,
    pub pending: Pending,
    /// The classes that do not balance, and whose jobs are therefore counted again.
    pub searched_classes: BTreeSet<u32>,
    pub revisions: Revisions,
    /// The solutions that a half turn and a quarter turn leave unchanged.
    pub symmetric: Option<(u128, u128)>,
    #[serde(with = "SampleTwin")]
    pub sample: forecast::Sample,
    #[serde(with = "ThroughputTwin")]
    pub history: Throughput,
}

/// What the operator has said. Whether a run has finished follows from its evidence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Running,
    Paused,
    /// At this time, in seconds since the Unix epoch.
    Cancelled {
        at: u64,
    },
}

/// The work on stored records that is left. A run has no total while there is any.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// The next page that has yet to be judged by the present doubts and suspects.
    pub sweep: Option<u64>,
    /// The hosts whose miscounts that sweep pardons.
    pub pardons: BTreeSet<String>,
    /// The first page that may have a job which wants another count and is not open.
    pub backlog: Option<u64>,
    /// The ids of the ledgers that have been taken in only in part.
    pub imports: BTreeSet<String>,
}

/// Numbers that tell whether the ledger file is behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revisions {
    /// Goes up with every change to the ledger.
    pub current: u64,
    /// The last that changed whom the run trusts. A file from before it is written again at once.
    pub urgent: u64,
    /// The one that the file has.
    pub saved: Option<u64>,
}

/// The counted jobs of one page, by their place in it.
pub type LedgerPage = BTreeMap<u8, PackedRecord>;

/// The jobs of one page that have been issued and still need a count.
pub type OpenPage = Vec<(JobId, OpenJob)>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OpenJob {
    pub need: Need,
    /// None, one, or that and a straggler's copy.
    pub leases: Vec<Lease>,
    pub lapses: u32,
    #[serde(skip)]
    pub not_before: Duration,
}

/// Why a job wants a count, and who has had their say.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Need {
    pub reason: Reason,
    pub voters: Voters,
    /// Whether it is the audit of a GPU's count. GPUs share their kernels, so a processor does it if one is there.
    pub prefers_cpu: bool,
}

/// In the order in which jobs are given out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    /// Its counts differ. Another host decides, or else the coordinator.
    Conflict,
    /// Its counts differ, and the coordinator's has not decided.
    Deadlock,
    /// It rests on a suspect host.
    Suspect,
    /// One host's word has decided it. It is open only while another host is there to count it.
    OtherHost,
    /// It has one count, and is chosen for an audit.
    Audit,
    /// It has one count, and its class does not balance.
    Balance,
    /// A doubt covers all of its counts.
    Doubted,
    /// It has no count.
    #[default]
    FirstCount,
}

/// Times are not stored, and the queue's clock starts at 0, so a restart gives each lease a full term.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub id: LeaseId,
    pub worker: WorkerId,
    #[serde(skip)]
    pub granted: Duration,
    #[serde(skip)]
    pub renewed: Duration,
    #[serde(skip)]
    pub steps: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct WorkerRow {
    /// With the worker's description of all its kernels.
    pub source: Source,
    pub threads: u32,
    pub plan_versions: (u32, u32),
    pub jobs_done: u64,
    pub lapses: u64,
}

/// The status may gain fields, and the store must not gain them unnoticed.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Throughput")]
pub struct ThroughputTwin {
    start_at: u64,
    step_seconds: u64,
    jobs: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "forecast::Sample")]
pub struct SampleTwin {
    #[serde(with = "CountsTwin")]
    counts: nqueens_search::Sample,
    seconds: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "nqueens_search::Sample")]
struct CountsTwin {
    len: u64,
    sum: f64,
    squares: f64,
    cubes: f64,
}
