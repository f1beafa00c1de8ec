//! Tells the queue when a worker's last connection closes, which is long before its calls are missed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use nqueens_proto::v1;
use tonic::Request;

use crate::Coordinator;

/// The most workers that are tracked on one connection. Only a proxy carries more than one. The loss of any
/// beyond these is noticed only when their calls stop.
const MAX_CALLERS: usize = 1024;

/// The workers that have called on one connection. Whoever serves it puts a clone in each request.
#[derive(Clone, Default)]
pub(crate) struct Callers(Arc<Mutex<Option<Presences>>>);

/// By the workers' ids.
type Presences = HashMap<u64, Arc<Presence>>;

/// The workers that have a connection, by their ids.
#[derive(Clone, Default)]
pub(super) struct Connected(Arc<Mutex<HashMap<u64, Weak<Presence>>>>);

/// Shared by a worker's connections, and dropped with the last.
struct Presence {
    worker: u64,
    connected: Connected,
    coordinator: Coordinator,
}

impl Connected {
    /// Notes on which connection a worker's call came.
    pub fn note<T>(&self, request: &Request<T>, worker: &Option<v1::Worker>, coordinator: &Coordinator) {
        let (Some(callers), Some(worker)) = (request.extensions().get::<Callers>(), worker) else { return };
        let worker = worker.id;
        let mut callers = lock(&callers.0);
        // A proxy may open a connection for each call, whose end says nothing. So the first does not count.
        let Some(callers) = &mut *callers else {
            *callers = Some(HashMap::new());
            return;
        };
        if callers.len() >= MAX_CALLERS {
            return;
        }
        callers.entry(worker).or_insert_with(|| {
            let mut connected = lock(&self.0);
            let presence = connected.get(&worker).and_then(Weak::upgrade).unwrap_or_else(|| {
                Arc::new(Presence { worker, connected: self.clone(), coordinator: coordinator.clone() })
            });
            connected.insert(worker, Arc::downgrade(&presence));
            presence
        });
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let mut connected = lock(&self.connected.0);
        // It may have come back meanwhile.
        if connected.get(&self.worker).is_some_and(|latest| latest.strong_count() == 0) {
            connected.remove(&self.worker);
            let worker = self.worker;
            self.coordinator.tell(move |queue| queue.disconnect(worker));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
