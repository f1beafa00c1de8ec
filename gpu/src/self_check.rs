//! Tries a device before its first job of a board, so that a bad device or driver never reports a count.
//!
//! Small jobs with known counts come first. But `count_tails` is compiled anew for each size of stem, and
//! only a large board has long lists and uses every bit of a diagonal. So the device then counts a piece of
//! a block of each class of the board itself, and so does the processor.

use nqueens_search::offload::{Block, StarsJob};
use nqueens_search::{Board, Control, Job, MAX_JOBS, Method, Plan, Tally};

use crate::pipeline::Bounds;
use crate::tables::has_tails;
use crate::{Counted, Device, Error};

/// A job with a known result, from the plan of version 1 that has the most jobs.
#[derive(Clone, Copy)]
pub(crate) struct Case {
    /// Smaller boards skip this case: they do not reach its code, and it would delay them.
    min_n: usize,
    n: usize,
    id: u64,
    pub(crate) count: u128,
    pub(crate) balance: u64,
    /// The limit on a level of lists. A low limit forces the job to be counted in parts.
    max_placements: u32,
}

/// These reach partner pivots and ties, lists that are made in parts, and whole stars of an odd board.
pub(crate) const CASES: [Case; 4] = [
    Case {
        min_n: 0,
        n: 12,
        id: 4,
        count: 24,
        balance: 0xffff_ffe7_3801_14e8,
        max_placements: u32::MAX,
    },
    Case {
        min_n: 0,
        n: 12,
        id: 7,
        count: 540,
        balance: 0x0000_003a_2b13_4c70,
        max_placements: u32::MAX,
    },
    Case {
        min_n: 15,
        n: 16,
        id: 7,
        count: 6160,
        balance: 0xffff_ff06_a4fc_0398,
        max_placements: 128,
    },
    Case {
        min_n: 20,
        n: 21,
        id: 90,
        count: 7_805_784,
        balance: 0xffff_d55e_1bda_fdc8,
        max_placements: u32::MAX,
    },
];

/// To keep the check short, each star of a block is cut down to this many members.
const MEMBERS_PER_PIECE: usize = 2;

impl Device {
    /// Compiles the kernels that the plan's jobs need, and tries each on known counts or against the processor.
    /// Runs only once for each size of board. A stop waits for the driver's compiler, which can take seconds.
    pub fn self_check(&mut self, plan: &Plan, control: &Control) -> Result<(), Error> {
        let job = plan.job(0).expect("a plan has at least one job");
        self.check_board(StarsJob::new(&job).ok_or(Error::NotStars)?, control)
    }

    /// Counts a job, after the [self-check](Self::self_check) if its board has not had one.
    ///
    /// The device is idle while the job's first stars are chosen, unless the job was [prepared](Job::prepare).
    pub fn tally(&mut self, job: &Job, control: &Control) -> Result<Counted, Error> {
        let job = StarsJob::new(job).ok_or(Error::NotStars)?;
        self.check_board(job, control)?;
        self.count_blocks(job, job.blocks(), Bounds::default(), control)
    }

    fn check_board(&mut self, job: StarsJob<'_>, control: &Control) -> Result<(), Error> {
        if !self.checked_sizes.contains(&job.n()) {
            run_checks(self, job, control)?;
            self.checked_sizes.insert(job.n());
        }
        Ok(())
    }
}

fn run_checks(device: &mut Device, job: StarsJob<'_>, control: &Control) -> Result<(), Error> {
    for case in CASES.iter().filter(|case| job.n() >= case.min_n) {
        check_case(device, case, control)?;
    }
    for block in job.block_of_each_class().filter(has_tails) {
        check_piece(device, job, block, control)?;
    }
    Ok(())
}

pub(crate) fn check_case(
    device: &mut Device,
    case: &Case,
    control: &Control,
) -> Result<Counted, Error> {
    let board = Board::full(case.n).expect("every case has a board");
    let plan =
        Plan::with_version(board, Method::Stars, MAX_JOBS, 1).expect("every case has a plan");
    let job = plan.job(case.id).expect("every case names a job");
    let job = StarsJob::new(&job).expect("the plan is of stars");

    let bounds = Bounds {
        max_placements: case.max_placements,
        ..Bounds::default()
    };
    let counted = device.count_blocks(job, job.blocks(), bounds, control)?;
    let expected = Tally {
        count: case.count,
        balance: Some(case.balance),
    };
    compare(device, case.n, &counted, expected)?;
    Ok(counted)
}

/// Counts a cut-down block on both the device and the processor, and compares the results.
fn check_piece(
    device: &mut Device,
    job: StarsJob<'_>,
    mut block: Block,
    control: &Control,
) -> Result<(), Error> {
    for members in &mut block.members {
        members.truncate(MEMBERS_PER_PIECE);
    }
    let expected = job.tally_on_cpu(&block, control)?;
    let counted = device.count_blocks(job, std::iter::once(block), Bounds::default(), control)?;
    compare(device, job.n(), &counted, expected)
}

/// Fails unless the device gave the expected tally.
///
/// A block that fell back to the processor says nothing about the device, so it fails the check.
pub(crate) fn compare(
    device: &Device,
    n: usize,
    counted: &Counted,
    expected: Tally,
) -> Result<(), Error> {
    let on_device = counted.profile.blocks > 0 && counted.profile.blocks_on_cpu == 0;
    if on_device && counted.tally == expected {
        Ok(())
    } else {
        Err(Error::SelfCheck {
            device: device.info().clone(),
            n,
        })
    }
}
