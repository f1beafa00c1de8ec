//! The default job counts of plan version 1. Shards that are counted apart can be merged only if
//! they agree on the job count, so a change to these figures needs a new plan version.

use nqueens_search::{Board, MAX_JOBS, Method, Plan};

use crate::full;

/// Each n with the job counts of `dfs`, `join` and `stars`, as release 0.2.0 gives them.
const FULL_BOARDS: [(usize, [u64; 3]); 32] = [
    (1, [1, 1, 1]),
    (2, [1, 1, 1]),
    (3, [1, 1, 1]),
    (4, [1, 1, 1]),
    (5, [1, 1, 2]),
    (6, [1, 1, 1]),
    (7, [1, 1, 2]),
    (8, [1, 1, 2]),
    (9, [1, 1, 3]),
    (10, [1, 1, 1]),
    (11, [1, 1, 3]),
    (12, [1, 1, 5]),
    (13, [1, 2, 11]),
    (14, [1, 2, 18]),
    (15, [1, 17, 46]),
    (16, [12, 30, 113]),
    (17, [96, 164, 347]),
    (18, [690, 426, 1109]),
    (19, [4096, 3680, 4096]),
    (20, [4096, 4096, 4096]),
    (21, [4096, 4096, 4096]),
    (22, [4096, 4096, 4096]),
    (23, [4442, 4096, 4096]),
    (24, [47_611, 4096, 4096]),
    (25, [441_363, 4096, 4096]),
    (26, [3_960_927, 9058, 11_433]),
    (27, [31_405_154, 94_042, 50_601]),
    (28, [519_965_693, 402_891, 341_332]),
    (29, [MAX_JOBS, 5_042_653, 1_719_490]),
    (30, [MAX_JOBS, 17_729_488, 14_600_521]),
    (31, [MAX_JOBS, 244_683_621, 93_861_186]),
    (32, [MAX_JOBS, 732_034_544, 765_248_978]),
];

#[test]
fn full_boards_keep_their_job_counts() {
    for (n, expected) in FULL_BOARDS {
        let jobs = [Method::Dfs, Method::Join, Method::Stars]
            .map(|method| Plan::new(full(n), method).len());
        assert_eq!(jobs, expected, "n = {n}");
    }
}

#[test]
fn restricted_boards_keep_their_job_counts_by_dfs() {
    let jobs = restricted_boards().map(|board| Plan::new(board, Method::Dfs).len());
    assert_eq!(
        jobs,
        [
            1, 1, 71, 1377, 8636, 4096, 17_402_301, 49_406_587, 1_396_899, MAX_JOBS
        ]
    );
}

/// `stars` counts no restricted board, so `Plan::new` takes `join` for it.
#[test]
fn restricted_boards_keep_their_job_counts_by_join() {
    for method in [Method::Join, Method::Stars] {
        let jobs = restricted_boards().map(|board| Plan::new(board, method).len());
        assert_eq!(
            jobs,
            [1, 2, 258, 4096, 4096, 1, 118_081, 711_449, 26, MAX_JOBS],
            "{method}"
        );
    }
}

fn restricted_boards() -> [Board; 10] {
    [
        full(4).with_queen(0, 0).unwrap().with_queen(1, 1).unwrap(),
        full(12).with_blocked(5, 5).unwrap(),
        full(16).with_blocked(0, 0).unwrap(),
        full(19).with_queen(2, 7).unwrap(),
        full(24).with_queen(3, 6).unwrap(),
        full(24).with_white_rows(0x27_e46c).unwrap(),
        full(26).with_blocked(13, 2).unwrap(),
        full(29)
            .with_queen(0, 14)
            .unwrap()
            .with_queen(20, 3)
            .unwrap(),
        full(32).with_white_rows(0x0ff0_0ff0).unwrap(),
        full(32).with_blocked(31, 31).unwrap(),
    ]
}
