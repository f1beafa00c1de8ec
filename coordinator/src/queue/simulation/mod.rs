//! The real queue, rows and recovery among simulated workers, on a simulated network and clock.
//!
//! A seed picks the runs, the fleet and every fault. The faults then stop, and every run must end with
//! its exact total. The `checker` holds the invariants, and knows only what a client could see.
//!
//! `NQUEENS_SEEDS=0..100000` chooses the seeds, and `NQUEENS_SEEDS=7..8` replays one.

mod checker;
mod network;
mod worker;

use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{env, mem, panic};

use checker::Checker;
use network::{Network, Request, Response};
use nqueens_search::{Board, Method, Plan, Tally};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use worker::{Ailment, Worker};

use super::{Queue, Suspect};
use crate::store::Store;
use crate::{Config, Submission};

const STEP: Duration = Duration::from_millis(125);
/// The steps in a lease's term.
const TERM: u64 = 8;
/// Far longer than the longest delay of a flagged job.
const CALM_STEPS: u64 = 500 * TERM;
const HOSTS: [&str; 3] = ["a", "b", "c"];
const LIAR: &str = "liar";

/// Plans of one job, of part of a ledger block, and of more than one. Their jobs are never counted.
static PLANS: LazyLock<[Plan; 3]> = LazyLock::new(|| {
    [(14, 1), (15, 9), (16, 37)]
        .map(|(n, jobs)| Plan::with_jobs(Board::full(n).unwrap(), Method::Dfs, jobs).unwrap())
});

/// How likely each fault is. A seed leaves some kinds out, so that the others are not drowned.
#[derive(Clone, Copy, Default)]
struct Faults {
    loss: f64,
    delay: f64,
    repeat: f64,
    ailment: f64,
    crash: f64,
    slow_sync: f64,
    clock_jump: f64,
    operator: f64,
    lie: f64,
}

impl Faults {
    fn pick(rng: &mut SmallRng, audit: f64) -> Self {
        let mut up_to = |most: f64| if rng.random_bool(0.7) { rng.random_range(0.0..most) } else { 0.0 };
        Self {
            loss: up_to(0.3),
            delay: up_to(0.3),
            repeat: up_to(0.3),
            ailment: up_to(0.2),
            crash: up_to(0.1),
            slow_sync: up_to(0.7),
            clock_jump: up_to(0.1),
            operator: up_to(0.1),
            // Only a run that audits every job promises to catch every lie.
            lie: if audit == 1.0 { up_to(1.0) } else { 0.0 },
        }
    }
}

