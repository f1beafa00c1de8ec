//! Who counts a job again, and who wins when the counts differ.

use super::*;
use crate::queue::run::MAX_EXTRA_COUNTS;

#[test]
fn an_audit_goes_to_another_host_or_else_to_the_same() {
    let mut rig = Rig::new(1, 1.0);
    let [a, a2, b] = three_workers();
    let first = rig.lease(&a, 1);
    rig.lease(&a2, 1);
    rig.lease(&b, 1);
    rig.report(&a, &first, 7);
    rig.restart();
    assert_eq!((rig.total(), rig.run().audits.open), (None, 1));
    assert_eq!(
        [&a, &a2, &b].map(|worker| rig.lease(worker, 1).len()),
        [0, 0, 1]
    );
    rig.leave(&b);

    let audit = rig.lease(&a, 1);
    rig.report(&a, &first, 7);
    assert_eq!(rig.total(), None, "a repeated report is no second count");

    rig.report(&a, &audit, 7);
    assert_eq!(
        (
            rig.total(),
            rig.run().audits.confirmed,
            rig.run().confirmed_by_other_host
        ),
        (Some(7), 1, 0)
    );
}

#[test]
fn an_audit_does_not_wait_for_a_host_that_has_died() {
    let mut rig = Rig::new(1, 1.0);
    let [a, _, b] = three_workers();
    let first = rig.lease(&a, 1);
    rig.lease(&b, 1);
    rig.report(&a, &first, 7);
    rig.pass(TERM * 2);
    assert_eq!(rig.work(&a, 1, 7), [0]);
}

#[test]
fn each_host_is_audited_at_once_and_then_at_the_share() {
    let mut rig = Rig::empty();
    let [a, _, b] = three_workers();
    rig.submit(Submission {
        audit: Some(0.05),
        ..submission(24, 4000)
    });
    let first = [rig.lease(&a, 1), rig.lease(&b, 1)];
    rig.report(&a, &first[0], 7);
    rig.report(&b, &first[1], 7);
    assert_eq!(rig.run().audits.open, 2);

    while rig.total().is_none() {
        assert!(rig.work(&a, 500, 7).len() + rig.work(&b, 500, 7).len() > 0);
    }

    assert!(
        (150..250).contains(&rig.run().audits.confirmed),
        "{:?}",
        rig.run().audits
    );
}

#[test]
fn what_a_host_confirmed_for_itself_is_audited_when_another_comes_even_after_it_has_left() {
    for (share, jobs_done) in [(1e-9, 2), (1.0, 2), (1e-9, 9), (1.0, 9)] {
        let mut rig = Rig::new(9, share);
        let [liar, _, b] = three_workers();
        rig.work(&liar, jobs_done, 8);
        let audits = rig.run().audits.open;
        rig.work(&liar, audits as u32, 8);
        assert_eq!(
            rig.total().is_some(),
            jobs_done == 9,
            "a lone host finishes"
        );
        assert_eq!(rig.run().checks.last().unwrap().name, "second host");
        rig.leave(&liar);
        rig.restart();

        rig.work(&b, 9, 7);
        assert_eq!(rig.total(), None);
        rig.sweep();
        rig.work(&b, 9, 7);
        while rig.total().is_none() {
            rig.break_tie(7);
            rig.work(&b, 9, 7);
        }
        assert_eq!((rig.total(), rig.shut_out()), (Some(63), vec!["a".into()]));
    }
}

#[test]
fn a_cancelled_run_keeps_its_audit_share() {
    let mut rig = Rig::new(2, 0.0);
    rig.event(|queue| queue.cancel("")).unwrap();
    assert!(matches!(
        rig.event(|queue| queue.set_audit("", 1.0)),
        Err(Error::Refused(_))
    ));
    assert_eq!(rig.run().audits.share, 0.0);
}

