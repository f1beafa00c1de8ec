//! The coordinator's errors. Each message is one line that names the cause and the remedy.

use std::path::PathBuf;

/// Why a coordinator cannot start, cannot go on, or refuses a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another process holds the state directory.
    #[error(
        "the state directory {0} is locked by another nqueens process: stop that one, or use another directory"
    )]
    Locked(PathBuf),
    /// The directory holds files that nqueens did not write.
    #[error("{0} is not empty and is not an nqueens state directory: use a new or empty one")]
    NotOurs(PathBuf),
    /// There is no state to read.
    #[error(
        "{0} is not an nqueens state directory: give the one that the coordinator or count used"
    )]
    NoState(PathBuf),
    /// A newer program wrote the state directory.
    #[error(
        "the state directory {dir} has format {found}, and this program reads up to {known}: upgrade nqueens"
    )]
    Newer {
        /// The state directory.
        dir: PathBuf,
        /// Its format version.
        found: u32,
        /// This program's format version.
        known: u32,
    },
    /// The state directory cannot be read or written. Nothing that was acknowledged is lost.
    #[error("cannot use the state directory {dir}: {cause}; {remedy}")]
    Io {
        /// The state directory.
        dir: PathBuf,
        /// What the system said.
        cause: String,
        /// What the user can do about it.
        remedy: &'static str,
    },
    /// The store does not hold what was written to it.
    #[error("the store in {dir} is damaged ({cause}): {remedy}")]
    Damaged {
        /// The state directory.
        dir: PathBuf,
        /// What was found.
        cause: String,
        /// The ledger files beside the store, and the command that restores from them.
        remedy: String,
    },
    /// A ledger file cannot be written. The store still has every result.
    #[error(
        "cannot write {path}: {cause}; the results are stored, so fix the cause and start again, or use `nqueens export`"
    )]
    Backup {
        /// The ledger file.
        path: PathBuf,
        /// What the system said.
        cause: String,
    },
    /// The request is malformed, or exceeds a limit.
    #[error("{0}")]
    Invalid(String),
    /// The request names something, such as a run, that does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The request does not fit the state of the run, or its plan version.
    #[error("{0}")]
    Refused(String),
    /// The coordinator holds as many workers or runs as it can.
    #[error("{0}")]
    Full(String),
    /// The coordinator has stopped.
    #[error("the coordinator has stopped")]
    Closed,
}

impl From<nqueens_ledger::LedgerError> for Error {
    fn from(error: nqueens_ledger::LedgerError) -> Self {
        Self::Invalid(error.to_string())
    }
}
