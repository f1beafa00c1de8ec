//! Reads the rows of store formats 1 and 2. The types here must keep the layout that those releases
//! wrote.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use nqueens_ledger::{Brief, Source};
use nqueens_proto::status::Throughput;
use nqueens_search::Tally;
use serde::Deserialize;

use super::Store;
use super::ids::{JobId, RunKey, WorkerId};
use super::rows::{Key, Scan, decode, missing_source, read};
use super::stored::{Lease, StoredSample, StoredThroughput};
use crate::error::Error;
use crate::report::forecast;

/// The letters of all old tables. Three are removed without being read: audit markers and unissued
/// ranges can be derived from the rest, and workers of those releases cannot connect any more.
pub const TABLES: &[u8] = b"alorsuwx";
const LEDGER: u8 = b'l';
const OPEN: u8 = b'o';
const RUNS: u8 = b'r';
const SOURCES: u8 = b's';
const SHUT_OUT: u8 = b'x';

/// Every run, in order of submission.
pub fn runs(store: &Arc<Store>, format: u32) -> Result<Vec<(u64, RunRow2)>, Error> {
    let scan = Scan::new(store, Key::of_letter(RUNS));
    if format == 1 {
        let rows: Vec<(u64, RunRow1)> = scan.all()?;
        return Ok(rows
            .into_iter()
            .map(|(key, row)| (key, row.into()))
            .collect());
    }

    scan.all()
}

/// The names of the workers that were shut out.
pub fn shut_out(store: &Arc<Store>) -> Result<Vec<String>, Error> {
    let rows: Vec<(u64, String)> = Scan::new(store, Key::of_letter(SHUT_OUT)).all()?;
    Ok(rows.into_iter().map(|(_, name)| name).collect())
}

pub fn open_jobs(store: &Arc<Store>, run: RunKey) -> Result<Vec<(JobId, OpenJob)>, Error> {
    let pages: Vec<(u64, Vec<(JobId, OpenJob)>)> =
        Scan::new(store, Key::of_letter(OPEN).number(run.0)).all()?;
    Ok(pages.into_iter().flat_map(|(_, jobs)| jobs).collect())
}

/// Reads a run's ledger a page at a time.
pub struct Pages {
    scan: Scan,
    sources: HashMap<WorkerId, Arc<Source>>,
}

impl Pages {
    pub fn new(store: &Arc<Store>, run: RunKey) -> Self {
        Self {
            scan: Scan::new(store, Key::of_letter(LEDGER).number(run.0)),
            sources: HashMap::new(),
        }
    }

    pub fn next(&mut self) -> Result<Option<Vec<(JobId, Brief)>>, Error> {
        let Some((number, bytes)) = self.scan.next_bytes()? else {
            return Ok(None);
        };

        let store = &self.scan.store;
        let (records, rest): (BTreeMap<u8, RecordRow>, _) = postcard::take_from_bytes(&bytes)
            .map_err(|_| store.damaged("a row cannot be decoded"))?;

        // Format 2 appends each job's balances: its count's, and that of a rival count. Format 1
        // has none.
        let balances: BTreeMap<u8, (u64, Option<u64>)> = if rest.is_empty() {
            BTreeMap::new()
        } else {
            decode(store, rest)?
        };

        let mut jobs = Vec::new();
        for (offset, row) in records {
            let (balance, rival_balance) = balances.get(&offset).copied().unzip();
            let rival = match row.rival {
                Some((count, by)) => Some((
                    Tally {
                        count,
                        balance: rival_balance.flatten(),
                    },
                    self.source(by)?,
                )),
                None => None,
            };
            let brief = Brief {
                tally: Tally {
                    count: row.count,
                    balance,
                },
                micros: row.micros,
                source: self.source(row.source)?,
                confirmed_by: row.confirmed_by.map(|by| self.source(by)).transpose()?,
                audit_due: row.audit_due,
                rival,
            };
            jobs.push((JobId::in_page(number, offset), brief));
        }

        Ok(Some(jobs))
    }

    fn source(&mut self, id: WorkerId) -> Result<Arc<Source>, Error> {
        if let Some(source) = self.sources.get(&id) {
            return Ok(Arc::clone(source));
        }

        let store = &self.scan.store;
        let row = read(store, &Key::of_letter(SOURCES).number(id.0))?;
        let (worker, host, kernel, program_version) = row.ok_or_else(|| missing_source(store))?;
        let source = Arc::new(Source {
            worker,
            host,
            kernel,
            program_version,
            ..Source::default()
        });
        self.sources.insert(id, Arc::clone(&source));
        Ok(source)
    }
}

