//! Submitting, naming, ordering, pausing and cancelling runs.

use nqueens_ledger::RunState;

use super::*;
use crate::queue::runs::MAX_RUNS;

#[test]
fn runs_go_by_priority_and_then_by_submission() {
    let mut rig = Rig::empty();
    let [a, ..] = three_workers();
    assert_eq!(rig.idle_reason(&a), IdleReason::NoRuns);
    let ids = [(9, 0), (10, -1), (11, 0), (12, 5)].map(|(n, priority)| {
        rig.submit(Submission {
            priority: Some(priority),
            ..submission(n, 1)
        })
        .0
    });
    rig.restart();
    for expected in [3, 0, 2, 1] {
        assert_eq!(rig.lease(&a, 9)[0].run, ids[expected]);
    }
}

#[test]
fn a_count_that_is_running_is_not_started_twice() {
    let mut rig = Rig::new(2, 0.0);
    let id = rig.run().id;
    assert_eq!(rig.submit(Submission::new(board(12))), (id.clone(), false));

    rig.event(|queue| queue.set_paused("12", true)).unwrap();
    assert_eq!(rig.submit(submission(12, 2)), (id, false));
    let (_, is_new) = rig.submit(Submission {
        method: Some(Method::Join),
        ..submission(12, 2)
    });
    assert!(is_new, "another method is another run");
    let (_, is_new) = rig.submit(submission(12, 3));
    assert!(is_new, "another number of jobs is another run");
}

#[test]
fn a_paused_run_leases_nothing_but_takes_results() {
    let mut rig = Rig::new(2, 0.0);
    let [a, ..] = three_workers();
    let running = rig.lease(&a, 1);
    rig.event(|queue| queue.set_paused("12", true)).unwrap();
    rig.restart();
    rig.report(&a, &running, 7);
    assert_eq!(
        (rig.idle_reason(&a), rig.run().state, rig.run().jobs.done),
        (IdleReason::Paused, RunState::Paused, 1)
    );
    rig.event(|queue| queue.set_paused("12", false)).unwrap();
    assert_eq!(rig.work(&a, 9, 7), [1]);
    assert!(matches!(rig.queue.cancel("12"), Err(Error::Refused(_))));
}

#[test]
fn a_cancelled_run_keeps_its_ledger_and_takes_nothing_more() {
    let mut rig = Rig::new(2, 0.0);
    let [a, ..] = three_workers();
    rig.work(&a, 1, 7);
    let running = rig.lease(&a, 1);
    rig.event(|queue| queue.cancel("12")).unwrap();
    rig.restart();
    assert_eq!(
        rig.heartbeat(&a, &[(&running[0], Some(1))]),
        [running[0].id]
    );
    assert!(rig.report(&a, &running, 7)[0].contains("cancelled"));
    assert_eq!(
        (rig.run().state, rig.total(), rig.ledger().len()),
        (RunState::Cancelled, None, 1)
    );
    assert_eq!(rig.idle_reason(&a), IdleReason::Done);
    assert!(rig.queue.cancel("12").is_ok() && rig.queue.set_paused("12", false).is_err());
}

/// The id of the run that this name finds.
fn named(rig: &Rig, name: &str) -> Result<String, Error> {
    rig.queue.header(name).map(|run| run.id)
}

#[test]
fn a_run_is_named_by_its_id_or_by_an_n_that_is_unambiguous() {
    let mut rig = Rig::empty();
    let [first, second, third] =
        [(12, 2), (12, 3), (13, 2)].map(|(n, jobs)| rig.submit(submission(n, jobs)).0);

    assert_eq!(
        (named(&rig, &first), named(&rig, "13")),
        (Ok(first.clone()), Ok(third))
    );
    assert!(matches!(named(&rig, "12"), Err(Error::Invalid(message)) if message.contains(&second)));
    assert!(matches!(named(&rig, ""), Err(Error::Invalid(_))));
    assert!(matches!(named(&rig, "14"), Err(Error::NotFound(_))));

    rig.queue.cancel(&first).unwrap();
    assert_eq!(named(&rig, "12"), Ok(second));
}

#[test]
fn a_total_that_fails_its_check_fails_the_run() {
    for (count, state) in [(14_200, RunState::Done), (14_208, RunState::Failed)] {
        let mut rig = Rig::empty();
        rig.submit(Submission {
            board: Board::full(12).unwrap(),
            ..submission(12, 1)
        });
        rig.work(&three_workers()[0], 1, count);
        assert_eq!(
            (rig.run().state, rig.total()),
            (state, (state == RunState::Done).then_some(count))
        );
    }
}

#[test]
fn the_time_left_is_known_only_while_somebody_works() {
    let mut rig = Rig::new(11, 0.0);
    let [a, ..] = three_workers();
    rig.work(&a, 1, 7);
    assert_eq!(rig.run().eta_seconds, None);

    rig.lease(&a, 1);
    assert_eq!(rig.run().eta_seconds.map(f64::round), Some(100.0));

    rig.restart();
    assert_eq!(rig.run().eta_seconds, None);

    rig.lease(&a, 1);
    assert_eq!(rig.run().eta_seconds.map(f64::round), Some(100.0));
}

#[test]
fn submissions_past_a_limit_are_refused() {
    let mut rig = Rig::empty();
    let wanted = submission(4, 1);
    let plan = submission(4, 1).plan().unwrap();
    for audit in [-0.1, 1.1, f64::NAN] {
        let invalid = Submission {
            audit: Some(audit),
            ..wanted.clone()
        };
        assert!(rig.queue.submit(&invalid, &plan).is_err());
    }

    for _ in 0..MAX_RUNS {
        let (id, _) = rig.queue.submit(&wanted, &plan).unwrap();
        rig.queue.cancel(&id).unwrap();
    }

    assert!(matches!(
        rig.queue.submit(&wanted, &plan),
        Err(Error::Full(_))
    ));
}

#[test]
fn a_higher_audit_share_covers_the_finished_jobs_and_each_host_among_them() {
    let mut rig = Rig::empty();
    let [a, _, b] = three_workers();
    rig.submit(submission(24, 2002));
    rig.work(&a, 1000, 7);
    rig.work(&b, 1, 7);
    rig.work(&a, 1000, 7);
    rig.leave(&b);
    for (audit, open) in [
        (Some(1e-9), 2..3),
        (Some(0.5), 900..1100),
        (None, 900..1100),
        (Some(0.75), 1400..1600),
        (Some(1.0), 2001..2002),
    ] {
        let (_, is_new) = rig.submit(Submission {
            audit,
            ..submission(24, 2002)
        });
        assert!(!is_new);
        rig.restart();
        rig.sweep();
        assert!(
            open.contains(&rig.run().audits.open),
            "{:?}",
            rig.run().audits
        );
    }
}

#[test]
fn a_new_priority_moves_a_run_up_and_none_leaves_it() {
    let mut rig = Rig::new(9, 0.0);
    let [a, ..] = three_workers();
    let (second, _) = rig.submit(submission(13, 9));
    for priority in [Some(5), None] {
        rig.submit(Submission {
            priority,
            ..submission(13, 9)
        });
        assert_eq!(rig.lease(&a, 1)[0].run, second);
    }
}

#[test]
fn no_run_is_made_from_a_failed_read_of_the_next_key() {
    let mut rig = Rig::new(1, 0.0);
    let wanted = submission(13, 5);
    crate::store::planted::fail_after(0);
    let refused = rig.queue.submit(&wanted, &wanted.plan().unwrap());
    assert!(
        crate::store::planted::cancel_fault() && refused.is_err(),
        "{refused:?}"
    );
}
