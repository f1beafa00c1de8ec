//! Counts a job in conflict on the coordinator itself, when no other host is there to decide it.

use std::sync::Arc;
use std::time::Duration;

use nqueens_ledger::RunHeader;
use nqueens_proto::machine;
use nqueens_search::{Pool, Tally};
use tokio::time::timeout;

use super::StopOnDrop;
use crate::config::Config;
use crate::error::Error;
use crate::handle::Handle;

/// Counting in more would be a little quicker, but the coordinator needs memory of its own.
const MEMORY: u64 = 128 << 20;
/// Nothing announces that the host which could have decided a conflict has gone.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Runs until the coordinator closes or fails.
pub async fn run(coordinator: Handle) -> Result<(), Error> {
    let mut changes = coordinator.changes();
    loop {
        let Some(task) = coordinator.call(|queue| Ok(queue.next_tie_break())).await? else {
            if let Ok(Err(_)) = timeout(LOOK_AGAIN, changes.changed()).await {
                return Err(Error::Closed);
            }
            continue;
        };
        let outcome = count(task.run.clone(), task.job).await;
        coordinator.tell(|queue| queue.end_tie_break(task, outcome));
    }
}

/// The tally and its time in microseconds. The error says why there is none, with the message of a panic.
async fn count(run: RunHeader, job: u64) -> Result<(Tally, u64), String> {
    let stop = StopOnDrop(Arc::default());
    let control = Arc::clone(&stop.0);
    let count = move || -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
        let mut counter = Pool::new(1, Some(MEMORY))?
            .with_kernel(Config::TIE_BREAK_KERNEL)
            .counter(run.method)?;
        let job = run.plan()?.job(job).ok_or("the plan has no such job")?;
        let start = machine::thread_time();
        let tally = counter.tally(&job, &control)?;
        Ok((tally, (machine::thread_time() - start).as_micros() as u64))
    };
    let counted = tokio::task::spawn_blocking(count)
        .await
        .map_err(|panic| panic.to_string())?;
    counted.map_err(|error| error.to_string())
}
