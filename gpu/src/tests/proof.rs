//! The long proof that a device is exact. On a software device it takes many minutes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;

use flate2::read::GzDecoder;
use nqueens_search::offload::{Block, StarsJob};
use nqueens_search::{Board, Control, Job, Method, Plan, Tally};

use super::{assert_block_matches, open, plan};
use crate::pipeline::Bounds;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn published_total(n: usize) -> u128 {
    let totals = fs::read_to_string(format!("{ROOT}/search/tests/data/totals.tsv")).unwrap();
    let row = totals
        .lines()
        .find_map(|line| line.strip_prefix(&format!("{n}\t")))
        .unwrap();
    row.split('\t').next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "takes minutes on a software device"]
fn every_board_to_19_has_its_published_total_and_balances() {
    let Some(mut device) = open() else { return };
    for n in 1..=19 {
        let plan = plan(n, 20);
        let mut total = 0;
        let mut balances = BTreeMap::new();
        for (id, job) in (0..).zip(plan.jobs()) {
            let tally = device.tally(&job, &Control::default()).unwrap().tally;
            total += tally.count;
            let balance: &mut u64 = balances.entry(plan.balance_class(id)).or_default();
            *balance = balance.wrapping_add(tally.balance.unwrap());
        }
        assert_eq!(total, published_total(n), "n = {n}");
        assert!(
            balances.values().all(|&balance| balance == 0),
            "n = {n}: {balances:x?}"
        );
        println!("n = {n}: {total}, and it balances");
    }
}

#[test]
#[ignore = "takes minutes on a software device"]
fn ten_jobs_of_the_ledger_of_q25_have_its_counts_and_balances() {
    // The ten that took the processor least time.
    const JOBS: [u64; 10] = [6571, 6464, 6466, 6574, 6614, 7180, 6734, 6707, 6838, 6505];
    let Some(mut device) = open() else { return };

    let mut ledger = String::new();
    GzDecoder::new(File::open(format!("{ROOT}/ledgers/q25.csv.gz")).unwrap())
        .read_to_string(&mut ledger)
        .unwrap();
    let header = ledger
        .lines()
        .find(|line| line.starts_with("job,"))
        .unwrap();

    let plan = Plan::with_version(Board::full(25).unwrap(), Method::Stars, 8192, 1).unwrap();
    for id in JOBS {
        let line = ledger
            .lines()
            .find(|line| line.starts_with(&format!("{id},")))
            .unwrap();
        let cells: BTreeMap<&str, &str> = header.split(',').zip(line.split(',')).collect();
        let balance = u64::from_str_radix(&cells["balance"][1..], 16).unwrap();

        let counted = device
            .tally(&plan.job(id).unwrap(), &Control::default())
            .unwrap();
        assert_eq!(
            counted.tally,
            Tally {
                count: cells["count"].parse().unwrap(),
                balance: Some(balance)
            }
        );
        assert_eq!(counted.profile.blocks_on_cpu, 0);
        println!("job {id}: {}\n{}", counted.tally.count, counted.profile);
    }
}

#[test]
#[ignore = "takes an hour on a software device"]
fn a_block_of_each_class_of_the_largest_boards_matches_the_cpu() {
    let Some(mut device) = open() else { return };
    for n in [28, 29, 30, 32] {
        let plan = plan(n, 1000);
        let job = plan.job(0).unwrap();
        let job = StarsJob::new(&job).unwrap();
        let blocks: Vec<_> = job.block_of_each_class().collect();
        assert_eq!(blocks.len(), plan.balance_classes() as usize);

        for (class, block) in blocks.into_iter().enumerate() {
            let members = block.members.each_ref().map(Vec::len);
            let counted = assert_block_matches(&mut device, job, block, Bounds::default());
            assert_eq!(counted.profile.blocks, 1);
            println!(
                "n = {n}, class {class}, members {members:?}: {}\n{}",
                counted.tally.count, counted.profile
            );
        }
    }
}

/// The job's block with the smallest stars, if that has solutions.
fn small_block_with_solutions(job: &Job) -> Option<Block> {
    let job = StarsJob::new(job).unwrap();
    let block = job
        .blocks()
        .min_by_key(|block| block.members[0].len() + block.members[1].len())?;
    let tally = job.tally_on_cpu(&block, &Control::default()).unwrap();
    (tally.count > 0).then_some(block)
}

/// Counts whole blocks, but picks small ones, so that a slow device can finish.
#[test]
#[ignore = "takes minutes on a software device"]
fn a_small_block_of_each_class_of_n_32_matches_the_cpu() {
    let Some(mut device) = open() else { return };
    let plan = plan(32, 100_000);
    for class in 0..plan.balance_classes() {
        let (job, block) = (0..plan.len())
            .filter(|&id| plan.balance_class(id) == Some(class))
            .map(|id| plan.job(id).unwrap())
            .find_map(|job| small_block_with_solutions(&job).map(|block| (job, block)))
            .unwrap();
        let job = StarsJob::new(&job).unwrap();
        let members = block.members.each_ref().map(Vec::len);
        let counted = assert_block_matches(&mut device, job, block, Bounds::default());
        assert_eq!(counted.profile.blocks, 1);
        println!(
            "class {class}, members {members:?}: {}\n{}",
            counted.tally.count, counted.profile
        );
    }
}

#[test]
#[ignore = "takes minutes on a software device"]
fn the_self_check_passes_for_every_size_of_board() {
    let Some(mut device) = open() else { return };
    for n in 1..=nqueens_search::MAX_N {
        assert_eq!(
            device.self_check(&plan(n, 1), &Control::default()),
            Ok(()),
            "n = {n}"
        );
        println!("n = {n} passed");
    }
}
