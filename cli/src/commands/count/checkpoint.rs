//! Where a count is kept, and for how long.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use nqueens_coordinator::state_dir::{holds_state, remove_state};
use nqueens_coordinator::{Config, Coordinator, Error};
use nqueens_ledger::RunHeader;
use nqueens_ledger::RunState;
use nqueens_proto::status::Run;
use nqueens_search::{Board, Method, Plan};
use sha2::{Digest, Sha256};
use tracing::info;

use super::{Args, resume};
use crate::term::logging;
use crate::user_counts::{self, NO_HOME, UserCount};
use nqueens_coordinator::{Snapshot, Submission};

/// An automatic checkpoint is removed if this machine could redo its count in fewer seconds than this.
const WORTH_KEEPING_SECONDS: f64 = 60.0;

/// Where a count is stored. [`open`](Self::open) chooses the place, [`begin`](Self::begin) moves a long count
/// from memory to disk, [`announce`](Self::announce) lets other commands find it, and [`end`](Self::end) cleans up.
pub enum Checkpoint {
    /// `--state DIR`.
    Chosen(PathBuf),
    /// A directory under the user's state directory, already in use.
    Automatic(PathBuf),
    /// The count is in memory, and moves to this directory if it runs long enough. `None` if the user has no home.
    Later(Option<PathBuf>),
    /// The count stays in memory, and the user has been warned. The directory, if any, is an unwritable checkpoint.
    Never(Option<PathBuf>),
}

impl Checkpoint {
    /// Opens the count's coordinator. It is on disk with `--state`, `--listen` or `--shard`, or if there is a
    /// checkpoint to resume. Otherwise it starts in memory.
    pub async fn open(
        args: &Args,
        wanted: &Submission,
        host: &str,
    ) -> anyhow::Result<(Self, Coordinator)> {
        let config = Config {
            audit: args.audit.unwrap_or(0.0),
            keep_leases: false,
            host: host.into(),
            ..Config::default()
        };

        if let Some(dir) = &args.state {
            return Ok((Self::Chosen(dir.clone()), Coordinator::open(dir, config)?));
        }

        let needs_dir = args.listen.is_given() || wanted.shard.is_some();
        let home = user_counts::home();
        if let Some(home) = &home
            && let Some(dir) = find(home, wanted)
        {
            match Coordinator::open(&dir, config.clone()) {
                Ok(coordinator) if !args.fresh => return Ok((Self::Automatic(dir), coordinator)),
                Ok(coordinator) => coordinator.close().await?,
                Err(Error::Damaged { .. }) if args.fresh => {}
                Err(error @ Error::Damaged { .. }) => {
                    return Err(anyhow!("{error}; or start over with --fresh"));
                }
                Err(error) if needs_dir => return Err(error.into()),
                Err(error) => {
                    // A checkpoint that cannot be written may still be read.
                    let resumed =
                        (!args.fresh).then(|| Coordinator::in_memory_from(&dir, config.clone()));
                    let coordinator = resumed
                        .and_then(Result::ok)
                        .unwrap_or_else(|| Coordinator::in_memory(config));
                    return Ok((Self::never(error, Some(dir)), coordinator));
                }
            }
            remove_state(&dir)?;
        }

        let dir = home.map(|home| home.join(name(wanted)));
        if !needs_dir {
            return Ok((Self::Later(dir), Coordinator::in_memory(config)));
        }
        let dir = dir.with_context(no_home)?;
        user_counts::make_home();
        let coordinator = Coordinator::open(&dir, config)?;
        Ok((Self::Automatic(dir), coordinator))
    }

    /// The directory that the count is being written to, if any.
    pub fn dir(&self) -> Option<&Path> {
        match self {
            Self::Chosen(dir) | Self::Automatic(dir) => Some(dir),
            Self::Later(_) | Self::Never(_) => None,
        }
    }

    /// The directory that the coordinator's runs were read from.
    pub fn source(&self) -> Option<&Path> {
        if let Self::Never(dir) = self {
            dir.as_deref()
        } else {
            self.dir()
        }
    }

    /// Moves a count from memory to disk. If that fails, the count continues without a checkpoint.
    pub async fn begin(&mut self, coordinator: &Coordinator) {
        if let Self::Later(_) = self {
            user_counts::make_home();
        }
        *self = match self {
            Self::Later(Some(dir)) => match coordinator.checkpoint(dir).await {
                Ok(()) => {
                    info!("keeping a checkpoint in {}", dir.display());
                    Self::Automatic(dir.clone())
                }
                Err(error) => Self::never(error, None),
            },
            Self::Later(None) => Self::never(no_home(), None),
            _ => return,
        };
    }

    /// Where `--listen` keeps its token. Automatic checkpoints share one token, so that workers can stay for the next count.
    pub fn token_dir(&self) -> Option<&Path> {
        if let Self::Automatic(dir) = self {
            dir.parent()
        } else {
            self.dir()
        }
    }

    /// Makes the count visible to `nqueens checkpoints`, and to commands that are given no `--state`.
    pub fn announce(&self, args: &Args, n: usize) {
        let Some(dir) = self.dir() else { return };
        let linked = if let Self::Chosen(dir) = self {
            UserCount {
                n,
                dir: dir.clone(),
            }
            .link()
        } else {
            Ok(())
        };
        if let Err(error) = resume::save(args, dir).and(linked) {
            info!("`nqueens checkpoints` may not show this count: {error}");
        }
    }

