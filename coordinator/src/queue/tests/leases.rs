//! Granting, renewing and expiring leases, and the limits on what a worker may send.

use nqueens_ledger::MAX_NAME;
use nqueens_proto::limits::{MAX_BATCH, MAX_HELD};
use nqueens_proto::status::{FlaggedJob, Trouble};

use super::*;
use crate::queue::fleet::{MAX_WORKERS, REMEMBERED_TERMS};

/// Long enough for a lease to lapse and for the queue to notice.
const LAPSE: Duration = Duration::from_secs(70);

#[test]
fn a_report_sent_twice_counts_once() {
    let mut rig = Rig::new(2, 0.0);
    let [a, ..] = three_workers();
    let leases = rig.lease(&a, 5);
    rig.report(&a, &leases, 7);
    rig.restart();
    assert_eq!(rig.report(&a, &leases, 7), [""; 0]);
    assert_eq!((rig.total(), rig.run().audits.confirmed), (Some(14), 0));
    assert_eq!(rig.queue.status().workers[0].jobs_done, 2);
}

#[test]
fn a_lapsed_job_is_reissued_and_its_late_result_is_good() {
    let mut rig = Rig::new(3, 0.0);
    let [a, _, b] = three_workers();
    let late = rig.lease(&a, 1);
    rig.pass(LAPSE);
    assert_eq!(rig.queue.status().workers[0].trouble, Some(Trouble::Silent));
    let again = rig.lease(&b, 1);
    assert_eq!(jobs(&again), [0]);
    assert_eq!(rig.heartbeat(&a, &[(&late[0], Some(1))]), [0; 0]);

    rig.report(&a, &late, 7);
    assert_eq!(rig.heartbeat(&b, &[(&again[0], Some(1))]), [again[0].id]);
    let jobs = rig.run().jobs;
    assert_eq!((jobs.done, jobs.leased, jobs.pending), (1, 0, 2));
}

#[test]
fn progress_renews_a_job_and_those_waiting_but_not_a_hung_one() {
    let mut rig = Rig::new(9, 0.0);
    let [a, _, b] = three_workers();
    let busy = rig.lease(&a, 3);
    let hung = rig.lease(&b, 2);
    for steps in 0..6 {
        rig.heartbeat(
            &a,
            &[
                (&busy[0], Some(steps)),
                (&busy[1], Some(5)),
                (&busy[2], None),
            ],
        );
        rig.heartbeat(&b, &[(&hung[0], Some(9 - steps)), (&hung[1], None)]);
        rig.pass(TERM / 3);
    }

    assert_eq!(rig.queue.status().workers[1].trouble, Some(Trouble::Stuck));
    assert_eq!(jobs(&rig.lease(&worker(9, "c", "c"), 4)), [1, 3, 4, 5]);
}

#[test]
fn a_restart_gives_every_lease_a_full_term_unless_its_worker_ended_too() {
    let mut rig = Rig::new(9, 0.0);
    let [a, _, b] = three_workers();
    rig.lease(&a, 2);
    rig.pass(TERM * 9 / 10);
    rig.restart();
    rig.pass(TERM * 9 / 10);
    assert_eq!(jobs(&rig.lease(&b, 1)), [2]);

    rig.restart_with(&Config {
        keep_leases: false,
        ..Config::default()
    });
    assert_eq!(jobs(&rig.lease(&b, 4)), [0, 1, 2, 3]);
}

#[test]
fn a_jump_of_the_clock_lapses_nothing_and_delays_nothing() {
    let mut rig = Rig::new(9, 0.0);
    let [a, ..] = three_workers();
    rig.lease(&a, 1);
    rig.wall += TERM * 1000;
    rig.pass(TERM / 3);
    assert_eq!(rig.run().jobs.leased, 1);

    rig.wall -= TERM * 5000;
    rig.pass(TERM);
    assert_eq!(rig.run().jobs.leased, 0);
}

#[test]
fn a_straggler_gets_one_copy_and_the_loser_is_cancelled() {
    let mut rig = Rig::new(2, 0.0);
    let [a, a2, b] = three_workers();
    let slow = rig.lease(&a, 1);
    rig.work(&b, 1, 7);
    rig.pass(Duration::from_secs(19));
    assert_eq!(rig.idle_reason(&b), IdleReason::NoFreeJob);

    rig.pass(Duration::from_secs(2));
    assert_eq!(
        rig.idle_reason(&rpc::Worker {
            threads: 8,
            ..a.clone()
        }),
        IdleReason::NoFreeJob
    );
    assert_eq!(rig.work(&b, 1, 7), [0]);
    assert_eq!(rig.heartbeat(&a, &[(&slow[0], Some(1))]), [slow[0].id]);

    rig.submit(submission(13, 2));
    rig.lease(&a, 1);
    rig.work(&b, 1, 7);
    rig.pass(TERM / 2);
    assert_eq!(jobs(&rig.lease(&b, 1)), [0]);
    assert_eq!(rig.idle_reason(&a2), IdleReason::NoFreeJob);
}

