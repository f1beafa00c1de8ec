//! The workers that the coordinator knows, and which of them take jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use nqueens_ledger::{Source, Voters};
use nqueens_proto::status::Connection;
use nqueens_search::Method;

use super::calls::Caller;
use super::open::set_within;
use super::run::Run;
use super::trust;
use crate::error::Error;
use crate::report::forecast::Pace;
use crate::store::ids::{RunKey, WorkerId};
use crate::store::rows::{Rows, Scan};
use crate::store::stored::{Table, WorkerRow};

/// No job waits for a host whose leases have lapsed this often since its last result. Otherwise one that
/// keeps taking audits and never finishes one would keep a run from ending.
const MAX_HOST_LAPSES: u32 = 3;
pub const MAX_WORKERS: usize = 50_000;
const MAX_THREADS: u32 = 1 << 16;
/// A worker whose connection has closed gets this long to call on another, before the status says so.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(2);
/// A silent worker is forgotten after this many lease terms.
pub const REMEMBERED_TERMS: u32 = 60;

#[derive(Default)]
pub struct Fleet {
    pub workers: BTreeMap<WorkerId, Worker>,
    /// The workers that have asked for jobs or made progress within a term, by host. Audits wait for
    /// these, so they are stored: else the first worker back after a restart would audit itself.
    active: BTreeMap<String, BTreeSet<WorkerId>>,
    /// How often leases of each host have lapsed since its last result.
    pub host_lapses: BTreeMap<String, u32>,
}

#[derive(Default)]
pub struct Worker {
    pub row: WorkerRow,
    /// None if it has not been heard from since the restart.
    pub last_contact: Option<Duration>,
    /// When its last connection closed, unless it has called since.
    pub disconnected_at: Option<Duration>,
    last_active: Option<Duration>,
    /// When it joined, unless it has since been taken for the restart of another.
    new_since: Option<Duration>,
    /// The run of its latest lease.
    pub run: Option<RunKey>,
    pub pace: Pace,
    /// A lease of its has lapsed, and it has finished nothing since.
    pub stuck: bool,
    pub reported_since_heartbeat: bool,
    /// It has been told that every run has ended, so a restart need not wait for it.
    pub heard_done: bool,
    /// What its last count was recorded under, and by which method.
    last_source: Option<(Method, Arc<Source>)>,
}

impl Worker {
    /// Whether it knows the run's method, and the version of its plan.
    pub fn can_count(&self, run: &Run) -> bool {
        let (oldest, newest) = self.row.plan_versions;
        self.has_method(run.method) && (oldest..=newest).contains(&run.row.plan_version)
    }

    pub fn has_method(&self, method: Method) -> bool {
        method == Method::Stars || !self.row.source.is_gpu()
    }

    /// What its counts by this method are recorded under.
    pub fn source_for(&mut self, method: Method) -> Arc<Source> {
        self.last_source.take_if(|(last, _)| *last != method);
        let new = || (method, Arc::new(self.row.source.clone().for_method(method)));
        Arc::clone(&self.last_source.get_or_insert_with(new).1)
    }

    fn place(&self) -> (&str, &str) {
        (&self.row.source.worker, &self.row.source.host)
    }

    pub fn silence(&self, now: Duration) -> Duration {
        now - self.last_contact.unwrap_or_default()
    }

    pub fn connection(&self, now: Duration) -> Connection {
        match (self.last_contact, self.disconnected_at) {
            (None, _) => Connection::None,
            (_, Some(then)) if now - then >= TIME_TO_RECONNECT => Connection::Dropped,
            _ => Connection::Open,
        }
    }

    /// A worker calls every third of a term. This one has missed two calls.
    pub fn is_silent(&self, now: Duration, term: Duration) -> bool {
        self.silence(now) > term * 3 / 4
    }
}

impl Fleet {
    pub fn load(rows: &Rows) -> Result<Self, Error> {
        let mut fleet = Self::default();
        let mut workers = Scan::new(&rows.store, Table::Workers.key());
        while let Some((id, row)) = workers.next::<WorkerRow>()? {
            set_within(
                &mut fleet.active,
                row.source.host.clone(),
                WorkerId(id),
                true,
            );
            let worker = Worker {
                row,
                last_active: Some(Duration::ZERO),
                ..Worker::default()
            };
            fleet.workers.insert(WorkerId(id), worker);
        }
        Ok(fleet)
    }

    /// Notes a call from this worker, who may be new.
    pub fn contact(&mut self, caller: Caller, now: Duration) -> Result<WorkerId, Error> {
        let Caller {
            id,
            source,
            threads,
            plan_versions,
        } = caller;
        let id = WorkerId(id);
        if let Some(known) = self.workers.get_mut(&id) {
            if known.row.source != source {
                return Err(Error::Invalid(
                    "another worker has this id: choose one at random".into(),
                ));
            }
            (known.last_contact, known.disconnected_at) = (Some(now), None);
            return Ok(id);
        }
        check_source(&source)?;
        if id.0 == 0 || !(1..=MAX_THREADS).contains(&threads) {
            return Err(Error::Invalid(format!(
                "a worker needs an id and from 1 to {MAX_THREADS} threads"
            )));
        }
        if self.workers.len() >= MAX_WORKERS {
            return Err(Error::Full(format!(
                "the coordinator has {MAX_WORKERS} workers, which is its limit"
            )));
        }
        tracing::info!(
            worker = source.worker,
            threads,
            kernel = source.kernel,
            "worker joined"
        );
        let row = WorkerRow {
            source,
            threads,
            plan_versions,
            ..WorkerRow::default()
        };
        let worker = Worker {
            row,
            last_contact: Some(now),
            new_since: Some(now),
            ..Worker::default()
        };
        self.workers.insert(id, worker);
        Ok(id)
    }