    /// After the count: removes an automatic checkpoint that is cheap to redo, or else says where it is.
    pub fn end(&self, run: &Run, threads: usize) {
        let seconds = run.core_seconds / (threads.max(1) as f64) + run.gpu_seconds;
        let is_cheap =
            run.state == RunState::Done && run.total.is_some() && seconds < WORTH_KEEPING_SECONDS;
        match self {
            Self::Automatic(dir) if is_cheap && remove_state(dir).is_ok() => {}
            Self::Automatic(dir) => {
                logging::note(format!("the count is kept in {}", dir.display()))
            }
            Self::Chosen(dir) => {
                let count = UserCount {
                    n: run.n as usize,
                    dir: dir.clone(),
                };
                let _ = count.unlink();
            }
            _ => {}
        }
    }

    fn never(cause: impl std::fmt::Display, source: Option<PathBuf>) -> Self {
        logging::warn(format!("counting without a checkpoint: {cause}"));
        Self::Never(source)
    }
}

fn no_home() -> String {
    format!("{NO_HOME}; give --state DIR")
}

/// Finds the checkpoint to resume: the one named after these options, or else one with the same plan under another name.
fn find(home: &Path, wanted: &Submission) -> Option<PathBuf> {
    let own = home.join(name(wanted));
    if holds_state(&own) {
        return Some(own);
    }

    let goal = goal_name(wanted);
    let entries = fs::read_dir(home).ok()?.flatten();
    let others: BTreeSet<_> = entries
        .filter(|entry| {
            entry
                .file_name()
                .to_str()
                .is_some_and(|name| is_named_after(name, &goal))
        })
        .map(|entry| entry.path())
        .collect();
    others
        .into_iter()
        .find(|dir| Snapshot::open(dir).is_ok_and(|stored| holds_plan(&stored.runs(), wanted)))
}

/// Whether a directory's name is `goal`, with or without the method and the job count that [`name`] appends.
fn is_named_after(name: &str, goal: &str) -> bool {
    let options = name
        .strip_prefix(goal)
        .and_then(|rest| rest.strip_prefix('-'));
    let is_option = |part: &str| part.parse::<Method>().is_ok() || part.starts_with('j');
    name == goal || options.is_some_and(|options| options.split('-').all(is_option))
}

/// Whether all these runs have the wanted plan, and at least one is not cancelled.
fn holds_plan(runs: &[RunHeader], wanted: &Submission) -> bool {
    let is_wanted = |run: &RunHeader| with_defaults(wanted, run.method).matches(run);
    runs.iter().all(is_wanted) && runs.iter().any(|run| run.state != RunState::Cancelled)
}

/// Fills in the default method and job count, so that a command does not resume a checkpoint made with other options.
fn with_defaults(wanted: &Submission, stored: Method) -> Submission {
    let board = wanted.board;
    // Earlier releases chose `join` for a full board, and such a count is worth finishing.
    let auto = if stored == Method::Join && board.is_full() {
        stored
    } else {
        Method::best_for(&board)
    };
    let method = wanted.method.unwrap_or(auto);
    let jobs = wanted
        .jobs
        .unwrap_or_else(|| Plan::new(board, method).len());
    Submission {
        method: Some(method),
        jobs: Some(jobs),
        ..wanted.clone()
    }
}

/// The checkpoint's directory name. It has only what the arguments give, so that it survives a change of defaults.
fn name(wanted: &Submission) -> String {
    let mut name = goal_name(wanted);
    if let Some(method) = wanted.method {
        name += &format!("-{method}");
    }
    if let Some(jobs) = wanted.jobs {
        name += &format!("-j{jobs}");
    }
    name
}

/// The part of a checkpoint's name that says what is counted: the board and the shard.
fn goal_name(wanted: &Submission) -> String {
    let shard = wanted
        .shard
        .as_ref()
        .map(|shard| format!("-shard{}", shard.file_name()));
    board_name(&wanted.board) + &shard.unwrap_or_default()
}

fn board_name(board: &Board) -> String {
    if board.is_full() {
        return format!("q{}", board.n());
    }
    let rows: Vec<_> = board
        .rows()
        .iter()
        .flat_map(|row| row.to_le_bytes())
        .collect();
    let hash = Sha256::digest(rows);
    format!("q{}-{hash:.16x}", board.n())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cheap_automatic_checkpoint_of_a_good_total_is_removed() {
        let home = tempfile::tempdir().unwrap();
        let dir = home.path().join("q20");
        for (checkpoint, state, core_seconds, is_kept) in [
            (
                Checkpoint::Automatic(dir.clone()),
                RunState::Done,
                119.0,
                false,
            ),
            (
                Checkpoint::Automatic(dir.clone()),
                RunState::Done,
                120.0,
                true,
            ),
            (
                Checkpoint::Automatic(dir.clone()),
                RunState::Failed,
                1.0,
                true,
            ),
            (Checkpoint::Chosen(dir.clone()), RunState::Done, 1.0, true),
        ] {
            fs::create_dir_all(&dir).unwrap();
            checkpoint.end(
                &Run {
                    state,
                    core_seconds,
                    total: Some(Default::default()),
                    ..Run::default()
                },
                2,
            );
            assert_eq!(
                fs::read_dir(home.path()).unwrap().count(),
                usize::from(is_kept)
            );
        }
    }
}
