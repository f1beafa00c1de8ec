//! Tells the queue when a worker's last connection closes, so that the queue need not wait for a timeout.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use nqueens_proto::rpc;
use tonic::Request;

use crate::handle::Handle;
use crate::server::access::ConnectionState;

/// The most workers that are tracked on one connection. Only a proxy carries more than one. The loss of any
/// beyond these is noticed only when their calls stop.
const MAX_WORKERS_PER_CONNECTION: usize = 1024;

/// Tracks which workers have an open connection. Pass each worker call to [`record_call`](Self::record_call).
#[derive(Clone)]
pub struct PresenceTracker {
    pub handle: Handle,
    /// Whether workers exit when their connection closes. Over a network, a worker may still be counting.
    is_tunnel: bool,
    workers: Arc<Mutex<HashMap<u64, Weak<Presence>>>>,
}

/// Shared by all of one worker's connections. When the last closes, dropping this tells the queue.
struct Presence {
    worker: u64,
    tracker: PresenceTracker,
}

impl PresenceTracker {
    pub fn over_network(handle: Handle) -> Self {
        Self {
            handle,
            is_tunnel: false,
            workers: Arc::default(),
        }
    }

    pub fn through_tunnel(handle: Handle) -> Self {
        Self {
            is_tunnel: true,
            ..Self::over_network(handle)
        }
    }

    /// Ties the worker's presence to the connection on which this request arrived.
    pub fn record_call<T>(&self, request: &Request<T>, worker: &Option<rpc::Worker>) {
        let Some(connection) = request.extensions().get::<ConnectionState>() else {
            return;
        };
        let Some(worker) = worker else {
            return;
        };

        let mut connection = lock(connection);
        connection.worker_calls += 1;
        // A proxy may open a new connection for each call, and closing it does not mean that the worker has
        // gone. So a connection is tracked only from its second call.
        let may_be_single_use = connection.worker_calls == 1 && !self.is_tunnel;
        if may_be_single_use || connection.presences.len() >= MAX_WORKERS_PER_CONNECTION {
            return;
        }
        connection
            .presences
            .entry(worker.id)
            .or_insert_with(|| self.presence_of(worker.id));
    }

    fn presence_of(&self, worker: u64) -> Arc<Presence> {
        let mut workers = lock(&self.workers);
        let known = workers.get(&worker).and_then(Weak::upgrade);
        let presence = known.unwrap_or_else(|| {
            Arc::new(Presence {
                worker,
                tracker: self.clone(),
            })
        });
        workers.insert(worker, Arc::downgrade(&presence));
        presence
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let PresenceTracker {
            handle,
            is_tunnel,
            workers,
        } = &self.tracker;
        let worker = self.worker;
        let mut workers = lock(workers);
        // The worker may have reconnected meanwhile, and then has a new `Presence`.
        if workers
            .get(&worker)
            .is_some_and(|latest| latest.strong_count() == 0)
        {
            workers.remove(&worker);
            if *is_tunnel {
                handle.tell(move |queue| queue.leave(worker));
            } else {
                handle.tell(move |queue| queue.disconnect(worker));
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
