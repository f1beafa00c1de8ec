//! Plants faults in a count, to see what share of them the balance catches.
//!
//! The balances of a correct class add up to 0, so a fault is caught exactly if it changes a block's balance.

use rand::prelude::*;

use super::block::Workspace;
use super::flip::Flip;
use super::simd::with_simd;
use super::sums::Sums;
use crate::plan::v1::stars::{Block, Prefixes, Star};
use crate::{Control, Kernel, Method};

#[derive(Clone, Copy, Debug)]
enum Fault {
    BitInList,
    BitInTable,
    DroppedBlock,
    DoubledBlock,
    /// One member of the white star counts twice.
    WrongWeight,
}

fn count(workspace: &mut Workspace, prefixes: &Prefixes, block: Block<'_>) -> Sums {
    let blocks = std::iter::once(block);
    let control = Control::default();
    with_simd!(Kernel::best_for(Method::Stars), |simd| workspace.count(
        simd,
        prefixes,
        block.pivots,
        blocks,
        &control
    ))
    .unwrap()
}

/// Of `trials` faults that change a count, how many change the balance too.
fn caught(n: usize, fault: Fault, trials: usize) -> usize {
    let prefixes = Prefixes::new(n);
    let mut random = StdRng::seed_from_u64(1);
    let mut workspace = Workspace::new(usize::MAX);
    std::iter::repeat_with(|| trial(&prefixes, fault, &mut workspace, &mut random))
        .flatten()
        .take(trials)
        .filter(|&caught| caught)
        .count()
}

/// Plants the fault in a random block. Tells whether the balance changed, or `None` if the count did not.
fn trial(
    prefixes: &Prefixes,
    fault: Fault,
    workspace: &mut Workspace,
    random: &mut StdRng,
) -> Option<bool> {
    let number = random.random_range(0..prefixes.len());
    let of_pivot = prefixes.by_pivot(number..number + 1).next()?;
    let block = of_pivot.blocks().choose(random)?;
    let correct = count(workspace, prefixes, block);

    let tables: usize = block.stars.iter().map(|star| star.members.len()).sum();
    let flip = Some(Flip {
        after: random.random_range(0..tables),
        choice: random.random::<u32>() as usize,
    });
    let mut faulty = correct;
    match fault {
        Fault::BitInList => workspace.lister.fault = flip,
        Fault::BitInTable => workspace.fault = flip,
        Fault::DroppedBlock => faulty = Sums::default(),
        Fault::DoubledBlock => faulty += correct,
        Fault::WrongWeight => {
            let [white, black] = block.stars;
            let member = Star {
                members: vec![*white.members.choose(random)?],
                ..*white
            };
            let repeated = Block {
                stars: [&member, black],
                ..block
            };
            faulty += count(workspace, prefixes, repeated);
        }
    }

    if workspace.lister.fault.or(workspace.fault).is_some() {
        faulty = count(workspace, prefixes, block);
        workspace.lister.fault = None;
        workspace.fault = None;
    }
    (faulty.count != correct.count).then_some(faulty.balance != correct.balance)
}

/// Each fault, with the least share that must be caught, in hundredths.
const FAULTS: [(Fault, usize); 5] = [
    (Fault::BitInList, 60),
    (Fault::BitInTable, 50),
    (Fault::DroppedBlock, 97),
    (Fault::DoubledBlock, 97),
    (Fault::WrongWeight, 97),
];

#[test]
fn the_balance_catches_most_planted_faults() {
    for n in [17, 18] {
        for (fault, least) in FAULTS {
            let caught = caught(n, fault, 100);
            assert!(caught >= least, "n = {n}, {fault:?}: {caught} of 100");
        }
    }
}

#[test]
#[ignore = "measures the figures in docs/stars.md, for a minute or two"]
fn the_share_of_planted_faults_that_the_balance_catches() {
    for n in [21, 22] {
        for (fault, least) in FAULTS {
            let caught = caught(n, fault, 1000);
            println!("n = {n}, {fault:?}: {caught} of 1000");
            assert!(caught >= 10 * least);
        }
    }
}
