//! Shares the open-file limit among connections, so that those without a token cannot starve workers.
//!
//! Each connection has a slot, and is *anonymous* until one of its requests is authorized. When the slots
//! run out, the oldest anonymous connection is closed. A worker shows its token at once, so it is never
//! the oldest for long, and an authorized connection keeps its slot.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// Open files left to the store, ledgers and the runtime.
const RESERVED_FILES: u64 = 64;
/// Bounds the memory of connections where the open-file limit does not.
const MAX_SLOTS: u64 = 131_072;
/// Enough for 10,000 workers that connect in the same instant.
const MAX_ANONYMOUS: usize = 16_384;

pub(super) struct Limiter {
    slots: u32,
    free: Arc<Semaphore>,
    /// What dismisses each anonymous connection, by order of arrival.
    anonymous: Mutex<BTreeMap<u64, CancellationToken>>,
    arrivals: AtomicU64,
    closed: CancellationToken,
    /// Whether the last arrival was turned away, so that a series of them is logged once.
    is_full: AtomicBool,
}

impl Limiter {
    /// Raises this process's limit as far as it may: the usual 1,024 would hold a tenth of a large fleet.
    pub(super) fn within_open_file_limit() -> Arc<Self> {
        // If the limit cannot even be read, it is taken to be the usual one.
        let files = rlimit::increase_nofile_limit(MAX_SLOTS + RESERVED_FILES).unwrap_or(1024);
        Self::new((files - RESERVED_FILES.min(files / 2)).min(MAX_SLOTS) as u32)
    }

    fn new(slots: u32) -> Arc<Self> {
        Arc::new(Self {
            slots,
            free: Arc::new(Semaphore::new(slots as usize)),
            anonymous: Mutex::default(),
            arrivals: AtomicU64::new(0),
            closed: CancellationToken::new(),
            is_full: AtomicBool::new(false),
        })
    }

    /// A slot for a new connection. `None` if authorized ones hold them all.
    pub(super) async fn admit(self: &Arc<Self>) -> Option<Slot> {
        let is_crowded =
            self.free.available_permits() == 0 || self.anonymous().len() >= MAX_ANONYMOUS;
        let is_full =
            is_crowded && !self.dismiss_oldest_anonymous() && self.free.available_permits() == 0;
        let was_full = self.is_full.swap(is_full, Ordering::Relaxed);
        if is_full {
            if !was_full {
                tracing::warn!(
                    connections = self.slots,
                    "turning connections away; raise `ulimit -Hn`"
                );
            }
            return None;
        }
        let permit = Arc::clone(&self.free).acquire_owned().await.ok()?;
        let arrival = self.arrivals.fetch_add(1, Ordering::Relaxed);
        let dismissed = self.closed.child_token();
        self.anonymous().insert(arrival, dismissed.clone());
        Some(Slot {
            limiter: Arc::clone(self),
            arrival,
            dismissed,
            _permit: permit,
        })
    }

    /// Makes room after a failed `accept`, which usually means that the system is out of files.
    pub(super) async fn recover_from(&self, error: &io::Error) {
        if error.kind() != io::ErrorKind::ConnectionAborted && !self.dismiss_oldest_anonymous() {
            tracing::warn!("cannot accept a connection: {error}");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        tokio::task::yield_now().await;
    }

    /// Waits up to `grace` for everyone to leave, then dismisses the rest.
    pub(super) async fn close(&self, grace: Duration) {
        let _ = tokio::time::timeout(grace, self.free.acquire_many(self.slots)).await;
        self.closed.cancel();
    }

    fn dismiss_oldest_anonymous(&self) -> bool {
        let oldest = self.anonymous().pop_first();
        oldest.map(|(_, dismissed)| dismissed.cancel()).is_some()
    }

    fn anonymous(&self) -> MutexGuard<'_, BTreeMap<u64, CancellationToken>> {
        self.anonymous.lock().expect("no holder panics")
    }
}

/// One connection's place. Dropping it frees the place.
pub(super) struct Slot {
    limiter: Arc<Limiter>,
    arrival: u64,
    /// When this is cancelled the connection must close at once.
    pub(super) dismissed: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

impl Slot {
    pub(super) fn keep(&self) {
        self.limiter.anonymous().remove(&self.arrival);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.limiter.anonymous().remove(&self.arrival);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_oldest_anonymous_connection_makes_room_and_no_other_does() {
        let limiter = Limiter::new(3);
        let authorized = limiter.admit().await.unwrap();
        authorized.keep();
        let (older, newer) = (
            limiter.admit().await.unwrap(),
            limiter.admit().await.unwrap(),
        );

        let leave = async move {
            older.dismissed.cancelled().await;
            drop(older);
        };
        let (newest, ()) = tokio::join!(limiter.admit(), leave);
        let newest = newest.unwrap();
        assert!(!authorized.dismissed.is_cancelled() && !newer.dismissed.is_cancelled());

        newer.keep();
        newest.keep();
        assert!(limiter.admit().await.is_none());
        drop(authorized);
        assert!(limiter.admit().await.is_some());
    }
}