#[test]
fn a_job_that_keeps_lapsing_is_flagged_and_retried_ever_later() {
    let mut rig = Rig::new(1, 0.0);
    let mut waits = Vec::new();
    for id in 1..=7 {
        let victim = worker(id, "a", "a");
        let start = rig.wall;
        while rig.lease(&victim, 1).is_empty() {
            rig.pass(TERM / 10);
        }
        waits.push(rig.wall - start);
        rig.pass(LAPSE);
        assert_eq!(rig.run().flagged, u64::from(id >= 3));
    }

    assert_eq!(waits[..3], [Duration::ZERO; 3]);
    assert!(
        waits[2..].is_sorted_by(|a, b| a < b) && waits[6] > TERM * 7,
        "{waits:?}"
    );
    rig.restart();
    assert_eq!(rig.run().flagged_jobs, [FlaggedJob { job: 0, lapses: 7 }]);

    rig.work(&three_workers()[2], 1, 7);
    assert_eq!((rig.total(), rig.run().flagged), (Some(7), 0));
}

#[test]
fn a_worker_that_leaves_hands_back_its_jobs() {
    let mut rig = Rig::new(9, 0.0);
    let [a, _, b] = three_workers();
    for _ in 0..4 {
        assert_eq!(jobs(&rig.lease(&a, 2)), [0, 1]);
        rig.leave(&a);
    }

    assert_eq!(
        (rig.run().flagged, rig.queue.status().workers.len()),
        (0, 0)
    );
    assert_eq!(jobs(&rig.lease(&b, 3)), [0, 1, 2]);
}

#[test]
fn a_batch_that_was_sized_for_another_run_is_one_job() {
    let mut rig = Rig::new(9, 0.0);
    let [a, ..] = three_workers();
    for (sized_for_run, expected) in [(rig.run().id, 3), ("q8-other".into(), 1)] {
        let request = rpc::LeaseJobsRequest {
            worker: Some(a.clone()),
            max_jobs: 3,
            sized_for_run,
            ..Default::default()
        };
        assert_eq!(rig.request(request).unwrap().leases.len(), expected);
    }
}

#[test]
fn the_coordinator_knows_who_has_yet_to_hear_that_all_is_done() {
    let mut rig = Rig::new(1, 0.0);
    let [a, a2, b] = three_workers();
    let last = rig.lease(&a, 1);
    rig.lease(&a2, 1);
    rig.lease(&b, 1);
    rig.report(&a, &last, 7);
    assert_eq!(rig.idle_reason(&a), IdleReason::Done);

    rig.restart();
    rig.leave(&a2);
    assert!(!rig.queue.all_workers_told_done());
    assert_eq!(rig.idle_reason(&b), IdleReason::Done);
    assert!(rig.queue.all_workers_told_done());
}

#[test]
fn results_that_cannot_be_right_are_refused() {
    let mut rig = Rig::new(2, 0.0);
    let [a, ..] = three_workers();
    let lease = rig.lease(&a, 1).remove(0);
    for (lease, count, reason) in [
        (
            rpc::Lease {
                run: "q12-0000000000".into(),
                ..lease.clone()
            },
            "7",
            "no such run",
        ),
        (
            rpc::Lease {
                job: 2,
                ..lease.clone()
            },
            "7",
            "no job 2",
        ),
        (
            rpc::Lease {
                job: u64::MAX,
                ..lease.clone()
            },
            "7",
            "no job",
        ),
        (lease.clone(), "479001601", "impossible"),
        (lease.clone(), "-1", "not a number"),
        (lease.clone(), "", "not a number"),
    ] {
        let reasons = rig.report(&a, &[lease], count);
        assert!(reasons[0].contains(reason), "{reasons:?}");
    }

    assert_eq!(rig.run().jobs.done, 0);
}

#[test]
fn a_total_may_exceed_64_bits() {
    let mut rig = Rig::empty();
    rig.submit(submission(32, 3));
    rig.work(&three_workers()[0], 3, 1 << 70);
    rig.restart();
    assert_eq!(rig.total(), Some(3 << 70));
}

