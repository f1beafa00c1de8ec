//! Tests of the crate through its public interface, in one binary.

mod boards;
mod data;
mod default_jobs;
mod naive;
mod plans;
mod solutions;
mod stars;
mod symmetric;

use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan};

fn full(n: usize) -> Board {
    Board::full(n).unwrap()
}

/// The count of each job.
fn counts(plan: &Plan, kernel: Kernel) -> Vec<u128> {
    let mut counter = Counter::new(kernel).unwrap();
    plan.jobs()
        .map(|job| counter.count(&job, &Control::default()).unwrap())
        .collect()
}

/// The board's total, given that every kernel of this processor gives each job the same count.
#[track_caller]
fn total_on_every_kernel(board: Board, method: Method, jobs: u64) -> u128 {
    let plan = Plan::with_jobs(board, method, jobs).unwrap();
    let expected = counts(&plan, Kernel::Portable);
    for kernel in Kernel::available().filter(|&kernel| kernel != Kernel::Portable) {
        assert_eq!(
            counts(&plan, kernel),
            expected,
            "{method} on {kernel}, {jobs} jobs, {board:?}"
        );
    }
    expected.iter().sum()
}
