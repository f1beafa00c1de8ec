//! The real engine, queue and recovery among real workers, on a simulated network, store and clock.
//!
//! A seed picks the runs, the fleet and every fault, and then three phases pass:
//!
//! 1. Faults hit the `network`, the `server` and each `machine`, and the `operator` gives random commands.
//! 2. The faults stop and a sound host joins. Every run must end, or say why it cannot.
//! 3. New hosts join, so that a second host is there to check every count. Every run must now end with a
//!    total.
//!
//! `faults` has the probabilities, and the `checker` checks the invariants throughout. Only counting is faked:
//! see `boards`. A seed replays only while the order of the random draws stays the same.
//!
//! `NQUEENS_SEEDS=0..100000` chooses the seeds, and `NQUEENS_SEEDS=7..8` replays one.

mod boards;
mod checker;
mod faults;
mod machine;
mod network;
mod operator;
mod server;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{env, panic, thread};

use checker::Checker;
use faults::Faults;
use machine::Machine;
use nqueens_ledger::RunState;
use nqueens_proto::status::Run;
use operator::Ledgers;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use server::Server;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::config::Config;

/// How long a lease lasts.
const TERM: Duration = Duration::from_secs(2);
/// The interval at which faults may occur and counts advance.
const STEP: Duration = Duration::from_millis(250);
/// How long to wait for a condition. It is far above the longest retry delay of a job whose leases keep expiring.
const TIME_LIMIT: Duration = TERM.saturating_mul(500);

const FIXED_SEEDS: Range<u64> = 0..200;

/// Everything that the tasks of one seed share. They all run on one thread.
struct World {
    rng: SmallRng,
    faults: Faults,
    server: Server,
    machines: Vec<Machine>,
    ledgers: Ledgers,
    checker: Checker,
    tasks: JoinSet<()>,
}

/// A task's handle to the [`World`]. Asynchronous steps are its methods, and instant ones are the world's.
#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn new(seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let audit = *[0.0, 0.2, 1.0].choose(&mut rng).unwrap();
        // The coordinator's own host. If that is the always-wrong host, its tie-breaks are wrong too.
        let host = ["a", "own", machine::WRONG_HOST]
            .choose(&mut rng)
            .unwrap()
            .to_string();
        let server = Server::new(Config {
            lease: TERM,
            audit,
            keep_leases: true,
            host,
        });
        let faults = Faults::pick(&mut rng);
        Self(Arc::new(Mutex::new(World {
            rng,
            faults,
            server,
            machines: Vec::new(),
            ledgers: Ledgers::default(),
            checker: Checker::default(),
            tasks: JoinSet::new(),
        })))
    }

    fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().expect("another task has failed")
    }

    /// Lets time pass, and panics if any task has panicked.
    async fn wait(&self, time: Duration) {
        sleep(time).await;
        while let Some(ended) = self.lock().tasks.try_join_next() {
            assert!(
                ended.err().is_none_or(|error| error.is_cancelled()),
                "a task has failed"
            );
        }
    }

    async fn wait_until(&self, what: &str, holds: impl Fn(&mut World) -> bool) {
        let deadline = Instant::now() + TIME_LIMIT;
        while !holds(&mut self.lock()) {
            assert!(
                Instant::now() < deadline,
                "the faults have stopped, but not {what}: {:#?}",
                self.lock().check_status()
            );
            self.wait(STEP).await;
        }
    }

    async fn run(&self) {
        self.run_with_faults().await;
        self.run_with_sound_host().await;
        self.run_with_new_hosts().await;
    }

    /// Phase 1.
    async fn run_with_faults(&self) {
        self.start_server();
        self.start_imports();
        let steps = {
            let mut world = self.lock();
            world.start_runs();
            for _ in 0..world.rng.random_range(1..=3) {
                world.join_any(self);
            }
            world.rng.random_range(4..48)
        };
        for _ in 0..steps {
            self.wait(STEP).await;
            let mut world = self.lock();
            world.inject_machine_faults(self);
            world.inject_server_faults();
            world.operate(self);
        }
    }

    /// Phase 2.
    async fn run_with_sound_host(&self) {
        self.lock().faults = Faults::default();
        self.lock()
            .join(self, checker::SOUND_HOST, checker::SOUND_HOST);
        self.wait_until("every import ends", |world| {
            world.ledgers.to_import.is_empty()
        })
        .await;
        self.resume_every_run().await;
        self.wait_until(
            "every run ends or is blocked",
            World::has_ended_or_is_blocked,
        )
        .await;
    }

    /// Phase 3.
    async fn run_with_new_hosts(&self) {
        self.lock().stop_ailing_machines();
        for host in checker::LATE_HOSTS {
            self.lock().join(self, host, host);
            self.wait_until("every run ends again", |world| {
                world.checker.late_hosts.contains(host) && world.has_ended_or_is_blocked()
            })
            .await;
            if self.lock().has_ended() {
                break;
            }
        }

        if !self.lock().has_ended() {
            self.lock().readmit_sound_hosts_if_recounting();
            self.wait_until("new hosts finish every run", World::has_ended)
                .await;
        }

        let mut world = self.lock();
        world.crash();
        world.restart();
        assert!(world.has_ended(), "the end of a run was not durable");
    }
}

