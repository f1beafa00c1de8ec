//! The workers that the coordinator knows, and the names that it has shut out.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use nqueens_proto::detailed::Connection;
use nqueens_proto::v1;
use nqueens_search::Method;

use super::ids::{RunKey, WorkerId};
use super::open::set_within;
use super::rows::{Rows, Scan};
use super::run::Run;
use super::stored::{Author, Table, WorkerRow};
use crate::forecast::Pace;
use crate::{Error, Source};

pub const MAX_WORKERS: usize = 50_000;
const MAX_THREADS: u32 = 1 << 16;
/// A worker whose connection has closed gets this long to call on another, before the status says so.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(2);
/// A silent worker is forgotten after this many lease terms.
pub const REMEMBERED_TERMS: u32 = 60;

#[derive(Default)]
pub struct Fleet {
    pub workers: BTreeMap<WorkerId, Worker>,
    pub shut_out: BTreeSet<String>,
    /// The workers that have asked for jobs or made progress within a term, by host. Audits wait for
    /// these, so they are stored: else the first worker back after a restart would audit itself.
    active: BTreeMap<String, BTreeSet<WorkerId>>,
}

#[derive(Default)]
pub struct Worker {
    pub row: WorkerRow,
    /// What it announced when it last asked for jobs. Until it asks, it is taken to count every method.
    pub methods: Option<Vec<Method>>,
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
    pub heard_done: bool,
    pub source_is_stored: bool,
}

impl Worker {
    pub fn plan_versions(&self) -> RangeInclusive<u32> {
        self.row.plan_versions.0..=self.row.plan_versions.1
    }

