//! Internal to nqueens, with no stable API: the worker, which pulls, counts and reports. It keeps no files.
//!
//! ```text
//! coordinator ⇄ link ⇄ session: pull ──► buffer: waiting ──► counting threads
//!                               report ◄──      finished ◄──┘
//!                               heartbeat ◄──   all that is held
//! ```
//!
//! - `buffer` is all that the counting threads share with the async `session`, so they never wait on the network.
//! - `prefetch` decides how many jobs the buffer holds.
//! - `link` retries calls through an outage.
//! - `prepare` makes a run's plan before its first job, and has `self_check` test the kernel.
//! - `gpu` gives each device a link, a session and a buffer of its own.

mod buffer;
mod config;
mod counting;
mod error;
mod gpu;
mod link;
mod prefetch;
mod prepare;
mod self_check;
mod session;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use nqueens_gpu::Device;
use nqueens_proto::kernels;
use nqueens_search::Kernel;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, error_span, info};

use crate::buffer::JobBuffer;
pub use crate::config::Config;
pub use crate::error::Error;
use crate::prepare::{prepare, run_blocking};
use crate::session::Session;
// For the scale benchmark, whose workers must back off as real ones do.
#[doc(hidden)]
pub use crate::link::Link;
pub use crate::link::Route;

/// For the coordinator's simulation, which runs a real worker except for its threads.
#[doc(hidden)]
pub mod parts {
    pub use crate::buffer::{JobBuffer, Task};
    pub use crate::link::Link;
    pub use crate::session::Session;
}

/// Counts jobs for the coordinator that `route` leads to.
///
/// Once `stop` is cancelled, the worker reports its finished jobs, hands back the rest, and returns
/// within 2 s. If a thread or a GPU fails, the whole worker stops in the same way and returns that error.
pub async fn work(config: &Config, route: Route, stop: &CancellationToken) -> Result<(), Error> {
    let Some(devices) = stop.run_until_cancelled(open_gpus(&config.gpus)).await else {
        return Ok(());
    };
    let devices = devices?;
    let route = Arc::new(route);
    let stop = stop.child_token();

    let mut workers = Vec::new();
    if config.threads > 0 {
        workers.push(work_on_cpu(config, Arc::clone(&route), &stop).left_future());
    }
    for device in devices {
        workers.push(gpu::work(config, device, Arc::clone(&route), &stop).right_future());
    }

    // The first failure stops the other workers too.
    let workers = workers
        .into_iter()
        .map(|worker| async { worker.await.inspect_err(|_| stop.cancel()) });
    join_all(workers).await.into_iter().collect()
}

async fn open_gpus(indexes: &[usize]) -> Result<Vec<Device>, Error> {
    let mut devices = Vec::new();
    for &index in indexes {
        let device = run_blocking(move || Ok(Device::open(index)?)).await?;
        devices.push(device);
    }
    Ok(devices)
}

async fn work_on_cpu(
    config: &Config,
    route: Arc<Route>,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let pool = config.pool()?;
    let preferred = config.kernel.unwrap_or_else(Kernel::best);
    let kernel = kernels::describe(preferred, |method| pool.kernel(method));
    let identity = config.identity(kernel.clone(), pool.threads());

    // A span of the error level passes every log filter, so every line names the worker.
    let span = error_span!("worker", worker = identity.name);
    let link = Link::new(route, identity, config.give_up_after);

    let work = async {
        info!(threads = pool.threads(), %kernel, "starting");
        let buffer = Arc::new(JobBuffer::new(pool.threads()));
        let _threads = counting::Threads::start(&buffer, pool)?;
        let session = Session::new(&link, &buffer, config.exit_when_done);
        let prepare = |run, message| run_blocking(move || prepare(pool, run, &message));
        session.run(prepare, stop).await
    };
    work.instrument(span).await
}
