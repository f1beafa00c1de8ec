//! The coordinator's process: the real engine, with crashes, restarts, clock jumps and a failing store.

use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use nqueens_proto::status::Status;
use rand::Rng;
use rand::seq::IndexedRandom;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::boards::KnownPlan;
use super::machine::WRONG_HOST;
use super::{STEP, Shared, TERM, World, checker};
use crate::config::Config;
use crate::engine::{Command, Engine, reply};
use crate::error::Error;
use crate::queue::Queue;
use crate::store::{Store, planted};

/// A turn takes this long, so that others can act in the middle of a sweep.
const TURN: Duration = Duration::from_millis(20);

/// The simulated process. `engine` is `None` between a crash and the restart, while `store` survives.
pub struct Server {
    pub config: Config,
    pub store: Arc<Store>,
    engine: Option<Engine>,
    inbox: VecDeque<Command>,
    inbox_filled: Arc<Notify>,
    changes: watch::Sender<()>,
    restart_at: Instant,
    started: Instant,
    /// What the wall clock would have shown at the start.
    epoch: Duration,
}

impl Server {
    pub fn new(config: Config) -> Self {
        let now = Instant::now();
        Self {
            config,
            store: Arc::new(Store::in_memory()),
            engine: None,
            inbox: VecDeque::new(),
            inbox_filled: Arc::default(),
            changes: watch::Sender::default(),
            restart_at: now,
            started: now,
            epoch: Duration::from_secs(1 << 30),
        }
    }

    fn wall(&self) -> Duration {
        self.epoch + self.started.elapsed()
    }

    pub fn queue(&self) -> Option<&Queue> {
        self.engine.as_ref().map(Engine::queue)
    }

    /// Queues a command. It gets no answer if the coordinator is down, or crashes before the commit.
    pub fn send(&mut self, command: Command) {
        if self.engine.is_some() {
            self.inbox.push_back(command);
            self.inbox_filled.notify_one();
        }
    }

    /// Runs `event` on the queue. The answer comes once it is committed.
    pub fn call<T: Send + 'static>(
        &mut self,
        event: impl FnOnce(&mut Queue) -> Result<T, Error> + Send + 'static,
    ) -> oneshot::Receiver<Result<T, Error>> {
        let (answer, answered) = oneshot::channel();
        self.send(Command::Call(Box::new(|queue| reply(answer, event(queue)))));
        answered
    }
}

impl Shared {
    pub fn start_server(&self) {
        let world = self.clone();
        let inbox_filled = Arc::clone(&self.lock().server.inbox_filled);
        self.lock().tasks.spawn(async move {
            loop {
                let due = world.lock().next_turn();
                timeout_at(due, inbox_filled.notified()).await.ok();
                let is_slow = world.lock().happens(|faults| faults.slow_sync);
                sleep(if is_slow { STEP } else { TURN }).await;
                world.lock().turn();
            }
        });
    }
}

impl World {
    fn next_turn(&self) -> Instant {
        match &self.server.engine {
            Some(engine) if self.server.inbox.is_empty() => engine.next_turn(),
            Some(_) => Instant::now(),
            None => self.server.restart_at,
        }
    }

    fn turn(&mut self) {
        let Some(mut engine) = self.server.engine.take() else {
            if Instant::now() >= self.server.restart_at {
                self.restart();
            }
            return;
        };

        let changes = self.server.changes.subscribe();
        let turned = self.with_store_faults(|server| {
            let wall = server.wall();
            engine.turn(iter::from_fn(|| server.inbox.pop_front()), wall)
        });

        // Crash more often during a sweep. It lasts only a few turns, and would otherwise hardly ever be hit.
        let is_busy = engine.next_turn() <= Instant::now();
        if turned.is_none() || (is_busy && self.happens(|faults| 6.0 * faults.crash)) {
            return self.crash();
        }

        self.server.engine = Some(engine);
        self.break_a_tie();
        // Check after every change of a run, which includes each new total, and sometimes besides.
        if changes.has_changed().unwrap() || self.rng.random_bool(0.03) {
            self.check_status();
        }
    }

    /// Runs `work`, perhaps with one failing read or commit. Asserts that `work` fails exactly if the store did.
    pub fn with_store_faults<T>(
        &mut self,
        work: impl FnOnce(&mut Server) -> Result<T, Error>,
    ) -> Option<T> {
        if self.happens(|faults| faults.store_failure) {
            planted::fail_after(self.rng.random_range(0..12));
        }
        let outcome = work(&mut self.server);
        let has_failed = planted::cancel_fault();
        assert_eq!(
            outcome.is_err(),
            has_failed,
            "a fault of the store was missed: {:?}",
            outcome.as_ref().err()
        );
        self.checker.note_if(has_failed, checker::STORE_FAULT);
        outcome.ok()
    }

    /// Perhaps counts the next tie-break. Like the real task, it handles one at a time.
    fn break_a_tie(&mut self) {
        let Some(task) = self.server.queue().and_then(Queue::next_tie_break) else {
            return;
        };
        if self.server.inbox.is_empty() && self.rng.random_bool(0.3) {
            let known = KnownPlan::of_run(&task.run.id);
            let host = &self.server.config.host;
            let tally = if host == WRONG_HOST {
                known.wrong(task.job)
            } else {
                known.tallies[task.job as usize]
            };
            self.checker.counted(&task.run.id, task.job, host, tally);
            drop(self.server.call(move |queue| {
                queue.end_tie_break(task, Ok((tally, 1)));
                Ok(())
            }));
        }
    }

    /// Checks the invariants and returns the status, or returns `None` if the coordinator is down.
    pub fn check_status(&mut self) -> Option<Status> {
        Some(self.checker.check(self.server.queue()?))
    }

    /// Drops the engine with every write and reply that was not committed.
    pub fn crash(&mut self) {
        self.server.engine = None;
        self.server.inbox.clear();
        self.server.restart_at = Instant::now() + TERM.mul_f64(self.rng.random_range(0.0..1.5));
    }

    pub fn load_queue(&mut self) -> Option<Queue> {
        let seed = self.rng.random();
        self.with_store_faults(|server| {
            Queue::load(
                Arc::clone(&server.store),
                &server.config,
                server.wall(),
                seed,
            )
        })
    }

    pub fn restart(&mut self) {
        let Some(queue) = self.load_queue() else {
            return self.crash();
        };
        let is_long = queue.headers().iter().any(|run| run.jobs > 1024);
        self.checker.note_if(
            is_long && queue.is_sweeping(),
            checker::RESTART_IN_LONG_SWEEP,
        );
        self.server.engine = Some(Engine::new(queue, true, self.server.changes.clone()));
        self.check_status();
    }

    pub fn inject_server_faults(&mut self) {
        if self.happens(|faults| faults.clock_jump) {
            let jump = Duration::from_secs(*[1, 60, 1 << 20].choose(&mut self.rng).unwrap());
            let epoch = &mut self.server.epoch;
            *epoch = if self.rng.random() {
                *epoch + jump
            } else {
                *epoch - jump
            };
        }
        if self.happens(|faults| faults.crash) {
            self.crash();
        }
    }
}
