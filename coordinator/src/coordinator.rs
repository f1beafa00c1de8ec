//! A running coordinator: the engine's handle, and the background tasks that use it.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use nqueens_proto::status::Status;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Config;
use crate::engine::load;
use crate::error::Error;
use crate::handle::Handle;
use crate::queue::Queue;
use crate::store::Store;
use crate::tasks::backup::Backups;
use crate::tasks::{symmetric, tiebreak};

/// A running coordinator. Clones share it. Make one within a tokio runtime, steer it through the methods
/// of its [`Handle`], and [`close`](Self::close) it. It listens nowhere until a
/// [`Server`](crate::server::Server) serves it.
#[derive(Clone)]
pub struct Coordinator {
    handle: Handle,
    tasks: TaskTracker,
    stop_tasks: CancellationToken,
    backups: Arc<Backups>,
}

impl Coordinator {
    /// A coordinator that stores nothing, until it is told to [`checkpoint`](Handle::checkpoint).
    pub fn in_memory(config: Config) -> Self {
        Self::start(
            load(Store::in_memory(), &config)
                .expect("an empty store in memory cannot fail to load"),
        )
    }

    /// Resumes from a state directory, or makes one.
    pub fn open(dir: &Path, config: Config) -> Result<Self, Error> {
        load(Store::open(dir)?, &config).map(Self::start)
    }

    /// Resumes in memory from a state directory that cannot be written.
    pub fn in_memory_from(dir: &Path, config: Config) -> Result<Self, Error> {
        load(Store::open_copy(dir)?.into_memory()?, &config).map(Self::start)
    }

    fn start(queue: Queue) -> Self {
        let handle = Handle::start(queue, true);
        let tasks = TaskTracker::new();
        let stop = CancellationToken::new();
        let backups = Arc::<Backups>::default();
        tasks.spawn(
            stop.clone()
                .run_until_cancelled_owned(tiebreak::run(handle.clone())),
        );
        tasks.spawn(
            stop.clone()
                .run_until_cancelled_owned(symmetric::run(handle.clone())),
        );
        tasks.spawn(Arc::clone(&backups).run(handle.clone(), stop.clone()));
        tasks.close();
        Self {
            handle,
            tasks,
            stop_tasks: stop,
            backups,
        }
    }

    /// Every run and every worker.
    pub async fn status(&self) -> Result<Status, Error> {
        let mut status = self.call(|queue| Ok(queue.status())).await?;
        status.problems.extend(self.backups.problems());
        Ok(status)
    }

    /// How many runs have a ledger file that cannot be written.
    pub(crate) fn failed_backups(&self) -> usize {
        self.backups.problems().len()
    }

    /// Brings every ledger file in the state directory up to date. [`close`](Self::close) does so too.
    pub async fn write_ledgers(&self) -> Result<(), Error> {
        self.backups.write_all(&self.handle).await
    }

    /// Finishes the background tasks, writes the ledgers, ends the calls that are held open, and unlocks
    /// the state directory.
    pub async fn close(&self) -> Result<(), Error> {
        let handle = self.handle.refuse_others();
        self.stop_tasks.cancel();
        self.tasks.wait().await;
        let written = match self.backups.write_all(&handle).await {
            // An earlier call has closed it.
            Err(Error::Closed) => Ok(()),
            written => written,
        };
        handle.stop_engine().await.and(written)
    }
}

impl Deref for Coordinator {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}
