//! The workers that the coordinator knows, and which of them take jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use nqueens_ledger::{Source, Voters};
use nqueens_proto::status::Connection;
use nqueens_search::Method;

use super::calls::Caller;
use super::open::set_membership;
use super::run::Run;
use super::trust;
use crate::error::Error;
use crate::report::forecast::Pace;
use crate::store::ids::{RunKey, WorkerId};
use crate::store::rows::{Rows, Scan};
use crate::store::stored::{Table, WorkerRow};

/// Jobs stop waiting for a host once its leases have lapsed this often since its last result.
/// Otherwise a host that keeps taking audits and never finishes any would keep a run from ending.
const MAX_HOST_LAPSES: u32 = 3;
pub const MAX_WORKERS: usize = 50_000;
const MAX_THREADS: u32 = 1 << 16;
/// How long a worker has to reconnect before the status shows its connection as dropped.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(2);
/// A silent worker is forgotten after this many lease terms.
pub const REMEMBERED_TERMS: u32 = 60;

/// Every known worker. Each call from a worker starts with [`record_call`](Self::record_call).
/// [`set_active`](Self::set_active) then notes that the worker takes jobs, and
/// [`expire_workers`](Self::expire_workers), which runs periodically, undoes both for silent
/// workers.
#[derive(Default)]
pub struct Fleet {
    pub workers: BTreeMap<WorkerId, Worker>,
    /// The workers that have asked for jobs or made progress within a term, by host. Audits wait
    /// for these workers, so they are stored: otherwise the first worker back after a restart would
    /// audit itself.
    active: BTreeMap<String, BTreeSet<WorkerId>>,
    /// How often leases of each host have lapsed since its last result.
    pub host_lapses: BTreeMap<String, u32>,
}

/// One worker process. Only `row` is stored. The times are by the queue's monotonic clock.
#[derive(Default)]
pub struct Worker {
    pub row: WorkerRow,
    /// When the worker last called. `None` if it has not called since the coordinator restarted.
    pub last_contact: Option<Duration>,
    /// When the worker's last connection closed, unless it has called since.
    pub disconnected_at: Option<Duration>,
    /// When the worker last asked for jobs or made progress. `None` while it is not active.
    last_active: Option<Duration>,
    /// When the worker joined. `None` once it has been matched to a dead worker as that worker's
    /// restart.
    new_since: Option<Duration>,
    /// The run of the worker's latest lease.
    pub run: Option<RunKey>,
    pub pace: Pace,
    /// Whether a lease of this worker has lapsed since its last result.
    pub stuck: bool,
    pub reported_since_heartbeat: bool,
    /// Whether the worker was told that no work is left, so that a restarted coordinator need not
    /// wait for it.
    pub heard_done: bool,
    /// Caches the result of [`source_for`](Self::source_for).
    last_source: Option<(Method, Arc<Source>)>,
}

impl Worker {
    /// Whether the worker supports the run's method and plan version.
    pub fn can_count(&self, run: &Run) -> bool {
        let (oldest, newest) = self.row.plan_versions;
        self.has_method(run.method) && (oldest..=newest).contains(&run.row.plan_version)
    }

    pub fn has_method(&self, method: Method) -> bool {
        method == Method::Stars || !self.row.source.is_gpu()
    }

    /// The source that is recorded with this worker's counts by `method`.
    pub fn source_for(&mut self, method: Method) -> Arc<Source> {
        if let Some((cached_method, source)) = &self.last_source
            && *cached_method == method
        {
            return Arc::clone(source);
        }

        let source = Arc::new(self.row.source.clone().for_method(method));
        self.last_source = Some((method, Arc::clone(&source)));
        source
    }

    fn name_and_host(&self) -> (&str, &str) {
        (&self.row.source.worker, &self.row.source.host)
    }

    /// The time since the worker's last call, or since the queue was loaded if there has been none.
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

    /// Whether the worker has missed two heartbeats. A worker sends one every third of a term.
    pub fn is_silent(&self, now: Duration, term: Duration) -> bool {
        self.silence(now) > term * 3 / 4
    }
}

