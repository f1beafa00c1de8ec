//! Keeps each run's ledger as a file beside the store.
//!
//! The file is written at intervals that grow with the run's age, so that a damaged store costs at most about half
//! of the work or one hour. It is also written when a doubt is raised or ended, when the run ends, and at shutdown.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use nqueens_ledger::{Ledger, RunHeader, chunks};
use nqueens_proto::status::Problem;
use tokio_util::sync::CancellationToken;

use crate::engine::wall_clock;
use crate::error::Error;
use crate::files;
use crate::handle::Handle;
use crate::queue::LedgerState;
use crate::state_dir::{damaged, ledger_path};
use crate::store::records::Records;
use crate::store::stored::Revisions;

const FIRST_INTERVAL_SECONDS: u64 = 30;
const LONGEST_INTERVAL_SECONDS: u64 = 3600;
/// How often to check whether a file is due.
const TICK: Duration = Duration::from_secs(5);
/// How soon a failed write is tried again.
const RETRY: Duration = Duration::from_secs(60);

/// Writes a coordinator's ledger files. Spawn [`run`](Self::run) for the periodic writes, and call
/// [`write_all`](Self::write_all) at shutdown. [`problems`](Self::problems) lists the failures.
#[derive(Default)]
pub(crate) struct Backups {
    /// For each run, how many counts the store had when this process first saw the run, to detect a file that
    /// is ahead of the store. `None` once this process has written the file. The lock is held for a whole
    /// round, so that rounds do not overlap.
    counts_at_start: tokio::sync::Mutex<BTreeMap<String, Option<u64>>>,
    /// Why the last attempt failed, for each run whose file is behind.
    failures: Mutex<BTreeMap<String, String>>,
}

/// Which of the out-of-date files a round of writing covers.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    /// Those that the schedule calls for.
    Due,
    All,
}

