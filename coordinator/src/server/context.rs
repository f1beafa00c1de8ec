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

/// How long after a reply a client that polls the status is expected to send its next request.
const BETWEEN_POLLS: Duration = Duration::from_millis(500);

/// Which command runs the coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `nqueens coordinator`, which accepts any number of runs.
    Coordinator,
    /// `nqueens count`, which accepts no second run, since its checkpoint could not resume with one.
    Count,
}

/// The state that the gRPC and HTTP handlers share. Clones are cheap.
#[derive(Clone)]
pub struct Context {
    pub coordinator: Coordinator,
    pub role: Role,
    pub needs_token: bool,
    pub certificate: Option<Arc<Certificate>>,
    stopping: CancellationToken,
    /// Tracks the clients that poll the status, so that shutdown can wait for them to get the last one.
    watchers: TaskTracker,
}

impl Context {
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

    /// The coordinator's status, with the facts and problems of the port added.
    pub async fn status(&self) -> Result<Status, Error> {
        let mut status = self.coordinator.status().await?;
        status.needs_token = self.needs_token;
        if let Some(certificate) = &self.certificate {
            status.problems.extend(certificate.problem());
        }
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
            // Keep tracking this client until its next request is due.
            self.watchers.spawn(sleep(BETWEEN_POLLS));
        }
        Ok(status)
    }

    /// Answers the pending status polls at once, and waits briefly for clients that are between two polls.
    pub async fn notify_watchers_of_shutdown(&self) {
        self.stopping.cancel();
        timeout(2 * BETWEEN_POLLS, self.watchers.wait()).await.ok();
    }
}
