//! Counts a job in conflict on the coordinator itself, when no other host is there to decide it.

use std::sync::Arc;
use std::time::Duration;

use nqueens_ledger::RunHeader;
use nqueens_proto::machine;
use nqueens_search::{Control, Pool, Tally};
use tokio::time::timeout;

use super::StopOnDrop;
use crate::config::Config;
use crate::error::Error;
use crate::handle::Handle;

/// The memory for a tie-break, in bytes. More would be a little faster, but the coordinator needs its own.
const MEMORY_LIMIT: u64 = 128 << 20;
/// How often to look for work. Polling is needed because no change is signalled when the last host that
/// could have decided a conflict leaves.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Runs until the coordinator closes or fails.
pub async fn run(coordinator: Handle) -> Result<(), Error> {
    let mut changes = coordinator.changes();
    loop {
        let Some(task) = coordinator.call(|queue| Ok(queue.next_tie_break())).await? else {
            if let Ok(Err(_)) = timeout(POLL_INTERVAL, changes.changed()).await {
                return Err(Error::Closed);
            }
            continue;
        };
        let outcome = count(task.run.clone(), task.job).await;
        coordinator.tell(|queue| queue.end_tie_break(task, outcome));
    }
}

/// Counts a job on a blocking thread. Returns the tally and the processor time in microseconds, or the
/// message of the error or panic.
async fn count(run: RunHeader, job: u64) -> Result<(Tally, u64), String> {
    let stop = StopOnDrop(Arc::default());
    let control = Arc::clone(&stop.0);
    let counted = tokio::task::spawn_blocking(move || count_blocking(&run, job, &control))
        .await
        .map_err(|panic| panic.to_string())?;
    counted.map_err(|error| error.to_string())
}

fn count_blocking(
    run: &RunHeader,
    job: u64,
    control: &Control,
) -> Result<(Tally, u64), Box<dyn std::error::Error + Send + Sync>> {
    let mut counter = Pool::new(1, Some(MEMORY_LIMIT))?
        .with_kernel(Config::TIE_BREAK_KERNEL)
        .counter(run.method)?;
    let job = run.plan()?.job(job).ok_or("the plan has no such job")?;

    let start = machine::thread_time();
    let tally = counter.tally(&job, control)?;
    let micros = (machine::thread_time() - start).as_micros() as u64;
    Ok((tally, micros))
}
