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
use crate::queue::{CheckedRequest, Queue};
use crate::store::Store;

/// The most commands in one batch, so that a flood of read-only requests cannot delay the replies.
const MAX_COMMANDS: usize = 1024;

/// Sends a command's answer. The engine calls it after the commit, and drops it if the commit fails.
pub(crate) type Reply = Box<dyn FnOnce() + Send>;
type Answer<T> = oneshot::Sender<Result<T, Error>>;

/// An offer, and how long a lease lasts.
pub(crate) type Offered = (Offer, Duration);

/// A request to the engine's thread.
pub(crate) enum Command {
    /// Runs a function on the queue.
    Call(Box<dyn FnOnce(&mut Queue) -> Reply + Send>),
    /// A worker's request for jobs, with the reason for being idle that the worker last received. While
    /// that reason still applies, the reply is delayed (a long poll).
    Lease(Box<JobRequest>, Option<Idle>, Answer<Offered>),
    /// Moves a store that is in memory into this state directory.
    Checkpoint(PathBuf, Answer<()>),
    /// Commits, and ends the engine's thread.
    Close,
}

/// The channels through which a [`Handle`](crate::Handle) talks to the engine's thread.
#[derive(Clone)]
pub(crate) struct Channels {
    pub commands: mpsc::Sender<Command>,
    /// Signals that a run has been added or has changed.
    pub changes: watch::Receiver<()>,
    /// `None` until the engine has stopped and closed the store, and then its outcome.
    pub ending: watch::Receiver<Option<Result<(), Error>>>,
}

/// A request for jobs whose reply waits for a job, a different idle reason, or the deadline.
struct LongPoll {
    poll: CheckedRequest,
    known_reason: Option<Idle>,
    deadline: Instant,
    answer: Answer<Offered>,
}

/// Drives the queue, so that no caller is told of a change before that change is on disk.
///
/// Call [`turn`](Self::turn) whenever commands arrive, and no later than [`next_turn`](Self::next_turn).
/// [`start`] does so on a thread, and the simulation does so in virtual time.
pub(crate) struct Engine {
    queue: Queue,
    /// Whether the queue's clock advances. False for an offline import, during which no lease may expire.
    live: bool,
    long_polls: VecDeque<LongPoll>,
    next_tick: Instant,
    has_background_work: bool,
    /// The replies that wait for the next commit.
    replies: Vec<Reply>,
    changes: watch::Sender<()>,
}

/// The time since the Unix epoch.
pub(crate) fn wall_clock() -> Duration {
    SystemTime::now()
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
}

/// Loads the queue from a store, with its clock set to the current time.
pub(crate) fn load(store: Store, config: &Config) -> Result<Queue, Error> {
    Queue::load(Arc::new(store), config, wall_clock(), rand::random())
}

/// Wraps `value` in a [`Reply`], for the engine to send after the commit.
pub(crate) fn reply<T: Send + 'static>(answer: oneshot::Sender<T>, value: T) -> Reply {
    Box::new(move || drop(answer.send(value)))
}

/// Runs an engine on a new thread. The queue's clock advances only if `live` is true.
pub(crate) fn start(queue: Queue, live: bool) -> Channels {
    let (commands, inbox) = mpsc::channel();
    let (changed, changes) = watch::channel(());
    let (ended, ending) = watch::channel(None);
    let engine = Engine::new(queue, live, changed);
    thread::spawn(move || ended.send(Some(engine.run(inbox))));
    Channels {
        commands,
        changes,
        ending,
    }
}

impl Engine {
    pub fn new(queue: Queue, live: bool, changes: watch::Sender<()>) -> Self {
        Self {
            queue,
            live,
            long_polls: VecDeque::new(),
            next_tick: Instant::now(),
            has_background_work: false,
            replies: Vec::new(),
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

    /// The time by which [`turn`](Self::turn) must be called, even if no command arrives.
    pub fn next_turn(&self) -> Instant {
        if self.has_background_work {
            Instant::now()
        } else {
            self.next_tick
        }
    }

    /// Runs one batch of commands, commits, and replies. `wall` is the time since the Unix epoch. Returns
    /// `Break` after [`Command::Close`].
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
        self.announce_changes()?;
        Ok(ControlFlow::Continue(()))
    }

    #[cfg(test)]
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    fn commit(&mut self) -> Result<(), Error> {
        let writes = self.queue.take_writes()?;
        self.queue.store().commit(writes)?;
        for send in self.replies.drain(..) {
            send();
        }
        Ok(())
    }

    /// Notifies the watchers of runs, and retries the long polls after a change or a tick.
    fn announce_changes(&mut self) -> Result<(), Error> {
        let changes = self.queue.take_changes();
        let now = Instant::now();
        if changes.runs {
            self.changes.send_replace(());
        }

        if changes.runs || changes.jobs || now >= self.next_tick {
            self.next_tick = now + self.queue.max_wait();
            for long_poll in mem::take(&mut self.long_polls) {
                self.offer(long_poll, now);
                if self.queue.has_many_writes() {
                    self.commit()?;
                }
            }
            self.commit()?;
        }
        Ok(())
    }

    fn lease(&mut self, request: JobRequest, known_reason: Option<Idle>, answer: Answer<Offered>) {
        let poll = match self.queue.check_request(request) {
            Ok(poll) => poll,
            Err(error) => {
                self.replies.push(reply(answer, Err(error)));
                return;
            }
        };

        // The deadline is checked only once a tick, so it is set one tick early.
        let longest_wait = (self.queue.term() / 3).min(MAX_POLL);
        let now = Instant::now();
        let deadline = now + longest_wait.saturating_sub(self.queue.max_wait());
        let long_poll = LongPoll {
            poll,
            known_reason,
            deadline,
            answer,
        };
        self.offer(long_poll, now);
    }

    /// Answers a request for jobs, or keeps it waiting if the answer would tell the worker nothing new.
    fn offer(&mut self, long_poll: LongPoll, now: Instant) {
        if long_poll.answer.is_closed() {
            return;
        }
        match self.queue.lease(long_poll.poll) {
            Ok(Offer::Idle(reason))
                if Some(reason) == long_poll.known_reason && now < long_poll.deadline =>
            {
                self.long_polls.push_back(long_poll);
            }
            offer => {
                let offered = offer.map(|offer| (offer, self.queue.term()));
                self.replies.push(reply(long_poll.answer, offered));
            }
        }
    }

    fn checkpoint(&mut self, dir: PathBuf, answer: Answer<()>) -> Result<(), Error> {
        self.commit()?;
        let copy = self.queue.store().copy_to(&dir);
        let moved = copy.map(|copy| self.queue.switch_store(Arc::new(copy)));
        self.replies.push(reply(answer, moved));
        Ok(())
    }
}
