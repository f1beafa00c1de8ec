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

/// A running coordinator. Clones share the same engine and tasks.
///
/// 1. Create it within a tokio runtime, with [`open`](Self::open) or [`in_memory`](Self::in_memory).
/// 2. Submit and control runs through the methods of [`Handle`], to which it dereferences.
/// 3. Pass it to a [`Server`](crate::server::Server) to accept connections. By itself it opens no port.
/// 4. Call [`close`](Self::close), so that the final ledger files are written.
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
        let queue = load(Store::in_memory(), &config)
            .expect("an empty store in memory cannot fail to load");
        Self::start(queue)
    }

    /// Resumes from a state directory, which is created if it does not exist.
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

        let tie_breaks = tiebreak::run(handle.clone());
        tasks.spawn(stop.clone().run_until_cancelled_owned(tie_breaks));
        let symmetric_counts = symmetric::run(handle.clone());
        tasks.spawn(stop.clone().run_until_cancelled_owned(symmetric_counts));
        tasks.spawn(Arc::clone(&backups).run(handle.clone(), stop.clone()));
        tasks.close();

        Self {
            handle,
            tasks,
            stop_tasks: stop,
            backups,
        }
    }

    /// The status of every run and worker, and the current problems.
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

    /// Shuts down: stops the background tasks, writes the ledger files, fails the pending requests, and
    /// unlocks the state directory. Calling it twice is harmless.
    pub async fn close(&self) -> Result<(), Error> {
        let handle = self.handle.begin_shutdown();
        self.stop_tasks.cancel();
        self.tasks.wait().await;

        let written = match self.backups.write_all(&handle).await {
            // An earlier `close` has already stopped the engine.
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
