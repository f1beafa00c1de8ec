//! Compares a device with the processor.
//!
//! `NQUEENS_TEST_DEVICE` gives the device's index. Without it the tests take device 0, or say that they
//! were skipped if there is none.

mod errors;
mod proof;

use std::io::{self, Write};
use std::{env, thread};

use nqueens_search::offload::{Block, StarsJob};
use nqueens_search::{Board, Control, Counter, Job, Kernel, MAX_JOBS, Method, Plan, Tally};

use crate::kernels::Tuning;
use crate::pipeline::Bounds;
use crate::self_check::{CASES, check_case};
use crate::{Counted, Device, Error, Profile, listing};

/// The device under test. Without a device, says that the test is skipped and returns `None`.
fn device_index() -> Option<usize> {
    if let Ok(index) = env::var("NQUEENS_TEST_DEVICE") {
        return Some(index.parse().expect("NQUEENS_TEST_DEVICE is a number"));
    }
    let Err(error) = crate::devices() else {
        return Some(0);
    };
    // The test harness would hide what `eprintln!` prints.
    writeln!(
        io::stderr(),
        "skipped {}: {error}",
        thread::current().name().unwrap_or("a test")
    )
    .unwrap();
    None
}

fn open() -> Option<Device> {
    device_index().map(|index| Device::open(index).unwrap())
}

fn plan(n: usize, jobs: u64) -> Plan {
    Plan::with_jobs(Board::full(n).unwrap(), Method::Stars, jobs).unwrap()
}

fn tally_on_cpu(job: &Job) -> Tally {
    let mut counter =
        Counter::for_method(Method::Stars, Kernel::best_for(Method::Stars), usize::MAX).unwrap();
    counter.tally(job, &Control::default()).unwrap()
}

/// Checks each job against the processor, and returns the sum of the jobs' profiles.
fn assert_jobs_match(device: &mut Device, jobs: impl Iterator<Item = Job>) -> Profile {
    let mut profile = Profile::default();
    for (index, job) in jobs.enumerate() {
        let counted = device.tally(&job, &Control::default()).unwrap();
        assert_eq!(
            counted.tally,
            tally_on_cpu(&job),
            "job {index} of n = {}",
            StarsJob::new(&job).unwrap().n()
        );
        profile += counted.profile;
    }
    profile
}

fn assert_block_matches(
    device: &mut Device,
    job: StarsJob<'_>,
    block: Block,
    bounds: Bounds,
) -> Counted {
    let control = Control::default();
    let expected = job.tally_on_cpu(&block, &control).unwrap();
    let counted = device
        .count_blocks(job, std::iter::once(block.clone()), bounds, &control)
        .unwrap();
    assert_eq!(counted.tally, expected, "n = {}, {block:x?}", job.n());
    counted
}

/// A block of the class that shares the queens most evenly, with at most `most_members` members in each star.
fn piece_of_a_block(job: StarsJob<'_>, most_members: usize) -> Block {
    let blocks = job.block_of_each_class();
    let mut block = blocks
        .min_by_key(|block| {
            block.stems[0]
                .count_ones()
                .abs_diff(block.stems[1].count_ones())
        })
        .unwrap();
    for members in &mut block.members {
        members.truncate(most_members);
    }
    block
}

#[test]
fn every_job_of_the_small_boards_matches_the_cpu() {
    let Some(mut device) = open() else { return };
    for n in 1..=14 {
        let profile = assert_jobs_match(&mut device, plan(n, 7).jobs());
        if n >= 12 {
            assert!(profile.blocks > 0, "n = {n}: {profile}");
            assert_eq!(profile.blocks_on_cpu, 0, "n = {n}: {profile}");
        }
    }
}

#[test]
fn a_prepared_job_matches_the_cpu() {
    let Some(mut device) = open() else { return };
    assert_jobs_match(&mut device, plan(12, 5).jobs().inspect(Job::prepare));
}

/// The lists of this board are longer than a batch, and its queens reach the last bit of a diagonal.
#[test]
fn a_piece_of_a_block_of_the_largest_board_matches_the_cpu() {
    let Some(mut device) = open() else { return };
    let job = plan(32, 1).job(0).unwrap();
    let job = StarsJob::new(&job).unwrap();
    let mut block = piece_of_a_block(job, 1);
    block.pivots.truncate(1);
    let counted = assert_block_matches(&mut device, job, block, Bounds::default());
    assert!(counted.tally.count > 0, "{counted:?}");
    assert_eq!(counted.profile.blocks, 1, "{counted:?}");
}

