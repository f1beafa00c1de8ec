//! Guesses what a count costs, without counting, and so chooses a board's method. The guesses are the
//! same on every machine. They may follow the kernels' speed, because no plan depends on them.
//!
//! [`Method::best_for`] and [`Method::rough_seconds`] are defined here to avoid an import cycle: they
//! use the plans and the `join` kernel, which both import `Method`. The submodules hold the
//! estimates for `join` and `stars`; that for `dfs` comes from its plan.

mod join;
mod stars;

use crate::plan::Prefixes;
use crate::plan::v1::default_jobs;
use crate::{Board, Method};

impl Method {
    /// The method that is expected to count this board sooner. The same on every machine.
    pub fn best_for(board: &Board) -> Self {
        if board.is_full() {
            return if stars::is_quickest(board.n()) {
                Self::Stars
            } else {
                Self::Join
            };
        }

        // For a short count, guessing join's time would take longer than it could save.
        let dfs = Self::Dfs.rough_seconds(board);
        if dfs < 1e-3 || dfs < Self::Join.rough_seconds(board) {
            Self::Dfs
        } else {
            Self::Join
        }
    }

    /// A guess at the seconds that one core needs for the board, made without counting. It is the
    /// same on every machine, and may be wrong several times over.
    pub fn rough_seconds(self, board: &Board) -> f64 {
        let nanoseconds = match &Prefixes::newest(board, self) {
            // The plan's guess is frozen. If the kernel gets faster, scale the guess here.
            Prefixes::Dfs(prefixes) => default_jobs::dfs::nanoseconds(prefixes),
            Prefixes::Join(prefixes) => join::nanoseconds(prefixes),
            Prefixes::Stars(prefixes) => stars::nanoseconds(prefixes),
        };
        nanoseconds / 1e9
    }
}
