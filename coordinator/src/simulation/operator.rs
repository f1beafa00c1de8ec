//! An operator who starts and controls runs, exports their ledgers, merges and imports them, and loses the store.

use std::collections::VecDeque;
use std::sync::Arc;

use nqueens_ledger::{
    Brief, JobCount, LedgerError, Marks, Merger, Policy, Record, RunHeader, Source, Subject, chunks,
};
use nqueens_search::Tally;
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use tokio::time::sleep;

use super::boards::{KnownPlan, LONG, SHORT};
use super::machine::{OTHER_WORKERS, WRONG_HOST, WRONG_WORKERS};
use super::{STEP, Shared, World};
use crate::config::Submission;
use crate::error::Error;
use crate::queue::Queue;
use crate::store::Store;

/// The n of a ledger file's plan, and the file's text.
type LedgerFile = (usize, Arc<str>);

/// The operator's files.
#[derive(Default)]
pub struct Ledgers {
    /// Every export, and every *foreign* ledger, which is one from another coordinator.
    kept: Vec<LedgerFile>,
    /// The pending imports. Each is several files of one plan, joined as by `cat`.
    pub to_import: VecDeque<String>,
}

impl Ledgers {
    fn keep(
        &mut self,
        header: &RunHeader,
        records: impl Iterator<Item = (u64, Record)>,
    ) -> Arc<str> {
        let text: Result<String, LedgerError> = chunks(header, records.map(Ok)).collect();
        let text = Arc::from(text.unwrap());
        self.kept.push((header.board.n(), Arc::clone(&text)));
        text
    }
}

impl World {
    /// Submits the first runs with the faults switched off, and starts the coordinator.
    pub fn start_runs(&mut self) {
        let faults = std::mem::take(&mut self.faults);
        let mut queue = self.load_queue().unwrap();
        let runs = self.rng.random_range(1..=2);
        for KnownPlan { plan, .. } in SHORT.choose_multiple(&mut self.rng, runs) {
            let submission = Submission {
                priority: Some(self.rng.random_range(0..2)),
                ..Submission::new(*plan.board())
            };
            let id = queue.submit(&submission, plan).unwrap().0;
            self.ledgers
                .keep(&queue.header(&id).unwrap(), std::iter::empty());
        }
        self.server
            .store
            .commit(queue.take_writes().unwrap())
            .unwrap();
        self.faults = faults;

        if self.rng.random_bool(0.04) {
            let known = LONG.choose(&mut self.rng).unwrap();
            // A sweep takes few steps, so only frequent crashes stop one half way.
            self.faults.crash = 0.1;
            self.import_foreign_ledger(known);
        }
        self.restart();
    }

    /// Perhaps gives one random command. A command may be refused, as when its run has ended, or be lost in a crash.
    pub fn operate(&mut self, shared: &Shared) {
        if self.happens(|faults| faults.import) {
            let known = SHORT.choose(&mut self.rng).unwrap();
            let n = self.ledgers.kept.choose(&mut self.rng).unwrap().0;
            return match self.rng.random_range(0..3) {
                0 => self.import_foreign_ledger(known),
                1 => self.import_some_files(n),
                _ => self.lose_the_store(),
            };
        }

        let runs = self.server.queue().map(Queue::headers).unwrap_or_default();
        if runs.is_empty() || !self.happens(|faults| faults.operator) {
            return;
        }
        let run = runs.choose(&mut self.rng).unwrap().id.clone();
        let workers = if self.rng.random() {
            &WRONG_WORKERS[..]
        } else {
            &OTHER_WORKERS
        };
        let &(name, host) = workers.choose(&mut self.rng).unwrap();

        match self.rng.random_range(0..18) {
            0 => self.cancel(shared, run),
            1..3 => drop(self.server.call(move |queue| queue.set_paused(&run, true))),
            3..6 => drop(self.server.call(move |queue| queue.set_paused(&run, false))),
            6 => self.readmit(name, host),
            7..9 => self.readmit(host, host),
            9..12 => self.recount(shared, run, host),
            12 => {
                let share = *[0.2, 1.0].choose(&mut self.rng).unwrap();
                drop(self.server.call(move |queue| queue.set_audit(&run, share)));
            }
            13 => drop(
                self.server
                    .call(move |queue| queue.recount(&run, Subject::Jobs([0].into()))),
            ),
            _ => self.export(&run),
        }
    }

