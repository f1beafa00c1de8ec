//! Machines that come, go, ail and miscount. Each runs the real worker, but for its counting threads.

use std::cell::RefCell;
use std::future::ready;
use std::sync::LazyLock;

use nqueens_proto::rpc;
use nqueens_search::{Board, Control, Counter, Job, Kernel, Method, PLAN_VERSIONS, Plan, Stopped};
use nqueens_worker::Route;
use nqueens_worker::parts::{JobBuffer, Link, Session, Task};
use rand::Rng;
use rand::seq::{IndexedMutRandom, IndexedRandom};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::boards::Known;
use super::{STEP, Shared, World};

/// Every count on this host is wrong, and the same each time.
pub const WRONG_HOST: &str = "wrong";
/// This name miscounts now and then.
const FLAKY_NAME: &str = "flaky";

/// Names, each with its host.
pub const WRONG_WORKERS: [(&str, &str); 2] = [("wrong1", WRONG_HOST), ("wrong2", WRONG_HOST)];
pub const OTHER_WORKERS: [(&str, &str); 5] = [
    ("a1", "a"),
    ("a2", "a"),
    ("b1", "b"),
    (FLAKY_NAME, "b"),
    ("c1", "c"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ailment {
    /// Its counts crawl.
    Slow,
    /// Its counts stand still, but it goes on calling.
    Hung,
    /// No message gets through, and it may come back later with stale results.
    CutOff,
}

pub struct Machine {
    id: u64,
    ailment: Option<Ailment>,
    stop: CancellationToken,
    process: AbortHandle,
}

struct Running {
    task: Task,
    started: Instant,
    steps_left: u32,
}

impl World {
    pub fn join_any(&mut self, shared: &Shared) {
        let workers = if self.happens(|faults| faults.wrong_host) {
            &WRONG_WORKERS[..]
        } else {
            &OTHER_WORKERS
        };
        let &(name, host) = workers.choose(&mut self.rng).unwrap();
        self.join(shared, name, host);
    }

    pub fn join(&mut self, shared: &Shared, name: &'static str, host: &'static str) {
        let worker = rpc::Worker {
            id: self.rng.random(),
            name: name.into(),
            host: host.into(),
            kernel: "portable".into(),
            threads: self.rng.random_range(1..=8),
            program_version: "1".into(),
            processor: "any".into(),
            commit: "any".into(),
            oldest_plan_version: *PLAN_VERSIONS.start(),
            newest_plan_version: *PLAN_VERSIONS.end(),
        };
        let (id, stop) = (worker.id, CancellationToken::new());
        let process = self.tasks.spawn(shared.clone().work(worker, stop.clone()));
        self.machines.push(Machine {
            id,
            ailment: None,
            stop,
            process,
        });
    }

    pub fn ailment(&self, id: u64) -> Option<Ailment> {
        self.machines
            .iter()
            .find(|machine| machine.id == id)?
            .ailment
    }

    pub fn trouble_machines(&mut self, shared: &Shared) {
        if self.happens(|faults| faults.ailment) {
            let ailments = [
                Some(Ailment::Slow),
                Some(Ailment::Hung),
                Some(Ailment::CutOff),
                None,
                None,
            ];
            if let Some(machine) = self.machines.choose_mut(&mut self.rng) {
                machine.ailment = *ailments.choose(&mut self.rng).unwrap();
            }
        }
        if self.happens(|faults| faults.turnover) {
            let index = self.rng.random_range(0..4);
            if index >= self.machines.len() {
                return self.join_any(shared);
            }
            let machine = self.machines.swap_remove(index);
            if self.rng.random() {
                machine.stop.cancel()
            } else {
                machine.process.abort()
            }
        }
    }

    pub fn stop_ailing_machines(&mut self) {
        self.machines
            .extract_if(.., |machine| machine.ailment.is_some())
            .for_each(|machine| machine.process.abort());
    }

    /// Takes a count one step further. Returns it unless it has ended.
    fn advance(
        &mut self,
        worker: &rpc::Worker,
        buffer: &JobBuffer,
        mut running: Running,
    ) -> Option<Running> {
        let moves = match self.ailment(worker.id) {
            Some(Ailment::Hung) => false,
            Some(Ailment::Slow) => self.rng.random_bool(0.2),
            _ => true,
        };
        let is_stopped = moves && show_progress(&running.task.control).is_err();
        running.steps_left -= u32::from(moves);
        if !is_stopped && running.steps_left > 0 {
            return Some(running);
        }
        let rpc::Lease { run, job, .. } = &running.task.lease;
        let tally = (!is_stopped).then(|| {
            let known = Known::of_run(run);
            let tally = match (worker.name.as_str(), worker.host.as_str()) {
                (_, WRONG_HOST) => known.wrong(*job),
                (FLAKY_NAME, _) if self.happens(|faults| faults.miscount) => {
                    known.miscount(*job, self.rng.random())
                }
                _ => known.tallies[*job as usize],
            };
            self.checker.counted(run, *job, &worker.host, tally);
            tally
        });
        buffer.finish(running.task, tally, running.started.elapsed(), STEP);
        None
    }
}

impl Shared {
    async fn work(self, worker: rpc::Worker, stop: CancellationToken) {
        let link = Link::new(Route::Direct(self.transport()), worker.clone(), None);
        let buffer = JobBuffer::new(worker.threads as usize);
        let prepare = |run: String, message| {
            let plan = &Known::of_run(&run).plan;
            assert_eq!(rpc::Plan::from(plan), message);
            ready(Ok(plan.clone()))
        };
        let session = Session::new(&link, &buffer, false);
        tokio::select! {
            biased;
            ended = session.run(prepare, &stop) => ended.expect("nothing here ends a worker"),
            () = self.count(&worker, &buffer) => {}
        }
    }

    /// Stands for the counting threads.
    async fn count(&self, worker: &rpc::Worker, buffer: &JobBuffer) {
        let mut running = Vec::new();
        loop {
            buffer.until(|needs| !needs.is_idle).await;
            while running.len() < worker.threads as usize
                && let Some(task) = buffer.try_take()
            {
                // A few jobs outlast a lease's term, and so depend on heartbeats.
                let steps_left = if self.lock().rng.random_bool(0.02) {
                    12
                } else {
                    1
                };
                running.push(Running {
                    task,
                    started: Instant::now(),
                    steps_left,
                });
            }
            sleep(STEP).await;
            let mut world = self.lock();
            running = running
                .into_iter()
                .filter_map(|running| world.advance(worker, buffer, running))
                .collect();
        }
    }
}

/// Only a real count moves a control or notices its stop, so this makes the smallest one.
fn show_progress(control: &Control) -> Result<u128, Stopped> {
    static JOB: LazyLock<Job> = LazyLock::new(|| {
        Plan::new(Board::full(1).unwrap(), Method::Dfs)
            .job(0)
            .unwrap()
    });
    thread_local!(static COUNTER: RefCell<Counter> = Counter::new(Kernel::Portable).unwrap().into());
    COUNTER.with_borrow_mut(|counter| counter.count(&JOB, control))
}
