//! What the status says while workers come, go and change runs.

use nqueens_proto::status::Connection;
use nqueens_proto::status::Trouble;

use super::*;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn the_results_of_one_run_do_not_set_the_pace_of_another() {
    let (mut rig, [worker, ..]) = (Rig::empty(), fleet());
    let (long, _) = rig.submit(submission(14, 1000));
    let eta = |rig: &Rig| rig.queue.run_status(&long).unwrap().eta_seconds.unwrap();
    for _ in 0..30 {
        let leases = rig.lease(&worker, 1);
        rig.pass(10 * SECOND);
        rig.report(&worker, &leases, 1);
    }
    rig.submit(Submission { priority: Some(1), ..submission(12, 100) });
    let short_jobs = rig.lease(&worker, 100);
    rig.lease(&worker, 1);
    let before = eta(&rig);
    assert!((9000.0..10_000.0).contains(&before), "{before}");
    rig.report(&worker, &short_jobs, 1);
    assert_eq!(eta(&rig), before);
}

#[test]
fn a_worker_whose_connection_drops_leaves_the_time_left_and_keeps_its_jobs() {
    let (mut rig, [worker, namesake, _]) = (Rig::new(3, 0.0), fleet());
    rig.pass(10 * SECOND);
    rig.work(&worker, 1, 1);
    let leases = rig.lease(&worker, 2);
    rig.lease(&namesake, 1);
    rig.event(|queue| queue.disconnect(worker.id));
    assert!(rig.run().eta_seconds.is_some() && rig.problems().is_empty());

    rig.pass(2 * SECOND);
    let (status, run) = (rig.queue.status(), rig.run());
    assert_eq!((run.eta_seconds, run.jobs.leased), (None, 2));
    let waiting = format!("Run {} (n = 12) waits for 2 jobs that silent workers hold.", run.id);
    assert_eq!(
        rig.problems(),
        [waiting, format!("1 worker has disconnected: a #{:.6}.", status.workers[0].id)]
    );
    assert_ne!(status.workers[0].id, status.workers[1].id);

    rig.heartbeat(&worker, &[(&leases[0], Some(1))]);
    assert!(rig.run().eta_seconds.is_some() && rig.problems().is_empty());
}

#[test]
fn after_a_restart_a_worker_is_not_counting_until_it_calls() {
    let (mut rig, [worker, ..]) = (Rig::new(3, 0.0), fleet());
    let leases = rig.lease(&worker, 1);
    rig.restart();
    let condition =
        |rig: &Rig| rig.queue.status().workers.first().map(|worker| (worker.trouble, worker.connection));
    assert_eq!(condition(&rig), Some((Some(Trouble::Silent), Connection::None)));
    rig.heartbeat(&worker, &[(&leases[0], Some(1))]);
    assert_eq!(condition(&rig), Some((None, Connection::Open)));
}