    pub fn knows(&self, method: Method) -> bool {
        self.methods.as_ref().is_none_or(|methods| methods.contains(&method))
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
            set_within(&mut fleet.active, row.source.host.clone(), WorkerId(id), true);
            let worker = Worker { row, last_active: Some(Duration::ZERO), ..Worker::default() };
            fleet.workers.insert(WorkerId(id), worker);
        }
        let mut names = Scan::new(&rows.store, Table::ShutOut.key());
        while let Some((_, name)) = names.next()? {
            fleet.shut_out.insert(name);
        }
        Ok(fleet)
    }

    pub fn without_workers(shut_out: BTreeSet<String>) -> Self {
        Self { shut_out, ..Self::default() }
    }

    /// Notes a call from this worker, who may be new.
    pub fn contact(&mut self, caller: Option<&v1::Worker>, now: Duration) -> Result<WorkerId, Error> {
        let caller = caller.ok_or_else(|| Error::Invalid("the request names no worker".into()))?;
        let id = WorkerId(caller.id);
        let source = Source {
            worker: caller.name.clone(),
            host: caller.host.clone(),
            kernel: caller.kernel.clone(),
            program_version: caller.program_version.clone(),
        };
        if let Some(known) = self.workers.get_mut(&id) {
            if known.row.source != source {
                return Err(Error::Invalid("another worker has this id: choose one at random".into()));
            }
            (known.last_contact, known.disconnected_at) = (Some(now), None);
            return Ok(id);
        }
        check_source(&source)?;
        if caller.id == 0 || !(1..=MAX_THREADS).contains(&caller.threads) {
            return Err(Error::Invalid(format!("a worker needs an id and from 1 to {MAX_THREADS} threads")));
        }
        if self.workers.len() >= MAX_WORKERS {
            return Err(Error::Full(format!(
                "the coordinator has {MAX_WORKERS} workers, which is its limit"
            )));
        }
        let plan_versions = (caller.oldest_plan_version, caller.newest_plan_version);
        let row = WorkerRow { source, threads: caller.threads, plan_versions, ..WorkerRow::default() };
        tracing::info!(
            worker = caller.name,
            threads = caller.threads,
            kernel = caller.kernel,
            "worker joined"
        );
        let worker = Worker { row, last_contact: Some(now), new_since: Some(now), ..Worker::default() };
        self.workers.insert(id, worker);
        Ok(id)
    }

    /// A worker that [`contact`](Self::contact) has just returned.
    pub fn known(&mut self, id: WorkerId) -> &mut Worker {
        self.workers.get_mut(&id).expect("the caller is in the fleet")
    }

    pub fn is_shut_out(&self, id: WorkerId) -> bool {
        self.workers.get(&id).is_some_and(|worker| self.shut_out.contains(&worker.row.source.worker))
    }

    /// Notes that a worker takes jobs, as of its last call, or that it does not.
    pub fn set_active(&mut self, rows: &mut Rows, id: WorkerId, active: bool) {
        let active = active && !self.is_shut_out(id);
        let Some(worker) = self.workers.get_mut(&id) else { return };
        let was_active = worker.last_active.is_some();
        worker.last_active = active.then(|| worker.last_contact.unwrap_or_default());
        if active != was_active {
            set_within(&mut self.active, worker.row.source.host.clone(), id, active);
            self.save(rows, id);
        }
    }

    pub fn save(&self, rows: &mut Rows, id: WorkerId) {
        match self.workers.get(&id).filter(|worker| worker.last_active.is_some()) {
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
        let memory = if self.workers.len() > MAX_WORKERS / 2 { term * 2 } else { term * REMEMBERED_TERMS };
        let is_gone = |worker: &Worker| worker.silence(now) > memory;
        let is_stale = |worker: &Worker| worker.last_active.is_some_and(|then| now - then > term);
        let aged = self.workers.iter().filter(|(_, worker)| is_gone(worker) || is_stale(worker));
        for (id, gone) in aged.map(|(&id, worker)| (id, is_gone(worker))).collect::<Vec<_>>() {
            if gone { self.forget(rows, id) } else { self.set_active(rows, id, false) }
        }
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
        for (&id, worker) in self.workers.iter().filter(|(_, worker)| worker.silence(now) > term) {
            gone.entry(worker.place()).or_default().insert((worker.last_contact.unwrap_or_default(), id));
        }
        let restarts = self.workers.iter().filter_map(|(&new, worker)| {
            let (joined, gone) = (worker.new_since?, gone.get_mut(&worker.place())?);
            let latest = *gone.range(..(joined, WorkerId(0))).next_back()?;
            gone.remove(&latest);
            Some((latest.1, new))
        });
        restarts.collect()
    }

    /// Who may audit whom: another host if there is one, else another worker, else the same.
    pub fn may_audit(&self, id: WorkerId, run: &Run) -> impl Fn(&Author) -> bool {
        let host = &self.workers[&id].row.source.host;
        let other_host = self.other_hosts(host, run).next().is_some();
        let mut neighbours = self.active.get(host).into_iter().flatten();
        let other_worker = neighbours.any(|other| *other != id && self.can_count(*other, run));
        move |author| author.host != *host || !other_host && (author.worker != id || !other_worker)
    }

    /// The hosts but this one that take jobs, and can count the run's.
    pub fn other_hosts(&self, host: &str, run: &Run) -> impl Iterator<Item = &String> {
        let is_able = |ids: &BTreeSet<WorkerId>| ids.iter().any(|&id| self.can_count(id, run));
        self.active.iter().filter(move |(other, ids)| *other != host && is_able(ids)).map(|(other, _)| other)
    }

    pub fn can_count(&self, id: WorkerId, run: &Run) -> bool {
        let worker = &self.workers[&id];
        !self.is_shut_out(id)
            && !run.suspects(&worker.row.source)
            && worker.knows(run.method)
            && worker.plan_versions().contains(&run.row.plan_version)
    }
}

pub fn check_source(source: &Source) -> Result<(), Error> {
    check_text("a worker's name", &source.worker)?;
    check_text("a host's name", &source.host)?;
    check_text("a kernel's name", &source.kernel)?;
    check_text("a program version", &source.program_version)
}

pub fn check_text(what: &str, text: &str) -> Result<(), Error> {
    nqueens_ledger::check_name(what, text).map_err(Error::Invalid)
}
