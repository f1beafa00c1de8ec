//! Plans and their jobs, under each method and on every kernel of this processor.

use std::ops::RangeInclusive;
use std::thread;

use nqueens_search::{Board, Control, Counter, Kernel, MAX_JOBS, Method, Plan, Stopped};

use crate::{counts, data, full, total_on_every_kernel};

#[test]
fn jobs_add_up_to_the_published_totals() {
    for data::Published { n, total, .. } in data::totals(15) {
        for &method in Method::ALL {
            for jobs in [1, 97, MAX_JOBS] {
                let counted = total_on_every_kernel(Board::full(n).unwrap(), method, jobs);
                assert_eq!(counted, total, "n = {n}, {method}, {jobs} jobs");
            }
        }
    }
}

/// From n = 16 the jobs of a fine plan share their edge queens.
#[test]
fn the_finest_dfs_plan_adds_up() {
    let plan = Plan::with_jobs(Board::full(16).unwrap(), Method::Dfs, MAX_JOBS).unwrap();
    assert_eq!(
        counts(&plan, Kernel::best()).iter().sum::<u128>(),
        data::totals(16)[15].total
    );
}

fn check_row_splits(method: Method, sizes: RangeInclusive<usize>) {
    for (board, total) in data::row_splits(sizes) {
        let counted: u128 = counts(&Plan::new(board, method), Kernel::best())
            .iter()
            .sum();
        assert_eq!(counted, total, "{method}, {board:?}");
    }
}

#[test]
fn small_row_splits_match_on_every_kernel() {
    for (board, total) in data::row_splits(1..=19) {
        for &method in Method::ALL {
            assert_eq!(
                total_on_every_kernel(board, method, 7),
                total,
                "{method}, {board:?}"
            );
        }
    }
}

#[test]
fn row_splits_to_21_match_by_dfs() {
    check_row_splits(Method::Dfs, 20..=21);
}

#[test]
fn row_splits_to_26_match_by_join() {
    check_row_splits(Method::Join, 20..=26);
}

/// The quick form of the next test. The values are from 0.2.0.
#[test]
fn a_job_of_each_of_the_largest_row_splits_keeps_its_count() {
    let mut counter = Counter::new(Kernel::best()).unwrap();
    let first_jobs = data::row_splits(27..=30).into_iter().map(|(board, _)| {
        let plan = Plan::with_version(board, Method::Join, MAX_JOBS, 1).unwrap();
        counter
            .count(&plan.job(0).unwrap(), &Control::default())
            .unwrap()
    });
    assert_eq!(
        Vec::from_iter(first_jobs),
        [914_706_656, 3_177_207_680, 20_730_317_947, 44_520_667_488]
    );
}

#[test]
#[ignore = "takes a minute"]
fn the_largest_row_splits_match_by_join() {
    check_row_splits(Method::Join, 27..=32);
}

#[test]
fn large_boards_have_many_jobs_and_small_ones_few() {
    for &method in Method::ALL {
        for n in 1..=10 {
            assert!(Plan::new(full(n), method).len() < 100, "{method}, n = {n}");
        }
        for n in 20..=32 {
            let jobs = Plan::new(full(n), method).len();
            assert!(jobs >= 4096, "{method} has {jobs} jobs at n = {n}");
        }
    }

    assert_eq!(
        Plan::with_jobs(Board::full(28).unwrap(), Method::Dfs, 1 << 30)
            .unwrap()
            .len(),
        1 << 30
    );
}

/// Stored runs and ledgers name jobs by id. A change to these figures needs a new plan version.
#[test]
fn dfs_plans_of_version_1_never_change() {
    let pinned: [(Board, u64, u64, [u128; 3]); _] = [
        (full(13), 7, 7, [5672, 16808, 8952]),
        (full(18), 1009, 1009, [340_656, 991_960, 592_936]),
        (full(21), MAX_JOBS, 53_342_208, [12_928, 8744, 7576]),
        (full(25), MAX_JOBS, MAX_JOBS, [1_495_968, 582_808, 117_552]),
        (
            full(14)
                .with_queen(9, 4)
                .unwrap()
                .with_blocked(0, 0)
                .unwrap(),
            11,
            11,
            [1805, 1907, 1229],
        ),
        (
            full(24).with_white_rows(0x27_e46c).unwrap(),
            10_007,
            10_007,
            [23_144, 18_375, 27_167],
        ),
    ];
    let mut counter = Counter::new(Kernel::best()).unwrap();
    for (board, jobs, len, first_counts) in pinned {
        let plan = Plan::with_version(board, Method::Dfs, jobs, 1).unwrap();
        let counted = [0, 1, 2].map(|id| {
            counter
                .count(&plan.job(id).unwrap(), &Control::default())
                .unwrap()
        });
        assert_eq!((plan.len(), counted), (len, first_counts), "{board:?}");
    }
}

#[test]
fn a_job_that_would_take_years_shows_progress_and_stops() {
    for (&method, kernel) in Method::ALL
        .iter()
        .flat_map(|m| Kernel::available().map(move |k| (m, k)))
    {
        let job = Plan::with_jobs(Board::full(32).unwrap(), method, 1)
            .unwrap()
            .job(0)
            .unwrap();
        let control = Control::default();
        thread::scope(|scope| {
            let counting = scope.spawn(|| Counter::new(kernel).unwrap().count(&job, &control));
            while control.steps() < 10 && !counting.is_finished() {
                thread::yield_now();
            }
            control.stop();
            assert_eq!(
                counting.join().unwrap(),
                Err(Stopped),
                "{method} on {kernel}"
            );
        });
    }
}
