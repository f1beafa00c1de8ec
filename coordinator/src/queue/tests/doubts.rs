//! What follows from a miscount, a `recount` and a `readmit`.

use nqueens_proto::status::HostCheck;

use super::*;

fn of_source(host: Option<&str>, kernel: Option<&str>, version: Option<&str>) -> Subject {
    let [host, kernel, program_version] =
        [host, kernel, version].map(|text| text.map(String::from));
    Subject::Source {
        host,
        kernel,
        program_version,
    }
}

fn counts(rig: &Rig) -> usize {
    rig.ledger()
        .iter()
        .map(|record| record.counts().len())
        .sum()
}

#[test]
fn a_host_that_miscounts_is_shut_out_and_checked_in_every_run() {
    let mut rig = Rig::new(3, 0.0);
    let [liar, same_host, b] = three_workers();
    rig.work(&liar, 3, 8);
    rig.submit(Submission {
        audit: Some(1e-9),
        ..submission(13, 5)
    });
    rig.lease(&b, 1);
    rig.work(&liar, 2, 8);
    let held = rig.lease(&same_host, 1);
    assert_eq!(rig.work(&b, 1, 7), [1]);

    rig.restart();
    assert_eq!(rig.queue.run_status("13").unwrap().conflicts.open, 1);

    rig.break_tie(7);
    rig.restart();
    let first = rig.queue.run_status("12").unwrap();
    assert_eq!((first.total, first.jobs.done, first.rechecks), (None, 3, 3));
    assert!(rig.export("12").contains("host=a miscounted_in=q13-"));
    assert_eq!(rig.idle_reason(&same_host), IdleReason::ShutOut);
    assert_eq!(rig.heartbeat(&same_host, &[(&held[0], None)]), [held[0].id]);
    assert!(rig.report(&same_host, &held, 7)[0].contains("shut out"));

    assert!(matches!(rig.queue.readmit("b"), Err(Error::NotFound(_))));

    rig.readmit("a");
    rig.restart();
    assert_eq!(
        (rig.queue.run_status("12").unwrap().total, rig.shut_out()),
        (Some(first.solutions), vec![])
    );
}

#[test]
fn a_miscount_does_not_affect_a_worker_of_the_same_name_on_another_host() {
    let mut rig = Rig::new(9, 1e-9);
    let [alice, bob] = [worker(1, "ubuntu", "alice"), worker(2, "ubuntu", "bob")];
    rig.work(&alice, 9, 7);
    rig.work(&bob, 1, 8);
    rig.break_tie(7);
    assert_eq!(
        (rig.total(), rig.shut_out(), counts(&rig)),
        (Some(63), vec!["bob".into()], 11)
    );
}

#[test]
fn the_status_says_how_a_check_goes_and_a_readmit_ends_it_with_nothing_lost() {
    let mut rig = Rig::new(9, 0.0);
    let [a, _, b] = three_workers();
    rig.work(&a, 9, 7);
    let ended_at = rig.run().ended_at;
    rig.pass(TERM);
    assert_eq!(
        (rig.recount(on_host("a")), rig.total(), counts(&rig)),
        (9, None, 9)
    );
    rig.readmit("a");
    assert_eq!((rig.total(), rig.run().ended_at), (Some(63), ended_at));

    rig.recount(on_host("a"));
    rig.work(&b, 3, 7);
    rig.work(&b, 1, 6);
    rig.restart();
    assert_eq!(
        rig.run().host_checks,
        [HostCheck {
            host: "a".into(),
            jobs: 9,
            checked: 4,
            differ: 1
        }]
    );
    let advice = &rig.queue.status().problems[0].advice;
    assert!(
        advice.contains('4') && advice.contains('9') && advice.contains("nqueens readmit a"),
        "{advice}"
    );
    rig.readmit("a");
    assert_eq!(
        (counts(&rig), rig.run().conflicts.open, rig.run().rechecks),
        (13, 1, 0)
    );
}

#[test]
fn a_recount_refuses_a_host_that_the_run_has_never_seen() {
    let mut rig = Rig::new(2, 0.0);
    let [a, _, b] = three_workers();
    rig.work(&a, 1, 7);
    rig.lease(&b, 1);
    let refusal = rig.queue.recount("", on_host("typo")).unwrap_err();
    assert!(
        matches!(&refusal, Error::NotFound(text) if text.contains("typo") && text.contains("a, b")),
        "{refusal}"
    );
    assert!(rig.queue.recount("", of_source(None, None, None)).is_err());
}

#[test]
fn a_recount_doubts_what_matches_all_of_its_fields() {
    let mut rig = Rig::empty();
    let [a, _, b] = three_workers();
    rig.submit(submission(24, 3000));
    let vector = rpc::Worker {
        id: 9,
        kernel: "neon dfs=avx2".into(),
        ..b.clone()
    };
    for worker in [&a, &b, &vector].repeat(10) {
        rig.work(worker, 100, 1);
    }

    assert_eq!(
        (
            rig.recount(of_source(Some("a"), Some("avx2"), None)),
            rig.total()
        ),
        (0, Some(3000))
    );
    assert_eq!(rig.recount(of_source(Some("b"), Some("avx2"), None)), 1000);

    rig.restart();
    assert_eq!(
        rig.work(&a, 101, 2),
        (200..300).chain([500]).collect::<Vec<_>>()
    );
    assert_eq!(rig.recount(of_source(None, None, Some("1.0"))), 2101);
}

