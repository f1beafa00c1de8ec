//! Compares the kernels with the reference, block by block.

use rand::prelude::*;

use super::product::Product;
use super::simd::Portable;
use super::*;
use crate::Method;
use crate::plan::v1::stars::{Block, Star};

fn assert_every_kernel_agrees(
    prefixes: &Prefixes,
    block: Block<'_>,
    workspace: &mut Workspace,
) -> Sums {
    let control = Control::default();
    let expected = reference::count(prefixes, block, &control).unwrap();
    for kernel in Kernel::available_for(Method::Stars) {
        let blocks = std::iter::once(block);
        let sums = with_simd!(kernel, |simd| workspace.count(
            simd,
            prefixes,
            block.pivots,
            blocks,
            &control
        ));
        assert_eq!(
            sums,
            Ok(expected),
            "n = {}, {kernel}, {block:?}",
            prefixes.lines.n
        );
    }

    // A processor that runs `Avx512` never chooses `Avx512Bw`, but can test it.
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd::Avx512::new().and(simd::Avx512Bw::new()) {
        let sums = workspace.count(
            simd,
            prefixes,
            block.pivots,
            std::iter::once(block),
            &control,
        );
        assert_eq!(
            sums,
            Ok(expected),
            "n = {}, Avx512Bw, {block:?}",
            prefixes.lines.n
        );
    }
    expected
}

/// Checks random blocks that have solutions, with each colour's star cut down to `members[colour]` members.
fn check_random_blocks(n: usize, blocks: usize, members: [usize; 2], workspace: &mut Workspace) {
    let prefixes = Prefixes::new(n);
    let mut random = StdRng::seed_from_u64(n as u64);
    let mut with_solutions = 0;
    for _ in 0..100 * blocks {
        let number = random.random_range(0..prefixes.len());
        let Some(of_pivot) = prefixes.by_pivot(number..number + 1).next() else {
            continue;
        };
        let Some(block) = of_pivot.blocks().choose(&mut random) else {
            continue;
        };

        let stars = [0, 1].map(|colour| {
            let star = block.stars[colour];
            let chosen = star.members.choose_multiple(&mut random, members[colour]);
            Star {
                members: chosen.copied().collect(),
                ..*star
            }
        });
        let block = Block {
            stars: stars.each_ref(),
            ..block
        };
        let sums = assert_every_kernel_agrees(&prefixes, block, workspace);

        with_solutions += usize::from(sums.count > 0);
        if with_solutions == blocks {
            break;
        }
    }
    assert_eq!(with_solutions, blocks);
}

#[test]
fn all_blocks_of_small_boards_match_the_reference_on_every_kernel() {
    let mut workspace = Workspace::new(usize::MAX);
    for n in 1..=12 {
        let prefixes = Prefixes::new(n);
        for of_pivot in prefixes.by_pivot(0..prefixes.len()) {
            for block in of_pivot.blocks() {
                assert_every_kernel_agrees(&prefixes, block, &mut workspace);
            }
        }
    }
}

#[test]
fn blocks_with_long_lists_match_the_reference_on_every_kernel() {
    let mut workspace = Workspace::new(usize::MAX);
    check_random_blocks(19, 2, [16, 16], &mut workspace);
    check_random_blocks(20, 2, [16, 16], &mut workspace);
    check_random_blocks(25, 1, [9, 1], &mut workspace);
}

#[test]
fn random_blocks_match_the_reference() {
    let mut workspace = Workspace::new(usize::MAX);
    for n in 13..=22 {
        check_random_blocks(n, 6, [16, 16], &mut workspace);
    }
    for n in 23..=26 {
        check_random_blocks(n, 2, [16, 2], &mut workspace);
    }
}

#[test]
fn blocks_of_the_largest_boards_match_the_reference() {
    let mut workspace = Workspace::new(usize::MAX);
    check_random_blocks(27, 1, [16, 1], &mut workspace);
    check_random_blocks(28, 1, [1, 16], &mut workspace);
    for n in 29..=32 {
        check_random_blocks(n, 1, [1, 1], &mut workspace);
    }
}

#[test]
#[ignore = "takes about 40 minutes"]
fn whole_blocks_of_the_largest_boards_match_the_reference() {
    for n in 27..=32 {
        check_random_blocks(n, 1, [16, 16], &mut Workspace::new(usize::MAX));
    }
}

#[test]
fn little_memory_changes_no_sum() {
    for (n, memory) in [(13, 0), (14, 0), (19, 128 << 10), (20, 192 << 10)] {
        check_random_blocks(n, 2, [16, 16], &mut Workspace::new(memory));
    }
}

/// So little memory makes most columns far, which only large boards have otherwise.
#[test]
fn lists_that_pass_through_queues_match_the_reference_on_every_kernel() {
    check_random_blocks(21, 2, [16, 3], &mut Workspace::new(1 << 20));
}

#[test]
fn a_block_whose_cells_might_overflow_goes_to_the_reference() {
    let prefixes = Prefixes::new(18);
    let mut workspace = Workspace::new(usize::MAX);
    let of_pivot = prefixes.by_pivot(0..1).next().unwrap();
    let block = of_pivot.blocks().next().unwrap();
    let products = [Product::new(
        &prefixes,
        prefixes.shared_colour(block.pivots[0]),
        block.pivots[0],
        false,
    )];
    for (limit, fits) in [(workspace.cell_limit, true), (100, false)] {
        workspace.cell_limit = limit;
        let sums =
            workspace.count_block(Portable, &prefixes, &products, block, &Control::default());
        assert_eq!(sums.unwrap().is_some(), fits);
        assert!(assert_every_kernel_agrees(&prefixes, block, &mut workspace).count > 0);
    }
}
