//! Simulated machines that join, leave, hang and miscount. Each runs the real worker, with fake counting threads.

use std::cell::RefCell;
use std::future::ready;
use std::sync::LazyLock;

use nqueens_proto::rpc;
use nqueens_search::{
    Board, Control, Counter, Job, Kernel, Method, PLAN_VERSIONS, Plan, Stopped, Tally,
};
use nqueens_worker::Route;
use nqueens_worker::parts::{JobBuffer, Link, Session, Task};
use rand::Rng;
use rand::seq::{IndexedMutRandom, IndexedRandom};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::boards::KnownPlan;
use super::{STEP, Shared, World};

/// Every count on this host is wrong, and the same each time.
pub const WRONG_HOST: &str = "wrong";
/// The worker of this name miscounts now and then.
const FLAKY_NAME: &str = "flaky";

/// The workers on the always-wrong host, as name and host.
pub const WRONG_WORKERS: [(&str, &str); 2] = [("wrong1", WRONG_HOST), ("wrong2", WRONG_HOST)];
/// The workers on the other hosts, as name and host.
pub const OTHER_WORKERS: [(&str, &str); 5] = [
    ("a1", "a"),
    ("a2", "a"),
    ("b1", "b"),
    (FLAKY_NAME, "b"),
    ("c1", "c"),
];

/// What is wrong with a machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ailment {
    /// The machine counts at a fifth of the normal speed.
    Slow,
    /// The machine's counts make no progress, but it still sends heartbeats.
    Hung,
    /// No message gets through, and the machine may come back later with stale results.
    CutOff,
}

pub struct Machine {
    id: u64,
    ailment: Option<Ailment>,
    stop: CancellationToken,
    process: AbortHandle,
}

struct RunningJob {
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
        let id = worker.id;
        let stop = CancellationToken::new();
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

    pub fn inject_machine_faults(&mut self, shared: &Shared) {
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
        for machine in self
            .machines
            .extract_if(.., |machine| machine.ailment.is_some())
        {
            machine.process.abort();
        }
    }

    /// Advances a job by one step. Returns the job if it is still running.
    fn advance(
        &mut self,
        worker: &rpc::Worker,
        buffer: &JobBuffer,
        mut running: RunningJob,
    ) -> Option<RunningJob> {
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

        let tally = (!is_stopped).then(|| self.tally(worker, &running.task.lease));
        buffer.finish(running.task, tally, running.started.elapsed(), STEP);
        None
    }

    /// The tally, right or wrong, that this worker gets for a job. Also tells the checker.
    fn tally(&mut self, worker: &rpc::Worker, lease: &rpc::Lease) -> Tally {
        let rpc::Lease { run, job, .. } = lease;
        let known = KnownPlan::of_run(run);
        let tally = if worker.host == WRONG_HOST {
            known.wrong(*job)
        } else if worker.name == FLAKY_NAME && self.happens(|faults| faults.miscount) {
            known.miscount(*job, self.rng.random())
        } else {
            known.tallies[*job as usize]
        };
        self.checker.counted(run, *job, &worker.host, tally);
        tally
    }
}

impl Shared {
    async fn work(self, worker: rpc::Worker, stop: CancellationToken) {
        let link = Link::new(Route::Direct(self.transport()), worker.clone(), None);
        let buffer = JobBuffer::new(worker.threads as usize);

        let session = Session::new(&link, &buffer, false);
        let running = session.run(|run, message| ready(Ok(known_plan(run, message))), &stop);
        tokio::select! {
            biased;
            ended = running => ended.expect("nothing here ends a worker"),
            () = self.count(&worker, &buffer) => {}
        }
    }

    /// Replaces the worker's counting threads.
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
                running.push(RunningJob {
                    task,
                    started: Instant::now(),
                    steps_left,
                });
            }

            sleep(STEP).await;
            let mut world = self.lock();
            for job in std::mem::take(&mut running) {
                running.extend(world.advance(worker, buffer, job));
            }
        }
    }
}

/// Looks up a run's plan instead of building it, and checks that the coordinator has sent the same one.
fn known_plan(run: String, message: rpc::Plan) -> Plan {
    let plan = &KnownPlan::of_run(&run).plan;
    assert_eq!(rpc::Plan::from(plan), message);
    plan.clone()
}

/// Makes `control` show progress, and fails if it was stopped. Only a real count can do either, so this counts
/// the 1 by 1 board.
fn show_progress(control: &Control) -> Result<u128, Stopped> {
    static JOB: LazyLock<Job> = LazyLock::new(|| {
        Plan::new(Board::full(1).unwrap(), Method::Dfs)
            .job(0)
            .unwrap()
    });
    thread_local!(static COUNTER: RefCell<Counter> = Counter::new(Kernel::Portable).unwrap().into());
    COUNTER.with_borrow_mut(|counter| counter.count(&JOB, control))
}
