//! Keeps each run's ledger as a file beside the store: every hour, when results are struck, when the
//! run ends, and at a stop.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nqueens_ledger::chunks;
use nqueens_proto::status::{Audits, Conflicts, Count, Problem, Run};
use tokio_util::sync::CancellationToken;

use crate::{Coordinator, Entries, Error, RunHeader, files};

const PERIOD_SECONDS: u64 = 3600;
/// How often the clock is looked at, and so how soon a failed write is tried again.
const TICK: Duration = Duration::from_secs(60);

/// What a coordinator knows of its ledger files.
#[derive(Default)]
pub(crate) struct Backups {
    /// What this process last wrote for each run. Its lock is held for a whole round of writing.
    written: tokio::sync::Mutex<HashMap<String, Contents>>,
    /// Why the last attempt failed, for each run whose file is behind.
    failures: Mutex<BTreeMap<String, String>>,
}

/// Figures that change whenever a run's ledger does.
#[derive(PartialEq)]
struct Contents {
    progress: Progress,
    /// If this changes, the file may hold counts that are trusted no longer.
    trust: (Option<u64>, Vec<String>, bool),
}

type Progress = (u64, Count, Audits, Conflicts, f64, i32);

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
            advice: "The run has no fresh backup. Mend the disk, or take one with `nqueens export`.".into(),
        };
        self.failures().iter().map(problem).collect()
    }

    fn failures(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs until the coordinator closes or fails.
pub async fn keep(coordinator: Coordinator, closing: CancellationToken) {
    let mut changes = coordinator.changes();
    // A file that cannot be written is tried again. Any other error has ended the coordinator.
    while let Ok(()) | Err(Error::Backup { .. }) = coordinator.write_round(Round::Due, &closing).await {
        tokio::select! {
            biased;
            () = closing.cancelled() => return,
            Ok(()) = changes.changed() => {}
            () = tokio::time::sleep(TICK) => {}
        }
    }
}

impl Coordinator {
    /// Brings every ledger file in the state directory up to date. [`close`](Self::close) does so too.
    pub async fn write_ledgers(&self) -> Result<(), Error> {
        self.write_round(Round::All, &CancellationToken::new()).await
    }

    /// A file that cannot be written does not hold up the others.
    async fn write_round(&self, round: Round, give_up: &CancellationToken) -> Result<(), Error> {
        let mut written = self.backups.written.lock().await;
        let Some(dir) = self.call(|queue| Ok(queue.store().own_dir().map(Path::to_owned))).await? else {
            return Ok(());
        };
        let mut outcome = Ok(());
        for RunHeader { id, .. } in self.runs().await? {
            let now = SystemTime::now();
            let (run, contents) = self.contents(&id).await?;
            let path = dir.join(format!("ledger-{id}.csv"));
            let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file);
            let file_at = file.and_then(|file| file.modified().ok()).map(seconds);
            let is_due = match written.get(&id).filter(|_| file_at.is_some()) {
                Some(last) if *last == contents => false,
                Some(last) if last.trust != contents.trust || run.ended_at.is_some() => true,
                _ if round == Round::All && run.ended_at.is_none() => true,
                // Results may have been struck since another process wrote it.
                None if file_at.is_some() && run.ended_at.is_none() => true,
                _ => is_old(&run, file_at, seconds(now)),
            };
            if !is_due && !self.backups.failures().contains_key(&id) {
                if run.ended_at.is_some() {
                    written.insert(id, contents);
                }
                continue;
            }
            match self.write(&run, &contents, path.clone(), now, give_up.clone()).await? {
                Ok(()) => {
                    tracing::debug!(run = id, "wrote {}", path.display());
                    self.backups.failures().remove(&id);
                    written.insert(id, contents);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => break,
                Err(error) => {
                    let cause = error.to_string();
                    if self.backups.failures().insert(id.clone(), cause.clone()).is_none() {
                        tracing::warn!(run = id, "cannot write {}: {cause}", path.display());
                    }
                    outcome = outcome.and(Err(Error::Backup { path, cause }));
                }
            }
        }
        outcome
    }

    async fn contents(&self, run: &str) -> Result<(Run, Contents), Error> {
        self.about(run, |queue, id| {
            let run = queue.run_status(id)?;
            let contents = Contents {
                progress: (
                    run.jobs.done,
                    run.solutions,
                    run.audits,
                    run.conflicts,
                    run.core_seconds,
                    run.priority,
                ),
                trust: (queue.struck(id)?, queue.header(id)?.shut_out, run.ended_at.is_some()),
            };
            Ok((run, contents))
        })
        .await
    }

    /// The outer error is the store's, and the inner one the file's.
    async fn write(
        &self,
        run: &Run,
        contents: &Contents,
        path: PathBuf,
        as_of: SystemTime,
        give_up: CancellationToken,
    ) -> Result<io::Result<()>, Error> {
        let (header, entries) = self.entries(&run.id).await?;
        let (coordinator, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let (expected, before) = ((run.jobs.done, run.solutions.0), contents.progress);
        let write = move || {
            files::replace(&path, 0o666, |file| {
                let found = fill(file, &header, entries, &give_up)?;
                if found != expected {
                    runtime
                        .block_on(coordinator.expect_change(&header.id, before))
                        .map_err(io::Error::other)?;
                }
                file.set_modified(as_of)
            })
        };
        match tokio::task::spawn_blocking(write).await.map_err(|_| Error::Closed)? {
            Ok(_) => Ok(Ok(())),
            Err(error) => error.downcast().map_or_else(|error| Ok(Err(error)), Err),
        }
    }

    /// Lines that do not add up to the run's own figures are damage, unless the run has moved on.
    async fn expect_change(&self, run: &str, before: Progress) -> Result<(), Error> {
        if self.contents(run).await?.1.progress != before {
            return Ok(());
        }
        self.about(run, |queue, id| Err(queue.store().damaged(format!("it has lost results of run {id}"))))
            .await
    }
}

/// Writes the ledger, and gives the number of its jobs and the sum of their counts.
fn fill(
    mut file: &File,
    header: &RunHeader,
    entries: Entries,
    give_up: &CancellationToken,
) -> io::Result<(u64, u128)> {
    let (shard, mut jobs, mut sum) = (entries.shard(), 0, 0u128);
    let entries = entries.records().inspect(|entry| {
        if let Ok((_, record)) = entry {
            (jobs, sum) = (jobs + 1, sum.saturating_add(record.tally.count));
        }
    });
    for chunk in chunks(header, shard, crate::VERSION, entries) {
        if give_up.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        file.write_all(chunk.map_err(io::Error::other)?.as_bytes())?;
    }
    Ok((jobs, sum))
}

/// The file's own time decides, so a coordinator that is restarted every half hour writes it too.
fn is_old(run: &Run, file_at: Option<u64>, now: u64) -> bool {
    match run.ended_at {
        Some(ended_at) => {
            let changed_at = ended_at.max(run.last_result_at.unwrap_or(0));
            file_at.is_none_or(|file_at| file_at <= changed_at || file_at > now)
        }
        None => now.abs_diff(file_at.unwrap_or(run.submitted_at)) >= PERIOD_SECONDS,
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ledger_is_due_every_hour_and_once_after_the_end() {
        let running = Run { submitted_at: 10_000, ..Run::default() };
        assert!(!is_old(&running, None, 13_599));
        assert!(is_old(&running, None, 13_600));
        assert!(!is_old(&running, Some(13_600), 17_199));
        assert!(is_old(&running, Some(13_600), 17_200));
        assert!(is_old(&running, Some(90_000), 17_200), "the clock was set back");

        let ended = Run { ended_at: Some(14_000), ..running };
        assert!(is_old(&ended, None, 14_000));
        assert!(is_old(&ended, Some(14_000), 14_000), "it may lack the last result of that second");
        assert!(!is_old(&ended, Some(14_001), 90_000));
    }
}