impl World {
    /// Draws whether a fault occurs, with the probability that `chance` selects.
    fn happens(&mut self, chance: impl FnOnce(&Faults) -> f64) -> bool {
        self.rng.random_bool(chance(&self.faults))
    }

    fn is_true_of_every_run(&mut self, holds: impl Fn(&Run) -> bool) -> bool {
        self.check_status()
            .is_some_and(|status| status.runs.iter().all(holds))
    }

    fn has_ended_or_is_blocked(&mut self) -> bool {
        self.is_true_of_every_run(|run| run.ended_at.is_some() || run.blocked.is_some())
    }

    fn has_ended(&mut self) -> bool {
        self.is_true_of_every_run(|run| run.total.is_some() || run.state == RunState::Cancelled)
    }
}

/// Runs one seed in virtual time. Returns the checker, with all that it has recorded.
fn simulate(seed: u64) -> Checker {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    runtime.unwrap().block_on(async {
        let world = Shared::new(seed);
        world.run().await;
        std::mem::take(&mut world.lock().checker)
    })
}

/// Runs the seeds on every core. Returns the situations that occurred.
fn simulate_all(seeds: Range<u64>) -> BTreeSet<&'static str> {
    let progress = Mutex::new(Progress {
        seeds_left: seeds,
        situations_seen: BTreeSet::new(),
        failed_seeds: BTreeSet::new(),
    });
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| simulate_remaining(&progress));
        }
    });

    let progress = progress.into_inner().unwrap();
    if let Some(seed) = progress.failed_seeds.first() {
        panic!("replay this with NQUEENS_SEEDS={seed}..{}", seed + 1);
    }
    progress.situations_seen
}

/// What the threads of [`simulate_all`] share.
struct Progress {
    seeds_left: Range<u64>,
    situations_seen: BTreeSet<&'static str>,
    failed_seeds: BTreeSet<u64>,
}

/// Runs seeds until none is left, or until one has failed on any thread.
fn simulate_remaining(progress: &Mutex<Progress>) {
    loop {
        let next = progress.lock().unwrap().seeds_left.next();
        let Some(seed) = next else { return };
        let outcome = panic::catch_unwind(|| simulate(seed));

        let mut progress = progress.lock().unwrap();
        if let Ok(checker) = outcome {
            progress.situations_seen.extend(checker.situations_seen);
        } else {
            progress.failed_seeds.insert(seed);
        }
        if !progress.failed_seeds.is_empty() {
            return;
        }
    }
}

#[test]
fn no_total_rests_on_a_count_that_the_rules_doubt() {
    let Ok(seeds) = env::var("NQUEENS_SEEDS") else {
        let met = simulate_all(FIXED_SEEDS);
        let missed: Vec<_> = checker::SITUATIONS
            .iter()
            .filter(|&situation| !met.contains(situation))
            .collect();
        assert!(missed.is_empty(), "no seed has met {missed:?}");
        return;
    };
    let (first, end) = seeds
        .split_once("..")
        .expect("NQUEENS_SEEDS looks like 0..1000");
    simulate_all(first.parse().unwrap()..end.parse().unwrap());
}

/// `.ci/run` passes the commit's hash, so that each commit tries different seeds.
#[test]
fn the_same_holds_for_the_seeds_of_this_commit() {
    let commit = env::var("NQUEENS_SEED_COMMIT").unwrap_or_default();
    let first = commit
        .get(..12)
        .and_then(|hash| u64::from_str_radix(hash, 16).ok())
        .unwrap_or(FIXED_SEEDS.end);
    simulate_all(first..first + 50);
}

#[test]
fn a_seed_replays_the_same_history() {
    for seed in 0..10 {
        assert!(simulate(seed) == simulate(seed), "seed {seed}");
    }
}
