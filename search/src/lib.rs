//! Counts n-queens solutions. It needs no runtime, and reads no file but its cgroup's memory limit.
//!
//! A [`Board`] says which squares may hold a queen. A [`Plan`] cuts the search of a board into
//! numbered [`Job`]s, and a [`Counter`] counts a job on one of the processor's [`Kernel`]s. The
//! counts of a plan's jobs add up to the total. The three [`Method`]s share no counting kernel, so each
//! checks the others.
//!
//! A [`Pool`] counts many jobs on several threads, within a memory limit. [`count`] does all that in
//! one call, and [`solutions()`] lists the solutions themselves.
//! [`Symmetric`] turns a total into the number of unique solutions, [`Sample`] projects a total from
//! some of its jobs, and [`tree_levels`] measures the plain backtracking tree.
//!
//! Inside, `plan` holds the frozen job numberings. `dfs`, `join` and `stars` each count the jobs of
//! one method, and `counter` dispatches to them. `cost` estimates how long a count takes, and `memory`
//! divides the memory limit among a pool's threads.
//!
//! ```
//! use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan, count, solutions};
//!
//! let board = Board::full(8)?;
//! assert_eq!(count(&board), 92);
//! assert_eq!(count(&board.with_queen(0, 0)?), 4);
//! assert_eq!(solutions(&board).next(), Some(vec![0, 4, 7, 5, 2, 6, 1, 3]));
//!
//! // The same total, job by job. Any machine can make the plan again and count any job.
//! let plan = Plan::with_jobs(board, Method::Dfs, 5)?;
//! let mut counter = Counter::new(Kernel::best())?;
//! let mut total = 0;
//! for job in plan.jobs() {
//!     total += counter.count(&job, &Control::default())?;
//! }
//! assert_eq!(total, 92);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod board;
mod control;
mod cost;
mod counter;
mod dfs;
mod join;
mod kernel;
mod memory;
mod method;
mod plan;
mod pool;
mod sample;
mod solutions;
mod stars;
mod symmetric;
mod tally;
mod total;
mod tree;

pub use board::{Board, BoardError, MAX_N, Square};
pub use control::{Control, Stopped};
pub use counter::Counter;
pub use kernel::{Kernel, KernelError};
pub use method::{Method, UnknownMethod};
pub use plan::{Block, Job, MAX_JOBS, PLAN_VERSIONS, Plan, PlanError};
pub use pool::{Counted, Pool, PoolError};
pub use sample::{Interval, Sample};
pub use solutions::{Solutions, construct, solutions};
#[doc(hidden)]
pub use stars::offload;
pub use symmetric::{Symmetric, Turn};
pub use tally::Tally;
pub use total::count;
pub use tree::tree_levels;
