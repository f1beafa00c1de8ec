//! What only `stars` has: the balance, the classes and the blocks.

use nqueens_search::{Board, Control, Counter, Kernel, MAX_JOBS, Method, Plan, PlanError};

use crate::data;

#[test]
fn each_class_balances_and_the_jobs_add_up_to_the_published_total() {
    let mut counter = Counter::new(Kernel::best()).unwrap();
    for data::Published { n, total, .. } in data::totals(18) {
        let job_counts: &[u64] = if n <= 16 {
            &[1, 2, 3, 50, MAX_JOBS]
        } else {
            &[1000]
        };
        for jobs in job_counts {
            let plan = Plan::with_jobs(Board::full(n).unwrap(), Method::Stars, *jobs).unwrap();
            let mut counted = 0;
            let mut classes = vec![0u64; plan.balance_classes() as usize];
            let mut nonzero_balances = 0;
            for (id, job) in (0..).zip(plan.jobs()) {
                if id % 2 == 0 {
                    job.prepare();
                }
                let tally = counter.tally(&job, &Control::default()).unwrap();
                let class = &mut classes[plan.balance_class(id).unwrap() as usize];
                *class = class.wrapping_add(tally.balance.unwrap());
                counted += tally.count;
                nonzero_balances += u64::from(tally.balance != Some(0));
            }
            assert_eq!(counted, total, "n = {n}, {jobs} jobs");
            assert!(
                classes.iter().all(|&sum| sum == 0),
                "n = {n}, {jobs} jobs: {classes:x?}"
            );
            assert!(
                n < 17 || nonzero_balances > plan.len() / 2,
                "n = {n}: {nonzero_balances} of {} balances are not 0",
                plan.len()
            );
        }
    }
}

/// The quick form of `whole_blocks_of_the_largest_boards_match_the_reference`. The values are from 0.2.0, whose
/// kernel listed placements in another way.
#[test]
fn whole_jobs_of_the_largest_boards_keep_their_count_and_balance() {
    let jobs: [(usize, u64, u128, u64); _] = [
        (27, 0, 37_668_008_544, 0xffff_5a23_b469_06a0),
        (28, 0, 2_745_949_808, 0xffc3_464f_c085_edc0),
        (29, 0, 231_570_824_680, 0x003d_e32a_8fb1_d8f8),
        (30, 0, 796_177_571_488, 0xf988_d901_2b11_8370),
        (30, 1, 1_698_230_688, 0x0068_36cf_7d1f_a520),
        (31, 1, 11_582_266_941_024, 0x03d7_7eff_786e_03e0),
        (32, 1, 21_538_592_318_624, 0xff5d_9761_d43e_a290),
    ];
    for (n, id, count, balance) in jobs {
        let plan = Plan::with_version(Board::full(n).unwrap(), Method::Stars, MAX_JOBS, 1).unwrap();
        // With the least memory, the largest boards are counted in parts.
        let memory = if n % 2 == 0 {
            Counter::MIN_MEMORY
        } else {
            usize::MAX
        };
        let mut counter =
            Counter::for_method(Method::Stars, Kernel::best_for(Method::Stars), memory).unwrap();
        let tally = counter
            .tally(&plan.job(id).unwrap(), &Control::default())
            .unwrap();
        assert_eq!(
            (tally.count, tally.balance),
            (count, Some(balance)),
            "job {id} of n = {n}"
        );
    }
}

#[test]
fn a_restricted_board_is_refused_or_goes_to_join() {
    let board = Board::full(24).unwrap().with_blocked(0, 0).unwrap();
    assert_eq!(
        Plan::try_new(board, Method::Stars),
        Err(PlanError::NeedsFullBoard)
    );
    assert_eq!(
        Plan::with_version(board, Method::Stars, 7, 1),
        Err(PlanError::NeedsFullBoard)
    );
    assert_eq!(
        Plan::new(board, Method::Stars),
        Plan::new(board, Method::Join)
    );
    assert_eq!(
        Plan::with_jobs(board, Method::Stars, 7),
        Plan::with_jobs(board, Method::Join, 7)
    );
    assert_ne!(Method::best_for(&board), Method::Stars);
}

#[test]
fn the_other_methods_have_no_balance_and_no_blocks() {
    for method in [Method::Dfs, Method::Join] {
        let plan = Plan::new(Board::full(8).unwrap(), method);
        let job = plan.job(0).unwrap();
        assert_eq!((plan.balance_classes(), plan.balance_class(0)), (0, None));
        assert_eq!(
            Counter::new(Kernel::best())
                .unwrap()
                .tally(&job, &Control::default())
                .unwrap()
                .balance,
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
        let mut listed = vec![0; n + 1];
        let mut counted = vec![0; n + 1];
        for solution in nqueens_search::solutions(&board) {
            let white = solution
                .iter()
                .enumerate()
                .filter(|&(row, &column)| (row + column) % 2 == 0)
                .count();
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
        (13, 44, 0x8245_4c7f_db8c_02b4),
        (14, 72, 0x9368_4e18_8bf3_c078),
        (21, 37_547, 0xc1af_01eb_07d7_0a36),
        (22, 122_009, 0x3960_d6af_28dd_cf48),
        (25, 1_866_140, 0x65d8_a3e0_d477_ab04),
        (26, 6_533_656, 0xa835_f83a_94ef_f43c),
        (27, 13_493_785, 0x881a_3f81_15da_51a0),
        (28, 54_613_191, 0xa8de_b382_15ef_1012),
        (29, 98_256_618, 0x9d1c_b899_15bc_d454),
        (30, 365_013_035, 0xeb0c_5316_e933_8382),
        (31, 750_889_495, 0xfb25_d5ad_1e91_547a),
        (32, 3_060_995_913, 0x3613_2185_4771_0732),
    ];
    let found = pinned.map(|(n, ..)| {
        let finest =
            Plan::with_version(Board::full(n).unwrap(), Method::Stars, MAX_JOBS, 1).unwrap();
        let coarser =
            Plan::with_version(*finest.board(), Method::Stars, finest.len() / 3, 1).unwrap();
        let blocks = coarser
            .jobs()
            .take(8)
            .flat_map(|job| job.blocks().unwrap().collect::<Vec<_>>());
        let sets = blocks.flat_map(|block| [vec![block.pivot], block.white, block.black].concat());
        (
            n,
            finest.len(),
            sets.fold(0u64, |hash, set| {
                (hash ^ u64::from(set)).wrapping_mul(0x100_0000_01b3)
            }),
        )
    });
    assert_eq!(found, pinned);
}
