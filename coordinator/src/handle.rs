//! The handle through which everything else reaches the queue.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nqueens_ledger::Shard;
use nqueens_proto::detailed;
use nqueens_proto::status::{Run, Status};
use nqueens_search::Symmetric;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::access::Certificate;
use crate::engine::{self, Command, Link, reply, wall_clock};
use crate::http::watchers::Watchers;
use crate::ledger::backup::Backups;
use crate::queue::{Queue, Suspect};
use crate::store::Store;
use crate::{Config, Entries, Error, RunHeader, Submission, ledger, referee, symmetric};

/// A running coordinator. Clones share it. It listens on no port: serve its [`routes`](Self::routes).
///
/// Wherever a method takes a `run`, that is a run's id, its n if that is unambiguous, or an empty
/// string for the only run. A method returns once what it changed is on disk.
#[derive(Clone)]
pub struct Coordinator {
    link: Link,
    /// Each background task holds a receiver, so this closes when the last has finished.
    tasks: watch::Sender<()>,
    closing: CancellationToken,
    /// Whether its port takes a token, once it has one. It is kept here and not in the router because
    /// [`status`](Self::status) and [`routes`](Self::routes) report it too.
    pub(crate) needs_token: Arc<AtomicBool>,
    pub(crate) certificate: Arc<OnceLock<Arc<Certificate>>>,
    pub(crate) backups: Arc<Backups>,
    pub(crate) watchers: Watchers,
}

impl Coordinator {
    /// A coordinator that stores nothing, until it is told to [`checkpoint`](Self::checkpoint).
    /// Call it within a tokio runtime.
    pub fn in_memory(config: Config) -> Self {
        Self::start(load(Store::in_memory(), &config).expect("an empty store in memory cannot fail to load"))
    }

    /// Resumes from a state directory, or makes one. Call it within a tokio runtime.
    pub fn open(dir: &Path, config: Config) -> Result<Self, Error> {
        load(Store::open(dir)?, &config).map(Self::start)
    }

    /// Resumes in memory from a state directory that cannot be written. Call it within a tokio runtime.
    pub fn in_memory_from(dir: &Path, config: Config) -> Result<Self, Error> {
        load(Store::open_copy(dir)?.into_memory()?, &config).map(Self::start)
    }

    /// Opens the state directory of a stopped coordinator, to read it. It has no workers and no clock.
    /// It works on a temporary copy, so the directory is neither changed nor locked.
    pub fn inspect(dir: &Path) -> Result<Self, Error> {
        let mut queue = load(Store::open_copy(dir)?, &Config::default())?;
        queue.hide_workers();
        Ok(Self::new(engine::start(queue, false)))
    }

    fn new(link: Link) -> Self {
        Self {
            link,
            tasks: watch::Sender::new(()),
            closing: CancellationToken::new(),
            needs_token: Arc::default(),
            certificate: Arc::default(),
            backups: Arc::default(),
            watchers: Watchers::default(),
        }
    }

    fn start(queue: Queue) -> Self {
        let coordinator = Self::new(engine::start(queue, true));
        coordinator.spawn(referee::settle_conflicts);
        coordinator.spawn(symmetric::supply);
        coordinator.spawn(ledger::backup::keep);
        coordinator
    }