#[test]
fn a_host_does_not_confirm_itself_once_another_host_has_joined() {
    let mut rig = Rig::new(1, 1.0);
    let [a, _, b] = three_workers();
    rig.work(&a, 1, 7);
    let own_audit = rig.lease(&a, 1);
    rig.lease(&b, 1);
    rig.report(&a, &own_audit, 7);
    assert_eq!(
        (rig.total(), rig.lease(&a, 1), rig.work(&b, 1, 7)),
        (None, vec![], vec![0])
    );
    assert!(
        rig.total().is_some()
            && rig
                .run()
                .checks
                .iter()
                .all(|check| check.name != "second host")
    );
}

#[test]
fn a_host_that_keeps_dropping_an_audit_does_not_keep_the_run_from_ending() {
    let mut rig = Rig::new(1, 1.0);
    let [a, _, hung] = three_workers();
    rig.work(&a, 1, 7);
    rig.work(&a, 1, 7);
    for _ in 0..3 {
        assert_eq!(
            (rig.idle_reason(&hung), rig.total()),
            (IdleReason::NoFreeJob, None)
        );
        rig.sweep();
        assert_eq!(jobs(&rig.lease(&hung, 1)), [0]);
        rig.pass(TERM * 2);
    }

    assert_eq!(
        (rig.idle_reason(&hung), rig.total()),
        (IdleReason::Done, Some(7))
    );
    rig.lease(&worker(9, "c", "c"), 1);
    assert_eq!(rig.total(), None);
}

#[test]
fn a_third_host_decides_a_conflict_before_the_coordinator_does() {
    let mut rig = Rig::new(1, 1.0);
    let [a, _, b] = three_workers();
    let c = worker(9, "c", "c");
    rig.work(&a, 1, 8);
    let audit = rig.lease(&b, 1);
    rig.lease(&c, 1);
    rig.report(&b, &audit, 7);
    assert!(rig.queue.next_tie_break().is_none());
    assert_eq!(
        [&a, &b, &c].map(|worker| rig.work(worker, 1, 7).len()),
        [0, 0, 1]
    );
    rig.sweep();
    assert_eq!((rig.total(), rig.shut_out()), (Some(7), vec!["a".into()]));
}

#[test]
fn a_late_result_that_differs_takes_the_total_away_until_a_value_wins() {
    for (tie_break, total, wrong) in [
        (7, Some(7), vec!["a"]),
        (8, Some(8), vec!["b"]),
        (9, None, vec![]),
    ] {
        let mut rig = Rig::new(1, 0.0);
        let [a, _, b] = three_workers();
        let late = rig.lease(&a, 1);
        rig.pass(TERM * 2);
        rig.work(&b, 1, 7);
        assert_eq!(rig.total(), Some(7));
        rig.report(&a, &late, 8);
        assert_eq!((rig.total(), rig.run().ended_at), (None, None));
        rig.break_tie(tie_break);
        assert_eq!(
            (rig.total(), rig.shut_out()),
            (total, Vec::from_iter(wrong.into_iter().map(String::from)))
        );
        assert!(
            rig.queue.next_tie_break().is_none(),
            "the coordinator counts a job once"
        );
        assert_eq!(
            rig.run().blocked.is_some_and(|why| why.contains("--job 0")),
            total.is_none()
        );
    }
}

#[test]
fn a_conflict_that_only_a_hung_host_could_decide_blocks_the_run() {
    let mut rig = Rig::new(1, 1.0);
    let [a, _, b] = three_workers();
    let hung = worker(4, "hung", "hung");
    rig.work(&a, 1, 7);
    rig.work(&b, 1, 8);
    rig.break_tie(9);

    assert_eq!(rig.lease(&hung, 1).len(), 1);
    assert_eq!(rig.run().blocked, None);

    let is_ever_blocked = (0..40).any(|_| {
        rig.pass(TERM / 4);
        rig.lease(&a, 1);
        rig.lease(&hung, 1);
        rig.run().blocked.is_some()
    });
    assert!(is_ever_blocked);
    assert_eq!(rig.run().flagged, 1, "only after three leases have lapsed");
}

