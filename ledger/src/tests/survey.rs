//! What an undamaged ledger adds up to, and why it may have no total.

use super::*;

#[test]
fn unfinished_jobs_are_named_and_leave_no_total() {
    assert_eq!(
        faults(FIXTURE),
        [
            (FaultKind::AuditDue, Some(16), Some(2)),
            (FaultKind::Conflict, Some(17), Some(3)),
            (FaultKind::Missing, None, Some(4)),
            (FaultKind::Missing, None, Some(11)),
        ]
    );
    let conflict = fault_message(FIXTURE, 1);
    assert!(conflict.contains("117649") && conflict.contains("1180591620717411303424"));

    let ledger = read(FIXTURE).unwrap();
    assert_eq!(ledger.survey().counted, 10);
    assert_eq!(ledger.survey().confirmed, 1);
    assert_eq!(ledger.survey().total, None);
}

#[test]
fn a_ledger_that_does_not_balance_has_no_total() {
    for (file, total, outcome) in [
        (
            stars_csv(|_| ()),
            Some(Count(724)),
            Some(CheckOutcome::Passed),
        ),
        (stars_csv(|briefs| drop(briefs.pop())), None, None),
        (unbalanced_stars_csv(), None, Some(CheckOutcome::Failed)),
    ] {
        let ledger = read(file).unwrap();
        let balance = ledger
            .check()
            .into_iter()
            .find(|check| check.name == checks::BALANCE);
        assert_eq!(ledger.survey().total, total);
        assert_eq!(balance.map(|check| check.outcome), outcome);
    }
}

#[test]
fn a_count_that_rests_on_a_name_that_is_shut_out_is_named() {
    let (run, mut entries) = finished_run();
    entries[0].source = source(SHUT_OUT);
    entries[1].confirmed_by = Some(std::mem::replace(&mut entries[1].source, source(SHUT_OUT)));
    assert_eq!(
        faults(&csv(&(run, entries))),
        [(FaultKind::ShutOut, Some(15), Some(0))]
    );
}

#[test]
fn a_count_that_only_its_own_host_confirmed_is_said_to_be_so() {
    let (run, mut entries) = finished_run();
    entries[0].confirmed_by = Some(source("neighbour"));
    entries[1].confirmed_by = Some(on_host("ann", "elsewhere"));
    let ledger = read(csv(&(run, entries))).unwrap();

    let check = ledger.check().pop().unwrap();
    assert_eq!(check.name, checks::SINGLE_HOST[0]);
    assert!(check.detail.contains("1 of 2"), "{check:?}");
    assert_eq!(ledger.survey().total, Some(Count(724)));
}
