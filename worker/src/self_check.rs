//! Tries a method's kernel on known counts before its first job, so that a bad build or machine never
//! reports a count.
//!
//! On each x86 kernel, the cases for a board reach all the code that its real jobs reach. After a change
//! to a kernel, measure that coverage again.

use std::sync::{Mutex, PoisonError};

use nqueens_search::{Board, Control, Counter, Kernel, MAX_JOBS, Method, Plan, Tally, construct};

use crate::Error;
use Work::{FullBoard, Job, RowSplit};

/// What a case counts.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    FullBoard,
    /// The board with these white rows.
    RowSplit(u64),
    /// A job of the finest plan of version 1, with the queens of [`construct`] fixed in some rows.
    Job {
        fixed_rows: u32,
        id: u64,
    },
}

/// A small count whose result is known.
#[derive(Clone, Copy, PartialEq)]
struct Case {
    /// Boards with fewer rows to fill skip this case: they do not reach its code, and it would delay them.
    min_open_rows: usize,
    n: usize,
    work: Work,
    count: u128,
    /// The expected balance, if the method has one. A whole board's balance is 0.
    balance: u64,
    /// Whether to count as if memory were short.
    in_parts: bool,
}

const fn case(min_open_rows: usize, n: usize, work: Work, count: u128) -> Case {
    Case {
        min_open_rows,
        n,
        work,
        count,
        balance: 0,
        in_parts: false,
    }
}

const fn job(fixed_rows: u32, id: u64) -> Work {
    Job { fixed_rows, id }
}

const fn stars_job(min_open_rows: usize, n: usize, id: u64, count: u128, balance: u64) -> Case {
    Case {
        min_open_rows,
        n,
        work: Job { fixed_rows: 0, id },
        count,
        balance,
        in_parts: false,
    }
}

const FOR_EVERY_METHOD: &[Case] = &[
    case(0, 5, FullBoard, 10),
    case(0, 9, FullBoard, 352),
    case(0, 10, FullBoard, 724),
];

/// Reaches the look-ahead of a deep search, and runs long enough to poll for a stop.
const FOR_DFS: &[Case] = &[case(11, 18, RowSplit(0x4e0c), 1165)];

/// Reaches stems of every depth, several tiles and batches, and the scans' unrolled copies. Fixed queens make
/// the quarters lopsided, which reaches the copies for short tails.
const FOR_JOIN: &[Case] = &[
    case(11, 11, FullBoard, 2680),
    case(11, 12, FullBoard, 14_200),
    case(11, 16, RowSplit(0x31ef), 104),
    case(11, 28, job(0xa2a_00a8, 317_255), 141),
    case(13, 14, FullBoard, 365_596),
    case(13, 16, RowSplit(0x9c84), 228),
    case(13, 17, RowSplit(0xcb56), 11_784),
    case(13, 18, RowSplit(0xc86d), 15_031),
    case(13, 22, job(0x15_1000, 20_320), 291),
    case(13, 24, job(0x11_1440, 64_343), 418),
    case(13, 24, job(0x45_5000, 50_243), 64),
    case(13, 24, job(0x50_5400, 4816), 54),
    case(16, 22, RowSplit(0x5_12b2), 427_884),
    case(17, 23, RowSplit(0x37_7a43), 15_326_952),
    case(19, 24, RowSplit(0x8_fff4), 1_697_360),
    case(25, 27, job(0, 640), 1_379_764),
];

/// Reaches partner pivots and ties, then the tail counter's copy for each length of list, for small stars and for
/// large ones. The last case takes its lists and tables in parts, as a large board does in little memory.
const FOR_STARS: &[Case] = &[
    stars_job(11, 12, 4, 24, 0xffff_ffe7_3801_14e8),
    stars_job(11, 12, 7, 540, 0x0000_003a_2b13_4c70),
    stars_job(15, 16, 7, 6160, 0xffff_ff06_a4fc_0398),
    stars_job(17, 21, 90, 7_805_784, 0xffff_d55e_1bda_fdc8),
    stars_job(19, 23, 13, 156_943_488, 0x0002_cb7e_6d7c_e210),
    stars_job(19, 25, 59, 840_334_936, 0xffff_1f79_d87f_f290),
    stars_job(23, 26, 54, 348_908_096, 0x0000_14d9_fdab_5c58),
    Case {
        in_parts: true,
        ..stars_job(23, 16, 7, 6160, 0xffff_ff06_a4fc_0398)
    },
];

