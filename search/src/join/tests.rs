use super::simd::Portable;
use super::*;
use crate::{Board, Counter, Method, Plan};

const TOTALS: [(usize, u128); 2] = [(11, 2680), (12, 14_200)];

fn assert_totals(workspace: &mut Workspace) {
    for kernel in Kernel::available() {
        for (n, expected) in TOTALS {
            let prefixes = Prefixes::new(&Board::full(n).unwrap());
            let total = count(kernel, &prefixes, 0..prefixes.len(), workspace, &Control::default());
            assert_eq!(total, Ok(expected), "{kernel}");
        }
    }
}

#[test]
fn the_widest_vectors_count_right_on_any_processor() {
    let prefixes = Prefixes::new(&Board::full(16).unwrap());
    let mut workspace = Workspace::new(usize::MAX);
    let total = count_on(Portable::<4>, &prefixes, 0..prefixes.len(), &mut workspace, &Control::default());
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
        let mut cells: Vec<u16> = (0..S::LANES as u16 / 2).map(|cell| u16::MAX - 90 * cell).collect();
        let expected: Vec<u16> = cells.iter().map(|cell| cell.saturating_add(400)).collect();
        simd.add_to_cells(simd.splat(200), &mut cells);
        assert_eq!(cells, expected);
    }
    Kernel::available().for_each(|kernel| with_simd!(kernel, |simd| add(simd)));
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
    for (n, white_rows, expected) in [(20, 0x7642e, 500_430), (20, 0xad6d3, 151_643), (22, 0x512b2, 427_884)]
    {
        let plan =
            Plan::with_jobs(Board::full(n).unwrap().with_white_rows(white_rows).unwrap(), Method::Join, 1);
        let job = plan.unwrap().job(0).unwrap();
        for kernel in Kernel::available() {
            assert_eq!(
                Counter::new(kernel).unwrap().count(&job, &Control::default()),
                Ok(expected),
                "{kernel}"
            );
        }
    }
}
