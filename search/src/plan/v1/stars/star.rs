//! The sets of rows that share one search.

use super::lines::Half;

/// The most members that a star has.
pub(crate) const MAX_MEMBERS: usize = 16;

/// Row sets of one size that share all their rows but two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Star {
    /// The shared rows. It is empty if the members have fewer than two rows.
    pub(crate) stem: Half,
    /// The row sets. Each contains the stem, and its other rows are its *tail*.
    pub(crate) members: Vec<Half>,
}