impl Backups {
    /// A problem for each run whose ledger file cannot be written.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (run, cause) in self.failures().iter() {
            problems.push(Problem { serious: false,
what: format!("The ledger file of run {run} cannot be written: {cause}."),
advice: "The run has no fresh backup. Fix the disk, or make a backup with `nqueens export`.".into(),
});
        }
        problems
    }

    fn failures(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs until the coordinator closes or fails.
    pub async fn run(self: Arc<Self>, handle: Handle, closing: CancellationToken) {
        let mut changes = handle.changes();
        loop {
            let pause = match self.write_round(&handle, Round::Due, &closing).await {
                Ok(()) => TICK,
                Err(Error::Backup { .. }) => RETRY,
                Err(_) => return,
            };
            tokio::select! {
                biased;
                () = closing.cancelled() => return,
                Ok(()) = changes.changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Brings every ledger file in the state directory up to date.
    pub async fn write_all(&self, handle: &Handle) -> Result<(), Error> {
        self.write_round(handle, Round::All, &CancellationToken::new())
            .await
    }

    /// Writes the files that `round` covers. After a failure it writes the other files, and then returns the
    /// first error.
    async fn write_round(
        &self,
        handle: &Handle,
        round: Round,
        cancel: &CancellationToken,
    ) -> Result<(), Error> {
        let mut counts_at_start = self.counts_at_start.lock().await;
        let states = handle.call(|queue| {
            let dir = queue.store().writable_dir();
            Ok(dir.map(|dir| (dir.to_owned(), queue.ledger_states())))
        });
        let Some((dir, runs)) = states.await? else {
            // A store in memory has no ledger files.
            return Ok(());
        };

        let mut outcome = Ok(());
        for run in runs {
            let path = ledger_path(&dir, &run.id);
            let at_start = counts_at_start
                .entry(run.id.clone())
                .or_insert(Some(run.counts));
            if !is_due(&run, round, modified_at(&path), wall_clock().as_secs()) {
                continue;
            }

            match write(handle, &dir, &run, *at_start, cancel.clone()).await? {
                Ok(()) => {
                    tracing::debug!(run = run.id, "wrote {}", path.display());
                    // Clear this before the call below, which fails during shutdown. Otherwise the final
                    // round would mistake the file just written for one that is ahead of the store.
                    *at_start = None;
                    self.failures().remove(&run.id);
                    let revision = run.revisions.current;
                    handle
                        .call_with_name(&run.id, move |queue, id| {
                            queue.set_saved_revision(id, revision)
                        })
                        .await?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => break,
                Err(error) => {
                    let cause = error.to_string();
                    let previous = self.failures().insert(run.id.clone(), cause.clone());
                    if previous.is_none() {
                        tracing::warn!(run = run.id, "cannot write {}: {cause}", path.display());
                    }
                    outcome = outcome.and(Err(Error::Backup { path, cause }));
                }
            }
        }
        outcome
    }
}

/// Whether to write the run's ledger file now. The schedule goes by `written_at`, the file's modification
/// time, and not by uptime, so that a coordinator which is often restarted still writes its files.
fn is_due(run: &LedgerState, round: Round, written_at: Option<u64>, now: u64) -> bool {
    let Revisions {
        current,
        urgent,
        saved,
    } = run.revisions;
    match (saved, written_at) {
        (Some(saved), Some(_)) if saved == current => false,
        _ if round == Round::All || run.has_ended => true,
        (Some(saved), Some(written_at)) => {
            let interval = written_at
                .saturating_sub(run.submitted_at)
                .clamp(FIRST_INTERVAL_SECONDS, LONGEST_INTERVAL_SECONDS);
            saved < urgent || now.abs_diff(written_at) >= interval
        }
        (Some(_), None) => true,
        (None, _) => now.abs_diff(run.submitted_at) >= FIRST_INTERVAL_SECONDS,
    }
}

fn modified_at(path: &Path) -> Option<u64> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let since_epoch = metadata.modified().ok()?.duration_since(UNIX_EPOCH);
    Some(since_epoch.unwrap_or_default().as_secs())
}

/// Writes one run's ledger file. The outer error means that the store has failed, which stops the
/// coordinator. The inner error means only that the file could not be written.
async fn write(
    handle: &Handle,
    dir: &Path,
    run: &LedgerState,
    counts_at_start: Option<u64>,
    cancel: CancellationToken,
) -> Result<io::Result<()>, Error> {
    let (header, records) = handle.ledger(&run.id).await?;
    let dir = dir.to_owned();
    let counts = run.counts;
    let writing = tokio::task::spawn_blocking(move || {
        if let Some(counts) = counts_at_start {
            keep_file_if_ahead_of_store(&dir, &header, counts)?;
        }
        files::replace(&ledger_path(&dir, &header.id), 0o666, |file| {
            let counts_written = write_csv(file, &header, records, &cancel)?;
            if counts_written < counts {
                let cause = format!("it has lost results of run {}", header.id);
                return Err(io::Error::other(damaged(&dir, cause)));
            }
            Ok(())
        })
    });
    let Err(error) = writing.await.map_err(|_| Error::Closed)? else {
        return Ok(Ok(()));
    };

    // An error of the store comes wrapped in an `io::Error`.
    match error.downcast::<Error>() {
        Ok(store_error) => {
            handle
                .call(|queue| Err(queue.report_damage(store_error)))
                .await
        }
        Err(file_error) => Ok(Err(file_error)),
    }
}

/// Renames the run's ledger file if it has counts or doubts that the store lacks, so that it is not
/// overwritten. That happens when the store was restored from an older copy.
fn keep_file_if_ahead_of_store(dir: &Path, run: &RunHeader, counts: u64) -> io::Result<()> {
    let id = &run.id;
    let path = ledger_path(dir, id);
    let Some(file) = File::open(&path)
        .ok()
        .and_then(|file| Ledger::read(file).ok())
    else {
        return Ok(());
    };

    let has_other_doubts = file
        .header()
        .policy
        .doubts
        .keys()
        .any(|id| !run.policy.doubts.contains_key(id));
    if has_other_doubts || file.survey().counts > counts {
        let kept = ledger_path(dir, &format!("{id}-kept-{}", wall_clock().as_secs()));
        fs::rename(path, &kept)?;
        tracing::warn!(
            run = id,
            "{} has counts or doubts that the store lacks: add them with `nqueens import`",
            kept.display()
        );
    }
    Ok(())
}

/// Writes the ledger, and returns the number of counts in it.
fn write_csv(
    mut file: &File,
    header: &RunHeader,
    records: Records,
    cancel: &CancellationToken,
) -> io::Result<u64> {
    let mut counts = 0;
    let records = records.inspect(|record| {
        if let Ok((_, record)) = record {
            counts += record.counts().len();
        }
    });
    for chunk in chunks(header, records) {
        if cancel.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        file.write_all(chunk.map_err(io::Error::other)?.as_bytes())?;
    }
    Ok(counts as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(saved: Option<u64>, urgent: u64) -> LedgerState {
        let revisions = Revisions {
            current: 9,
            urgent,
            saved,
        };
        LedgerState {
            id: String::new(),
            revisions,
            submitted_at: 10_000,
            has_ended: false,
            counts: 0,
        }
    }

    fn ended_run(saved: u64) -> LedgerState {
        LedgerState {
            has_ended: true,
            ..run(Some(saved), 5)
        }
    }

    fn is_due_at_20_000(run: LedgerState, written_at: Option<u64>) -> bool {
        is_due(&run, Round::Due, written_at, 20_000)
    }

    #[test]
    fn a_busy_run_is_written_after_half_a_minute_and_then_at_gaps_that_grow_to_an_hour() {
        let mut ages = Vec::new();
        for now in 10_000..22_000 {
            let written_at = ages.last().map(|age| 10_000 + age);
            if is_due(&run(written_at.map(|_| 1), 0), Round::Due, written_at, now) {
                ages.push(now - 10_000);
            }
        }
        assert_eq!(ages, [30, 60, 120, 240, 480, 960, 1920, 3840, 7440, 11_040]);
    }

    #[test]
    fn a_doubt_an_end_or_a_lost_file_does_not_wait_for_the_gap() {
        assert!(!is_due_at_20_000(run(Some(5), 5), Some(19_999)));
        assert!(is_due_at_20_000(run(Some(5), 6), Some(19_999)));
        assert!(is_due_at_20_000(ended_run(5), Some(19_999)));
        assert!(is_due_at_20_000(run(Some(9), 5), None));
        assert!(
            is_due_at_20_000(run(Some(5), 5), Some(90_000)),
            "the clock was set back"
        );
        assert!(!is_due_at_20_000(ended_run(9), Some(10_000)));
    }
}
