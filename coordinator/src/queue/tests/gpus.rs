//! What a GPU is given, and who audits it.

use nqueens_ledger::GPU_KERNEL;
use nqueens_proto::Budget;

use super::*;

fn gpu(id: u64) -> rpc::Worker {
    let host = format!("a/gpu{id}");
    rpc::Worker {
        kernel: GPU_KERNEL.into(),
        ..worker(10 + id, &host, &host)
    }
}

/// A run of one job, which is audited.
fn stars() -> Rig {
    let mut rig = Rig::empty();
    let board = Board::full(8).unwrap();
    rig.submit(Submission {
        method: Some(Method::Stars),
        audit: Some(1.0),
        board,
        ..submission(8, 1)
    });
    rig
}

/// Reports the right count, as if it had taken this many seconds.
fn report(rig: &mut Rig, worker: &rpc::Worker, mut leases: Vec<rpc::Lease>, seconds: u64) {
    let result = rpc::JobResult {
        lease: Some(leases.pop().expect("a lease")),
        count: "92".into(),
        balance: Some(0),
        cpu_micros: seconds * 1_000_000,
        wall_micros: seconds * 1_000_000,
    };
    let request = rpc::ReportRequest {
        worker: Some(worker.clone()),
        results: vec![result],
    };
    assert!(
        rig.event(|queue| messages::report(queue, request))
            .unwrap()
            .refused
            .is_empty()
    );
}

#[test]
fn a_gpu_gets_no_job_of_another_method_and_no_audit_waits_for_it() {
    let mut rig = Rig::new(1, 1.0);
    let [cpu, ..] = three_workers();
    assert_eq!(rig.idle_reason(&gpu(0)), IdleReason::NotStars);
    assert!(
        rig.problems()
            .iter()
            .any(|problem| problem.contains("GPUs")),
        "{:?}",
        rig.problems()
    );
    assert_eq!([rig.work(&cpu, 1, 7), rig.work(&cpu, 1, 7)], [[0], [0]]);
    assert_eq!(
        (rig.total(), rig.idle_reason(&gpu(0))),
        (Some(7), IdleReason::Done)
    );
}

#[test]
fn the_audit_of_a_gpu_goes_to_a_processor_and_their_times_stay_apart() {
    let mut rig = stars();
    let [cpu, ..] = three_workers();
    let first = rig.lease(&gpu(0), 1);
    rig.lease(&gpu(1), 1);
    rig.lease(&cpu, 1);
    report(&mut rig, &gpu(0), first, 2);
    rig.restart();
    assert_eq!([gpu(0), gpu(1)].map(|gpu| rig.lease(&gpu, 1).len()), [0, 0]);
    let audit = rig.lease(&cpu, 1);
    report(&mut rig, &cpu, audit, 30);
    rig.restart();
    let run = rig.run();
    assert_eq!(
        (
            run.confirmed_by_other_host,
            run.core_seconds,
            run.gpu_seconds
        ),
        (1, 30.0, 2.0)
    );
}

#[test]
fn without_a_processor_another_gpu_audits() {
    let mut rig = stars();
    let [cpu, ..] = three_workers();
    let first = rig.lease(&gpu(0), 1);
    rig.lease(&gpu(1), 1);
    rig.lease(&cpu, 1);
    report(&mut rig, &gpu(0), first, 2);
    rig.leave(&cpu);
    assert_eq!([gpu(0), gpu(1)].map(|gpu| rig.lease(&gpu, 1).len()), [0, 1]);
}

fn set_budget(rig: &mut Rig, core_hours: Option<f64>, gpu_hours: Option<f64>) {
    let budget = Budget {
        core_hours,
        gpu_hours,
    };
    rig.event(|queue| queue.set_budget("", budget)).unwrap();
}

#[test]
fn the_time_of_a_gpu_counts_against_its_own_budget() {
    let mut rig = stars();

    set_budget(&mut rig, Some(0.001), None);
    let first = rig.lease(&gpu(0), 1);
    report(&mut rig, &gpu(0), first, 10);
    assert!(!rig.run().stopped_by_budget);

    set_budget(&mut rig, None, Some(0.002));
    assert!(rig.run().stopped_by_budget);
    assert_eq!(rig.run().budget.core_hours, Some(0.001));
}