#[test]
fn a_doubt_about_a_kernel_or_a_job_covers_only_what_was_leased_before_it() {
    for about in [
        of_source(None, Some("portable"), None),
        Subject::Jobs([0].into()),
    ] {
        let mut rig = Rig::new(1, 0.0);
        let [a, _, b] = three_workers();
        let before = rig.lease(&a, 1);
        rig.recount(about);
        rig.report(&a, &before, 8);
        assert_eq!(rig.total(), None);
        assert_eq!(rig.work(&b, 1, 7), [0]);
        assert_eq!(rig.total(), Some(7));
        assert_eq!(rig.run().conflicts.settled, 1);
    }
}

#[test]
fn a_miscount_makes_its_host_suspect_unless_a_doubt_blames_the_kernel() {
    for (about, total) in [
        (Subject::Jobs([0].into()), None),
        (of_source(None, Some("avx2"), None), Some(14)),
    ] {
        let mut rig = Rig::new(2, 0.0);
        let [a, _, b] = three_workers();
        rig.work(&on_avx2(9, "a"), 1, 8);
        rig.work(&a, 1, 7);
        rig.recount(about);
        rig.work(&b, 1, 7);
        rig.sweep();
        assert_eq!(
            (rig.total(), rig.shut_out().is_empty()),
            (total, total.is_some())
        );
    }
}

fn on_avx2(id: u64, host: &str) -> rpc::Worker {
    rpc::Worker {
        kernel: "avx2".into(),
        ..worker(id, host, host)
    }
}

#[test]
fn a_doubt_about_the_winners_of_a_conflict_does_not_bring_the_loser_back() {
    let mut rig = Rig::new(1, 0.0);

    let lease = rig.lease(&three_workers()[0], 1);
    rig.report(&three_workers()[0], &lease, 8);
    rig.report(&on_avx2(8, "b"), &lease, 7);
    rig.work(&on_avx2(9, "c"), 1, 7);
    assert_eq!(rig.total(), Some(7));

    rig.recount(of_source(None, Some("avx2"), None));
    assert_eq!(rig.total(), None);
}

#[test]
fn a_sum_that_no_board_can_have_is_no_total() {
    let mut rig = Rig::new(2, 0.0);
    rig.work(&three_workers()[0], 2, (1..=12).product());
    assert_eq!(
        (rig.total(), rig.run().state),
        (None, nqueens_ledger::RunState::Failed)
    );
}

#[test]
fn a_run_that_ended_while_paused_runs_when_it_is_reopened() {
    let mut rig = Rig::new(1, 0.0);
    let [a, _, b] = three_workers();
    let last = rig.lease(&a, 1);
    rig.event(|queue| queue.set_paused("", true)).unwrap();
    rig.report(&a, &last, 7);
    rig.recount(on_host("a"));
    assert_eq!(rig.work(&b, 1, 7), [0]);
}

#[test]
fn a_confirmed_count_that_loses_one_of_its_makers_waits_for_an_audit() {
    let mut rig = Rig::new(1, 1e-9);
    let [a, _, b] = three_workers();
    rig.work(&a, 1, 7);
    rig.work(&b, 1, 7);
    assert_eq!(
        (
            rig.recount(on_host("a")),
            rig.total(),
            rig.run().audits.open
        ),
        (0, None, 1)
    );
    assert_eq!((rig.recount(on_host("b")), rig.total()), (1, None));
}

#[test]
fn a_doubted_host_gets_no_job_and_gives_no_result_until_it_is_readmitted() {
    let mut rig = Rig::new(3, 0.0);
    let [a, ..] = three_workers();
    rig.work(&a, 1, 7);
    let held = rig.lease(&a, 1);
    assert_eq!(rig.recount(on_host("a")), 1);

    rig.restart();
    assert!(rig.report(&a, &held, 8)[0].contains("shut out"));
    assert_eq!(
        (rig.idle_reason(&a), rig.run().jobs.pending),
        (IdleReason::ShutOut, 2)
    );
    assert!(rig.run().blocked.unwrap().contains("nqueens readmit a`"));

    rig.readmit("a");
    assert_eq!((rig.work(&a, 3, 7).len(), rig.total()), (2, Some(21)));
}

#[test]
fn a_recount_s_number_of_jobs_includes_those_that_are_counted_again_before_its_reply() {
    let mut rig = Rig::new(3, 0.0);
    let [a, _, b] = three_workers();
    rig.work(&a, 3, 7);
    let (_, before) = rig.event(|queue| queue.recount("", on_host("a"))).unwrap();
    rig.sweep();
    assert_eq!(rig.work(&b, 1, 7).len(), 1);
    assert_eq!(rig.queue.times_doubted("").unwrap() - before, 3);
}
