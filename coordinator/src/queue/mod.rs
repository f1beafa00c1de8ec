//! The queue: a state machine with no sockets, threads or clock. Requests and the time go in, and
//! replies and writes come out. Whoever drives it commits [`Queue::take_writes`] before it sends any
//! reply, and that one rule is what makes every promise durable. The queue reads stored rows itself. It commits
//! only before anything drives it: to migrate an older format, and to import a ledger.
//!
//! The events are in `leases` (lend, renew, lapse), `results` (count, conflict), `audits`,
//! `review` (doubt about stored counts), `balance`, `admin` and `restore`. The state is a [`Run`] for each
//! run and the [`Fleet`]. It reaches the store through [`Rows`], in the types of `stored`.

mod admin;
mod audits;
mod balance;
mod fleet;
mod ids;
mod leases;
mod migrate;
mod open;
mod records;
mod restore;
mod results;
mod review;
mod rows;
mod run;
mod sort;
mod status;
mod stored;
#[cfg(test)]
mod tests;
mod tracked;
mod trust;
mod unissued;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use fleet::Fleet;
use ids::{RunKey, WorkerId};
pub use leases::Poll;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
pub use records::Entries;
use rows::{Rows, Scan};
use run::Run;
pub use stored::Suspect;
use stored::Table;

use crate::store::{Batch, Store};
use crate::{Config, Error};

/// What has happened that somebody may be waiting for.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    /// A run was added or changed its state, or has a new conflict or a finished review.
    pub runs: bool,
    /// A job may be free that was not.
    pub jobs: bool,
}

pub struct Queue {
    term: Duration,
    default_audit: f64,
    /// The time since the Unix epoch, as last told. It only labels events.
    wall: Duration,
    /// The time for which this queue has been running. It never jumps.
    now: Duration,
    next_expiry: Duration,
    rng: SmallRng,
    rows: Rows,
    runs: BTreeMap<RunKey, Run>,
    keys: BTreeMap<String, RunKey>,
    /// The runs in the order in which they get workers.
    order: Vec<RunKey>,
    fleet: Fleet,
    changes: Changes,
}

impl Queue {
    /// The queue that the store holds, which may be an empty one. An older format is migrated first.
    pub fn load(store: Arc<Store>, config: &Config, wall: Duration, seed: u64) -> Result<Self, Error> {
        migrate::migrate(&store)?;
        let rows = Rows::new(store);
        let mut queue = Self {
            term: config.lease.clamp(Duration::from_millis(100), Duration::from_secs(u32::MAX.into())),
            default_audit: config.audit,
            wall,
            now: Duration::ZERO,
            next_expiry: Duration::ZERO,
            rng: SmallRng::seed_from_u64(seed),
            fleet: Fleet::load(&rows)?,
            rows,
            runs: BTreeMap::new(),
            keys: BTreeMap::new(),
            order: Vec::new(),
            changes: Changes::default(),
        };
        let mut runs = Scan::new(&queue.rows.store, Table::Runs.key());
        while let Some((key, row)) = runs.next()? {
            queue.add(Run::load(&queue.rows, RunKey(key), row)?);
        }
        if !config.keep_leases {
            queue.drop_all_workers();
        }
        Ok(queue)
    }

    fn add(&mut self, run: Run) {
        self.order.push(run.key);
        self.keys.insert(run.row.id.clone(), run.key);
        self.runs.insert(run.key, run);
        self.sort_runs();
    }

    fn sort_runs(&mut self) {
        self.order.sort_by_key(|key| (Reverse(self.runs[key].row.priority), *key));
        self.changes.runs = true;
    }

    /// A run, with the rows that its changes go to.
    fn run_mut(&mut self, key: RunKey) -> (&mut Run, &mut Rows) {
        (self.runs.get_mut(&key).expect("runs are never removed"), &mut self.rows)
    }

    /// How long a lease lasts unless it is renewed.
    pub fn term(&self) -> Duration {
        self.term
    }

    /// The longest that the driver may wait between calls of [`advance`](Self::advance).
    pub fn tick(&self) -> Duration {
        (self.term / 8).min(Duration::from_millis(250))
    }

    /// Moves on to this time since the Unix epoch. A long step means that the clock was set or the
    /// coordinator stood still. Neither is the workers' fault, so it counts as a short one.
    pub fn advance(&mut self, wall: Duration) {
        self.now += wall.saturating_sub(mem::replace(&mut self.wall, wall)).min(self.term / 4);
        if self.now >= self.next_expiry {
            self.next_expiry = self.now + self.term / 8;
            self.lapse_leases();
            self.fleet.age(&mut self.rows, self.now, self.term);
        }
    }

    /// Leaves out the stored workers, without changing the store: nobody works for a stopped coordinator.
    pub fn hide_workers(&mut self) {
        self.fleet = Fleet::without_workers(mem::take(&mut self.fleet.shut_out));
    }

    /// Whether the next batch is as large as one should be.
    pub fn has_many_writes(&self) -> bool {
        self.rows.pending() + self.runs.values().map(|run| run.open.unsaved.len()).sum::<usize>() >= 1024
    }

    /// Everything that has changed since the last call. An error means that the queue has acted on a
    /// failed read and must be dropped, with its replies.
    pub fn take_writes(&mut self) -> Result<Batch, Error> {
        for run in self.runs.values_mut() {
            run.open.save(&mut self.rows, run.key);
            if run.row.is_unsaved() && run.save(&mut self.rows, self.wall.as_secs()) {
                self.changes.runs = true;
                if let Some(total) = run.total() {
                    tracing::info!(run = run.row.id, %total, "run counted");
                }
            }
        }
        self.rows.take_writes()
    }

    pub fn take_changes(&mut self) -> Changes {
        mem::take(&mut self.changes)
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.rows.store
    }

    /// Carries on with a copy of the store. No writes may be pending.
    pub fn move_to(&mut self, store: Arc<Store>) {
        self.rows = Rows::new(store);
        self.changes.runs = true;
    }

    fn new_worker_id(&mut self) -> WorkerId {
        WorkerId(self.rng.random())
    }
}
