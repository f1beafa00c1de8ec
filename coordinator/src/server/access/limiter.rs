//! Shares the open-file limit among connections, so that those without a token cannot starve workers.
//!
//! Each connection has a slot, and is *anonymous* until one of its requests is authorized. When the slots
//! run out, the oldest anonymous connection is *evicted*, that is, closed. A worker sends its token at once,
//! so it is anonymous only briefly, and an authorized connection is never evicted.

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

/// Hands out the slots. Call [`admit`](Self::admit) for each accepted connection, and [`close`](Self::close)
/// at shutdown.
pub(super) struct Limiter {
    slots: u32,
    free: Arc<Semaphore>,
    /// The token that evicts each anonymous connection, in order of arrival.
    anonymous: Mutex<BTreeMap<u64, CancellationToken>>,
    arrivals: AtomicU64,
    closed: CancellationToken,
    /// Whether the last arrival was turned away, so that a series of them is logged once.
    is_full: AtomicBool,
}

impl Limiter {
    /// A limiter with as many slots as the open-file limit allows. It first raises that limit as far as it
    /// may, since the usual 1,024 would hold only a tenth of a large fleet.
    pub(super) fn within_open_file_limit() -> Arc<Self> {
        // If the limit cannot even be read, it is taken to be the usual one.
        let files = rlimit::increase_nofile_limit(MAX_SLOTS + RESERVED_FILES).unwrap_or(1024);
        let reserved = RESERVED_FILES.min(files / 2);
        Self::new((files - reserved).min(MAX_SLOTS) as u32)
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
        let mut is_full = false;
        if is_crowded {
            let has_evicted = self.evict_oldest_anonymous();
            is_full = !has_evicted && self.free.available_permits() == 0;
        }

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
        let evicted = self.closed.child_token();
        self.anonymous().insert(arrival, evicted.clone());
        Some(Slot {
            limiter: Arc::clone(self),
            arrival,
            evicted,
            _permit: permit,
        })
    }

    /// Makes room after a failed `accept`, which usually means that the system is out of files.
    pub(super) async fn recover_from(&self, error: &io::Error) {
        if error.kind() != io::ErrorKind::ConnectionAborted && !self.evict_oldest_anonymous() {
            tracing::warn!("cannot accept a connection: {error}");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        tokio::task::yield_now().await;
    }

    /// Waits up to `grace` for all connections to end, and then evicts the rest.
    pub(super) async fn close(&self, grace: Duration) {
        let _ = tokio::time::timeout(grace, self.free.acquire_many(self.slots)).await;
        self.closed.cancel();
    }

    /// Returns false if there is no anonymous connection.
    fn evict_oldest_anonymous(&self) -> bool {
        let Some((_, evicted)) = self.anonymous().pop_first() else {
            return false;
        };
        evicted.cancel();
        true
    }

    fn anonymous(&self) -> MutexGuard<'_, BTreeMap<u64, CancellationToken>> {
        self.anonymous.lock().expect("no holder panics")
    }
}

/// One connection's share of the open-file limit. Dropping it frees the slot.
pub(super) struct Slot {
    limiter: Arc<Limiter>,
    arrival: u64,
    /// When this is cancelled the connection must close at once.
    pub(super) evicted: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

impl Slot {
    /// Protects the connection from eviction.
    pub(super) fn mark_authorized(&self) {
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
        authorized.mark_authorized();
        let older = limiter.admit().await.unwrap();
        let newer = limiter.admit().await.unwrap();

        let leave = async move {
            older.evicted.cancelled().await;
            drop(older);
        };
        let (newest, ()) = tokio::join!(limiter.admit(), leave);
        let newest = newest.unwrap();
        assert!(!authorized.evicted.is_cancelled() && !newer.evicted.is_cancelled());

        newer.mark_authorized();
        newest.mark_authorized();
        assert!(limiter.admit().await.is_none());
        drop(authorized);
        assert!(limiter.admit().await.is_some());
    }
}