struct World {
    rng: SmallRng,
    faults: Faults,
    config: Config,
    step: u64,
    wall: Duration,
    store: Arc<Store>,
    queue: Queue,
    /// The replies that wait for the next commit.
    unsent: Vec<(u64, Response)>,
    down_until: u64,
    requests: Network<Request>,
    responses: Network<(u64, Response)>,
    workers: Vec<Worker>,
    checker: Checker,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let audit = *[0.0, 0.2, 1.0].choose(&mut rng).unwrap();
        let config = Config { lease: STEP * TERM as u32, audit, keep_leases: true };
        let (store, wall) = (Arc::new(Store::in_memory()), Duration::from_secs(1 << 30));
        let mut queue = Queue::load(Arc::clone(&store), &config, wall, rng.random()).unwrap();
        let runs = rng.random_range(1..=2);
        for plan in PLANS.choose_multiple(&mut rng, runs) {
            let submission =
                Submission { priority: rng.random_range(0..2), ..Submission::new(*plan.board()) };
            queue.submit(&submission, plan).unwrap();
        }
        store.commit(queue.take_writes().unwrap()).unwrap();
        let faults = Faults::pick(&mut rng, audit);
        let mut workers: Vec<_> = (0..rng.random_range(1..=4)).map(|_| Worker::new(&mut rng, None)).collect();
        workers.extend((faults.lie > 0.0).then(|| Worker::new(&mut rng, Some(LIAR))));
        let checker = Checker::new(&queue);
        let (unsent, requests, responses) = Default::default();
        Self {
            rng,
            faults,
            config,
            step: 0,
            wall,
            store,
            queue,
            unsent,
            down_until: 0,
            requests,
            responses,
            workers,
            checker,
        }
    }

    fn step(&mut self) {
        self.step += 1;
        self.wall += STEP;
        self.cause_faults();
        for (id, response) in self.responses.arrivals(self.step) {
            if let Some(worker) = self.workers.iter_mut().find(|worker| worker.id() == id) {
                worker.receive(response, &mut self.rng);
            }
        }
        for worker in &mut self.workers {
            for request in worker.step(self.step, self.faults.lie, &mut self.rng, &mut self.checker) {
                self.requests.send(request, self.step, &self.faults, &mut self.rng);
            }
        }
        let requests = self.requests.arrivals(self.step);
        if self.step >= self.down_until {
            self.serve(requests);
        }
    }

    /// Drives the queue as the engine does, but may crash on either side of the commit.
    fn serve(&mut self, requests: Vec<Request>) {
        self.queue.advance(self.wall);
        for request in requests {
            self.unsent.push(request.put_to(&mut self.queue));
        }
        if self.rng.random_bool(0.5) {
            self.queue.step_recount();
            self.referee();
        }
        if self.rng.random_bool(self.faults.crash) {
            return self.crash();
        }
        if self.rng.random_bool(self.faults.slow_sync) {
            return;
        }
        self.commit();
        if self.rng.random_bool(self.faults.crash) {
            return self.crash();
        }
        for (id, response) in mem::take(&mut self.unsent) {
            self.checker.sent(&response);
            self.responses.send((id, response), self.step, &self.faults, &mut self.rng);
        }
        if self.step.is_multiple_of(TERM) {
            self.checker.check(&self.queue);
        }
    }

    fn commit(&mut self) {
        self.store.commit(self.queue.take_writes().unwrap()).unwrap();
    }

    fn referee(&mut self) {
        if let Some((run, job)) = self.queue.conflict() {
            let tally = Tally { count: checker::true_count(&run.id, job), balance: None };
            self.queue.settle(&run.id, job, tally, 1, &checker::referee());
        }
    }

    /// Drops the queue with every write and reply that was not committed.
    fn crash(&mut self) {
        self.unsent.clear();
        self.queue =
            Queue::load(Arc::clone(&self.store), &self.config, self.wall, self.rng.random()).unwrap();
        self.down_until = self.step + self.rng.random_range(0..2 * TERM);
        self.checker.check(&self.queue);
    }

    fn cause_faults(&mut self) {
        let rng = &mut self.rng;
        if rng.random_bool(self.faults.clock_jump) {
            let jump = Duration::from_secs(*[1, 60, 1 << 20].choose(rng).unwrap());
            self.wall = if rng.random() { self.wall + jump } else { self.wall - jump };
        }
        if rng.random_bool(self.faults.ailment) {
            let index = rng.random_range(0..self.workers.len());
            match rng.random_range(0..6) {
                0 => self.workers[index] = Worker::new(rng, None),
                1 => {
                    let leaving = mem::replace(&mut self.workers[index], Worker::new(rng, None));
                    self.requests.send(leaving.leave(), self.step, &self.faults, rng);
                }
                2 => self.workers[index].ailment = Some(Ailment::Slow),
                3 => self.workers[index].ailment = Some(Ailment::Hung),
                4 => self.workers[index].ailment = Some(Ailment::Frozen),
                _ => self.workers[index].ailment = None,
            }
        }
        if rng.random_bool(self.faults.operator) {
            self.operate();
        }
    }

    /// An operator's request may be refused, as when its run has ended.
    fn operate(&mut self) {
        let run = self.queue.headers().choose(&mut self.rng).unwrap().id.clone();
        match self.rng.random_range(0..5) {
            0 => drop(self.queue.set_paused(&run, true)),
            1 | 2 => drop(self.queue.set_paused(&run, false)),
            3 => drop(self.queue.readmit(LIAR)),
            _ => {
                let host = *HOSTS.choose(&mut self.rng).unwrap();
                self.checker.suspect(host);
                drop(self.queue.recount(&run, Suspect { host: Some(host.into()), ..Suspect::default() }));
            }
        }
    }

    /// Ends the faults. Workers that ail stay so, and one healthy worker joins them.
    fn calm_down(&mut self) {
        self.faults = Faults::default();
        self.workers.push(Worker::new(&mut self.rng, None));
        for host in HOSTS {
            drop(self.queue.readmit(host));
        }
        self.commit();
        for run in self.queue.headers() {
            drop(self.queue.set_paused(&run.id, false));
        }
    }

    fn describe(&self) -> String {
        let open: Vec<_> = self.queue.runs.values().map(|run| run.open.jobs()).collect();
        let workers: Vec<_> = self.workers.iter().map(|worker| (worker.id(), worker.ailment)).collect();
        format!("open jobs {open:?}, workers {workers:?}, {:?}", self.queue.status())
    }

    fn is_finished(&self) -> bool {
        self.queue.runs.values().all(|run| run.has_ended())
            && self.step >= self.down_until
            && self.unsent.is_empty()
    }
}

/// Returns the step at which the last run ended.
fn simulate(seed: u64) -> u64 {
    let mut world = World::new(seed);
    for _ in 0..world.rng.random_range(TERM..12 * TERM) {
        world.step();
    }
    world.calm_down();
    let limit = world.step + CALM_STEPS;
    while !world.is_finished() {
        assert!(world.step < limit, "the faults have stopped, but a run does not end: {}", world.describe());
        world.step();
    }
    world.crash();
    world.checker.check_end(&world.queue);
    world.step
}

#[test]
fn every_run_ends_with_its_exact_total() {
    let seeds = env::var("NQUEENS_SEEDS").unwrap_or("0..400".into());
    let (first, end) = seeds.split_once("..").expect("NQUEENS_SEEDS looks like 0..1000");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let outcome = panic::catch_unwind(|| simulate(seed));
        assert!(outcome.is_ok(), "replay this with NQUEENS_SEEDS={seed}..{}", seed + 1);
    }
}

#[test]
fn a_seed_replays_the_same_history() {
    let endings = || (0..10).map(simulate).collect::<Vec<_>>();
    assert_eq!(endings(), endings());
}
