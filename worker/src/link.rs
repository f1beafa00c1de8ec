//! Calls to the coordinator, which are retried with back-off during an outage.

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
const MIN_FIRST_HELLO_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_BACK_OFF: Duration = Duration::from_millis(200);
/// The term of a lease that is assumed until the coordinator has sent the real one.
const DEFAULT_TERM_MILLIS: u64 = 15_000;
const WARN_EVERY: Duration = Duration::from_secs(60);

/// How a worker reaches its coordinator.
pub enum Route {
    /// Over the network.
    Remote(Remote),
    /// By calls within this process, or over an ssh tunnel that the coordinator has opened.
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

/// A worker's connection to the coordinator.
///
/// Call [`greet`](Self::greet) once, and then [`call`](Self::call) from any number of tasks. Both retry
/// through an outage. They fail only on a permanent refusal, or after `give_up_after`.
#[doc(hidden)]
pub struct Link {
    transport: Transport,
    route: Arc<Route>,
    worker: Worker,
    give_up_after: Duration,
    lease_millis: AtomicU64,
    /// During an outage only the holder of this lock sends hellos. Other failed calls wait for the
    /// lock, so the coordinator gets one call from the worker for each back-off.
    probe: Mutex<Probe>,
}

struct Probe {
    /// When a hello was last answered.
    last_hello: Option<Instant>,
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
                last_hello: None,
                jitter: SmallRng::seed_from_u64(worker.id),
            }),
            worker,
            give_up_after: give_up_after.unwrap_or(Duration::MAX),
            lease_millis: DEFAULT_TERM_MILLIS.into(),
        }
    }

    /// A plain client, with no timeout and no retry.
    pub fn client(&self) -> Client {
        Client::new(self.transport.clone())
    }

    /// The `worker` field of every request.
    pub fn worker(&self) -> Option<Worker> {
        Some(self.worker.clone())
    }

    pub fn lease_term(&self) -> Duration {
        Duration::from_millis(self.lease_millis.load(Ordering::Relaxed))
    }

    pub fn set_lease_term(&self, millis: u64) {
        self.lease_millis.store(millis.max(100), Ordering::Relaxed);
    }

    /// Sends the first hello, and retries until the coordinator answers or it is time to give up.
    pub async fn greet(&self) -> Result<(), Error> {
        let since = Instant::now();
        let answered = timeout(
            self.give_up_after.max(MIN_FIRST_HELLO_TIMEOUT),
            self.hello(),
        )
        .await;
        match answered.unwrap_or_else(|_| Err(no_answer())) {
            Ok(()) => Ok(()),
            Err(failure) => self.wait_for_coordinator(failure, since).await,
        }
    }

    /// Retries a call until it is answered. `call` runs again for each try, so the request is up to date.
    pub async fn call<T, F>(&self, call: impl Fn(Client) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let mut failing_since = None;
        loop {
            match with_timeout(call(self.client())).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => {
                    let since = *failing_since.get_or_insert_with(Instant::now);
                    self.wait_for_coordinator(failure, since).await?;
                }
            }
        }
    }

    async fn hello(&self) -> Result<(), Status> {
        let request = HelloRequest {
            worker: self.worker(),
        };
        let reply = with_timeout(self.client().hello(request)).await?;
        self.set_lease_term(reply.lease_millis);
        info!(
            version = reply.program_version,
            "connected to {}", self.route
        );
        Ok(())
    }

    /// Backs off until the coordinator answers a hello. `since` is when the outage began.
    async fn wait_for_coordinator(&self, failure: Status, since: Instant) -> Result<(), Error> {
        let mut reason = self.transient_cause(&failure)?;
        let failed_at = Instant::now();
        let time_left = self.give_up_after.saturating_sub(since.elapsed());

        let probing = self.probe_until_answered(since, failed_at, &mut reason);
        let outcome = timeout(time_left, probing).await;
        outcome.unwrap_or(Err(Error::GaveUp {
            after: self.give_up_after,
            reason,
        }))
    }

    /// Sends hellos until one is answered after `failed_at`, which another task may already have achieved.
    /// Keeps the cause of the latest failure in `reason`.
    async fn probe_until_answered(
        &self,
        since: Instant,
        failed_at: Instant,
        reason: &mut String,
    ) -> Result<(), Error> {
        let mut probe = self.probe.lock().await;
        let mut next_warning = failed_at;
        while probe.last_hello.is_none_or(|at| at < failed_at) {
            if Instant::now() >= next_warning {
                warn!("{reason}; still trying");
                next_warning = Instant::now() + WARN_EVERY;
            }

            let wait = back_off(since.elapsed(), self.lease_term());
            let jitter = probe.jitter.random_range(0.5..1.0);
            sleep(wait.mul_f64(jitter)).await;

            match self.hello().await {
                Ok(()) => probe.last_hello = Some(Instant::now()),
                Err(failure) => *reason = self.transient_cause(&failure)?,
            }
        }
        Ok(())
    }

    /// Describes a failure that is worth a retry. Returns an error if the failure is permanent.
    fn transient_cause(&self, status: &Status) -> Result<String, Error> {
        let failure = match &*self.route {
            Route::Remote(remote) => remote.explain(status),
            Route::Direct(_) => match version::mismatch(status) {
                Some(mismatch) => Failure::Denied(format!("cannot use {}: {mismatch}", self.route)),
                None => Failure::Refused(status.message().to_owned()),
            },
        };

        let is_permanent = matches!(
            status.code(),
            Code::PermissionDenied | Code::InvalidArgument | Code::FailedPrecondition
        );
        match failure {
            Failure::Denied(why) => Err(Error::Refused(why)),
            Failure::Refused(why) if is_permanent => Err(Error::Refused(why)),
            Failure::Refused(why) => Ok(format!("{} refused a call: {why}", self.route)),
            Failure::Unreachable(why) => Ok(why),
        }
    }
}

/// The wait before the next try. It grows with the outage, but allows three tries before a lease expires.
fn back_off(outage: Duration, lease_term: Duration) -> Duration {
    (outage / 2).max(MIN_BACK_OFF).min(lease_term / 3)
}

async fn with_timeout<T>(
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    match timeout(CALL_TIMEOUT, call).await {
        Ok(reply) => reply.map(Response::into_inner),
        Err(_) => Err(no_answer()),
    }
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
