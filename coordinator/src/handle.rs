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
use crate::engine::{self, Command, Link, reply};
use crate::error::Error;
use crate::queue::Queue;
use crate::store::records::Records;

/// Puts events and questions to the queue, on the engine's thread. Clones share the engine.
///
/// Wherever a method takes a `run`, that is a run's id, its n if that is unambiguous, or an empty
/// string for the only run. A method returns once what it changed is on disk.
#[derive(Clone)]
pub struct Handle {
    link: Link,
    closing: CancellationToken,
    /// Held for a whole import, since the end of one would otherwise pass for the end of another.
    pub(crate) importing: Arc<Mutex<()>>,
}

impl Handle {
    /// Starts the engine. Time passes only in a `live` one.
    pub(crate) fn start(queue: Queue, live: bool) -> Self {
        Self {
            link: engine::start(queue, live),
            closing: CancellationToken::new(),
            importing: Arc::default(),
        }
    }

    pub(crate) async fn ask<T>(
        &self,
        command: impl FnOnce(oneshot::Sender<Result<T, Error>>) -> Command,
    ) -> Result<T, Error> {
        // Reject requests once shutdown starts, so that the final ledger files include every accepted result.
        if self.closing.is_cancelled() {
            return Err(self
                .link
                .ending
                .borrow()
                .clone()
                .and_then(Result::err)
                .unwrap_or(Error::Closed));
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
        self.ask(|answer| Command::Call(Box::new(|queue| reply(answer, event(queue)))))
            .await
    }

    /// Puts an event to the queue, and does not wait for it.
    pub(crate) fn tell(&self, event: impl FnOnce(&mut Queue) + Send + 'static) {
        drop(self.link.commands.send(Command::Call(Box::new(|queue| {
            event(queue);
            Box::new(|| {})
        }))));
    }

    /// Asks the queue, again after each change, until it has an answer.
    async fn until<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Queue) -> Result<Option<T>, Error> + Clone + Send + 'static,
    ) -> Result<T, Error> {
        let mut changes = self.changes();
        loop {
            if let Some(answer) = self.call(question.clone()).await? {
                return Ok(answer);
            }
            // If the engine has ended, the next question says why.
            changes.changed().await.ok();
        }
    }

    /// Waits until every record has been judged by the present doubts.
    pub(crate) async fn swept(&self) -> Result<(), Error> {
        self.until(|queue| Ok((!queue.is_sweeping()).then_some(())))
            .await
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
        self.ask(|answer| Command::Checkpoint(dir.into(), answer))
            .await
    }

    /// The state directory, unless the coordinator is in memory.
    pub async fn state_dir(&self) -> Result<Option<PathBuf>, Error> {
        self.call(|queue| Ok(queue.store().dir().map(Path::to_owned)))
            .await
    }

    /// Starts a count, or finds the unfinished run that makes it. Also says whether the run is new.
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
        self.about(run, |queue, run| queue.header(run)).await
    }

    /// One run's status.
    pub async fn run(&self, run: &str) -> Result<Run, Error> {
        self.about(run, |queue, run| queue.run_status(run)).await
    }

    /// Changes the share of the run's jobs that is counted twice. It covers its finished jobs too.
    pub async fn set_audit(&self, run: &str, share: f64) -> Result<(), Error> {
        self.about(run, move |queue, run| queue.set_audit(run, share))
            .await?;
        self.swept().await
    }

    /// Changes the limits that `budget` gives, and keeps the others.
    pub async fn set_budget(&self, run: &str, budget: Budget) -> Result<(), Error> {
        self.about(run, move |queue, run| queue.set_budget(run, budget))
            .await
    }

    /// Waits until the run has ended and its checks are made.
    pub async fn wait(&self, run: &str) -> Result<Run, Error> {
        // An n may become ambiguous meanwhile.
        let id = self.header(run).await?.id;
        self.until(move |queue| Ok(Some(queue.run_status(&id)?).filter(Run::is_final)))
            .await
    }

    /// Stops leasing the run's jobs. Those already leased are finished.
    pub async fn pause(&self, run: &str) -> Result<Run, Error> {
        self.about(run, |queue, run| {
            queue
                .set_paused(run, true)
                .and_then(|id| queue.run_status(&id))
        })
        .await
    }

    /// Undoes [`pause`](Self::pause).
    pub async fn resume(&self, run: &str) -> Result<Run, Error> {
        self.about(run, |queue, run| {
            queue
                .set_paused(run, false)
                .and_then(|id| queue.run_status(&id))
        })
        .await
    }

    /// Ends the run for good. Its ledger is kept.
    pub async fn cancel(&self, run: &str) -> Result<Run, Error> {
        self.about(run, |queue, run| {
            queue.cancel(run).and_then(|id| queue.run_status(&id))
        })
        .await
    }

    /// Raises a doubt. Gives the run's id, and how many more of its jobs now have only doubted counts.
    pub async fn recount(&self, run: &str, about: Subject) -> Result<(String, u64), Error> {
        let (id, before) = self
            .about(run, |queue, run| queue.recount(run, about))
            .await?;
        self.swept().await?;
        let after = self.about(&id, |queue, id| queue.doubted_jobs(id)).await?;
        Ok((id, after.saturating_sub(before)))
    }

    /// Ends the doubts about a host, and pardons its miscounts. Gives the jobs that now go unchecked.
    pub async fn readmit(&self, name: &str) -> Result<u64, Error> {
        let rechecks = |queue: &mut Queue| {
            Ok(queue
                .status()
                .runs
                .iter()
                .map(|run| run.rechecks)
                .sum::<u64>())
        };
        let before = self.call(rechecks).await?;
        self.about(name, Queue::readmit).await?;
        self.swept().await?;
        Ok(before.saturating_sub(self.call(rechecks).await?))
    }

    /// The run's ledger, finished or not.
    pub(crate) async fn ledger(&self, run: &str) -> Result<(RunHeader, Records), Error> {
        self.about(run, |queue, run| queue.ledger(run)).await
    }

    /// Stores the symmetric solutions of the run's board, for the check of its total.
    pub(crate) async fn set_symmetric(&self, run: &str, counts: Symmetric) -> Result<(), Error> {
        self.about(run, move |queue, run| queue.set_symmetric(run, counts))
            .await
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
        let Ok(term) = self.call(|queue| Ok(queue.term())).await else {
            return;
        };
        let all_heard = async {
            while self.call(|queue| Ok(queue.all_heard_done())).await == Ok(false) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(term / 3 + Duration::from_millis(500), all_heard)
            .await
            .ok();
    }

    /// Waits for the store to fail, as on a full disk or when a read meets damage. The coordinator has then stopped, without
    /// acknowledging anything that is not on disk, and the process should end.
    pub async fn failure(&self) -> Error {
        match self.ended().await {
            Ok(()) => std::future::pending().await,
            Err(error) => error,
        }
    }

    /// Makes every clone refuse further requests. Returns a handle that is still served, for the last steps.
    pub(crate) fn refuse_others(&self) -> Self {
        self.closing.cancel();
        Self {
            closing: CancellationToken::new(),
            ..self.clone()
        }
    }

    /// Ends the engine and the calls that it holds open, and unlocks the state directory.
    pub(crate) async fn stop_engine(&self) -> Result<(), Error> {
        drop(self.link.commands.send(Command::Close));
        self.ended().await
    }

    async fn ended(&self) -> Result<(), Error> {
        let mut ending = self.link.ending.clone();
        let ended = ending
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|ended| ended.clone());
        ended.unwrap_or(Err(Error::Closed))
    }
}
