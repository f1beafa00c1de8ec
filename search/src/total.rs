//! A whole count in one call.

use std::thread;

use crate::{Board, Control, Method, Plan, Pool};

/// The board's solutions, counted on every core by the quickest method and its fastest kernel.
///
/// To limit, watch or stop a count, use a [`Pool`]. To resume or spread one, count a [`Plan`]'s jobs.
///
/// # Panics
///
/// If no thread can be started, or if the count fails its balance, as on faulty hardware.
pub fn count(board: &Board) -> u128 {
    let plan = Plan::new(*board, Method::best_for(board));
    let pool = Pool::new(thread::available_parallelism().map_or(1, usize::from), None);
    let total = pool.and_then(|pool| pool.total(&plan, &Control::default(), drop));
    total.unwrap_or_else(|error| panic!("{error}"))
}
