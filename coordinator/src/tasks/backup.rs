//! Keeps each run's ledger as a file beside the store.
//!
//! The file is written at gaps that grow with the run's age, so that a damaged store costs at most about half
//! of the work or one hour. It is also written when a doubt is raised or ended, when the run ends, and at a stop.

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

const FIRST_GAP_SECONDS: u64 = 30;
const LONGEST_GAP_SECONDS: u64 = 3600;
/// How often the clock is looked at.
const TICK: Duration = Duration::from_secs(5);
/// How soon a failed write is tried again.
const RETRY: Duration = Duration::from_secs(60);

/// What a coordinator knows of its ledger files.
#[derive(Default)]
pub(crate) struct Backups {
    /// For each run, how many counts the store had at first, until this process has written its file. The
    /// lock is held for a whole round of writing.
    counts_at_start: tokio::sync::Mutex<BTreeMap<String, Option<u64>>>,
    /// Why the last attempt failed, for each run whose file is behind.
    failures: Mutex<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    Due,
    All,
}

impl Backups {
    /// One for each run whose file cannot be written.
    pub fn problems(&self) -> Vec<Problem> {
        let problem = |(run, cause): (&String, &String)| Problem {
            serious: false,
            what: format!("The ledger file of run {run} cannot be written: {cause}."),
            advice:
                "The run has no fresh backup. Mend the disk, or take one with `nqueens export`."
                    .into(),
        };
        self.failures().iter().map(problem).collect()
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

    /// A file that cannot be written does not hold up the others.
    async fn write_round(
        &self,
        handle: &Handle,
        round: Round,
        give_up: &CancellationToken,
    ) -> Result<(), Error> {
        let mut counts_at_start = self.counts_at_start.lock().await;
        let look = handle.call(|queue| {
            Ok(queue
                .store()
                .own_dir()
                .map(|dir| (dir.to_owned(), queue.ledger_states())))
        });
        let Some((dir, runs)) = look.await? else {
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
            match write(handle, &dir, &run, *at_start, give_up.clone()).await? {
                Ok(()) => {
                    tracing::debug!(run = run.id, "wrote {}", path.display());
                    // Before the next call, which fails during shutdown: the last round must not take this
                    // process's own file for one that knows more than the store.
                    *at_start = None;
                    self.failures().remove(&run.id);
                    let revision = run.revisions.current;
                    handle
                        .about(&run.id, move |queue, id| {
                            queue.set_saved_revision(id, revision)
                        })
                        .await?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => break,
                Err(error) => {
                    let cause = error.to_string();
                    if self
                        .failures()
                        .insert(run.id.clone(), cause.clone())
                        .is_none()
                    {
                        tracing::warn!(run = run.id, "cannot write {}: {cause}", path.display());
                    }
                    outcome = outcome.and(Err(Error::Backup { path, cause }));
                }
            }
        }
        outcome
    }
}

/// The file's own time decides, so a coordinator that is restarted every half hour writes it too.
fn is_due(run: &LedgerState, round: Round, file_at: Option<u64>, now: u64) -> bool {
    let Revisions {
        current,
        urgent,
        saved,
    } = run.revisions;
    match (saved, file_at) {
        (Some(saved), Some(_)) if saved == current => false,
        _ if round == Round::All || run.has_ended => true,
        (Some(saved), Some(file_at)) => {
            let gap = file_at
                .saturating_sub(run.submitted_at)
                .clamp(FIRST_GAP_SECONDS, LONGEST_GAP_SECONDS);
            saved < urgent || now.abs_diff(file_at) >= gap
        }
        (Some(_), None) => true,
        (None, _) => now.abs_diff(run.submitted_at) >= FIRST_GAP_SECONDS,
    }
}

fn modified_at(path: &Path) -> Option<u64> {
    let modified = fs::metadata(path)
        .ok()
        .filter(fs::Metadata::is_file)?
        .modified()
        .ok()?;
    Some(
        modified
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs(),
    )
}

/// The outer error is the store's, and the inner one the file's.
async fn write(
    handle: &Handle,
    dir: &Path,
    run: &LedgerState,
    counts_at_start: Option<u64>,
    give_up: CancellationToken,
) -> Result<io::Result<()>, Error> {
    let (header, records) = handle.ledger(&run.id).await?;
    let dir = dir.to_owned();
    let counts = run.counts;
    let write = move || {
        if let Some(counts) = counts_at_start {
            keep_fuller_file(&dir, &header, counts)?;
        }
        files::replace(&ledger_path(&dir, &header.id), 0o666, |file| {
            if fill(file, &header, records, &give_up)? < counts {
                return Err(io::Error::other(damaged(
                    &dir,
                    format!("it has lost results of run {}", header.id),
                )));
            }
            Ok(())
        })
    };
    match tokio::task::spawn_blocking(write)
        .await
        .map_err(|_| Error::Closed)?
        .map_err(io::Error::downcast::<Error>)
    {
        Ok(_) => Ok(Ok(())),
        Err(Err(of_file)) => Ok(Err(of_file)),
        Err(Ok(of_store)) => handle.call(|queue| Err(queue.fail(of_store))).await,
    }
}

/// A store that was put back from an older copy knows less than the file beside it, which is therefore renamed.
fn keep_fuller_file(dir: &Path, run: &RunHeader, counts: u64) -> io::Result<()> {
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
            "{} knows more than the store: add it with `nqueens import`",
            kept.display()
        );
    }
    Ok(())
}

/// Writes the ledger, and gives the number of its counts.
fn fill(
    mut file: &File,
    header: &RunHeader,
    records: Records,
    give_up: &CancellationToken,
) -> io::Result<u64> {
    let mut counts = 0;
    let records = records.inspect(|record| {
        counts += record
            .as_ref()
            .map_or(0, |(_, record)| record.counts().len())
    });
    for chunk in chunks(header, records) {
        if give_up.is_cancelled() {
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

    #[test]
    fn a_busy_run_is_written_after_half_a_minute_and_then_at_gaps_that_grow_to_an_hour() {
        let mut ages = Vec::new();
        for now in 10_000..22_000 {
            let file_at = ages.last().map(|age| 10_000 + age);
            if is_due(&run(file_at.map(|_| 1), 0), Round::Due, file_at, now) {
                ages.push(now - 10_000);
            }
        }
        assert_eq!(ages, [30, 60, 120, 240, 480, 960, 1920, 3840, 7440, 11_040]);
    }

    #[test]
    fn a_doubt_an_end_or_a_lost_file_does_not_wait_for_the_gap() {
        let is_due = |run, file_at| is_due(&run, Round::Due, file_at, 20_000);
        assert!(!is_due(run(Some(5), 5), Some(19_999)));
        assert!(is_due(run(Some(5), 6), Some(19_999)));
        assert!(is_due(
            LedgerState {
                has_ended: true,
                ..run(Some(5), 5)
            },
            Some(19_999)
        ));
        assert!(is_due(run(Some(9), 5), None));
        assert!(
            is_due(run(Some(5), 5), Some(90_000)),
            "the clock was set back"
        );
        assert!(!is_due(
            LedgerState {
                has_ended: true,
                ..run(Some(9), 5)
            },
            Some(10_000)
        ));
    }
}
