//! Calls to the coordinator that last through an outage.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nqueens_proto::client::{Failure, Remote};
use nqueens_proto::limits::MAX_POLL;
use nqueens_proto::rpc::worker_service_client::WorkerServiceClient;
use nqueens_proto::rpc::{HelloRequest, Worker};
use nqueens_proto::{Transport, version};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Response, Status};
use tracing::{info, warn};

use crate::Error;

pub type Client = WorkerServiceClient<Transport>;

const CALL_TIMEOUT: Duration = MAX_POLL.saturating_mul(2);
/// The first hello gets at least this long, however soon the worker is to give up.
const FIRST_TRY: Duration = Duration::from_secs(5);
const LEAST_BACK_OFF: Duration = Duration::from_millis(200);
/// Stands for the lease until a coordinator has named its own.
const FIRST_LEASE_MILLIS: u64 = 15_000;
const WARN_EVERY: Duration = Duration::from_secs(60);

/// The way to a coordinator.
pub enum Route {
    /// Over the network.
    Remote(Remote),
    /// By calls within this process, or over a stream that its coordinator has opened.
    Direct(Transport),
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remote(remote) => write!(f, "the coordinator at {remote}"),
            Self::Direct(_) => f.write_str("the coordinator that started this worker"),
        }
    }
}

#[doc(hidden)]
pub struct Link {
    transport: Transport,
    route: Arc<Route>,
    worker: Worker,
    give_up_after: Duration,
    lease_millis: AtomicU64,
    /// Whoever holds the lock probes for all, so an outage costs the coordinator one call for each back-off.
    probe: Mutex<Probe>,
}

struct Probe {
    /// When a hello was last answered.
    greeted_at: Option<Instant>,
    /// Seeded by the worker's id, which is random.
    jitter: SmallRng,
}

#[doc(hidden)]
impl Link {
    pub fn new(
        route: impl Into<Arc<Route>>,
        worker: Worker,
        give_up_after: Option<Duration>,
    ) -> Self {
        let route: Arc<Route> = route.into();
        let transport = match &*route {
            Route::Remote(remote) => remote.channel(),
            Route::Direct(transport) => transport.clone(),
        };
        Self {
            transport,
            route,
            probe: Mutex::new(Probe {
                greeted_at: None,
                jitter: SmallRng::seed_from_u64(worker.id),
            }),
            worker,
            give_up_after: give_up_after.unwrap_or(Duration::MAX),
            lease_millis: FIRST_LEASE_MILLIS.into(),
        }
    }

    /// The client for a single try.
    pub fn client(&self) -> Client {
        Client::new(self.transport.clone())
    }

    /// What every request starts with.
    pub fn worker(&self) -> Option<Worker> {
        Some(self.worker.clone())
    }

    pub fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_millis.load(Ordering::Relaxed))
    }

    pub fn set_lease(&self, millis: u64) {
        self.lease_millis.store(millis.max(100), Ordering::Relaxed);
    }

    /// Says the first hello, however long the coordinator takes to appear.
    pub async fn greet(&self) -> Result<(), Error> {
        let since = Instant::now();
        let answered = timeout(self.give_up_after.max(FIRST_TRY), self.hello()).await;
        match answered.unwrap_or_else(|_| Err(no_answer())) {
            Ok(()) => Ok(()),
            Err(failure) => self.ride_out(failure, since).await,
        }
    }

    /// Makes the call until it is answered. Each try builds its request anew.
    pub async fn call<T, F>(&self, call: impl Fn(Client) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let mut failing_since = None;
        loop {
            match in_time(call(self.client())).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => {
                    self.ride_out(failure, *failing_since.get_or_insert_with(Instant::now))
                        .await?
                }
            }
        }
    }

    async fn hello(&self) -> Result<(), Status> {
        let reply = in_time(self.client().hello(HelloRequest {
            worker: self.worker(),
        }))
        .await?;
        self.set_lease(reply.lease_millis);
        info!(
            version = reply.program_version,
            "connected to {}", self.route
        );
        Ok(())
    }

    /// Backs off until the coordinator answers a hello.
    async fn ride_out(&self, failure: Status, since: Instant) -> Result<(), Error> {
        let mut reason = self.passing_reason(&failure)?;
        let failed_at = Instant::now();
        let time_left = self.give_up_after.saturating_sub(since.elapsed());
        let probing = async {
            let Probe { greeted_at, jitter } = &mut *self.probe.lock().await;
            let mut next_warning = failed_at;
            while greeted_at.is_none_or(|at| at < failed_at) {
                if Instant::now() >= next_warning {
                    warn!("{reason}; still trying");
                    next_warning = Instant::now() + WARN_EVERY;
                }
                sleep(
                    back_off(since.elapsed(), self.lease()).mul_f64(jitter.random_range(0.5..1.0)),
                )
                .await;
                match self.hello().await {
                    Ok(()) => *greeted_at = Some(Instant::now()),
                    Err(failure) => reason = self.passing_reason(&failure)?,
                }
            }
            Ok(())
        };
        let outcome = timeout(time_left, probing).await;
        outcome.unwrap_or(Err(Error::GaveUp {
            after: self.give_up_after,
            reason,
        }))
    }

    /// The cause of a failure that may pass. One that will not is an error.
    fn passing_reason(&self, status: &Status) -> Result<String, Error> {
        let failure = match &*self.route {
            Route::Remote(remote) => remote.explain(status),
            Route::Direct(_) => match version::mismatch(status) {
                Some(mismatch) => Failure::Denied(format!("cannot use {}: {mismatch}", self.route)),
                None => Failure::Refused(status.message().to_owned()),
            },
        };
        match (failure, status.code()) {
            (Failure::Denied(why), _)
            | (
                Failure::Refused(why),
                Code::PermissionDenied | Code::InvalidArgument | Code::FailedPrecondition,
            ) => Err(Error::Refused(why)),
            (Failure::Refused(why), _) => Ok(format!("{} turned a call down: {why}", self.route)),
            (Failure::Unreachable(why), _) => Ok(why),
        }
    }
}

/// Grows with the outage, but leaves time for three tries in a lease.
fn back_off(outage: Duration, lease: Duration) -> Duration {
    (outage / 2).max(LEAST_BACK_OFF).min(lease / 3)
}

async fn in_time<T>(call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Status> {
    timeout(CALL_TIMEOUT, call)
        .await
        .unwrap_or_else(|_| Err(no_answer()))
        .map(Response::into_inner)
}

fn no_answer() -> Status {
    Status::deadline_exceeded("no answer")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_back_off_grows_to_a_third_of_the_lease() {
        let waits = [0, 4, 30, 3600]
            .map(|outage| back_off(Duration::from_secs(outage), Duration::from_secs(60)));
        assert_eq!(
            waits.map(|wait| wait.as_millis()),
            [200, 2_000, 15_000, 20_000]
        );
        assert_eq!(
            back_off(Duration::ZERO, Duration::from_millis(300)),
            Duration::from_millis(100)
        );
    }
}
