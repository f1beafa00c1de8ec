//! Messages that get lost, come late, come twice and overtake each other.

use nqueens_proto::v1;
use rand::Rng;
use rand::rngs::SmallRng;

use super::{Faults, TERM};
use crate::queue::Queue;

#[derive(Clone)]
pub enum Request {
    Lease(v1::LeaseJobsRequest),
    Heartbeat(v1::HeartbeatRequest),
    Report(v1::ReportRequest),
    Leave(v1::LeaveRequest),
}

#[derive(Clone)]
pub enum Response {
    Leases(Vec<v1::Lease>),
    Cancelled(Vec<u64>),
    Reported { accepted: Vec<v1::Lease>, refused: Vec<u64> },
    Left,
}

impl Request {
    /// Returns the caller's id and the reply.
    pub fn put_to(self, queue: &mut Queue) -> (u64, Response) {
        let (worker, response) = match self {
            Self::Lease(request) => {
                let offer = queue
                    .poll(&request, nqueens_search::Method::ALL)
                    .and_then(|poll| queue.offer(poll))
                    .unwrap();
                (request.worker, Response::Leases(offer.leases))
            }
            Self::Heartbeat(request) => {
                let cancelled = queue.heartbeat(&request).unwrap().cancelled;
                (request.worker, Response::Cancelled(cancelled))
            }
            Self::Report(request) => {
                let refused: Vec<_> =
                    queue.report(&request).unwrap().refused.iter().map(|it| it.lease).collect();
                let leases = request.results.into_iter().filter_map(|result| result.lease);
                let accepted = leases.filter(|lease| !refused.contains(&lease.id)).collect();
                (request.worker, Response::Reported { accepted, refused })
            }
            Self::Leave(request) => {
                queue.leave(&request).unwrap();
                (request.worker, Response::Left)
            }
        };
        (worker.unwrap().id, response)
    }
}

/// The messages on their way, each with the step at which it arrives.
pub struct Network<M>(Vec<(u64, M)>);

impl<M> Default for Network<M> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<M: Clone> Network<M> {
    pub fn send(&mut self, message: M, now: u64, faults: &Faults, rng: &mut SmallRng) {
        if rng.random_bool(faults.repeat) {
            self.send(message.clone(), now, faults, rng);
        }
        if !rng.random_bool(faults.loss) {
            let delay = if rng.random_bool(faults.delay) { rng.random_range(1..3 * TERM) } else { 0 };
            self.0.push((now + delay, message));
        }
    }

    pub fn arrivals(&mut self, now: u64) -> Vec<M> {
        self.0.extract_if(.., |(due, _)| *due <= now).map(|(_, message)| message).collect()
    }
}
