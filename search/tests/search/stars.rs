//! What only `stars` has: the balance, the classes and the blocks.

use nqueens_search::{Board, Control, Counter, Kernel, MAX_JOBS, Method, Plan, PlanError};

use crate::data;

#[test]
fn each_class_balances_and_the_jobs_add_up_to_the_published_total() {
    let mut counter = Counter::new(Kernel::best()).unwrap();
    for data::Published { n, total, .. } in data::totals(18) {
        for jobs in if n <= 16 { &[1, 2, 3, 50, MAX_JOBS][..] } else { &[1000] } {
            let plan = Plan::with_jobs(Board::full(n).unwrap(), Method::Stars, *jobs).unwrap();
            let (mut counted, mut classes, mut tilted) = (0, vec![0u64; plan.balance_classes() as usize], 0);
            for (id, job) in (0..).zip(plan.jobs()) {
                if id % 2 == 0 {
                    job.prepare();
                }
                let tally = counter.tally(&job, &Control::default()).unwrap();
                let class = &mut classes[plan.balance_class(id).unwrap() as usize];
                *class = class.wrapping_add(tally.balance.unwrap());
                counted += tally.count;
                tilted += u64::from(tally.balance != Some(0));
            }
            assert_eq!(counted, total, "n = {n}, {jobs} jobs");
            assert!(classes.iter().all(|&sum| sum == 0), "n = {n}, {jobs} jobs: {classes:x?}");
            assert!(
                n < 17 || tilted > plan.len() / 2,
                "n = {n}: {tilted} of {} balances are not 0",
                plan.len()
            );
        }
    }
}

#[test]
fn a_restricted_board_is_refused_or_goes_to_join() {
    let board = Board::full(24).unwrap().with_blocked(0, 0).unwrap();
    assert_eq!(Plan::try_new(board, Method::Stars), Err(PlanError::NeedsFullBoard));
    assert_eq!(Plan::with_version(board, Method::Stars, 7, 1), Err(PlanError::NeedsFullBoard));
    assert_eq!(Plan::new(board, Method::Stars), Plan::new(board, Method::Join));
    assert_eq!(Plan::with_jobs(board, Method::Stars, 7), Plan::with_jobs(board, Method::Join, 7));
    assert_ne!(Method::best_for(&board), Method::Stars);
}

#[test]
fn the_other_methods_have_no_balance_and_no_blocks() {
    for method in [Method::Dfs, Method::Join] {
        let plan = Plan::new(Board::full(8).unwrap(), method);
        let job = plan.job(0).unwrap();
        assert_eq!((plan.balance_classes(), plan.balance_class(0)), (0, None));
        assert_eq!(
            Counter::new(Kernel::best()).unwrap().tally(&job, &Control::default()).unwrap().balance,
            None
        );
        assert!(job.blocks().is_none());
    }
}

#[test]
fn jobs_share_out_the_solutions_by_their_more_crowded_colour() {
    let mut counter = Counter::new(Kernel::best()).unwrap();
    for n in [10, 11] {
        let board = Board::full(n).unwrap();
        let (mut listed, mut counted) = (vec![0; n + 1], vec![0; n + 1]);
        for solution in nqueens_search::solutions(&board) {
            let white = solution.iter().enumerate().filter(|&(row, &column)| (row + column) % 2 == 0).count();
            listed[white.max(n - white)] += 1;
        }
        let plan = Plan::new(board, Method::Stars);
        for (id, job) in (0..).zip(plan.jobs()) {
            counted[plan.crowded_colour_queens(id).unwrap()] +=
                counter.count(&job, &Control::default()).unwrap();
        }
        assert_eq!(counted, listed);
    }
}

/// Stored runs and ledgers name jobs by id. A change to these figures needs a new plan version.
#[test]
fn stars_plans_of_version_1_never_change() {
    // n, the jobs of the finest plan, and a hash of the blocks of some jobs.
    let pinned: [(usize, u64, u64); _] = [
        (13, 43, 0x3049_a683_423a_3312),
        (14, 72, 0xda46_7136_478e_cfef),
        (21, 37_294, 0x959a_e129_d3e3_2eaa),
        (22, 122_009, 0x4f6a_98d8_5247_b2a4),
        (25, 1_885_774, 0xfe0c_11d9_f51c_65f8),
        (26, 6_533_656, 0x1aac_531b_03af_8b50),
        (27, 13_557_629, 0xac7a_2307_bddd_b44e),
        (28, 54_613_191, 0x9e34_3d0b_b2cb_980c),
        (29, 99_086_067, 0x7036_7e23_9e9a_942e),
        (30, 365_013_035, 0x2b23_541c_cb36_06d8),
        (31, 751_743_104, 0x946e_da8c_4d72_0ec1),
        (32, 3_060_995_913, 0x185c_15e6_3904_60e2),
    ];
    let found = pinned.map(|(n, ..)| {
        let finest = Plan::with_version(Board::full(n).unwrap(), Method::Stars, MAX_JOBS, 1).unwrap();
        let coarser = Plan::with_version(*finest.board(), Method::Stars, finest.len() / 3, 1).unwrap();
        let blocks = coarser.jobs().take(8).flat_map(|job| job.blocks().unwrap().collect::<Vec<_>>());
        let sets = blocks.flat_map(|block| [vec![block.pivot], block.white, block.black].concat());
        (n, finest.len(), sets.fold(0u64, |hash, set| (hash ^ u64::from(set)).wrapping_mul(0x100_0000_01b3)))
    });
    assert_eq!(found, pinned);
}
