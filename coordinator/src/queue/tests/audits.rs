use super::*;
use crate::Source;

impl Rig {
    fn settle(&mut self, count: u128) {
        let (run, job) = self.queue.conflict().unwrap();
        self.event(|queue| queue.settle(&run.id, job, plain(count), 1, &Source::default()));
    }

    /// Returns how many results were struck.
    fn recount(&mut self, suspect: Suspect) -> u64 {
        let (_, before) = self.event(|queue| queue.recount("", suspect)).unwrap();
        self.finish_recounts();
        self.queue.struck("").unwrap().unwrap() - before
    }
}

#[test]
fn an_audit_goes_to_another_host_else_another_worker_else_the_same() {
    let (mut rig, [a, a2, b]) = (Rig::new(1, 1.0), fleet());
    let first = rig.lease(&a, 1);
    rig.lease(&a2, 1);
    rig.lease(&b, 1);
    rig.report(&a, &first, 7);
    rig.restart();
    assert_eq!((rig.total(), rig.run().audits.open), (None, 1));
    let takers = |rig: &mut Rig, workers: &[&v1::Worker]| {
        workers.iter().map(|w| rig.lease(w, 1).len()).collect::<Vec<_>>()
    };
    assert_eq!(takers(&mut rig, &[&a, &a2, &b]), [0, 0, 1]);
    rig.leave(&b);
    assert_eq!(takers(&mut rig, &[&a, &a2]), [0, 1]);
    rig.leave(&a2);

    let audit = rig.lease(&a, 1);
    rig.report(&a, &first, 7);
    assert_eq!(rig.total(), None, "a repeated report is no second count");
    rig.report(&a, &audit, 7);
    assert_eq!((rig.total(), rig.run().audits.confirmed), (Some(7), 1));
}

#[test]
fn an_audit_does_not_wait_for_a_host_that_has_died() {
    let (mut rig, [a, _, b]) = (Rig::new(1, 1.0), fleet());
    let first = rig.lease(&a, 1);
    rig.lease(&b, 1);
    rig.report(&a, &first, 7);
    rig.pass(TERM * 2);
    assert_eq!(rig.work(&a, 1, 7), [0]);
}

#[test]
fn each_host_is_audited_at_once_and_then_at_the_share() {
    let (mut rig, [a, _, b]) = (Rig::empty(), fleet());
    rig.submit(Submission { audit: Some(0.05), ..submission(24, 4000) });
    let first = [rig.lease(&a, 1), rig.lease(&b, 1)];
    rig.report(&a, &first[0], 7);
    rig.report(&b, &first[1], 7);
    assert_eq!(rig.run().audits.open, 2);
    while rig.total().is_none() {
        rig.work(&a, 500, 7);
        rig.work(&b, 500, 7);
    }
    assert!((150..250).contains(&rig.run().audits.confirmed), "{:?}", rig.run().audits);
}

#[test]
fn what_a_host_confirmed_for_itself_is_audited_when_another_comes_even_after_it_has_left() {
    for (share, jobs_done) in [(1e-9, 2), (1.0, 2), (1e-9, 9), (1.0, 9)] {
        let (mut rig, [liar, _, b]) = (Rig::new(9, share), fleet());
        rig.work(&liar, jobs_done, 8);
        let audits = rig.run().audits.open;
        rig.work(&liar, audits as u32, 8);
        assert_eq!(rig.total().is_some(), jobs_done == 9, "a lone host finishes");
        assert!(rig.run().checks.last().unwrap().detail.contains("nobody else checked"));
        rig.leave(&liar);
        rig.restart();

        rig.work(&b, 9, 7);
        assert_eq!(rig.total(), None);
        rig.finish_recounts();
        rig.work(&b, 9, 7);
        rig.settle(7);
        while rig.total().is_none() {
            rig.finish_recounts();
            assert!(!rig.work(&b, 9, 7).is_empty());
        }
        assert_eq!((rig.total(), rig.queue.status().shut_out), (Some(63), vec!["a".into()]));
    }
}

#[test]
fn a_name_whose_first_result_is_struck_has_its_next_one_audited() {
    let (mut rig, [liar, ..]) = (Rig::new(1, 1e-9), fleet());
    rig.work(&liar, 1, 8);
    assert_eq!(rig.recount(Suspect { host: Some(liar.host.clone()), ..Suspect::default() }), 1);
    rig.event(|queue| queue.readmit(&liar.host)).unwrap();
    assert_eq!(rig.work(&liar, 1, 8), [0]);
    assert_eq!((rig.total(), rig.run().audits.open), (None, 1));
}

