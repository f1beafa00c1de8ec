//! An operator who starts and steers runs, exports their ledgers, loses the store, and imports.

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use nqueens_proto::status::RunState;
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::boards::{Known, LONG, SHORT};
use super::machine::{OTHER_WORKERS, WRONG_HOST, WRONG_WORKERS};
use super::{STEP, Shared, World, checker};
use crate::ledger::Record;
use crate::queue::Suspect;
use crate::store::Store;
use crate::{RunHeader, Source, Submission};

type Ledger = (RunHeader, Vec<(u64, Record)>);

/// The last export of each run, by its id.
pub type Backups = BTreeMap<String, Ledger>;

impl World {
    pub fn start_runs(&mut self) {
        let faults = std::mem::take(&mut self.faults);
        let mut queue = self.load_queue().unwrap();
        let runs = self.rng.random_range(1..=2);
        for Known { plan, .. } in SHORT.choose_multiple(&mut self.rng, runs) {
            let submission =
                Submission { priority: self.rng.random_range(0..2), ..Submission::new(*plan.board()) };
            let id = queue.submit(&submission, plan).unwrap().0;
            self.checker.started(&id);
            self.backups.insert(id.clone(), (queue.header(&id).unwrap(), Vec::new()));
        }
        self.server.store.commit(queue.take_writes().unwrap()).unwrap();
        self.faults = faults;
        if self.rng.random_bool(0.04) {
            let known = LONG.choose(&mut self.rng).unwrap();
            self.import_from_elsewhere(known);
        }
        self.restart();
    }

    /// A request may be refused, as when its run has ended, or be lost in a crash.
    pub fn operate(&mut self, shared: &Shared) {
        if self.happens(|faults| faults.import) {
            let known = SHORT.choose(&mut self.rng).unwrap();
            return if self.rng.random() { self.import_from_elsewhere(known) } else { self.lose_the_store() };
        }
        if !self.happens(|faults| faults.operator) {
            return;
        }
        let run = self.backups.keys().nth(self.rng.random_range(0..self.backups.len())).unwrap().clone();
        let workers = if self.rng.random() { &WRONG_WORKERS[..] } else { &OTHER_WORKERS };
        let &(name, host) = workers.choose(&mut self.rng).unwrap();
        match self.rng.random_range(0..16) {
            0 => self.cancel(shared, run),
            1..3 => drop(self.server.call(move |queue| queue.set_paused(&run, true))),
            3..6 => drop(self.server.call(move |queue| queue.set_paused(&run, false))),
            6..8 => drop(self.server.call(move |queue| queue.readmit(name))),
            8..10 => drop(self.server.call(move |queue| queue.readmit(host))),
            10..12 => self.recount(shared, run, host),
            12 => {
                let share = *[0.2, 1.0].choose(&mut self.rng).unwrap();
                drop(self.server.call(move |queue| queue.set_audit(&run, share)));
            }
            _ => self.export(&run),
        }
    }

    fn cancel(&mut self, shared: &Shared, run: String) {
        let (world, asked) = (shared.clone(), self.checker.moment());
        let answer = self.server.call(move |queue| queue.cancel(&run));
        self.tasks.spawn(async move {
            if let Ok(Ok(run)) = answer.await {
                world.lock().checker.cancelled(&run, asked);
            }
        });
    }

    fn recount(&mut self, shared: &Shared, run: String, host: &'static str) {
        let (world, doubt) = (shared.clone(), self.checker.suspect_host(&run, host));
        let suspect = Suspect { host: Some(host.into()), ..Suspect::default() };
        let answer = self.server.call(move |queue| queue.recount(&run, suspect));
        self.tasks.spawn(async move {
            if let Ok(Ok(_)) = answer.await {
                world.lock().checker.doubt(doubt);
            }
        });
    }

    fn export(&mut self, run: &str) {
        if let Some((header, entries)) = self.server.queue().and_then(|queue| queue.entries(run).unwrap()) {
            let header = RunHeader { state: RunState::Running, ..header };
            self.backups.insert(run.into(), (header, entries.records().map(Result::unwrap).collect()));
        }
    }

    /// Rebuilds every run from its last export. They are of different ages, and shut out different names.
    fn lose_the_store(&mut self) {
        self.server.store = Arc::new(Store::in_memory());
        self.checker.store_is_lost();
        let mut ledgers: Vec<_> = self.backups.values().cloned().collect();
        ledgers.shuffle(&mut self.rng);
        ledgers.into_iter().for_each(|ledger| self.import(ledger));
    }

    /// Stops the coordinator, and tries until the run is there.
    fn import(&mut self, (header, mut records): Ledger) {
        self.crash();
        self.checker.imported(&header, &records);
        records.shuffle(&mut self.rng);
        loop {
            let Some(mut queue) = self.load_queue() else { continue };
            if queue.header(&header.id).is_ok() {
                return;
            }
            let plan = &Known::of_run(&header.id).plan;
            self.with_store_faults(|_| {
                queue.restore(&env::temp_dir(), &header, plan, None, records.iter().cloned().map(Ok))
            });
        }
    }

    /// Imports a run that another coordinator has begun, with the same workers and rules.
    fn import_from_elsewhere(&mut self, known: &'static Known) {
        let (plan, audit) = (&known.plan, self.server.config.audit);
        let shut_out =
            WRONG_WORKERS.iter().filter(|_| self.rng.random_bool(0.3)).map(|(name, _)| name.to_string());
        let header = RunHeader {
            shut_out: shut_out.collect(),
            id: format!("q{}-{}", plan.board().n(), self.backups.len()),
            board: *plan.board(),
            method: plan.method(),
            jobs: plan.len(),
            plan_version: plan.version(),
            audit,
            priority: 0,
            state: RunState::Running,
            symmetric: None,
        };
        self.checker.started(&header.id);
        let mut records = Vec::new();
        for job in 0..plan.len() {
            // Nobody doubts the middle of a long run, so that little of it is counted again.
            let (first, second) = if (8..plan.len().saturating_sub(8)).contains(&job) {
                (("far1", "far"), Some(("away1", "away")))
            } else if self.rng.random_bool(0.8) {
                let first = if self.happens(|faults| faults.wrong_host) {
                    WRONG_WORKERS[0]
                } else {
                    OTHER_WORKERS[0]
                };
                (first, (audit > 0.0 && self.rng.random()).then_some(first))
            } else {
                continue;
            };
            let tally = if first.1 == WRONG_HOST { known.wrong(job) } else { known.tallies[job as usize] };
            let mut counted = |(name, host): (&str, &str)| {
                self.checker.counted(&header.id, job, (name, host), tally);
                Source { worker: name.into(), host: host.into(), ..checker::referee() }
            };
            let (source, confirmed_by) = (counted(first), second.map(counted));
            let audit_due = confirmed_by.is_none() && self.rng.random_bool(audit);
            records.push((job, Record { confirmed_by, audit_due, ..Record::new(tally, 1000, source) }));
        }
        self.backups.insert(header.id.clone(), (header.clone(), records.clone()));
        self.import((header, records));
    }
}

impl Shared {
    pub async fn resume_every_run(&self) {
        loop {
            let answer = self.lock().server.call(|queue| {
                queue.headers().iter().for_each(|run| drop(queue.set_paused(&run.id, false)));
                Ok(())
            });
            if answer.await.is_ok() {
                return;
            }
            self.wait(STEP).await;
        }
    }
}
