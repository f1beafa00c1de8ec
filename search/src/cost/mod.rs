//! Guesses what a count costs, without counting. The guesses choose the method and the default
//! number of jobs. They are the same on every machine, and no job's count depends on them.

mod dfs;
mod join;
mod stars;

use crate::plan::Prefixes;
use crate::{Board, Method};

/// The method that is expected to count this board soonest.
pub(crate) fn quickest_method(board: &Board) -> Method {
    if board.is_full() {
        return if board.n() >= stars::QUICKEST_FROM { Method::Stars } else { Method::Join };
    }
    // For a short count, guessing join's time would take longer than it could save.
    let dfs = seconds(board, Method::Dfs);
    if dfs < 1e-3 || dfs < seconds(board, Method::Join) { Method::Dfs } else { Method::Join }
}

/// The seconds that one core needs for the whole board.
pub(crate) fn seconds(board: &Board, method: Method) -> f64 {
    let nanoseconds = match &Prefixes::newest(board, method) {
        Prefixes::Dfs(prefixes) => dfs::nanoseconds(prefixes),
        Prefixes::Join(prefixes) => join::nanoseconds(prefixes),
        Prefixes::Stars(prefixes) => stars::nanoseconds(prefixes),
    };
    nanoseconds / 1e9
}

/// Enough jobs for a good forecast and for many workers, and none much longer than a minute.
pub(crate) fn default_jobs(prefixes: &Prefixes) -> u64 {
    match prefixes {
        Prefixes::Dfs(prefixes) => dfs::default_jobs(prefixes),
        Prefixes::Join(prefixes) => join::default_jobs(prefixes),
        Prefixes::Stars(prefixes) => stars::default_jobs(prefixes),
    }
}
