//! Everything that the store holds, in the newest format.
//!
//! Values are encoded by postcard, which has no field names. So any change here raises
//! [`FORMAT_VERSION`](crate::store::FORMAT_VERSION), and needs a step in [`migrate`](super::migrate). A type from
//! elsewhere is stored through a twin here, which stops compiling when that type changes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nqueens_ledger::Record;
use nqueens_proto::status::Throughput;
use nqueens_search::Tally;
use serde::{Deserialize, Deserializer, Serialize};

use super::ids::{JobId, LeaseId, WorkerId};
use crate::{Source, forecast};

/// A kind of row. Each comment gives the rest of its key, then its value.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Table {
    /// Run, host and name, once a result of theirs has been picked for an audit: a `bool` that is not used.
    Audited = b'a',
    /// Nothing: the format of the rows. It is written with the first run, and format 1 has none.
    Format = b'f',
    /// Nothing: the next `RunKey`.
    NextRun = b'k',
    /// Run and block number: a [`LedgerBlock`].
    Ledger = b'l',
    /// Run and block number: an [`OpenBlock`].
    Open = b'o',
    /// Run: a [`RunRow`].
    Runs = b'r',
    /// Worker: a [`SourceRow`], for as long as the ledger lasts.
    Sources = b's',
    /// Run and the end of a range of jobs: its start.
    Unissued = b'u',
    /// Worker: its [`WorkerRow`], while it takes jobs.
    Workers = b'w',
    /// A name that is shut out: that name.
    ShutOut = b'x',
}

/// A run. It is written in the same batch as the ledger records that it sums.
#[derive(Default, Serialize, Deserialize)]
pub struct RunRow {
    pub id: String,
    pub board: Vec<u32>,
    pub method: String,
    pub jobs: u64,
    /// I and K, if it counts only shard I of K of those jobs.
    pub shard: Option<(u64, u64)>,
    pub plan_version: u32,
    pub audit: f64,
    pub priority: i32,
    pub state: State,
    pub submitted_at: u64,
    pub last_result_at: Option<u64>,
    pub done: u64,
    /// The jobs whose two counts agreed.
    pub confirmed: u64,
    /// Those of them that one host counted both times, by that host.
    pub self_confirmed: BTreeMap<String, u64>,
    pub settled: u64,
    pub sum: u128,
    /// The sum of the balances of each class of jobs. Empty for a method that has no balance.
    pub balances: Vec<u64>,
    /// While a wrong count is sought in the classes that do not balance: the next block to look at.
    pub search: Option<u64>,
    pub miscounts: Vec<Miscount>,
    /// The time spent on all counts, audits and struck results included.
    pub micros: u128,
    pub reviews: Vec<Review>,
    /// The hosts whose counts a recount has struck. They get no job of this run until they are readmitted.
    pub suspects: Vec<Suspect>,
    /// The solutions that a half turn and a quarter turn leave unchanged.
    pub symmetric: Option<(u128, u128)>,
    #[serde(with = "SampleTwin")]
    pub sample: forecast::Sample,
    #[serde(with = "ThroughputTwin")]
    pub history: Throughput,
}

/// Times are in seconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Running,
    Paused,
    /// Nothing is left to count. New doubt about a count makes it run again.
    Finished {
        at: u64,
    },
    Cancelled {
        at: u64,
    },
}

/// A wrong count that the balance exposed, and that was replaced without shutting its maker out.
#[derive(Serialize, Deserialize)]
pub struct Miscount {
    pub job: JobId,
    pub worker: String,
}

/// A pass through a run's ledger, and how far it has come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Review {
    pub doubt: Doubt,
    pub next_block: u64,
}

/// Which records a [`Review`] is after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Doubt {
    /// Those that a suspect made or confirmed.
    Suspect(Suspect),
    /// Those that a worker of one of these names made or confirmed.
    ShutOut(BTreeSet<String>),
    /// Those that a host confirmed for itself, unless it is the one that has come to audit them.
    SelfConfirmed { except: String },
    /// This share of those that have only one count, after the audit share was raised.
    Unaudited { share: f64 },
}

/// Matches the counts whose source has all of the fields that are given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    pub worker: Option<String>,
    pub host: Option<String>,
    pub kernel: Option<String>,
    pub program_version: Option<String>,
}

/// The finished jobs of one block, by their place in it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "BlockRow", into = "BlockRow")]
pub struct LedgerBlock(pub BTreeMap<u8, Record<WorkerId>>);

/// The balances come last, so that millions of records of format 1 are read where they lie.
#[derive(Default, Serialize, Deserialize)]
struct BlockRow {
    records: BTreeMap<u8, RecordRow>,
    /// Each count's, and its rival's.
    #[serde(deserialize_with = "default_past_the_end")]
    balances: BTreeMap<u8, (u64, Option<u64>)>,
}

#[derive(Serialize, Deserialize)]
struct RecordRow {
    count: u128,
    micros: u64,
    source: WorkerId,
    confirmed_by: Option<WorkerId>,
    audit_due: bool,
    rival: Option<(u128, WorkerId)>,
}

/// The jobs of one block that have been issued and still need something.
pub type OpenBlock = Vec<(JobId, OpenJob)>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OpenJob {
    pub need: Need,
    /// None, one, or that and a straggler's copy.
    pub leases: Vec<Lease>,
    pub lapses: u32,
    #[serde(skip)]
    pub not_before: Duration,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Need {
    /// Its first count.
    #[default]
    Count,
    /// A second count, from as far from the first as the fleet allows.
    Audit(Author),
    /// The coordinator's own count, because two have differed.
    Referee,
    /// A second count like an audit's, but only for as long as its class does not balance.
    Recheck(Author),
}

/// Who made a job's first count.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Author {
    pub host: String,
    pub worker: WorkerId,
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
    #[serde(with = "SourceTwin")]
    pub source: Source,
    pub threads: u32,
    pub plan_versions: (u32, u32),
    pub jobs_done: u64,
    pub lapses: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SourceRow(#[serde(with = "SourceTwin")] pub Source);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Source")]
struct SourceTwin {
    worker: String,
    host: String,
    kernel: String,
    program_version: String,
}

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

fn default_past_the_end<'a, D: Deserializer<'a>, T: Deserialize<'a> + Default>(
    row: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(row).unwrap_or_default())
}

impl From<LedgerBlock> for BlockRow {
    fn from(block: LedgerBlock) -> Self {
        let mut row = Self::default();
        for (place, Record { tally, micros, source, confirmed_by, audit_due, rival }) in block.0 {
            let rival_balance = rival.and_then(|(tally, _)| tally.balance);
            row.balances.extend(tally.balance.map(|balance| (place, (balance, rival_balance))));
            let (count, rival) = (tally.count, rival.map(|(tally, by)| (tally.count, by)));
            row.records.insert(place, RecordRow { count, micros, source, confirmed_by, audit_due, rival });
        }
        row
    }
}

impl From<BlockRow> for LedgerBlock {
    fn from(BlockRow { records, balances }: BlockRow) -> Self {
        let record = |(place, RecordRow { count, micros, source, confirmed_by, audit_due, rival })| {
            let (balance, rival_balance) = balances.get(&place).copied().unzip();
            let rival = rival.map(|(count, by)| (Tally { count, balance: rival_balance.flatten() }, by));
            (
                place,
                Record { tally: Tally { count, balance }, micros, source, confirmed_by, audit_due, rival },
            )
        };
        Self(records.into_iter().map(record).collect())
    }
}
