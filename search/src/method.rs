//! The two ways to count.

use std::fmt;
use std::str::FromStr;

use crate::{Board, cost};

/// A way to count. Both give the same total, but their jobs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// The bitmask depth-first search, which visits every solution.
    Dfs,
    /// Multiplies the placements on white squares by those on black squares.
    Join,
}

/// No method has this name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown method {0:?}: use join or dfs")]
pub struct UnknownMethod(String);

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[Self::Join, Self::Dfs];

    /// The method that is expected to count this board sooner. The same on every machine.
    pub fn best_for(board: &Board) -> Self {
        cost::quickest_method(board)
    }

    /// A guess at the seconds that one core needs for the board, made without counting. It is the
    /// same on every machine, and may be wrong several times over.
    pub fn rough_seconds(self, board: &Board) -> f64 {
        cost::seconds(board, self)
    }

    /// The name in flags, logs and ledgers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dfs => "dfs",
            Self::Join => "join",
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
        let known = Self::ALL.iter().copied().find(|method| method.name() == name);
        known.ok_or_else(|| UnknownMethod(name.to_owned()))
    }
}