#[test]
fn a_hung_host_cannot_keep_an_audit_from_another_that_hangs() {
    let mut rig = Rig::new(1, 1.0);
    let sound = worker(1, "sound", "sound");
    let hung = [worker(2, "b", "b"), worker(3, "c", "c")];
    rig.work(&sound, 1, 7);
    // Each lets one lease lapse. From then on `b` always asks first.
    for worker in &hung {
        assert_eq!(rig.lease(worker, 1).len(), 1);
        rig.pass(TERM * 2);
    }

    let ends = (0..1000).any(|_| {
        for worker in &hung {
            rig.lease(worker, 1);
        }
        rig.work(&sound, 1, 7);
        rig.pass(TERM / 4);
        rig.total() == Some(7)
    });
    assert!(ends);
}

#[test]
fn a_job_with_a_first_count_stays_audited_after_a_recount() {
    let mut rig = Rig::new(1, 1e-9);
    let a = worker(1, "a", "a");
    rig.work(&a, 1, 8);
    rig.recount(Subject::Jobs([0].into()));
    rig.work(&a, 1, 8);
    assert_eq!((rig.total(), rig.run().audits.open), (None, 1));
}

/// How many conflicts a single host has decided.
fn tie_broken_jobs(rig: &Rig) -> u64 {
    let decided_by_one_host = &rig
        .queue
        .runs
        .find("")
        .unwrap()
        .row
        .summary
        .decided_by_one_host;
    decided_by_one_host
        .iter()
        .filter(|(voters, _)| voters.differ)
        .map(|(_, jobs)| jobs)
        .sum()
}

#[test]
fn two_sound_hosts_outvote_a_faulty_coordinator() {
    let mut rig = Rig::new(2, 1.0);
    let [liar, _, b] = three_workers();
    rig.restart_with(&Config {
        host: liar.host.clone(),
        ..Config::default()
    });
    rig.work(&liar, 2, 8);
    rig.work(&b, 1, 7);
    rig.break_tie(8);
    assert_eq!(rig.shut_out(), ["b"]);

    rig.work(&liar, 1, 8);
    assert_eq!(tie_broken_jobs(&rig), 1);

    let c = worker(9, "c", "c");
    rig.lease(&c, 1);
    rig.sweep();
    assert_eq!(rig.work(&c, 2, 7).len(), 2);

    rig.sweep();
    assert_eq!(rig.work(&b, 2, 7), [1]);

    rig.sweep();
    assert_eq!((rig.total(), rig.shut_out()), (Some(14), vec!["a".into()]));
}

#[test]
fn a_conflict_that_the_coordinator_cannot_count_is_reported_and_holds_up_no_other() {
    let mut rig = Rig::new(2, 1.0);
    let [a, _, b] = three_workers();
    rig.work(&a, 2, 8);
    rig.work(&b, 2, 7);
    for job in 0..2 {
        let task = rig.queue.next_tie_break().unwrap();
        assert_eq!(task.job, job);
        rig.event(|queue| queue.end_tie_break(task, Err("it panicked".into())));
    }

    assert!(rig.queue.next_tie_break().is_none());
    assert!(rig.problems()[1].contains("it panicked"));

    rig.pass(TERM);
    rig.break_tie(7);
    assert_eq!(rig.shut_out(), ["a"]);
}

#[test]
fn only_so_many_jobs_are_open_for_another_count_at_a_time() {
    let mut rig = Rig::empty();
    let [a, _, b] = three_workers();
    rig.submit(submission(24, 3000));
    for _ in 0..3 {
        rig.work(&a, 1000, 1);
    }

    rig.event(|queue| queue.set_audit("", 1.0)).unwrap();
    rig.sweep();
    assert_eq!(
        (
            rig.run().audits.open,
            rig.queue.runs.find("").unwrap().open.extra_counts
        ),
        (3000, MAX_EXTRA_COUNTS)
    );
    while rig.total().is_none() {
        assert!(!rig.work(&b, 700, 1).is_empty());
        rig.restart();
        rig.sweep();
    }

    assert_eq!(rig.run().confirmed_by_other_host, 3000);
}