#[test]
fn the_tuning_for_amd_matches_the_cpu() {
    let Some(index) = device_index() else { return };
    let (info, device) = listing::find(index).unwrap();
    let tuning = Tuning {
        group_size: 64,
        carry_save: false,
    };
    let mut device = Device::new(info, device, tuning, u64::MAX).unwrap();
    assert_jobs_match(
        &mut device,
        plan(14, 20).jobs().take(4).chain(plan(13, 5).jobs()),
    );
}

/// scripts/check-gpu.sh also runs this test under a slow race detector, so the job is small.
#[test]
fn a_job_whose_lists_do_not_fit_is_counted_in_parts() {
    let Some(index) = device_index() else { return };
    let mut device = Device::open_with_memory(index, 2 << 20).unwrap();
    let job = plan(12, MAX_JOBS).job(7).unwrap();
    let stars = StarsJob::new(&job).unwrap();
    let bounds = Bounds {
        max_placements: 32,
        ..Bounds::default()
    };
    let counted = device
        .count_blocks(stars, stars.blocks(), bounds, &Control::default())
        .unwrap();
    assert_eq!(counted.tally, tally_on_cpu(&job));
    assert!(counted.tally.count > 0, "{counted:?}");
    assert!(counted.profile.retries > 0, "{counted:?}");
}

#[test]
fn parts_of_one_fixed_placement_add_up_to_the_block() {
    let Some(mut device) = open() else { return };
    for n in [13, 14] {
        let job = plan(n, 1).job(0).unwrap();
        let job = StarsJob::new(&job).unwrap();
        let block = piece_of_a_block(job, 3);
        let bounds = Bounds {
            max_placements: 0,
            ..Bounds::default()
        };
        let counted = assert_block_matches(&mut device, job, block, bounds);
        assert!(counted.tally.count > 0, "{counted:?}");
        assert!(counted.profile.count_tails.count > 50, "{counted:?}");
    }
}

#[test]
fn a_block_whose_cells_might_overflow_goes_to_the_cpu() {
    let Some(mut device) = open() else { return };
    let job = plan(14, 1).job(0).unwrap();
    let job = StarsJob::new(&job).unwrap();
    let block = job.block_of_each_class().next().unwrap();
    for (cell_limit, on_cpu) in [(Bounds::default().cell_limit, 0), (10, 1)] {
        let bounds = Bounds {
            cell_limit,
            ..Bounds::default()
        };
        let counted = assert_block_matches(&mut device, job, block.clone(), bounds);
        assert_eq!(counted.profile.blocks_on_cpu, on_cpu);
        assert_eq!(counted.profile.blocks, 1 - on_cpu);
    }
}

#[test]
fn a_block_of_an_odd_board_takes_three_reports_and_a_launch_for_each_queen_but_one() {
    let Some(mut device) = open() else { return };
    let counted = device
        .tally(&plan(15, 7).job(0).unwrap(), &Control::default())
        .unwrap();
    let profile = counted.profile;
    assert!(profile.blocks > 4, "{profile}");
    assert_eq!(profile.waits, 3 * profile.blocks);
    assert_eq!(
        profile.extend.count + profile.count_tails.count + profile.multiply.count,
        14 * profile.blocks
    );
    assert!(profile.bytes_copied < 512 * profile.blocks);
    assert!(counted.time >= profile.extend.time + profile.count_tails.time);
    assert!(!profile.extend.time.is_zero());
}

#[test]
fn the_self_check_reaches_parts_and_the_kernels_of_its_own_board() {
    let Some(mut device) = open() else { return };
    let control = Control::default();
    let in_parts = check_case(&mut device, &CASES[2], &control).unwrap();
    assert!(in_parts.profile.retries > 0, "{}", in_parts.profile);
    device.self_check(&plan(21, 1), &control).unwrap();
}

#[test]
fn a_stop_ends_a_long_job_and_the_next_job_is_right() {
    let Some(mut device) = open() else { return };
    let long = plan(20, 1);
    device.self_check(&long, &Control::default()).unwrap();
    let control = Control::default();
    let stopped = thread::scope(|scope| {
        let counting = scope.spawn(|| device.tally(&long.job(0).unwrap(), &control));
        while control.steps() < 10 && !counting.is_finished() {
            thread::yield_now();
        }
        control.stop();
        counting.join().unwrap()
    });
    assert!(matches!(stopped, Err(Error::Stopped(_))), "{stopped:?}");
    assert_jobs_match(&mut device, plan(20, MAX_JOBS).jobs().take(2));
}