    fn cancel(&mut self, shared: &Shared, run: String) {
        let world = shared.clone();
        let asked = self.checker.next_moment();
        let answer = self.server.call(move |queue| queue.cancel(&run));
        self.tasks.spawn(async move {
            if let Ok(Ok(run)) = answer.await {
                world.lock().checker.cancelled(&run, asked);
            }
        });
    }

    fn recount(&mut self, shared: &Shared, run: String, host: &'static str) {
        let world = shared.clone();
        let asked = self.checker.next_moment();
        let about = Subject::Source {
            host: Some(host.into()),
            kernel: None,
            program_version: None,
        };
        let answer = self.server.call(move |queue| queue.recount(&run, about));
        self.tasks.spawn(async move {
            if let Ok(Ok((run, _))) = answer.await {
                world.lock().checker.doubted(&run, host, asked);
            }
        });
    }

    fn readmit(&mut self, name: &'static str, host: &str) {
        self.checker.may_be_readmitted(host);
        drop(self.server.call(move |queue| queue.readmit(name)));
    }

    /// A host that is cleared in one run stays suspect in the others while that run has an open recount. So a
    /// faulty coordinator can then shut out every sound host, until the operator does what the status says.
    pub fn readmit_sound_hosts_if_recounting(&mut self) {
        let runs = self.server.queue().unwrap().headers();
        let mut doubts = runs.iter().flat_map(|run| run.policy.open_doubts());
        if doubts.any(|(_, about)| !matches!(about, Subject::Miscount { .. })) {
            for host in super::checker::LATE_HOSTS {
                self.readmit(host, host);
            }
        }
    }

    fn export(&mut self, run: &str) {
        let (header, records) = self.server.queue().unwrap().ledger(run).unwrap();
        self.ledgers.keep(&header, records.map(Result::unwrap));
    }

    /// Rebuilds every run from some of its ledgers, which are of different ages.
    fn lose_the_store(&mut self) {
        self.crash();
        self.server.store = Arc::new(Store::in_memory());
        self.checker.store_is_lost();
        let mut sizes = Vec::from_iter(self.ledgers.kept.iter().map(|(n, _)| *n));
        sizes.sort_unstable();
        sizes.dedup();
        sizes.shuffle(&mut self.rng);
        for n in sizes {
            self.import_some_files(n);
        }
    }

    fn import_some_files(&mut self, n: usize) {
        let of_plan = Vec::from_iter(self.ledgers.kept.iter().filter(|file| file.0 == n));
        let number = self.rng.random_range(1..=3);
        let joined = of_plan
            .choose_multiple(&mut self.rng, number)
            .map(|(_, text)| &**text)
            .collect();
        self.ledgers.to_import.push_back(joined);
    }

    /// Imports what another coordinator has counted, with the same workers. The ledger may be in an old format.
    fn import_foreign_ledger(&mut self, known: &'static KnownPlan) {
        let id = format!("q{}-{}", known.plan.board().n(), self.ledgers.kept.len());
        let mut header = RunHeader {
            policy: Policy::with_audit(self.server.config.audit),
            ..RunHeader::new(id, &known.plan)
        };
        let is_old = self.rng.random();
        for (name, _) in WRONG_WORKERS {
            if is_old && self.rng.random_bool(0.5) {
                header.policy.shut_out(name);
            }
        }

        let mut records = Vec::new();
        for job in 0..header.jobs {
            let Some(brief) = self.foreign_counts(&header, job) else {
                continue;
            };
            let mut record = brief.into_record(job, header.method);
            if !is_old {
                record = record
                    .into_iter()
                    .map(|count| JobCount {
                        id: self.rng.random(),
                        marks: Marks::empty(),
                        ..count
                    })
                    .collect();
            }
            records.push((job, record));
        }

        self.checker.foreign_ledger_made(&header.id);
        let text = self.ledgers.keep(&header, records.into_iter());
        self.ledgers.to_import.push_back(text.to_string());
    }