#[test]
fn a_worker_of_other_plan_versions_is_told_which_side_to_upgrade() {
    let mut rig = Rig::new(2, 0.0);
    let [a, ..] = three_workers();
    let lease = rig.lease(&a, 1);
    for (version, side) in [(0, "upgrade the worker"), (99, "upgrade the coordinator")] {
        let other = rpc::Worker {
            oldest_plan_version: version,
            newest_plan_version: version,
            ..worker(9, "x", "x")
        };
        assert!(
            matches!(rig.offer(&other, 1), Err(Error::Refused(message)) if message.contains(side))
        );
        assert!(rig.report(&other, &lease, 7)[0].contains(side));
        rig.leave(&other);
    }
}

#[test]
fn requests_past_a_limit_are_refused() {
    let mut rig = Rig::empty();
    let [a, ..] = three_workers();
    rig.submit(submission(24, 10_000));
    for (caller, max_jobs) in [
        (a.clone(), 0),
        (a.clone(), MAX_BATCH as u32 + 1),
        (worker(9, &"x".repeat(MAX_NAME + 1), "x"), 1),
        (worker(9, "", "x"), 1),
        (worker(9, "x", "two\nlines"), 1),
        (worker(0, "x", "x"), 1),
        (
            rpc::Worker {
                threads: 0,
                ..a.clone()
            },
            1,
        ),
    ] {
        assert!(
            matches!(rig.offer(&caller, max_jobs), Err(Error::Invalid(_))),
            "{caller:?}"
        );
    }

    let held: usize = (0..10).map(|_| rig.lease(&a, MAX_BATCH as u32).len()).sum();
    assert_eq!(held, MAX_HELD);
    let report = rpc::ReportRequest {
        worker: Some(a.clone()),
        results: vec![Default::default(); MAX_BATCH + 1],
    };
    assert!(messages::report(&mut rig.queue, report).is_err());
    let heartbeat = rpc::HeartbeatRequest {
        worker: Some(a),
        held: vec![Default::default(); MAX_HELD + 1],
    };
    assert!(messages::heartbeat(&mut rig.queue, heartbeat).is_err());
}

/// Sends an empty heartbeat from the worker with this id.
fn call(rig: &mut Rig, id: u64) -> Result<rpc::HeartbeatResponse, Error> {
    let request = rpc::HeartbeatRequest {
        worker: Some(worker(id, "a", "a")),
        held: vec![],
    };
    messages::heartbeat(&mut rig.queue, request)
}

#[test]
fn workers_do_not_pile_up() {
    let mut rig = Rig::empty();

    assert!((1..=MAX_WORKERS as u64).all(|id| call(&mut rig, id).is_ok()));
    assert!(matches!(call(&mut rig, u64::MAX), Err(Error::Full(_))));

    rig.pass(TERM * 3);
    rig.lease(&three_workers()[0], 1);
    rig.pass(TERM * 3);
    assert_eq!(rig.queue.status().workers.len(), 1);

    rig.pass(TERM * REMEMBERED_TERMS);
    assert_eq!(rig.queue.status().workers, []);

    rig.restart();
    assert_eq!(rig.queue.status().workers, []);
}

#[test]
fn a_restarted_worker_takes_the_place_of_one_dead_one() {
    let mut rig = Rig::new(9, 0.0);
    let [a, twin, b] = three_workers();
    for dying in [&a, &twin, &b] {
        rig.lease(dying, 2);
    }

    rig.pass(Duration::from_secs(5));
    let restarted = worker(4, "a", "a");
    for _ in 0..10 {
        rig.heartbeat(&restarted, &[]);
        rig.pass(TERM / 4);
    }

    let mut workers: Vec<_> = rig
        .queue
        .status()
        .workers
        .into_iter()
        .map(|worker| (worker.name, worker.trouble, worker.lapses))
        .collect();
    workers.sort();
    let silent = Some(Trouble::Silent);
    assert_eq!(
        workers,
        [
            ("a".into(), None, 2),
            ("a".into(), silent, 2),
            ("b".into(), silent, 2)
        ]
    );
}

#[test]
fn an_absurd_time_does_not_end_the_copies_of_stragglers() {
    let mut rig = Rig::new(9, 0.0);
    let [a, _, b] = three_workers();
    rig.lease(&a, 1);
    let results = vec![rpc::JobResult {
        lease: rig.lease(&b, 1).pop(),
        count: "7".into(),
        cpu_micros: u64::MAX,
        wall_micros: u64::MAX,
        balance: None,
    }];
    rig.event(|queue| {
        messages::report(
            queue,
            rpc::ReportRequest {
                worker: Some(b.clone()),
                results,
            },
        )
    })
    .unwrap();
    rig.work(&b, 7, 7);
    rig.pass(TERM * 2 / 3);
    assert_eq!(
        (rig.run().jobs.leased, jobs(&rig.lease(&b, 1))),
        (1, vec![0])
    );
}
