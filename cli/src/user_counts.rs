//! The directory that holds one user's counts: automatic checkpoints, links to unfinished ones that are
//! kept elsewhere, the tokens of `count --listen`, and links from open ports to their state directories.
//! The name of each count starts with `q` and its n.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::bail;
use nqueens_coordinator::state_dir::holds_state;
use nqueens_coordinator::state_dir::is_locked;
use sha2::{Digest, Sha256};

use crate::shell;

pub const NO_HOME: &str = "neither XDG_STATE_HOME nor HOME names a directory";

/// One of the user's counts, running or stopped.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UserCount {
    pub n: usize,
    pub dir: PathBuf,
}

/// The directory of the user's counts: `$XDG_STATE_HOME/nqueens`, or else `~/.local/state/nqueens`.
/// A relative path is ignored, as the XDG specification requires.
pub fn home() -> Option<PathBuf> {
    let given = env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute());
    let state_home = match given {
        Some(dir) => dir,
        None => env::home_dir()
            .filter(|home| home.is_absolute())?
            .join(".local/state"),
    };
    Some(state_home.join("nqueens"))
}

/// Creates [`home`] and its parents with mode 0700, as the XDG specification asks. An error is
/// ignored here, because the next write to the directory reports it.
pub fn make_home() {
    if let Some(home) = home() {
        let _ = fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(home);
    }
}

/// The counts in `home`, sorted by n, with no duplicates.
pub fn list(home: &Path) -> io::Result<BTreeSet<UserCount>> {
    let entries = match fs::read_dir(home) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeSet::new()),
        entries => entries?,
    };
    Ok(entries.flatten().filter_map(count_at).collect())
}

/// The count that a directory entry holds or links to, if any.
fn count_at(entry: fs::DirEntry) -> Option<UserCount> {
    let n = n_of(entry.file_name().to_str()?)?;
    let dir = entry.path().canonicalize().ok()?;
    holds_state(&dir).then_some(UserCount { n, dir })
}

/// The running counts that match `run`, which is a run's id, its n, or empty for all.
pub fn running(run: &str) -> Vec<UserCount> {
    let all = home().and_then(|home| list(&home).ok()).unwrap_or_default();
    let is_named = |count: &UserCount| run.is_empty() || n_of(run) == Some(count.n);
    all.into_iter()
        .filter(|count| is_named(count) && is_locked(&count.dir))
        .collect()
}

/// The directory of the only count, if any. Fails if there are several, since steering the wrong count cannot be undone.
pub fn only(counts: Vec<UserCount>) -> anyhow::Result<Option<PathBuf>> {
    if counts.len() > 1 {
        let options: Vec<_> = counts.iter().map(UserCount::option).collect();
        bail!(
            "{} of your counts are running; choose one with {}",
            counts.len(),
            options.join(" or ")
        );
    }
    Ok(counts.into_iter().next().map(|count| count.dir))
}

impl UserCount {
    /// The `--state DIR` option that selects this count.
    pub fn option(&self) -> String {
        format!("--state {}", shell::quote(&self.dir.to_string_lossy()))
    }

    /// Adds a symlink to this count's directory in [`home`], so that [`list`] finds it.
    pub fn link(&self) -> io::Result<()> {
        let link = self.link_path()?;
        make_home();
        if link.is_symlink() {
            Ok(())
        } else {
            std::os::unix::fs::symlink(self.dir.canonicalize()?, link)
        }
    }

    pub fn unlink(&self) -> io::Result<()> {
        fs::remove_file(self.link_path()?)
    }

    fn link_path(&self) -> io::Result<PathBuf> {
        let hash = Sha256::digest(self.dir.canonicalize()?.as_os_str().as_bytes());
        let home = home().ok_or_else(|| io::Error::other(NO_HOME))?;
        Ok(home.join(format!("q{}-at-{hash:.16x}", self.n)))
    }
}

/// Parses the n in `22`, `q22` or `q22-…`.
fn n_of(name: &str) -> Option<usize> {
    name.trim()
        .trim_start_matches('q')
        .split('-')
        .next()?
        .parse()
        .ok()
}