    /// Starts a background task. [`close`](Self::close) cancels its token, and lets it finish.
    fn spawn<F: Future<Output: Send> + Send + 'static>(
        &self,
        task: impl FnOnce(Self, CancellationToken) -> F,
    ) {
        let (running, task) = (self.tasks.subscribe(), task(self.clone(), self.closing.clone()));
        tokio::spawn(async move {
            task.await;
            drop(running);
        });
    }

    pub(crate) async fn ask<T>(
        &self,
        command: impl FnOnce(oneshot::Sender<Result<T, Error>>) -> Command,
    ) -> Result<T, Error> {
        // Nothing may come in behind the last ledgers.
        if self.closing.is_cancelled() {
            return Err(self.link.ending.borrow().clone().and_then(Result::err).unwrap_or(Error::Closed));
        }
        let (answer, answered) = oneshot::channel();
        // A command that cannot be sent is dropped, and so goes unanswered.
        drop(self.link.commands.send(command(answer)));
        match answered.await {
            Ok(result) => result,
            Err(_) => Err(self.ended().await.err().unwrap_or(Error::Closed)),
        }
    }

    /// Puts one event to the queue.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        event: impl FnOnce(&mut Queue) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(|answer| Command::Call(Box::new(|queue| reply(answer, event(queue))))).await
    }

    /// Puts an event to the queue, and does not wait for it.
    pub(crate) fn tell(&self, event: impl FnOnce(&mut Queue) + Send + 'static) {
        drop(self.link.commands.send(Command::Call(Box::new(|queue| {
            event(queue);
            Box::new(|| {})
        }))));
    }

    /// Asks the queue about a run, again after each change, until it has an answer.
    pub(crate) async fn until<T: Send + 'static>(
        &self,
        run: &str,
        question: fn(&Queue, &str) -> Result<Option<T>, Error>,
    ) -> Result<T, Error> {
        let mut changes = self.changes();
        // An n may become ambiguous meanwhile.
        let id = self.header(run).await?.id;
        loop {
            if let Some(answer) = self.about(&id, move |queue, id| question(queue, id)).await? {
                return Ok(answer);
            }
            // If the engine has ended, the next question says why.
            changes.changed().await.ok();
        }
    }

    pub(crate) async fn about<T: Send + 'static>(
        &self,
        run: &str,
        event: impl FnOnce(&mut Queue, &str) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let run = run.to_owned();
        self.call(move |queue| event(queue, &run)).await
    }

    /// Moves a coordinator that is in memory to a state directory that holds no run. If that fails,
    /// it carries on in memory.
    pub async fn checkpoint(&self, dir: &Path) -> Result<(), Error> {
        self.ask(|answer| Command::Checkpoint(dir.into(), answer)).await
    }

    /// The state directory, unless the coordinator is in memory.
    pub async fn state_dir(&self) -> Result<Option<PathBuf>, Error> {
        self.call(|queue| Ok(queue.store().dir().map(Path::to_owned))).await
    }

    /// Starts a count, or finds the unfinished run that makes it. Also says whether the run is new.
    pub async fn submit(&self, submission: Submission) -> Result<(Run, bool), Error> {
        self.submit_shard(submission, None).await
    }

    /// The same for one shard of the count's plan, or with `None` for all of it.
    pub async fn submit_shard(
        &self,
        submission: Submission,
        shard: Option<Shard>,
    ) -> Result<(Run, bool), Error> {
        self.submit_then(submission, shard, |queue, id| queue.run_status(id)).await
    }

    /// Submits a count, and in the same step puts an event about its run to the queue.
    pub(crate) async fn submit_then<T: Send + 'static>(
        &self,
        submission: Submission,
        shard: Option<Shard>,
        event: impl FnOnce(&mut Queue, &str) -> Result<T, Error> + Send + 'static,
    ) -> Result<(T, bool), Error> {
        let planning = submission.clone();
        let plan = tokio::task::spawn_blocking(move || planning.plan()).await.map_err(|_| Error::Closed)?;
        let plan = plan.map_err(|error| Error::Invalid(error.to_string()))?;
        self.call(move |queue| {
            let (id, created) = queue.submit_shard(&submission, &plan, shard)?;
            Ok((event(queue, &id)?, created))
        })
        .await
    }

    /// Every run's header, in order of submission.
    pub async fn runs(&self) -> Result<Vec<RunHeader>, Error> {
        self.call(|queue| Ok(queue.headers())).await
    }

    /// The shard of each run that counts only one, by the run's id.
    pub async fn shards(&self) -> Result<BTreeMap<String, Shard>, Error> {
        self.call(|queue| Ok(queue.shards())).await
    }

    /// One run's header.
    pub async fn header(&self, run: &str) -> Result<RunHeader, Error> {
        self.about(run, |queue, run| queue.header(run)).await
    }

    /// One run's status.
    pub async fn run(&self, run: &str) -> Result<Run, Error> {
        self.about(run, |queue, run| queue.run_status(run)).await
    }

    /// One run's status, with all that `/status` says of it.
    pub async fn run_details(&self, run: &str) -> Result<detailed::Run, Error> {
        self.about(run, |queue, run| queue.run_details(run)).await
    }

    /// Every run and every worker.
    pub async fn status(&self) -> Result<Status, Error> {
        self.detailed_status().await.map(Status::from)
    }

    /// All that `/status` says.
    pub async fn detailed_status(&self) -> Result<detailed::Status, Error> {
        let mut status = self.call(|queue| Ok(queue.status())).await?;
        status.needs_token = self.needs_token.load(Ordering::Relaxed);
        status.problems.extend(self.backups.problems());
        status.problems.extend(self.certificate.get().and_then(|certificate| certificate.problem()));
        Ok(status)
    }

    /// Has the status and the metrics warn before the certificate of its port expires.
    pub fn watch_certificate(&self, certificate: Arc<Certificate>) {
        self.certificate.get_or_init(|| certificate);
    }

    /// Waits until the run has ended and its checks are made.
    pub async fn wait(&self, run: &str) -> Result<Run, Error> {
        self.until(run, |queue, id| Ok(Some(queue.run_status(id)?).filter(Run::is_final))).await
    }

    /// Stops leasing the run's jobs. Those already leased are finished.
    pub async fn pause(&self, run: &str) -> Result<Run, Error> {
        self.about(run, |queue, run| queue.set_paused(run, true).and_then(|id| queue.run_status(&id))).await
    }

    /// Undoes [`pause`](Self::pause).
    pub async fn resume(&self, run: &str) -> Result<Run, Error> {
        self.about(run, |queue, run| queue.set_paused(run, false).and_then(|id| queue.run_status(&id))).await
    }

    /// Ends the run for good. Its ledger is kept.
    pub async fn cancel(&self, run: &str) -> Result<Run, Error> {
        self.about(run, |queue, run| queue.cancel(run).and_then(|id| queue.run_status(&id))).await
    }

    /// Strikes the results that rest only on the suspect. Gives the run's id, and how many there were.
    pub(crate) async fn recount(&self, run: &str, suspect: Suspect) -> Result<(String, u64), Error> {
        let (id, before) = self.about(run, |queue, run| queue.recount(run, suspect)).await?;
        let after = self.until(&id, Queue::struck).await?;
        Ok((id, after - before))
    }

    /// Lets workers of a name that was shut out take jobs again.
    pub async fn readmit(&self, name: &str) -> Result<(), Error> {
        let name = name.to_owned();
        self.call(move |queue| queue.readmit(&name)).await
    }

    /// The run's ledger, finished or not.
    pub async fn entries(&self, run: &str) -> Result<(RunHeader, Entries), Error> {
        self.until(run, Queue::entries).await
    }

    /// Stores the symmetric solutions of the run's board, for the check of its total.
    pub(crate) async fn set_symmetric(&self, run: &str, counts: Symmetric) -> Result<(), Error> {
        self.about(run, move |queue, run| queue.set_symmetric(run, counts)).await
    }

    /// Wakes after a run has been added or has changed its state, and now and then besides.
    pub fn changes(&self) -> watch::Receiver<()> {
        let mut changes = self.link.changes.clone();
        changes.mark_unchanged();
        changes
    }

    /// Waits until every known worker has heard that all runs have ended, or for as long as one
    /// that is backing off takes to call again.
    pub async fn dismiss_workers(&self) {
        let Ok(term) = self.call(|queue| Ok(queue.term())).await else { return };
        let all_heard = async {
            while self.call(|queue| Ok(queue.all_heard_done())).await == Ok(false) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(term / 3 + Duration::from_millis(500), all_heard).await.ok();
    }

    /// Waits for the store to fail, as on a full disk or when a read meets damage. The coordinator has then stopped, without
    /// acknowledging anything that is not on disk, and the process should end.
    pub async fn failure(&self) -> Error {
        match self.ended().await {
            Ok(()) => std::future::pending().await,
            Err(error) => error,
        }
    }

    /// Finishes the background tasks, writes the ledgers, ends the calls that are held open, and unlocks
    /// the state directory.
    pub async fn close(&self) -> Result<(), Error> {
        self.watchers.dismiss().await;
        self.closing.cancel();
        self.tasks.closed().await;
        let last_caller = Self { closing: CancellationToken::new(), ..self.clone() };
        let written = match last_caller.write_ledgers().await {
            // An earlier call has closed it.
            Err(Error::Closed) => Ok(()),
            written => written,
        };
        drop(self.link.commands.send(Command::Close));
        self.ended().await.and(written)
    }

    async fn ended(&self) -> Result<(), Error> {
        let mut ending = self.link.ending.clone();
        let ended = ending.wait_for(Option::is_some).await.ok().and_then(|ended| ended.clone());
        ended.unwrap_or(Err(Error::Closed))
    }
}

pub(crate) fn load(store: Store, config: &Config) -> Result<Queue, Error> {
    Queue::load(Arc::new(store), config, wall_clock(), rand::random())
}
