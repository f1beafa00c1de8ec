//! Settles conflicts by counting the job on the coordinator itself.

use std::sync::Arc;
use std::time::Instant;

use nqueens_search::{Control, Counter, Kernel, Tally};
use tokio_util::sync::CancellationToken;

use crate::{Coordinator, Error, RunHeader, Source};

/// The slowest kernel, but the one least likely to share a fault with a worker's.
const KERNEL: Kernel = Kernel::Portable;

pub(crate) async fn settle_conflicts(coordinator: Coordinator, closing: CancellationToken) {
    closing.run_until_cancelled(settle_for_ever(&coordinator)).await;
}

async fn settle_for_ever(coordinator: &Coordinator) -> Result<(), Error> {
    let mut changes = coordinator.changes();
    loop {
        if let Some((run, job)) = coordinator.call(|queue| Ok(queue.conflict())).await? {
            let started = Instant::now();
            if let Some(tally) = count(run.clone(), job).await {
                let micros = started.elapsed().as_micros() as u64;
                let settle = move |queue: &mut crate::queue::Queue| {
                    queue.settle(&run.id, job, tally, micros, &source());
                    Ok(())
                };
                coordinator.call(settle).await?;
                continue;
            }
            tracing::error!(run = run.id, job, "this program cannot count the job in conflict: upgrade it");
        }
        changes.changed().await.map_err(|_| Error::Closed)?;
    }
}

async fn count(run: RunHeader, job: u64) -> Option<Tally> {
    let stop = StopOnDrop(Arc::default());
    let control = Arc::clone(&stop.0);
    let count = move || Counter::new(KERNEL).ok()?.tally(&run.plan().ok()?.job(job)?, &control).ok();
    tokio::task::spawn_blocking(count).await.ok()?
}

/// Ends a count when nobody waits for it any more.
pub(crate) struct StopOnDrop(pub Arc<Control>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

fn source() -> Source {
    Source {
        worker: "(coordinator)".into(),
        host: gethostname::gethostname().to_string_lossy().into_owned(),
        kernel: KERNEL.to_string(),
        program_version: crate::VERSION.into(),
    }
}
