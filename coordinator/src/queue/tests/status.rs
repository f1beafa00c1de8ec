//! What the status says while workers come, go and change runs.

use nqueens_proto::status::Connection;
use nqueens_proto::status::Trouble;

use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn eta(rig: &Rig, run: &str) -> f64 {
    rig.queue.run_status(run).unwrap().eta_seconds.unwrap()
}

/// The first worker's trouble and connection.
fn condition(rig: &Rig) -> Option<(Option<Trouble>, Connection)> {
    let status = rig.queue.status();
    let worker = status.workers.first()?;
    Some((worker.trouble, worker.connection))
}

fn activity(rig: &Rig) -> String {
    rig.run().activity.unwrap()
}

#[test]
fn the_results_of_one_run_do_not_set_the_pace_of_another() {
    let mut rig = Rig::empty();
    let [worker, ..] = three_workers();
    let (long, _) = rig.submit(submission(14, 1000));

    for _ in 0..30 {
        let leases = rig.lease(&worker, 1);
        rig.pass(10 * SECOND);
        rig.report(&worker, &leases, 1);
    }

    rig.submit(Submission {
        priority: Some(1),
        ..submission(12, 100)
    });
    let short_jobs = rig.lease(&worker, 100);
    rig.lease(&worker, 1);
    let before = eta(&rig, &long);
    assert!((9000.0..10_000.0).contains(&before), "{before}");

    rig.report(&worker, &short_jobs, 1);
    assert_eq!(eta(&rig, &long), before);
}

#[test]
fn a_worker_whose_connection_drops_is_left_out_of_the_forecast_and_keeps_its_jobs() {
    let mut rig = Rig::new(3, 0.0);
    let [worker, namesake, _] = three_workers();
    rig.pass(10 * SECOND);
    rig.work(&worker, 1, 1);
    let leases = rig.lease(&worker, 2);
    rig.lease(&namesake, 1);
    rig.event(|queue| queue.disconnect(worker.id));
    assert!(rig.run().eta_seconds.is_some() && rig.problems().is_empty());

    rig.pass(2 * SECOND);
    let status = rig.queue.status();
    let run = rig.run();
    assert_eq!((run.eta_seconds, run.jobs.leased), (None, 2));
    assert_eq!(run.waits_for_silent, 2);
    let problems = rig.problems();
    let short_id = format!("#{:.6}", status.workers[0].id);
    assert_eq!(problems.len(), 2, "{problems:?}");
    assert!(problems[0].contains(&run.id), "{problems:?}");
    assert!(
        problems[1].contains("disconnected") && problems[1].contains(&short_id),
        "{problems:?}"
    );
    assert_ne!(status.workers[0].id, status.workers[1].id);

    rig.heartbeat(&worker, &[(&leases[0], Some(1))]);
    assert!(rig.run().eta_seconds.is_some() && rig.problems().is_empty());
}

#[test]
fn after_a_restart_a_worker_is_not_counting_until_it_calls() {
    let mut rig = Rig::new(3, 0.0);
    let [worker, ..] = three_workers();
    let leases = rig.lease(&worker, 1);
    rig.restart();

    assert_eq!(
        condition(&rig),
        Some((Some(Trouble::Silent), Connection::None))
    );
    rig.heartbeat(&worker, &[(&leases[0], Some(1))]);
    assert_eq!(condition(&rig), Some((None, Connection::Open)));
}

#[test]
fn a_run_says_that_it_waits_for_a_worker_whenever_none_works_on_it() {
    let mut rig = Rig::new(2, 1.0);
    let [a, ..] = three_workers();

    assert_eq!(activity(&rig), "waiting for a worker");
    let leases = rig.lease(&a, 2);
    assert_eq!(activity(&rig), "waiting for the first results");

    rig.report(&a, &leases[..1], 7);
    assert_eq!(
        (activity(&rig), rig.run().waits_for),
        ("counting".into(), vec![])
    );
    rig.restart();
    assert_eq!(activity(&rig), "waiting for a silent worker");

    rig.report(&a, &leases[1..], 7);
    assert_eq!(
        (activity(&rig), rig.run().waits_for.len()),
        ("waiting for a worker".into(), 1)
    );
    let audits = rig.lease(&a, 2);
    assert_eq!(activity(&rig), "double-checking");

    rig.restart();
    assert_eq!(activity(&rig), "waiting for a silent worker");

    rig.report(&a, &audits, 7);
    assert_eq!(
        (rig.run().activity, rig.run().waits_for, rig.run().counts),
        (None, vec![], 4)
    );
}

#[test]
fn a_run_that_a_new_host_reopens_says_why_and_keeps_its_end_unless_its_sum_changes() {
    for count in [7, 8] {
        let mut rig = Rig::new(1, 1.0);
        let [a, _, b] = three_workers();
        rig.work(&a, 1, 7);
        rig.work(&a, 1, 7);
        let ended_at = rig.run().ended_at;
        assert!(
            rig.run()
                .checks
                .iter()
                .all(|check| check.name != "agreement")
        );
        rig.pass(10 * SECOND);
        rig.lease(&b, 1);
        rig.sweep();
        assert!(
            rig.run().waits_for[0].contains("joined"),
            "{:?}",
            rig.run().waits_for
        );
        rig.work(&b, 1, count);
        if count != 7 {
            assert_eq!(rig.run().activity.unwrap(), "settling a conflict");
            rig.break_tie(count);
        }
        let run = rig.run();
        assert_eq!(
            (rig.total(), run.ended_at == ended_at),
            (Some(count), count == 7)
        );
        assert_eq!(
            Vec::from_iter(run.checks.iter().map(|check| &check.name)),
            ["agreement"]
        );
    }
}

#[test]
fn the_time_left_is_rough_until_there_is_a_fair_sample() {
    let mut rig = Rig::new(1000, 0.0);
    let [a, ..] = three_workers();
    let leases = rig.lease(&a, 40);
    rig.report(&a, &leases[..1], 7);
    assert!(rig.run().eta_is_rough);

    rig.report(&a, &leases[1..39], 7);
    assert!(rig.run().eta_seconds.is_some() && !rig.run().eta_is_rough);
}