/// Caches the cases that have passed, since one process may start a worker for each of many boards.
static PASSED: Mutex<Vec<(Method, Kernel, Case)>> = Mutex::new(Vec::new());

/// Checks as much of the kernel as the method's jobs on this board use.
pub fn run(method: Method, kernel: Kernel, board: &Board) -> Result<(), Error> {
    let mut passed = PASSED.lock().unwrap_or_else(PoisonError::into_inner);
    let mut counter = Counter::for_method(method, kernel, Counter::MIN_MEMORY)?;
    for case in cases(method, board) {
        if !passed.contains(&(method, kernel, case)) {
            case.check(method, &mut counter)?;
            passed.push((method, kernel, case));
        }
    }
    Ok(())
}

fn cases(method: Method, board: &Board) -> impl Iterator<Item = Case> {
    let for_method = match method {
        Method::Dfs => FOR_DFS,
        Method::Join => FOR_JOIN,
        Method::Stars => FOR_STARS,
        _ => &[],
    };
    let open_rows = board
        .rows()
        .iter()
        .filter(|row| row.count_ones() > 1)
        .count();
    FOR_EVERY_METHOD
        .iter()
        .chain(for_method)
        .copied()
        .filter(move |case| open_rows >= case.min_open_rows)
}

impl Case {
    fn check(self, method: Method, counter: &mut Counter) -> Result<(), Error> {
        let job = self.job(method).expect("every case names a job");
        let control = Control::default();
        let tally = if self.in_parts {
            counter.tally_in_parts(&job, &control)
        } else {
            counter.tally(&job, &control)
        };
        let Tally {
            count: counted,
            balance,
        } = tally.expect("nothing stops it");

        let n = self.n;
        let known = self.count;
        let fault = if counted != known {
            format!("counts {counted} solutions on a test board of n = {n}, not {known}")
        } else if balance.is_some_and(|balance| balance != self.balance) {
            format!("gives a wrong balance on a test board of n = {n}")
        } else {
            return Ok(());
        };
        Err(Error::SelfCheck {
            kernel: counter.kernel(),
            method,
            fault,
        })
    }

    fn job(self, method: Method) -> Option<nqueens_search::Job> {
        let full = Board::full(self.n).ok()?;
        match self.work {
            FullBoard => job_of(full, method, 1, 0),
            RowSplit(white_rows) => job_of(full.with_white_rows(white_rows).ok()?, method, 1, 0),
            Job { fixed_rows, id } => {
                let mut board = full;
                for (row, column) in construct(self.n)?.enumerate() {
                    if fixed_rows >> row & 1 == 1 {
                        board = board.with_queen(row, column).ok()?;
                    }
                }
                job_of(board, method, MAX_JOBS, id)
            }
        }
    }
}

/// Job `id` of the board's plan of version 1 with this many jobs.
fn job_of(board: Board, method: Method, jobs: u64, id: u64) -> Option<nqueens_search::Job> {
    Plan::with_version(board, method, jobs, 1).ok()?.job(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_passes_and_a_difference_is_named() {
        for &method in Method::ALL {
            for kernel in Kernel::available_for(method) {
                run(method, kernel, &Board::full(32).unwrap()).unwrap();
                let mut counter = Counter::for_method(method, kernel, 0).unwrap();
                let error = case(0, 8, FullBoard, 93)
                    .check(method, &mut counter)
                    .unwrap_err();
                let Error::SelfCheck { fault, .. } = error else {
                    panic!("{error}");
                };
                assert!(fault.contains("92") && fault.contains("93"), "{fault}");
            }
        }
    }

    #[test]
    fn a_wrong_balance_is_named() {
        let mut counter = Counter::for_method(Method::Stars, Kernel::Portable, 0).unwrap();
        let wrong = Case {
            balance: 1,
            ..FOR_STARS[0]
        };
        let error = wrong.check(Method::Stars, &mut counter).unwrap_err();
        let Error::SelfCheck { fault, .. } = error else {
            panic!("{error}");
        };
        assert!(fault.contains("balance") && fault.contains("12"), "{fault}");
    }

    #[test]
    fn a_board_with_few_rows_to_fill_gets_only_the_small_cases() {
        let mut nearly_solved = Board::full(32).unwrap();
        for (row, column) in construct(32).unwrap().enumerate().take(24) {
            nearly_solved = nearly_solved.with_queen(row, column).unwrap();
        }

        for board in [Board::full(8).unwrap(), nearly_solved] {
            for &method in Method::ALL {
                assert!(cases(method, &board).all(|case| case.n <= 10));
            }
        }
    }
}
