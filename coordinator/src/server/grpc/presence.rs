//! Tells the queue when a worker's last connection closes, which is long before its calls are missed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use nqueens_proto::rpc;
use tonic::Request;

use crate::handle::Handle;
use crate::server::access::ConnectionState;

/// The most workers that are tracked on one connection. Only a proxy carries more than one. The loss of any
/// beyond these is noticed only when their calls stop.
const MAX_CALLERS: usize = 1024;

/// The workers that have a connection.
#[derive(Clone)]
pub struct Connected {
    pub handle: Handle,
    /// Whether a worker ends with its connection. Otherwise it may be counting still.
    is_tunnel: bool,
    workers: Arc<Mutex<HashMap<u64, Weak<Presence>>>>,
}

/// Shared by a worker's connections, and dropped with the last.
struct Presence {
    worker: u64,
    connected: Connected,
}

impl Connected {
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

    /// Notes on which connection a worker's call came.
    pub fn note<T>(&self, request: &Request<T>, worker: &Option<rpc::Worker>) {
        let (Some(connection), Some(worker)) =
            (request.extensions().get::<ConnectionState>(), worker)
        else {
            return;
        };
        let mut connection = lock(connection);
        connection.worker_calls += 1;
        // A proxy may open a connection for each call, whose end says nothing. So the first does not count.
        if connection.worker_calls == 1 && !self.is_tunnel
            || connection.presences.len() >= MAX_CALLERS
        {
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
                connected: self.clone(),
            })
        });
        workers.insert(worker, Arc::downgrade(&presence));
        presence
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let Connected {
            handle,
            is_tunnel,
            workers,
        } = &self.connected;
        let worker = self.worker;
        let mut workers = lock(workers);
        // It may have come back meanwhile.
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
