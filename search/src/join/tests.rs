use rand::prelude::*;

use super::quarter::Shape;
use super::simd::Portable;
use super::subsets::Subsets;
use super::*;
use crate::plan::v1::join::lines::{Half, spread};
use crate::{Board, Counter, Method, Plan};

const TOTALS: [(usize, u128); 2] = [(11, 2680), (12, 14_200)];

fn assert_totals(workspace: &mut Workspace) {
    for kernel in Kernel::available() {
        for (n, expected) in TOTALS {
            let prefixes = Prefixes::new(&Board::full(n).unwrap());
            let total = count(
                kernel,
                &prefixes,
                0..prefixes.len(),
                workspace,
                &Control::default(),
            );
            assert_eq!(total, Ok(expected), "{kernel}");
        }
    }
}

#[test]
fn random_chains_match_the_reference_on_every_kernel() {
    let mut random = StdRng::seed_from_u64(1);
    let mut workspace = Workspace::new(usize::MAX);
    let control = Control::default();
    let mut with_solutions = 0;
    for n in 4..=18 {
        let full = Board::full(n).unwrap();
        let lines = [(); 4].map(|()| random.random_range(0..n));
        let restricted = full
            .with_queen(lines[0], lines[1])
            .and_then(|board| board.with_blocked(lines[2], lines[3]));
        for prefixes in [Ok(full), restricted].iter().flatten().map(Prefixes::new) {
            let numbers = (0..prefixes.splits()).choose_multiple(&mut random, 20);
            for chain in numbers
                .into_iter()
                .filter_map(|number| prefixes.chain(number, 0..1))
                .take(4)
            {
                let expected = reference::count(&chain, &control);
                with_solutions += usize::from(expected != Ok(0));
                for kernel in Kernel::available() {
                    let counted =
                        with_simd!(kernel, |simd| workspace.count(simd, &chain, &control));
                    assert_eq!(counted, expected, "n = {n}, {kernel}");
                }
            }
        }
    }
    assert!(with_solutions > 30, "{with_solutions}");
}

#[test]
fn a_cell_whose_columns_are_less_spread_than_the_least_is_0() {
    let mut skipped = 0;
    for n in 4..=13 {
        let prefixes = Prefixes::new(&Board::full(n).unwrap());
        for chain in (0..prefixes.splits()).filter_map(|number| prefixes.chain(number, 0..1)) {
            for (split, colour) in chain
                .splits
                .iter()
                .flat_map(|split| [(split, 0), (split, 1)])
            {
                let least = Shape::new(chain.allowed, split[colour]).least_spread();
                for sets in chain
                    .even
                    .iter()
                    .flat_map(|even| chain.odd.iter().map(|odd| [even.set, odd.set]))
                {
                    let columns = chain.columns_of(colour, sets);
                    if spread(n, columns[0], 0) + spread(n, columns[1], 1) < least {
                        let cell = reference::cell(
                            chain.allowed,
                            split[colour],
                            columns,
                            &Control::default(),
                        );
                        assert_eq!(cell, Ok(0), "n = {n}, {columns:x?}");
                        skipped += 1;
                    }
                }
            }
        }
    }
    assert!(skipped > 1000, "{skipped}");
}

#[test]
fn subsets_are_all_the_sets_within_a_wanted_one() {
    let wanted: [Half; 3] = [0x8421, 0x00f0, 0x4206];
    let subsets = Subsets::new(&wanted);
    for size in 0..4 {
        let within =
            |set: &Half| set.count_ones() == size && wanted.iter().any(|wanted| set & !wanted == 0);
        assert_eq!(
            subsets.of_size(size as usize),
            (0..=Half::MAX).filter(within).collect::<Vec<_>>()
        );
    }
    assert_eq!(subsets.of_size(4), wanted);
}

#[test]
fn the_widest_vectors_count_right_on_any_processor() {
    let prefixes = Prefixes::new(&Board::full(16).unwrap());
    let mut workspace = Workspace::new(usize::MAX);
    let total = count_on(
        Portable::<4>,
        &prefixes,
        0..prefixes.len(),
        &mut workspace,
        &Control::default(),
    );
    assert_eq!(total, Ok(14_772_512));
}

#[test]
fn cells_that_reach_their_limit_are_counted_again() {
    for limit in [1, 3] {
        let mut workspace = Workspace::new(usize::MAX);
        workspace.cell_limit = limit;
        assert_totals(&mut workspace);
    }
}

#[test]
fn a_full_cell_stays_full_on_every_kernel() {
    fn add<S: Simd>(simd: S) {
        let mut cells: Vec<u16> = (0..S::LANES as u16 / 2)
            .map(|cell| u16::MAX - 90 * cell)
            .collect();
        let expected: Vec<u16> = cells.iter().map(|cell| cell.saturating_add(400)).collect();
        simd.add_to_cells(simd.splat(200), &mut cells);
        assert_eq!(cells, expected);
    }
    for kernel in Kernel::available() {
        with_simd!(kernel, |simd| add(simd));
    }
}

#[test]
fn little_memory_changes_no_count_on_every_kernel() {
    for memory in [0, 2 << 10, 16 << 10] {
        assert_totals(&mut Workspace::new(memory));
    }
}

/// These splits are large enough for stems, several tiles and both ways to scan.
#[test]
fn crowded_and_balanced_row_splits_match_on_every_kernel() {
    for (n, white_rows, expected) in [
        (20, 0x7642e, 500_430),
        (20, 0xad6d3, 151_643),
        (22, 0x512b2, 427_884),
    ] {
        let plan = Plan::with_jobs(
            Board::full(n).unwrap().with_white_rows(white_rows).unwrap(),
            Method::Join,
            1,
        );
        let job = plan.unwrap().job(0).unwrap();
        for kernel in Kernel::available() {
            assert_eq!(
                Counter::new(kernel)
                    .unwrap()
                    .count(&job, &Control::default()),
                Ok(expected),
                "{kernel}"
            );
        }
    }
}
