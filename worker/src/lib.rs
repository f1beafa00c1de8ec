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
use crate::prepare::{off_runtime, prepare};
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

/// Works for the coordinator at the end of `route`.
///
/// Once `stop` is cancelled, it reports what is finished, hands back the rest and returns within 2 s.
/// It does the same when its threads or one of its GPUs fail, and then gives that error.
pub async fn work(config: &Config, route: Route, stop: &CancellationToken) -> Result<(), Error> {
    let Some(devices) = stop.run_until_cancelled(open_gpus(&config.gpus)).await else {
        return Ok(());
    };
    let route = Arc::new(route);
    let stop = stop.child_token();
    let on_cpu =
        (config.threads > 0).then(|| work_on_cpu(config, Arc::clone(&route), &stop).left_future());
    let on_gpus = devices?
        .into_iter()
        .map(|device| gpu::work(config, device, Arc::clone(&route), &stop).right_future());
    let parts = on_cpu
        .into_iter()
        .chain(on_gpus)
        .map(|part| async { part.await.inspect_err(|_| stop.cancel()) });
    join_all(parts).await.into_iter().collect()
}

async fn open_gpus(indexes: &[usize]) -> Result<Vec<Device>, Error> {
    let mut devices = Vec::new();
    for &index in indexes {
        devices.push(off_runtime(move || Ok(Device::open(index)?)).await?);
    }
    Ok(devices)
}

async fn work_on_cpu(
    config: &Config,
    route: Arc<Route>,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let pool = config.pool()?;
    let kernel = kernels::describe(config.kernel.unwrap_or_else(Kernel::best), |method| {
        pool.kernel(method)
    });
    let identity = config.identity(kernel.clone(), pool.threads());
    // At this level the field stays on every line, whatever the filter.
    let span = error_span!("worker", worker = identity.name);
    let link = Link::new(route, identity, config.give_up_after);
    let work = async {
        info!(threads = pool.threads(), %kernel, "starting");
        let buffer = Arc::new(JobBuffer::new(pool.threads()));
        let _threads = counting::Threads::start(&buffer, pool)?;
        let prepare = |run, message| off_runtime(move || prepare(pool, run, &message));
        Session::new(&link, &buffer, config.exit_when_done)
            .run(prepare, stop)
            .await
    };
    work.instrument(span).await
}
