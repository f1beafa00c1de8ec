//! The three ways to count.

use std::fmt;
use std::str::FromStr;

/// A way to count. All give the same total, but their jobs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// The bitmask depth-first search, which visits every solution.
    Dfs,
    /// Multiplies the placements on white squares by those on black squares.
    Join,
    /// Multiplies as `Join` does, for many sets of rows at once. Its jobs have a checksum, the
    /// [balance](crate::Tally::balance). It counts full boards only.
    Stars,
}

/// No method has this name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown method {0:?}: use stars, join or dfs")]
pub struct UnknownMethod(String);

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[Self::Join, Self::Dfs, Self::Stars];

    /// The name in flags, logs and ledgers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dfs => "dfs",
            Self::Join => "join",
            Self::Stars => "stars",
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Method {
    type Err = UnknownMethod;

    fn from_str(name: &str) -> Result<Self, UnknownMethod> {
        let known = Self::ALL
            .iter()
            .copied()
            .find(|method| method.name() == name);
        known.ok_or_else(|| UnknownMethod(name.to_owned()))
    }
}
