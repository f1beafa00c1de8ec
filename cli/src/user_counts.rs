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

/// The XDG specification says to ignore a relative path.
pub fn home() -> Option<PathBuf> {
    let given = env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute());
    let default = || {
        env::home_dir()
            .filter(|home| home.is_absolute())
            .map(|home| home.join(".local/state"))
    };
    Some(given.or_else(default)?.join("nqueens"))
}

/// Makes it and its parents for the user alone, as the XDG specification asks. Whatever is then
/// written there reports a failure.
pub fn make_home() {
    if let Some(home) = home() {
        let _ = fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(home);
    }
}

/// By size, and each once.
pub fn list(home: &Path) -> io::Result<BTreeSet<UserCount>> {
    let entries = match fs::read_dir(home) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeSet::new()),
        entries => entries?,
    };
    let count_at = |entry: fs::DirEntry| {
        let n = n_of(entry.file_name().to_str()?)?;
        entry
            .path()
            .canonicalize()
            .ok()
            .filter(|dir| holds_state(dir))
            .map(|dir| UserCount { n, dir })
    };
    Ok(entries.flatten().filter_map(count_at).collect())
}

/// The running counts that `run` may name: a run's id, its n, or nothing for any.
pub fn running(run: &str) -> Vec<UserCount> {
    let all = home().and_then(|home| list(&home).ok()).unwrap_or_default();
    let is_named = |count: &UserCount| run.is_empty() || n_of(run) == Some(count.n);
    all.into_iter()
        .filter(|count| is_named(count) && is_locked(&count.dir))
        .collect()
}

/// Fails if there are several, since steering the wrong one cannot be undone.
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
    /// The option that names it.
    pub fn option(&self) -> String {
        format!("--state {}", shell::quote(&self.dir.to_string_lossy()))
    }

    /// Adds a count that is kept elsewhere.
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
        Ok(home()
            .ok_or_else(|| io::Error::other(NO_HOME))?
            .join(format!("q{}-at-{hash:.16x}", self.n)))
    }
}

/// From `22`, `q22` or `q22-…`.
fn n_of(name: &str) -> Option<usize> {
    name.trim()
        .trim_start_matches('q')
        .split('-')
        .next()?
        .parse()
        .ok()
}
