//! The handle through which everything else reaches the queue.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nqueens_ledger::{RunHeader, Subject};
use nqueens_proto::Budget;
use nqueens_proto::status::Run;
use nqueens_search::Symmetric;
use tokio::sync::{Mutex, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::config::Submission;
use crate::engine::{self, Channels, Command, reply};
use crate::error::Error;
use crate::queue::Queue;
use crate::store::records::Records;

/// Sends requests to the queue, which lives on the engine's thread. Clones share the engine.
///
/// Start a run with [`submit`](Self::submit), and get its total with [`wait`](Self::wait). The other
/// public methods read or control runs, in any order. All are built on `ask` and `call`.
///
/// Wherever a method takes a `run`, that is a run's id, its n if that is unambiguous, or an empty
/// string for the only run. A method returns once what it changed is on disk.
#[derive(Clone)]
pub struct Handle {
    engine: Channels,
    closing: CancellationToken,
    /// Lets only one import run at a time. Otherwise the first to finish would mark the other as finished.
    pub(crate) importing: Arc<Mutex<()>>,
}

impl Handle {
    /// Starts the engine. The queue's clock advances only if `live` is true.
    pub(crate) fn start(queue: Queue, live: bool) -> Self {
        Self {
            engine: engine::start(queue, live),
            closing: CancellationToken::new(),
            importing: Arc::default(),
        }
    }

    /// Sends the command that `command` builds around a reply channel, and waits for the reply.
    pub(crate) async fn ask<T>(
        &self,
        command: impl FnOnce(oneshot::Sender<Result<T, Error>>) -> Command,
    ) -> Result<T, Error> {
        // Reject requests once shutdown starts, so that the final ledger files include every accepted result.
        if self.closing.is_cancelled() {
            let ending = self.engine.ending.borrow().clone();
            return Err(ending.and_then(Result::err).unwrap_or(Error::Closed));
        }

        let (answer, answered) = oneshot::channel();
        // If the engine has stopped, the command is dropped with its reply channel, which is handled below.
        drop(self.engine.commands.send(command(answer)));
        match answered.await {
            Ok(result) => result,
            Err(_) => Err(self.engine_outcome().await.err().unwrap_or(Error::Closed)),
        }
    }

    /// Runs `event` on the queue, and returns its result once its writes are committed.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        event: impl FnOnce(&mut Queue) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(|answer| Command::Call(Box::new(|queue| reply(answer, event(queue)))))
            .await
    }

    /// Runs `event` on the queue, without waiting for it.
    pub(crate) fn tell(&self, event: impl FnOnce(&mut Queue) + Send + 'static) {
        let command = Command::Call(Box::new(|queue| {
            event(queue);
            Box::new(|| {})
        }));
        drop(self.engine.commands.send(command));
    }

    /// Runs `question` on the queue, and again after each change, until it returns `Some`.
    async fn until<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Queue) -> Result<Option<T>, Error> + Clone + Send + 'static,
    ) -> Result<T, Error> {
        let mut changes = self.changes();
        loop {
            if let Some(answer) = self.call(question.clone()).await? {
                return Ok(answer);
            }
            // An error means that the engine has stopped. The next `call` returns the cause.
            changes.changed().await.ok();
        }
    }

    /// Waits until the queue's sweep has re-evaluated every stored record under the current doubts.
    pub(crate) async fn wait_for_sweep(&self) -> Result<(), Error> {
        self.until(|queue| Ok((!queue.is_sweeping()).then_some(())))
            .await
    }

    /// Like [`call`](Self::call), but also passes `event` a copy of `name`, such as a run's id.
    pub(crate) async fn call_with_name<T: Send + 'static>(
        &self,
        name: &str,
        event: impl FnOnce(&mut Queue, &str) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let name = name.to_owned();
        self.call(move |queue| event(queue, &name)).await
    }

    /// Moves a coordinator that is in memory to a state directory that holds no run. If that fails,
    /// it carries on in memory.
    pub async fn checkpoint(&self, dir: &Path) -> Result<(), Error> {
        self.ask(|answer| Command::Checkpoint(dir.into(), answer))
            .await
    }

    /// The state directory, unless the coordinator is in memory.
    pub async fn state_dir(&self) -> Result<Option<PathBuf>, Error> {
        self.call(|queue| Ok(queue.store().dir().map(Path::to_owned)))
            .await
    }

    /// Starts a run, or finds an unfinished run of the same count. The flag is true if the run is new.
    pub async fn submit(&self, submission: Submission) -> Result<(Run, bool), Error> {
        let planning = submission.clone();
        let plan = tokio::task::spawn_blocking(move || planning.plan())
            .await
            .map_err(|_| Error::Closed)?;
        let plan = plan.map_err(|error| Error::Invalid(error.to_string()))?;

        self.call(move |queue| {
            let (id, created) = queue.submit(&submission, &plan)?;
            Ok((queue.run_status(&id)?, created))
        })
        .await
    }

    /// Every run's header, in order of submission.
    pub async fn runs(&self) -> Result<Vec<RunHeader>, Error> {
        self.call(|queue| Ok(queue.headers())).await
    }

    /// One run's header.
    pub async fn header(&self, run: &str) -> Result<RunHeader, Error> {
        self.call_with_name(run, |queue, run| queue.header(run))
            .await
    }

    /// One run's status.
    pub async fn run(&self, run: &str) -> Result<Run, Error> {
        self.call_with_name(run, |queue, run| queue.run_status(run))
            .await
    }

    /// Changes the share of the run's jobs that is counted twice. The share also applies to finished jobs.
    pub async fn set_audit(&self, run: &str, share: f64) -> Result<(), Error> {
        self.call_with_name(run, move |queue, run| queue.set_audit(run, share))
            .await?;
        self.wait_for_sweep().await
    }

    /// Changes the limits that `budget` gives, and keeps the others.
    pub async fn set_budget(&self, run: &str, budget: Budget) -> Result<(), Error> {
        self.call_with_name(run, move |queue, run| queue.set_budget(run, budget))
            .await
    }

    /// Waits until the run has ended and its checks are made.
    pub async fn wait(&self, run: &str) -> Result<Run, Error> {
        // Resolve the name once: an n becomes ambiguous if another run of that size is submitted.
        let id = self.header(run).await?.id;
        self.until(move |queue| {
            let status = queue.run_status(&id)?;
            Ok(status.is_final().then_some(status))
        })
        .await
    }

    /// Stops leasing the run's jobs. Those already leased are finished.
    pub async fn pause(&self, run: &str) -> Result<Run, Error> {
        self.call_with_name(run, |queue, run| {
            let id = queue.set_paused(run, true)?;
            queue.run_status(&id)
        })
        .await
    }

    /// Undoes [`pause`](Self::pause).
    pub async fn resume(&self, run: &str) -> Result<Run, Error> {
        self.call_with_name(run, |queue, run| {
            let id = queue.set_paused(run, false)?;
            queue.run_status(&id)
        })
        .await
    }

    /// Ends the run for good. Its ledger is kept.
    pub async fn cancel(&self, run: &str) -> Result<Run, Error> {
        self.call_with_name(run, |queue, run| {
            let id = queue.cancel(run)?;
            queue.run_status(&id)
        })
        .await
    }

    /// Raises a doubt about `subject`, so that the jobs it covers are counted again. Returns the run's id,
    /// and the number of jobs that this has left with only doubted counts.
    pub async fn recount(&self, run: &str, subject: Subject) -> Result<(String, u64), Error> {
        let (id, before) = self
            .call_with_name(run, |queue, run| queue.recount(run, subject))
            .await?;
        self.wait_for_sweep().await?;
        let after = self
            .call_with_name(&id, |queue, id| queue.times_doubted(id))
            .await?;
        Ok((id, after.saturating_sub(before)))
    }

    /// Ends the doubts about a host, and pardons its miscounts. Returns the number of jobs that no longer
    /// need another count.
    pub async fn readmit(&self, name: &str) -> Result<u64, Error> {
        let before = self.pending_rechecks().await?;
        self.call_with_name(name, Queue::readmit).await?;
        self.wait_for_sweep().await?;
        let after = self.pending_rechecks().await?;
        Ok(before.saturating_sub(after))
    }

    /// The number of jobs, in all runs, that wait to be counted again.
    async fn pending_rechecks(&self) -> Result<u64, Error> {
        self.call(|queue| Ok(queue.status().runs.iter().map(|run| run.rechecks).sum()))
            .await
    }

    /// The run's ledger, finished or not.
    pub(crate) async fn ledger(&self, run: &str) -> Result<(RunHeader, Records), Error> {
        self.call_with_name(run, |queue, run| queue.ledger(run))
            .await
    }

    /// Stores the symmetric solutions of the run's board, for the check of its total.
    pub(crate) async fn set_symmetric(&self, run: &str, counts: Symmetric) -> Result<(), Error> {
        self.call_with_name(run, move |queue, run| queue.set_symmetric(run, counts))
            .await
    }

    /// A receiver that is notified when a run is added or changes its state. It may also wake spuriously.
    pub fn changes(&self) -> watch::Receiver<()> {
        let mut changes = self.engine.changes.clone();
        changes.mark_unchanged();
        changes
    }

    /// Waits until every known worker has been told that all runs have ended, so that the workers can exit.
    /// Times out after the longest delay between a worker's retries.
    pub async fn wait_until_workers_told_done(&self) {
        let Ok(term) = self.call(|queue| Ok(queue.term())).await else {
            return;
        };
        let all_heard = async {
            while self.call(|queue| Ok(queue.all_workers_told_done())).await == Ok(false) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let limit = term / 3 + Duration::from_millis(500);
        tokio::time::timeout(limit, all_heard).await.ok();
    }

    /// Waits for the store to fail, as on a full disk or when a read finds damage. The coordinator has then
    /// stopped, without acknowledging anything that is not on disk, and the process should exit.
    pub async fn failure(&self) -> Error {
        match self.engine_outcome().await {
            Ok(()) => std::future::pending().await,
            Err(error) => error,
        }
    }

    /// Makes every clone reject further requests. Returns a handle that still works, for the shutdown itself.
    pub(crate) fn begin_shutdown(&self) -> Self {
        self.closing.cancel();
        Self {
            closing: CancellationToken::new(),
            ..self.clone()
        }
    }

    /// Stops the engine, which fails its pending long polls and unlocks the state directory.
    pub(crate) async fn stop_engine(&self) -> Result<(), Error> {
        drop(self.engine.commands.send(Command::Close));
        self.engine_outcome().await
    }

    /// Waits for the engine to stop, and returns the error that stopped it, if any.
    async fn engine_outcome(&self) -> Result<(), Error> {
        let mut ending = self.engine.ending.clone();
        match ending.wait_for(Option::is_some).await {
            Ok(outcome) => outcome.clone().unwrap_or(Err(Error::Closed)),
            // The engine's thread has panicked.
            Err(_) => Err(Error::Closed),
        }
    }
}
