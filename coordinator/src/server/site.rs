//! What all routes share: the coordinator, and what the status says of the port.

use std::sync::Arc;
use std::time::Duration;

use nqueens_proto::status::Status;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::access::Certificate;
use crate::coordinator::Coordinator;
use crate::error::Error;

/// A watcher that has just had its answer is taken to ask again within this time.
const BETWEEN_POLLS: Duration = Duration::from_millis(500);

/// Which command runs the coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It takes any number of runs.
    Coordinator,
    /// It makes one count. Its checkpoint could not resume with another run in it.
    Count,
}

#[derive(Clone)]
pub struct Site {
    pub coordinator: Coordinator,
    pub role: Role,
    pub needs_token: bool,
    pub certificate: Option<Arc<Certificate>>,
    stopping: CancellationToken,
    /// Has a token for each client that polls the status.
    watchers: TaskTracker,
}

impl Site {
    pub fn new(coordinator: Coordinator, role: Role) -> Self {
        let watchers = TaskTracker::new();
        watchers.close();
        let stopping = CancellationToken::new();
        Self {
            coordinator,
            role,
            needs_token: false,
            certificate: None,
            stopping,
            watchers,
        }
    }

    /// All that `/status` says.
    pub async fn status(&self) -> Result<Status, Error> {
        let mut status = self.coordinator.status().await?;
        status.needs_token = self.needs_token;
        status.problems.extend(
            self.certificate
                .as_ref()
                .and_then(|certificate| certificate.problem()),
        );
        Ok(status)
    }

    /// The status once this time has passed, or as soon as the coordinator is about to stop.
    pub async fn status_after(&self, wait: Duration) -> Result<Status, Error> {
        let _watching = self.watchers.token();
        let stopping = timeout(wait, self.stopping.cancelled()).await.is_ok();
        let status = Status {
            stopping,
            ..self.status().await?
        };
        if !stopping {
            self.watchers.spawn(sleep(BETWEEN_POLLS));
        }
        Ok(status)
    }

    /// Cuts the watchers' waits short, and gives them a moment to take the last status.
    pub async fn dismiss_watchers(&self) {
        self.stopping.cancel();
        timeout(2 * BETWEEN_POLLS, self.watchers.wait()).await.ok();
    }
}
