//! Settles conflicts by counting the job on the coordinator itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nqueens_search::{Control, Kernel, Pool, Tally};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::queue::Queue;
use crate::{Coordinator, Error, RunHeader, Source};

/// The slowest kernel, but the one least likely to share a fault with a worker's.
const KERNEL: Kernel = Kernel::Portable;
/// Counting in more would be a little quicker, but the coordinator needs memory of its own.
const MEMORY: u64 = 128 << 20;
/// Nothing announces that a job which could not be counted is due for another try.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

pub(crate) async fn settle_conflicts(coordinator: Coordinator, closing: CancellationToken) {
    closing.run_until_cancelled(settle_for_ever(&coordinator)).await;
}

async fn settle_for_ever(coordinator: &Coordinator) -> Result<(), Error> {
    let mut changes = coordinator.changes();
    loop {
        let Some((run, job)) = coordinator.call(|queue| Ok(queue.conflict())).await? else {
            if let Ok(Err(_)) = timeout(LOOK_AGAIN, changes.changed()).await {
                return Err(Error::Closed);
            }
            continue;
        };
        let started = Instant::now();
        let outcome = count(run.clone(), job).await;
        let micros = started.elapsed().as_micros() as u64;
        let settle = move |queue: &mut Queue| {
            match outcome {
                Ok(tally) => queue.settle(&run.id, job, tally, micros, &source()),
                Err(cause) => queue.fail_to_settle(&run.id, job, cause),
            }
            Ok(())
        };
        coordinator.call(settle).await?;
    }
}

/// The error says why there is no count, with the message of a panic.
async fn count(run: RunHeader, job: u64) -> Result<Tally, String> {
    let stop = StopOnDrop(Arc::default());
    let control = Arc::clone(&stop.0);
    let count = move || -> Result<Tally, Box<dyn std::error::Error + Send + Sync>> {
        let (pool, mut tally) = (Pool::new(1, Some(MEMORY))?.with_kernel(KERNEL), None);
        pool.count(&run.plan()?, [job].into_iter(), &control, |counted| tally = Some(counted.tally))?;
        Ok(tally.expect("the pool has counted its one job"))
    };
    let counted = tokio::task::spawn_blocking(count).await.map_err(|panic| panic.to_string())?;
    counted.map_err(|error| error.to_string())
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
