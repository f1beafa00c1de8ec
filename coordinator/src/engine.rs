//! The one thread that owns the queue and writes the store. It takes whatever requests have arrived,
//! commits their writes as one batch, and only then sends their replies.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use std::{iter, mem, thread};

use nqueens_proto::limits::MAX_POLL;
use tokio::sync::{oneshot, watch};
// Unlike the standard one, this clock can be simulated.
use tokio::time::Instant;

use crate::config::Config;
use crate::error::Error;
use crate::queue::calls::{Idle, JobRequest, Offer};
use crate::queue::{Poll, Queue};
use crate::store::Store;

/// So that a flood of requests that write nothing cannot hold back the replies.
const MAX_COMMANDS: usize = 1024;

/// Sends an answer. It is called after the commit, or dropped if there is none.
pub(crate) type Reply = Box<dyn FnOnce() + Send>;
type Answer<T> = oneshot::Sender<Result<T, Error>>;

/// An offer, and how long a lease lasts.
pub(crate) type Offered = (Offer, Duration);

pub(crate) enum Command {
    Call(Box<dyn FnOnce(&mut Queue) -> Reply + Send>),
    /// It is held for as long as the reason to be idle is the one that the worker knows.
    Lease(Box<JobRequest>, Option<Idle>, Answer<Offered>),
    Checkpoint(PathBuf, Answer<()>),
    Close,
}

/// The ends of the engine's channels that its users hold.
#[derive(Clone)]
pub(crate) struct Link {
    pub commands: mpsc::Sender<Command>,
    pub changes: watch::Receiver<()>,
    /// How the engine ended, once the store is closed.
    pub ending: watch::Receiver<Option<Result<(), Error>>>,
}

/// A request for jobs that is held until there is something new to say.
struct Waiting {
    poll: Poll,
    known_reason: Option<Idle>,
    until: Instant,
    answer: Answer<Offered>,
}

pub(crate) struct Engine {
    queue: Queue,
    /// Whether time passes. In a stopped state directory no lease lapses.
    live: bool,
    waiting: VecDeque<Waiting>,
    next_tick: Instant,
    has_background_work: bool,
    replies: Vec<Reply>,
    changes: watch::Sender<()>,
}

/// The time since the Unix epoch.
pub(crate) fn wall_clock() -> Duration {
    SystemTime::now()
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
}

/// The queue that a store holds, as of now.
pub(crate) fn load(store: Store, config: &Config) -> Result<Queue, Error> {
    Queue::load(Arc::new(store), config, wall_clock(), rand::random())
}

pub(crate) fn reply<T: Send + 'static>(answer: oneshot::Sender<T>, value: T) -> Reply {
    Box::new(move || drop(answer.send(value)))
}

pub(crate) fn start(queue: Queue, live: bool) -> Link {
    let (commands, inbox) = mpsc::channel();
    let (changed, changes) = watch::channel(());
    let (ended, ending) = watch::channel(None);
    let engine = Engine::new(queue, live, changed);
    thread::spawn(move || ended.send(Some(engine.run(inbox))));
    Link {
        commands,
        changes,
        ending,
    }
}

impl Engine {
    pub fn new(queue: Queue, live: bool, changes: watch::Sender<()>) -> Self {
        let (waiting, replies) = Default::default();
        Self {
            queue,
            live,
            waiting,
            next_tick: Instant::now(),
            has_background_work: false,
            replies,
            changes,
        }
    }

    fn run(mut self, inbox: mpsc::Receiver<Command>) -> Result<(), Error> {
        loop {
            let first = match inbox.recv_timeout(self.next_turn() - Instant::now()) {
                Ok(command) => Some(command),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(Command::Close),
            };
            let commands = first
                .into_iter()
                .chain(iter::from_fn(|| inbox.try_recv().ok()));
            if self.turn(commands, wall_clock())?.is_break() {
                return Ok(());
            }
        }
    }

    /// When it needs a turn even if no command comes.
    pub fn next_turn(&self) -> Instant {
        if self.has_background_work {
            Instant::now()
        } else {
            self.next_tick
        }
    }

    /// Takes some of the commands, commits, and replies. It breaks once it is told to close.
    pub fn turn(
        &mut self,
        commands: impl Iterator<Item = Command>,
        wall: Duration,
    ) -> Result<ControlFlow<()>, Error> {
        if self.live {
            self.queue.advance(wall);
        }
        for command in commands.take(MAX_COMMANDS) {
            match command {
                Command::Call(call) => self.replies.push(call(&mut self.queue)),
                Command::Lease(request, known_reason, answer) => {
                    self.lease(*request, known_reason, answer)
                }
                Command::Checkpoint(dir, answer) => self.checkpoint(dir, answer)?,
                Command::Close => return self.commit().map(ControlFlow::Break),
            }
            if self.queue.has_many_writes() {
                break;
            }
        }
        self.has_background_work = self.queue.step_background();
        self.commit()?;
        self.wake_waiters().map(ControlFlow::Continue)
    }

    #[cfg(test)]
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    fn commit(&mut self) -> Result<(), Error> {
        let writes = self.queue.take_writes()?;
        self.queue.store().commit(writes)?;
        self.replies.drain(..).for_each(|send| send());
        Ok(())
    }

    fn wake_waiters(&mut self) -> Result<(), Error> {
        let (changes, now) = (self.queue.take_changes(), Instant::now());
        if changes.runs {
            self.changes.send_replace(());
        }
        if changes.runs || changes.jobs || now >= self.next_tick {
            self.next_tick = now + self.queue.tick();
            for waiting in mem::take(&mut self.waiting) {
                self.offer(waiting, now);
                if self.queue.has_many_writes() {
                    self.commit()?;
                }
            }
            self.commit()?;
        }
        Ok(())
    }

    fn lease(&mut self, request: JobRequest, known_reason: Option<Idle>, answer: Answer<Offered>) {
        match self.queue.check_request(request) {
            Ok(poll) => {
                let now = Instant::now();
                let until = now
                    + (self.queue.term() / 3)
                        .min(MAX_POLL)
                        .saturating_sub(self.queue.tick());
                self.offer(
                    Waiting {
                        poll,
                        known_reason,
                        until,
                        answer,
                    },
                    now,
                );
            }
            Err(error) => self.replies.push(reply(answer, Err(error))),
        }
    }

    fn offer(&mut self, waiting: Waiting, now: Instant) {
        if waiting.answer.is_closed() {
            return;
        }
        match self.queue.lease(waiting.poll) {
            Ok(Offer::Idle(reason))
                if Some(reason) == waiting.known_reason && now < waiting.until =>
            {
                self.waiting.push_back(waiting);
            }
            offer => self.replies.push(reply(
                waiting.answer,
                offer.map(|offer| (offer, self.queue.term())),
            )),
        }
    }

    fn checkpoint(&mut self, dir: PathBuf, answer: Answer<()>) -> Result<(), Error> {
        self.commit()?;
        let moved = self
            .queue
            .store()
            .copy_to(&dir)
            .map(|copy| self.queue.move_to(Arc::new(copy)));
        self.replies.push(reply(answer, moved));
        Ok(())
    }
}