impl Fleet {
    pub fn load(rows: &Rows) -> Result<Self, Error> {
        let mut fleet = Self::default();
        let mut workers = Scan::new(&rows.store, Table::Workers.key());
        while let Some((id, row)) = workers.next::<WorkerRow>()? {
            set_membership(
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

    /// Records a call from a worker. A new worker is validated and added.
    pub fn record_call(&mut self, caller: Caller, now: Duration) -> Result<WorkerId, Error> {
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
            known.last_contact = Some(now);
            known.disconnected_at = None;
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

    /// The worker with this id. Panics unless it is in the fleet, as it is right after
    /// [`record_call`](Self::record_call).
    pub fn worker_mut(&mut self, id: WorkerId) -> &mut Worker {
        self.workers
            .get_mut(&id)
            .expect("the caller is in the fleet")
    }

    /// Marks a worker as active as of its last call, or as inactive. Returns whether that is a
    /// change.
    pub fn set_active(&mut self, rows: &mut Rows, id: WorkerId, active: bool) -> bool {
        let Some(worker) = self.workers.get_mut(&id) else {
            return false;
        };

        let was_active = worker.last_active.is_some();
        worker.last_active = active.then(|| worker.last_contact.unwrap_or_default());
        if active != was_active {
            set_membership(&mut self.active, worker.row.source.host.clone(), id, active);
            self.save(rows, id);
        }

        active != was_active
    }

    /// Stores the worker if a restarted coordinator should wait for it, and otherwise removes its
    /// row.
    pub fn save(&self, rows: &mut Rows, id: WorkerId) {
        let key = Table::Workers.of_worker(id);
        match self.workers.get(&id) {
            Some(worker) if worker.last_active.is_some() && !worker.heard_done => {
                rows.put(key, &worker.row)
            }
            _ => rows.remove(key),
        }
    }

    pub fn forget(&mut self, rows: &mut Rows, id: WorkerId) {
        self.set_active(rows, id, false);
        self.workers.remove(&id);
    }

    /// Marks workers as inactive after a term without activity, and forgets those that are long
    /// silent or have been restarted.
    pub fn expire_workers(&mut self, rows: &mut Rows, now: Duration, term: Duration) {
        // Silent workers are forgotten sooner once the list is half full, to leave room for new
        // ones.
        let forget_after = if self.workers.len() > MAX_WORKERS / 2 {
            term * 2
        } else {
            term * REMEMBERED_TERMS
        };

        let mut gone = Vec::new();
        let mut inactive = Vec::new();
        for (&id, worker) in &self.workers {
            if worker.silence(now) > forget_after {
                gone.push(id);
            } else if worker.last_active.is_some_and(|then| now - then > term) {
                inactive.push(id);
            }
        }

        for id in gone {
            self.forget(rows, id);
        }

        for id in inactive {
            self.set_active(rows, id, false);
        }

        let hosts =
            BTreeSet::from_iter(self.workers.values().map(|worker| &worker.row.source.host));
        self.host_lapses.retain(|host, _| hosts.contains(host));

        for (old, new) in self.restarts(now, term) {
            let lapses = self.workers.get(&old).map_or(0, |old| old.row.lapses);
            self.forget(rows, old);
            // The new process inherits the lapses, so that the status shows a worker that keeps
            // crashing.
            if let Some(new) = self.workers.get_mut(&new) {
                new.row.lapses += lapses;
                new.new_since = None;
            }
        }
    }

    /// Finds workers that were restarted, and so need not be reported as missing. In each `(old,
    /// new)` pair, `old` has been silent for a term, and `new` has the same name and host and
    /// joined after `old`'s last call.
    fn restarts(&self, now: Duration, term: Duration) -> Vec<(WorkerId, WorkerId)> {
        let mut silent: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (&id, worker) in &self.workers {
            if worker.silence(now) > term {
                let last_call = worker.last_contact.unwrap_or_default();
                silent
                    .entry(worker.name_and_host())
                    .or_default()
                    .insert((last_call, id));
            }
        }

        let mut restarts = Vec::new();
        for (&new, worker) in &self.workers {
            if let Some(joined) = worker.new_since
                && let Some(namesakes) = silent.get_mut(&worker.name_and_host())
                && let Some(&(last_call, old)) =
                    namesakes.range(..(joined, WorkerId(0))).next_back()
            {
                namesakes.remove(&(last_call, old));
                restarts.push((old, new));
            }
        }
        restarts
    }

    /// The active workers that can count this run, without those whose hosts keep hanging.
    pub fn reliable_for(&self, run: &Run) -> impl Iterator<Item = &Worker> {
        let workers = self.active.values().flatten().map(|id| &self.workers[id]);
        workers.filter(|worker| worker.can_count(run) && self.is_reliable(&worker.row.source.host))
    }

    /// Whether an active host, other than the `voters`, may count a job that the `voters` have
    /// counted.
    pub fn has_host_for(&self, run: &Run, voters: &Voters) -> bool {
        self.possible_voters(run, voters).next().is_some()
    }

    /// Whether an active CPU worker may audit this run's GPU counts.
    pub fn has_cpu_for(&self, run: &Run) -> bool {
        self.possible_voters(run, &Voters::default())
            .any(|worker| !worker.row.source.is_gpu())
    }

    /// The active workers on reliable hosts that may add a count to a job that the `voters` have
    /// counted.
    fn possible_voters(&self, run: &Run, voters: &Voters) -> impl Iterator<Item = &Worker> {
        self.active
            .iter()
            .filter(move |(host, _)| !voters.hosts.contains(*host) && self.is_reliable(host))
            .flat_map(|(_, ids)| ids)
            .map(|id| &self.workers[id])
            .filter(|worker| {
                let source = &worker.row.source;
                worker.can_count(run) && trust::may_vote(voters, &source.host, run.bar(source))
            })
    }

    /// Whether jobs still wait for this host. See [`MAX_HOST_LAPSES`].
    pub fn is_reliable(&self, host: &str) -> bool {
        self.host_lapses
            .get(host)
            .is_none_or(|&lapses| lapses < MAX_HOST_LAPSES)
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

/// Validates a name that will be written to a ledger. `what` describes it in the error.
pub fn check_text(what: &str, text: &str) -> Result<(), Error> {
    nqueens_ledger::check_name(what, text).map_err(Error::Invalid)
}