#[derive(Deserialize)]
struct RecordRow {
    count: u128,
    micros: u64,
    source: WorkerId,
    confirmed_by: Option<WorkerId>,
    audit_due: bool,
    /// A count that differs, and its worker.
    rival: Option<(u128, WorkerId)>,
}

#[derive(Deserialize)]
pub struct OpenJob {
    pub need: Need,
    pub leases: Vec<Lease>,
    pub lapses: u32,
}

/// Why an old job was open. `Audit` and `Recheck` have the host and the worker of the first count.
#[derive(PartialEq, Deserialize)]
pub enum Need {
    Count,
    Audit(String, WorkerId),
    Referee,
    Recheck(String, WorkerId),
}

/// A run in format 2. Fields that start with `_` are there only so that the rest can be decoded.
#[derive(Default, Deserialize)]
pub struct RunRow2 {
    pub id: String,
    pub board: Vec<u32>,
    pub method: String,
    pub jobs: u64,
    pub shard: Option<(u64, u64)>,
    pub plan_version: u32,
    pub audit: f64,
    pub priority: i32,
    pub state: State,
    pub submitted_at: u64,
    pub last_result_at: Option<u64>,
    pub done: u64,
    _confirmed: u64,
    _self_confirmed: BTreeMap<String, u64>,
    pub settled: u64,
    pub sum: u128,
    _balances: Vec<u64>,
    _search: Option<u64>,
    /// The job and the worker's name of each miscount.
    pub miscounts: Vec<(u64, String)>,
    pub micros: u128,
    /// The passes over the ledger that were under way, each with its next page.
    pub reviews: Vec<(Review, u64)>,
    /// The sources that `recount` had barred from the run.
    pub suspects: Vec<Suspect>,
    pub symmetric: Option<(u128, u128)>,
    #[serde(with = "StoredSample")]
    _sample: forecast::Sample,
    #[serde(with = "StoredThroughput")]
    pub history: Throughput,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum State {
    #[default]
    Running,
    Paused,
    Finished {
        at: u64,
    },
    Cancelled {
        at: u64,
    },
}

#[derive(Deserialize)]
pub enum Review {
    Suspect(Suspect),
    ShutOut(BTreeSet<String>),
    SelfConfirmed { _except: String },
    Unaudited { _share: f64 },
}

#[derive(Clone, Deserialize)]
pub struct Suspect {
    pub worker: Option<String>,
    pub host: Option<String>,
    pub kernel: Option<String>,
    pub program_version: Option<String>,
}

/// A run in format 1.
#[derive(Deserialize)]
struct RunRow1 {
    id: String,
    board: Vec<u32>,
    method: String,
    jobs: u64,
    plan_version: u32,
    audit: f64,
    priority: i32,
    paused: bool,
    cancelled: bool,
    submitted_at: u64,
    ended_at: Option<u64>,
    last_result_at: Option<u64>,
    done: u64,
    _confirmed: u64,
    settled: u64,
    sum: u128,
    micros: u128,
    /// The recounts that were under way, each with its next page.
    recounts: Vec<(Suspect, u64)>,
    symmetric: Option<(u128, u128)>,
    #[serde(with = "StoredSample")]
    _sample: forecast::Sample,
    #[serde(with = "StoredThroughput")]
    history: Throughput,
}

impl From<RunRow1> for RunRow2 {
    fn from(old: RunRow1) -> Self {
        let state = match old.ended_at {
            at if old.cancelled => State::Cancelled {
                at: at.unwrap_or(old.submitted_at),
            },
            Some(at) => State::Finished { at },
            None if old.paused => State::Paused,
            None => State::Running,
        };

        Self {
            id: old.id,
            board: old.board,
            method: old.method,
            jobs: old.jobs,
            plan_version: old.plan_version,
            audit: old.audit,
            priority: old.priority,
            state,
            submitted_at: old.submitted_at,
            last_result_at: old.last_result_at,
            done: old.done,
            settled: old.settled,
            sum: old.sum,
            micros: old.micros,
            reviews: old
                .recounts
                .into_iter()
                .map(|(suspect, next)| (Review::Suspect(suspect), next))
                .collect(),
            symmetric: old.symmetric,
            history: old.history,
            ..Self::default()
        }
    }
}