#[test]
fn a_cancelled_run_keeps_its_audit_share() {
    let mut rig = Rig::new(2, 0.0);
    rig.event(|queue| queue.cancel("")).unwrap();
    assert!(matches!(rig.event(|queue| queue.set_audit("", 1.0)), Err(Error::Refused(_))));
    assert_eq!(rig.run().audits.share, 0.0);
}

#[test]
fn a_host_does_not_confirm_itself_once_it_has_company() {
    let (mut rig, [a, _, b]) = (Rig::new(1, 1.0), fleet());
    rig.work(&a, 1, 7);
    let own_audit = rig.lease(&a, 1);
    rig.lease(&b, 1);
    rig.report(&a, &own_audit, 7);
    assert_eq!((rig.total(), rig.lease(&a, 1), rig.work(&b, 1, 7)), (None, vec![], vec![0]));
    assert!(rig.total().is_some() && rig.run().checks.iter().all(|check| check.name != "second host"));
}

#[test]
fn a_host_that_keeps_dropping_an_audit_does_not_keep_the_run_from_ending() {
    let (mut rig, [a, _, hung]) = (Rig::new(1, 1.0), fleet());
    rig.work(&a, 1, 7);
    rig.work(&a, 1, 7);
    for _ in 0..3 {
        assert_eq!((rig.idle_reason(&hung), rig.total()), (IdleReason::NoFreeJob, None));
        rig.finish_recounts();
        rig.lease(&hung, 1);
        rig.pass(TERM * 2);
        assert_eq!(rig.work(&a, 1, 7), [0]);
    }
    assert_eq!((rig.idle_reason(&hung), rig.total()), (IdleReason::Done, Some(7)));
    rig.lease(&worker(9, "c", "c"), 1);
    assert_eq!(rig.total(), None);
}

#[test]
fn a_wrong_worker_is_shut_out_and_counted_again_in_every_run() {
    let (mut rig, [liar, same_name, b]) = (Rig::new(3, 0.0), fleet());
    rig.work(&liar, 3, 8);
    rig.submit(Submission { audit: Some(1e-9), ..submission(13, 5) });
    rig.lease(&b, 1);
    rig.work(&liar, 2, 8);
    let held = rig.lease(&same_name, 1);
    assert_eq!(rig.work(&b, 1, 7), [1]);
    rig.restart();
    assert_eq!(rig.queue.run_status("13").unwrap().conflicts.open, 1);

    rig.settle(7);
    rig.restart();
    assert_eq!(rig.queue.run_status("12").unwrap().total, None);
    rig.finish_recounts();
    assert_eq!(rig.queue.status().runs.iter().map(|run| run.solutions.0).collect::<Vec<_>>(), [0, 7]);
    assert_eq!(rig.idle_reason(&same_name), IdleReason::ShutOut);
    assert_eq!(rig.heartbeat(&same_name, &[(&held[0], None)]), [held[0].id]);
    assert!(rig.report(&same_name, &held, 7)[0].contains("shut out"));

    assert!(matches!(rig.queue.readmit("b"), Err(Error::NotFound(_))));
    rig.event(|queue| queue.readmit("a")).unwrap();
    rig.restart();
    assert_eq!(rig.work(&liar, 9, 7), [0, 1, 2]);
}

#[test]
fn a_late_result_that_differs_takes_the_total_away_until_it_is_settled() {
    for (referee, wrong) in [(7, vec!["a"]), (8, vec!["b"]), (9, vec!["a", "b"])] {
        let (mut rig, [a, _, b]) = (Rig::new(1, 0.0), fleet());
        let late = rig.lease(&a, 1);
        rig.pass(TERM * 2);
        rig.work(&b, 1, 7);
        assert_eq!(rig.total(), Some(7));
        rig.report(&a, &late, 8);
        assert_eq!((rig.total(), rig.run().ended_at), (None, None));
        rig.settle(referee);
        rig.finish_recounts();
        assert_eq!((rig.total(), rig.run().conflicts.settled), (Some(referee), 1));
        assert_eq!(rig.queue.status().shut_out, wrong);
    }
}

#[test]
fn a_recount_strikes_what_matches_all_of_its_fields() {
    let (mut rig, [a, _, b]) = (Rig::empty(), fleet());
    rig.submit(submission(24, 3000));
    let vector = v1::Worker { id: 9, kernel: "avx2".into(), ..b.clone() };
    for worker in [&a, &b, &vector].repeat(10) {
        rig.work(worker, 100, 1);
    }
    assert_eq!(rig.recount(Suspect { kernel: Some("avx2".into()), ..on_host("a") }), 0);
    assert_eq!(rig.total(), Some(3000));
    assert_eq!(rig.recount(Suspect { kernel: Some("portable".into()), ..on_host("b") }), 1000);
    rig.restart();
    assert_eq!(rig.work(&a, 101, 2), (100..200).chain([400]).collect::<Vec<_>>());
    assert_eq!(rig.run().solutions.0, 2202);
    assert_eq!(rig.recount(Suspect { program_version: Some("1.0".into()), ..Suspect::default() }), 2101);
    assert!(rig.queue.recount("", Suspect::default()).is_err());
}

