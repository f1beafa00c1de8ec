//! Counts each full board's symmetric solutions in the background, for the mod-8 check. The
//! largest boards take published counts instead.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use nqueens_ledger::{RunHeader, RunState, checks};
use nqueens_search::Symmetric;
use tokio::sync::mpsc;

use super::StopOnDrop;
use crate::error::Error;
use crate::handle::Handle;

/// Runs until the coordinator closes or fails. Each n has its own thread, so that n = 25 does not hold up
/// the check of n = 8.
pub async fn run(coordinator: Handle) -> Result<(), Error> {
    let mut changes = coordinator.changes();
    let (sender, mut found) = mpsc::unbounded_channel();
    let mut known = HashMap::new();
    let mut searches = HashMap::new();
    loop {
        let runs = coordinator.runs().await?;
        for counts in runs.iter().filter_map(|run| run.symmetric) {
            known.insert(counts.n, counts);
        }

        let mut wanted = HashSet::new();
        for run in runs.iter().filter(|run| needs_symmetric_counts(run)) {
            let n = run.board.n();
            let counts = known
                .get(&n)
                .copied()
                .or_else(|| checks::published_symmetric(n));
            if let Some(counts) = counts {
                coordinator.set_symmetric(&run.id, counts).await?;
            } else {
                wanted.insert(n);
            }
        }

        // Dropping a search stops its thread.
        searches.retain(|n, _| wanted.contains(n));
        for n in wanted {
            searches
                .entry(n)
                .or_insert_with(|| start_search(n, sender.clone()));
        }

        tokio::select! {
            Ok(()) = changes.changed() => {}
            Some(counts) = found.recv() => known.extend([(counts.n, counts)]),
        }
    }
}

/// Counts the symmetric solutions for `n`, on a plain thread so that the runtime's shutdown does not wait.
fn start_search(n: usize, found: mpsc::UnboundedSender<Symmetric>) -> StopOnDrop {
    let stop = StopOnDrop(Arc::default());
    let control = Arc::clone(&stop.0);
    std::thread::spawn(move || Symmetric::count(n, &control).map(|counts| found.send(counts)));
    stop
}

fn needs_symmetric_counts(run: &RunHeader) -> bool {
    // A shard has no total to check.
    run.shard.is_none()
        && run.board.is_full()
        && run.symmetric.is_none()
        && run.state != RunState::Cancelled
}
