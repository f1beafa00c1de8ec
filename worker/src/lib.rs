//! Internal to nqueens, with no stable API: the worker, which pulls, counts and reports. It keeps no files.
//!
//! ```text
//! coordinator ⇄ link ⇄ session: pull ──► buffer: waiting ──► counting threads
//!                               report ◄──      finished ◄──┘
//!                               heartbeat ◄──   all that is held
//! ```
//!
//! The `buffer` is all that the plain counting threads share with the async `session`, so they never
//! wait on the network. `prefetch` says how many jobs to hold. The `link` retries calls through an outage.
//! Before the first job of a run, `self_check` tries the kernel of its method. Each `gpu` has a link, a
//! session and a buffer of its own.

mod buffer;
mod counting;
mod error;
mod gpu;
mod link;
mod prefetch;
mod self_check;
mod session;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use nqueens_gpu::Device;
use nqueens_proto::{kernels, machine, rpc};
use nqueens_search::{Kernel, PLAN_VERSIONS, Plan, Pool};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, error_span, info, warn};

use crate::buffer::JobBuffer;
pub use crate::error::Error;
use crate::session::Session;
// For the scale benchmark, whose workers must back off as real ones do.
#[doc(hidden)]
pub use crate::link::Link;
pub use crate::link::Route;

/// For the coordinator's simulation, which runs all of a worker but its threads.
#[doc(hidden)]
pub mod parts {
    pub use crate::buffer::{JobBuffer, Task};
    pub use crate::link::Link;
    pub use crate::session::Session;
}

/// How a worker behaves.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The name in the status and the ledger. By default the host's.
    pub name: Option<String>,
    /// The machine that it runs on, which may not audit itself. By default the system's host name.
    pub host: Option<String>,
    /// The counting threads. Fewer run if the memory does not suffice for all.
    pub threads: usize,
    /// The OpenCL devices that count too, by their indexes.
    pub gpus: Vec<usize>,
    /// The kernel that counts. By default each method takes its fastest.
    pub kernel: Option<Kernel>,
    /// The bytes that the whole process keeps to. The cgroup's limit applies as well.
    pub memory: Option<u64>,
    /// End once every run has ended, instead of waiting for the next.
    pub exit_when_done: bool,
    /// Fail once the coordinator has been out of reach for this long. By default never.
    pub give_up_after: Option<Duration>,
}

impl Config {
    /// The name that the worker goes by, be it given or the default.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.host())
    }

    /// The host that its counts are recorded under, be it given or the default.
    pub fn host(&self) -> String {
        self.host.clone().unwrap_or_else(machine::host)
    }

    /// How many workers the coordinator sees: one for all threads, and one for each GPU.
    pub fn workers(&self) -> usize {
        usize::from(self.threads > 0) + self.gpus.len()
    }

    fn identity(&self, kernel: String, threads: usize) -> rpc::Worker {
        rpc::Worker {
            id: rand::random_range(1..=u64::MAX),
            name: self.name(),
            host: self.host(),
            kernel,
            threads: threads as u32,
            program_version: env!("CARGO_PKG_VERSION").to_owned(),
            processor: machine::processor(),
            commit: machine::commit(),
            oldest_plan_version: *PLAN_VERSIONS.start(),
            newest_plan_version: *PLAN_VERSIONS.end(),
        }
    }

    fn pool(&self) -> Result<Pool, Error> {
        let pool = Pool::new(self.threads, self.memory).map_err(|_| Error::Memory)?;
        if pool.threads() < self.threads {
            warn!("the memory allowed holds only {} of {} threads", pool.threads(), self.threads);
        }
        let Some(kernel) = self.kernel else { return Ok(pool) };
        kernel.check()?;
        Ok(pool.with_kernel(kernel))
    }
}

/// Works for the coordinator at the end of `route`.
///
/// Once `stop` is cancelled, it reports what is finished, hands back the rest and returns within 2 s.
/// It does the same when its threads or one of its GPUs fail, and then gives that error.
pub async fn work(config: &Config, route: Route, stop: &CancellationToken) -> Result<(), Error> {
    let Some(devices) = stop.run_until_cancelled(open_gpus(&config.gpus)).await else { return Ok(()) };
    let route = Arc::new(route);
    let stop = stop.child_token();
    let on_cpu = (config.threads > 0).then(|| work_on_cpu(config, Arc::clone(&route), &stop).left_future());
    let on_gpus = devices?
        .into_iter()
        .map(|device| gpu::work(config, device, Arc::clone(&route), &stop).right_future());
    let parts =
        on_cpu.into_iter().chain(on_gpus).map(|part| async { part.await.inspect_err(|_| stop.cancel()) });
    join_all(parts).await.into_iter().collect()
}

async fn open_gpus(indexes: &[usize]) -> Result<Vec<Device>, Error> {
    let mut devices = Vec::new();
    for &index in indexes {
        devices.push(off_runtime(move || Ok(Device::open(index)?)).await?);
    }
    Ok(devices)
}

async fn work_on_cpu(config: &Config, route: Arc<Route>, stop: &CancellationToken) -> Result<(), Error> {
    let pool = config.pool()?;
    let kernel = kernels::describe(config.kernel.unwrap_or_else(Kernel::best), |method| pool.kernel(method));
    let identity = config.identity(kernel.clone(), pool.threads());
    // At this level the field stays on every line, whatever the filter.
    let span = error_span!("worker", worker = identity.name);
    let link = Link::new(route, identity, config.give_up_after);
    let work = async {
        info!(threads = pool.threads(), %kernel, "starting");
        let buffer = Arc::new(JobBuffer::new(pool.threads()));
        let _threads = counting::Threads::start(&buffer, pool)?;
        let prepare = |run, message| off_runtime(move || prepare(pool, run, &message));
        Session::new(&link, &buffer, config.exit_when_done).run(prepare, stop).await
    };
    work.instrument(span).await
}

/// Makes a run's plan, and checks the kernel that will count it.
fn prepare(pool: Pool, run: String, message: &rpc::Plan) -> Result<Plan, Error> {
    let plan = plan_of(run, message)?;
    self_check::run(plan.method(), pool.kernel(plan.method()), plan.board())?;
    Ok(plan)
}

fn plan_of(run: String, message: &rpc::Plan) -> Result<Plan, Error> {
    Plan::try_from(message).map_err(|cause| Error::Plan { run, cause })
}

/// Runs a computation where it cannot hold up heartbeats or a stop.
async fn off_runtime<T: Send + 'static>(
    compute: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(compute).await.unwrap_or(Err(Error::Crashed))
}
