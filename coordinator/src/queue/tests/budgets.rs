//! Runs that are paused by the time that they have spent. Each of the rig's results takes 10 s.

use nqueens_ledger::RunState;
use nqueens_proto::Budget;

use super::*;

fn core_seconds(seconds: f64) -> Budget {
    Budget {
        core_hours: Some(seconds / 3600.0),
        gpu_hours: None,
    }
}

fn with_budget(jobs: u64, budget: Budget) -> Rig {
    let mut rig = Rig::empty();
    rig.submit(Submission {
        budget,
        ..submission(12, jobs)
    });
    rig
}

#[test]
fn a_spent_budget_takes_the_leased_jobs_and_gives_no_more_until_it_is_raised() {
    let mut rig = with_budget(5, core_seconds(15.0));
    let [a, _, b] = three_workers();
    let late = rig.lease(&b, 1);
    rig.work(&a, 1, 1);
    assert_eq!(rig.run().state, RunState::Running);

    rig.work(&a, 1, 1);
    assert_eq!(rig.run().state, RunState::Paused);

    // A worker that left now would drop the job that it is counting.
    assert_eq!(rig.idle_reason(&b), IdleReason::Paused);
    assert!(!rig.run().stopped_by_budget);

    assert!(rig.report(&b, &late, 1).is_empty());

    rig.restart();
    assert_eq!(rig.idle_reason(&b), IdleReason::BudgetSpent);
    assert!(rig.run().stopped_by_budget);
    assert!(
        matches!(&rig.problems()[..], [only] if only.contains("budget")),
        "{:?}",
        rig.problems()
    );
    assert!(matches!(
        rig.event(|queue| queue.set_paused("", false)),
        Err(Error::Refused(_))
    ));

    rig.submit(submission(12, 5));
    assert_eq!(rig.run().state, RunState::Paused);

    rig.submit(Submission {
        budget: core_seconds(35.0),
        ..submission(12, 5)
    });
    assert_eq!(rig.work(&a, 5, 1), [3, 4]);
    assert_eq!(rig.total(), Some(5));
    assert!(rig.problems().is_empty() && !rig.run().stopped_by_budget);
}

#[test]
fn a_higher_budget_does_not_undo_an_operators_pause() {
    let mut rig = with_budget(3, core_seconds(5.0));
    rig.work(&three_workers()[0], 1, 1);
    rig.event(|queue| queue.set_paused("", true)).unwrap();
    rig.event(|queue| queue.set_budget("", core_seconds(100.0)))
        .unwrap();
    assert_eq!(rig.idle_reason(&three_workers()[0]), IdleReason::Paused);
}

#[test]
fn the_next_run_gets_the_workers() {
    let mut rig = with_budget(3, core_seconds(5.0));
    let (next, _) = rig.submit(submission(11, 3));
    rig.work(&three_workers()[0], 1, 1);
    assert_eq!(rig.lease(&three_workers()[0], 1)[0].run, next);
}

#[test]
fn a_limit_that_is_no_positive_number_starts_no_run() {
    let mut rig = Rig::empty();
    for seconds in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let wanted = Submission {
            budget: core_seconds(seconds),
            ..submission(12, 3)
        };
        assert!(
            rig.event(|queue| queue.submit(&wanted, &wanted.plan().unwrap()))
                .is_err()
        );
    }

    assert!(rig.queue.headers().is_empty());
}
