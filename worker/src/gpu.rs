//! One GPU, which the coordinator sees as a worker on a host of its own.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nqueens_gpu::{Counted, Device, DeviceInfo};
use nqueens_ledger::GPU_KERNEL;
use nqueens_proto::rpc;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, error_span, info};

use crate::buffer::JobBuffer;
use crate::counting::Threads;
use crate::link::{Link, Route};
use crate::prepare::{plan_of, run_blocking};
use crate::session::Session;
use crate::{Config, Error};

/// Like [`work`](crate::work), for this device alone.
pub async fn work(
    config: &Config,
    device: Device,
    route: Arc<Route>,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let identity = identity(config, device.info());
    let span = error_span!("worker", worker = identity.name);
    let link = Link::new(route, identity, config.give_up_after);
    count_for_coordinator(config, device, &link, stop)
        .instrument(span)
        .await
}

async fn count_for_coordinator(
    config: &Config,
    device: Device,
    link: &Link,
    stop: &CancellationToken,
) -> Result<(), Error> {
    info!(device = device.info().name, kernel = GPU_KERNEL, "starting");
    let buffer = Arc::new(JobBuffer::new(1));
    let failure = Arc::new(OnceLock::new());

    let threads = Threads::new(&buffer);
    threads.spawn("gpu-prepare".into(), prepare_ahead)?;
    threads.spawn("gpu-count".into(), {
        let failure = Arc::clone(&failure);
        move |buffer| count(buffer, device, &failure)
    })?;

    let session = Session::new(link, &buffer, config.exit_when_done);
    let prepare = |run, message| run_blocking(move || plan_of(run, &message));
    let outcome = session.run(prepare, stop).await;

    // The session knows only that a thread has ended, so prefer the device's own error.
    outcome.map_err(|error| match failure.get() {
        Some(failure) => Error::Gpu(failure.clone()),
        None => error,
    })
}

fn identity(config: &Config, device: &DeviceInfo) -> rpc::Worker {
    let index = device.index;
    let model: String = device
        .name
        .chars()
        .filter(|letter| !letter.is_control())
        .take(60)
        .collect();
    // The index is no name for a card: under Slurm each is device 0, and two drivers may list the same one.
    let card = match &device.address {
        Some(address) => format!("gpu-{address}"),
        None => format!("gpu{index}"),
    };
    rpc::Worker {
        name: format!("{}/gpu{index}", config.name()),
        host: format!("{}/{card}", config.host()),
        processor: if model.is_empty() {
            "an unnamed device".into()
        } else {
            model
        },
        ..config.identity(GPU_KERNEL.into(), 1)
    }
}

/// Chooses the next job's first stars while the device counts, so that the device is not idle
/// between jobs.
fn prepare_ahead(buffer: &JobBuffer) {
    let mut last = None;
    while let Some(job) = buffer.peek(last.as_ref()) {
        job.prepare();
        last = Some(job);
    }
}

/// Counts jobs until the buffer closes, or until the device fails, which sets `failure`.
/// The device runs its self-check before the first job of each board.
fn count(buffer: &JobBuffer, mut device: Device, failure: &OnceLock<nqueens_gpu::Error>) {
    while let Some(task) = buffer.take_and_wake() {
        let run = &task.lease.run;
        let job = task.lease.job;
        task.job.prepare();
        match device.tally(&task.job, &task.control) {
            Ok(Counted { tally, time, .. }) => {
                debug!(run, job, count = %tally.count, seconds = time.as_secs_f64(), "counted");
                buffer.finish(task, Some(tally), time, time);
            }
            Err(nqueens_gpu::Error::Stopped(_)) => {
                debug!(run, job, "stopped");
                buffer.finish(task, None, Duration::ZERO, Duration::ZERO);
            }
            Err(error) => {
                failure.get_or_init(|| error);
                // Close before the device is dropped, because that drop waits for the driver.
                buffer.close();
                return;
            }
        }
    }
}
