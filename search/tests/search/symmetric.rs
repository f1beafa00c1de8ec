//! The counts of symmetric and of unique solutions.

use std::sync::Mutex;

use nqueens_search::{Control, Stopped, Symmetric, Turn};

use crate::data;

#[test]
fn symmetric_and_unique_counts_are_the_published_ones() {
    for data::Published {
        n,
        total,
        unique,
        half_turn,
        quarter_turn,
    } in data::totals(23)
    {
        let symmetric = Symmetric::count(n, &Control::default()).unwrap();
        assert_eq!(
            symmetric,
            Symmetric {
                n,
                half_turn,
                quarter_turn
            }
        );
        assert_eq!(symmetric.unique(total), Some(unique), "n = {n}");
        assert!(
            (1..8).all(|error| symmetric.unique(total + error).is_none()),
            "n = {n}"
        );
    }
}

#[test]
fn threads_share_a_count_and_report_each_part_once() {
    for (turn, n, expected) in [
        (Turn::Half, 20, 144_620),
        (Turn::Quarter, 28, 32_896),
        (Turn::Half, 4, 2),
    ] {
        let reports = Mutex::new(Vec::new());
        let count = turn.count(n, 5, &Control::default(), |done, all| {
            reports.lock().unwrap().push((done, all))
        });
        assert_eq!(count, Ok(expected));
        let mut reports = reports.into_inner().unwrap();
        reports.sort_unstable();
        let parts = reports[0].1;
        assert_eq!(
            reports,
            Vec::from_iter((1..=parts).map(|done| (done, parts)))
        );
    }
}

#[test]
fn the_largest_count_stops() {
    let control = Control::default();
    control.stop();
    assert_eq!(Symmetric::count(32, &control), Err(Stopped));
}