    /// One job's counts in a foreign ledger, or `None` if the job is not counted there.
    fn foreign_counts(&mut self, run: &RunHeader, job: u64) -> Option<Brief> {
        let known = KnownPlan::of_run(&run.id);
        let audit = run.policy.audit;
        // The middle jobs of a long run come from hosts that are never doubted, so that few are counted again.
        let (first, second) = if (8..run.jobs.saturating_sub(8)).contains(&job) {
            (("far1", "far"), Some(("away1", "away")))
        } else if self.rng.random_bool(0.8) {
            let first = if self.happens(|faults| faults.wrong_host) {
                WRONG_WORKERS[0]
            } else {
                OTHER_WORKERS[0]
            };
            (first, (audit > 0.0 && self.rng.random()).then_some(first))
        } else {
            return None;
        };
        let tally = if first.1 == WRONG_HOST {
            known.wrong(job)
        } else {
            known.tallies[job as usize]
        };

        let source = self.record_foreign_count(&run.id, job, first, tally);
        let confirmed_by =
            second.map(|worker| self.record_foreign_count(&run.id, job, worker, tally));
        let audit_due = confirmed_by.is_none() && self.rng.random_bool(audit);
        Some(Brief {
            tally,
            micros: 1000,
            source,
            confirmed_by,
            audit_due,
            rival: None,
        })
    }

    /// Tells the checker of a count in a foreign ledger, and returns the count's source.
    fn record_foreign_count(
        &mut self,
        run: &str,
        job: u64,
        (name, host): (&str, &str),
        tally: Tally,
    ) -> Arc<Source> {
        self.checker.counted(run, job, host, tally);
        Arc::new(Source {
            worker: name.into(),
            host: host.into(),
            ..Source::default()
        })
    }
}

impl Shared {
    /// Imports one ledger after another into the running coordinator, and retries each until it succeeds.
    pub fn start_imports(&self) {
        let world = self.clone();
        self.lock().tasks.spawn(async move {
            loop {
                let next = world.lock().ledgers.to_import.front().cloned();
                if let Some(text) = next
                    && world.import(&text).await.is_some()
                {
                    world.lock().ledgers.to_import.pop_front();
                } else {
                    sleep(STEP).await;
                }
            }
        });
    }

    /// Returns `None` if the coordinator is down, crashes midway, or refuses the import.
    async fn import(&self, text: &str) -> Option<()> {
        self.lock().server.queue()?;
        let mut merger = Merger::default();
        merger.add(text.as_bytes()).unwrap();
        let (header, records) = merger.into_records().unwrap();
        let records = Vec::from_iter(records.map(Result::unwrap));
        let asked = self.lock().checker.import_begins(&header.id);

        let plan = &KnownPlan::of_run(&header.id).plan;
        let (id, is_new) = self
            .call(|queue| queue.begin_import(header, plan, true))
            .await?;
        for step in records.chunks(records.len().div_ceil(2).max(1)) {
            let id = id.clone();
            let step = step.to_vec();
            self.call(move |queue| queue.import_records(&id, step))
                .await?;
        }
        let run = id.clone();
        self.call(move |queue| queue.end_import(&run, true)).await?;
        self.lock().checker.imported(&id, &records, is_new, asked);
        Some(())
    }

    async fn call<T: Send + 'static>(
        &self,
        event: impl FnOnce(&mut Queue) -> Result<T, Error> + Send + 'static,
    ) -> Option<T> {
        let answer = self.lock().server.call(event);
        answer.await.ok()?.ok()
    }

    pub async fn resume_every_run(&self) {
        while self.call(resume_all).await.is_none() {
            self.wait(STEP).await;
        }
    }
}

fn resume_all(queue: &mut Queue) -> Result<(), Error> {
    for run in queue.headers() {
        // A run that has ended refuses, which is fine.
        drop(queue.set_paused(&run.id, false));
    }
    Ok(())
}
