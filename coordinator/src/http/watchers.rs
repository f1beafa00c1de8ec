//! Lets those who poll the status hear the last one before the coordinator stops.

use std::time::Duration;

use nqueens_proto::detailed::Status;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{Coordinator, Error};

/// A watcher that has just had its answer is taken to ask again within this time.
const BETWEEN_POLLS: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub(crate) struct Watchers {
    stopping: CancellationToken,
    /// Each watcher holds a receiver.
    present: watch::Sender<()>,
}

impl Watchers {
    /// Cuts their waits short, and gives them a moment to take the status.
    pub async fn dismiss(&self) {
        self.stopping.cancel();
        timeout(2 * BETWEEN_POLLS, self.present.closed()).await.ok();
    }
}

impl Coordinator {
    /// The status once this time has passed, or as soon as the coordinator is about to stop.
    pub(crate) async fn status_after(&self, wait: Duration) -> Result<Status, Error> {
        let present = self.watchers.present.subscribe();
        let stopping = timeout(wait, self.watchers.stopping.cancelled()).await.is_ok();
        let mut status = self.detailed_status().await?;
        status.stopping = stopping;
        if !stopping {
            tokio::spawn(async move {
                sleep(BETWEEN_POLLS).await;
                drop(present);
            });
        }
        Ok(status)
    }
}
