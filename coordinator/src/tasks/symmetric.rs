//! Counts each full board's symmetric solutions in the background, for the mod-8 check. The
//! largest boards take published counts instead.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use nqueens_ledger::RunState;
use nqueens_search::Symmetric;
use tokio::sync::mpsc;

use super::StopOnDrop;
use crate::error::Error;
use crate::handle::Handle;
use nqueens_ledger::{RunHeader, checks};

/// Runs until the coordinator closes or fails. Each n has its own thread, so that n = 25 does not hold up
/// the check of n = 8.
pub async fn run(coordinator: Handle) -> Result<(), Error> {
    let mut changes = coordinator.changes();
    let (sender, mut found) = mpsc::unbounded_channel();
    let mut known = HashMap::new();
    let mut searches = HashMap::new();
    loop {
        let runs = coordinator.runs().await?;
        known.extend(
            runs.iter()
                .filter_map(|run| run.symmetric)
                .map(|counts| (counts.n, counts)),
        );
        let mut wanted = HashSet::new();
        for run in runs.iter().filter(|run| is_waiting(run)) {
            match known
                .get(&run.board.n())
                .copied()
                .or_else(|| checks::published_symmetric(run.board.n()))
            {
                Some(counts) => coordinator.set_symmetric(&run.id, counts).await?,
                None => _ = wanted.insert(run.board.n()),
            }
        }
        searches.retain(|n, _| wanted.contains(n));
        for n in wanted {
            searches
                .entry(n)
                .or_insert_with(|| start(n, sender.clone()));
        }
        tokio::select! {
            Ok(()) = changes.changed() => {}
            Some(counts) = found.recv() => known.extend([(counts.n, counts)]),
        }
    }
}

/// A plain thread, so that nothing waits for it at exit.
fn start(n: usize, found: mpsc::UnboundedSender<Symmetric>) -> StopOnDrop {
    let stop = StopOnDrop(Arc::default());
    let control = Arc::clone(&stop.0);
    std::thread::spawn(move || Symmetric::count(n, &control).map(|counts| found.send(counts)));
    stop
}

fn is_waiting(run: &RunHeader) -> bool {
    // A shard has no total to check.
    run.shard.is_none()
        && run.board.is_full()
        && run.symmetric.is_none()
        && run.state != RunState::Cancelled
}
