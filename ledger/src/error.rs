//! Why a ledger cannot be used at all.

/// Why a ledger cannot be used at all.
#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file is not a ledger, is damaged, or does not fit the request. The text says which.
    #[error("{0}")]
    Invalid(String),
}