    /// A worker that [`contact`](Self::contact) has just returned.
    pub fn known(&mut self, id: WorkerId) -> &mut Worker {
        self.workers
            .get_mut(&id)
            .expect("the caller is in the fleet")
    }

    /// Notes that a worker takes jobs, as of its last call, or that it does not. Returns whether that is news.
    pub fn set_active(&mut self, rows: &mut Rows, id: WorkerId, active: bool) -> bool {
        let Some(worker) = self.workers.get_mut(&id) else {
            return false;
        };
        let was_active = worker.last_active.is_some();
        worker.last_active = active.then(|| worker.last_contact.unwrap_or_default());
        if active != was_active {
            set_within(&mut self.active, worker.row.source.host.clone(), id, active);
            self.save(rows, id);
        }
        active != was_active
    }

    pub fn save(&self, rows: &mut Rows, id: WorkerId) {
        match self
            .workers
            .get(&id)
            .filter(|worker| worker.last_active.is_some() && !worker.heard_done)
        {
            Some(worker) => rows.put(Table::Workers.of_worker(id), &worker.row),
            None => rows.remove(Table::Workers.of_worker(id)),
        }
    }

    pub fn forget(&mut self, rows: &mut Rows, id: WorkerId) {
        self.set_active(rows, id, false);
        self.workers.remove(&id);
    }

    /// Stops waiting for the workers that have gone quiet, and forgets those that are long gone.
    pub fn age(&mut self, rows: &mut Rows, now: Duration, term: Duration) {
        // Silent workers are forgotten sooner once the list is half full, to leave room for new ones.
        let memory = if self.workers.len() > MAX_WORKERS / 2 {
            term * 2
        } else {
            term * REMEMBERED_TERMS
        };
        let is_gone = |worker: &Worker| worker.silence(now) > memory;
        let is_stale = |worker: &Worker| worker.last_active.is_some_and(|then| now - then > term);
        let aged = self
            .workers
            .iter()
            .filter(|(_, worker)| is_gone(worker) || is_stale(worker));
        for (id, gone) in aged
            .map(|(&id, worker)| (id, is_gone(worker)))
            .collect::<Vec<_>>()
        {
            self.set_active(rows, id, false);
            if gone {
                self.workers.remove(&id);
            }
        }
        let hosts =
            BTreeSet::from_iter(self.workers.values().map(|worker| &worker.row.source.host));
        self.host_lapses.retain(|host, _| hosts.contains(host));
        for (old, new) in self.restarts(now, term) {
            let lapses = self.workers.get(&old).map_or(0, |old| old.row.lapses);
            self.forget(rows, old);
            // The new process inherits the lapses, so that the status shows a worker that keeps crashing.
            if let Some(new) = self.workers.get_mut(&new) {
                (new.row.lapses, new.new_since) = (new.row.lapses + lapses, None);
            }
        }
    }

    /// Finds workers that were restarted, and so need not be reported as missing. Each pair is a worker
    /// whose leases have lapsed, and one of the same name and host that joined after its last call.
    fn restarts(&self, now: Duration, term: Duration) -> Vec<(WorkerId, WorkerId)> {
        let mut gone: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (&id, worker) in self
            .workers
            .iter()
            .filter(|(_, worker)| worker.silence(now) > term)
        {
            gone.entry(worker.place())
                .or_default()
                .insert((worker.last_contact.unwrap_or_default(), id));
        }
        let restarts = self.workers.iter().filter_map(|(&new, worker)| {
            let (joined, gone) = (worker.new_since?, gone.get_mut(&worker.place())?);
            let latest = *gone.range(..(joined, WorkerId(0))).next_back()?;
            gone.remove(&latest);
            Some((latest.1, new))
        });
        restarts.collect()
    }

    /// The workers that take jobs, and can count those of this run.
    pub fn active_for(&self, run: &Run) -> impl Iterator<Item = &Worker> {
        let workers = self.active.values().flatten().map(|id| &self.workers[id]);
        workers.filter(|worker| worker.can_count(run))
    }

    /// Whether a host is there that may count a job of this run which these hosts have counted.
    pub fn has_host_for(&self, run: &Run, voters: &Voters) -> bool {
        self.may_join(run, voters).next().is_some()
    }

    /// Whether a worker is there that may audit a GPU on its processor.
    pub fn has_cpu_for(&self, run: &Run) -> bool {
        self.may_join(run, &Voters::default())
            .any(|worker| !worker.row.source.is_gpu())
    }

    fn may_join(&self, run: &Run, voters: &Voters) -> impl Iterator<Item = &Worker> {
        let is_reliable = |host: &String| {
            self.host_lapses
                .get(host)
                .is_none_or(|&lapses| lapses < MAX_HOST_LAPSES)
        };
        let hosts = self
            .active
            .iter()
            .filter(move |(host, _)| !voters.hosts.contains(*host) && is_reliable(host));
        hosts
            .flat_map(|(_, ids)| ids)
            .map(|id| &self.workers[id])
            .filter(|worker| {
                let source = &worker.row.source;
                worker.can_count(run) && trust::may_join(voters, &source.host, run.bar(source))
            })
    }
}

fn check_source(source: &Source) -> Result<(), Error> {
    check_text("a worker's name", &source.worker)?;
    check_text("a host's name", &source.host)?;
    check_text("a kernel's name", &source.kernel)?;
    check_text("a program version", &source.program_version)?;
    check_text("a processor's name", &source.processor)?;
    check_text("a commit", &source.commit)
}

pub fn check_text(what: &str, text: &str) -> Result<(), Error> {
    nqueens_ledger::check_name(what, text).map_err(Error::Invalid)
}