#[test]
fn a_run_that_ended_while_paused_runs_when_it_is_reopened() {
    let (mut rig, [a, _, b]) = (Rig::new(1, 0.0), fleet());
    let last = rig.lease(&a, 1);
    rig.event(|queue| queue.set_paused("", true)).unwrap();
    rig.report(&a, &last, 7);
    rig.recount(on_host("a"));
    assert_eq!(rig.work(&b, 1, 7), [0]);
}

#[test]
fn a_confirmed_count_that_loses_one_of_its_makers_stands_and_is_audited() {
    let (mut rig, [a, _, b]) = (Rig::new(1, 1e-9), fleet());
    rig.work(&a, 1, 7);
    rig.work(&b, 1, 7);
    assert_eq!((rig.recount(on_host("a")), rig.total()), (0, None));
    assert_eq!((rig.ledger()[0].source.host.as_str(), rig.run().audits.open), ("b", 1));
    assert_eq!((rig.recount(on_host("b")), rig.total()), (1, None));
}

#[test]
fn the_other_conflicts_of_a_name_that_is_shut_out_need_no_referee() {
    let (mut rig, [liar, _, b]) = (Rig::new(3, 1.0), fleet());
    rig.work(&liar, 3, 8);
    rig.work(&b, 3, 7);
    rig.settle(7);
    rig.finish_recounts();
    assert_eq!((rig.queue.conflict(), rig.run().solutions.0, rig.run().audits.open), (None, 21, 2));
}

#[test]
fn an_audit_of_a_count_that_is_about_to_be_struck_does_not_confirm_itself() {
    let (mut rig, [liar, _, b]) = (Rig::new(2, 1.0), fleet());
    rig.work(&liar, 2, 8);
    let audits = rig.lease(&b, 2);
    rig.report(&b, &audits[..1], 7);
    rig.settle(7);
    rig.report(&b, &audits[1..], 8);
    rig.finish_recounts();
    assert_eq!((rig.ledger()[1].confirmed_by.clone(), rig.total()), (None, None));
}

#[test]
fn a_suspect_gets_no_job_of_that_run_and_gives_it_no_result_until_it_is_readmitted() {
    let (mut rig, [a, ..]) = (Rig::new(3, 0.0), fleet());
    rig.work(&a, 1, 8);
    let held = rig.lease(&a, 1);
    assert_eq!(rig.recount(on_host("a")), 1);
    rig.restart();
    assert!(rig.report(&a, &held, 8)[0].contains("shut out"));
    assert_eq!((rig.idle_reason(&a), rig.run().jobs.pending), (IdleReason::ShutOut, 3));
    assert!(rig.problems()[0].contains("gives no jobs to a,"), "{:?}", rig.problems());

    rig.event(|queue| queue.readmit("a")).unwrap();
    assert_eq!((rig.work(&a, 3, 7).len(), rig.total()), (3, Some(21)));
}

#[test]
fn a_conflict_that_the_referee_cannot_count_is_reported_and_holds_up_no_other() {
    let (mut rig, [a, _, b]) = (Rig::new(2, 1.0), fleet());
    rig.work(&a, 2, 8);
    rig.work(&b, 2, 7);
    let id = rig.run().id;
    for job in 0..2 {
        assert_eq!(rig.queue.conflict().unwrap().1, job);
        rig.event(|queue| queue.fail_to_settle(&id, job, "it panicked".into()));
    }
    assert!(rig.queue.conflict().is_none() && rig.problems()[1].ends_with("cannot count: it panicked."));
    rig.pass(TERM);
    rig.settle(7);
    rig.finish_recounts();
    assert_eq!(rig.problems()[0], "Shut out for a wrong count: a.");
}

#[test]
fn a_host_that_comes_only_while_the_author_counts_does_not_void_its_audit_for_ever() {
    let (mut rig, [a, _, b]) = (Rig::new(1, 1.0), fleet());
    rig.work(&a, 1, 7);
    let ends = [(); 4].map(|()| {
        let own_audit = rig.lease(&a, 1);
        rig.lease(&b, 1);
        rig.report(&a, &own_audit, 7);
        rig.leave(&b);
        rig.total()
    });
    assert_eq!(ends, [None, None, None, Some(7)]);
}
