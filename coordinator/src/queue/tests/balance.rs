//! The search for a miscount when the jobs' balances (checksums) do not cancel out.

use nqueens_ledger::{Check, CheckOutcome, RunState};
use nqueens_search::{Plan, Tally};

use super::*;

const Q20: u128 = 39_029_188_884;

/// A made-up result that adds up and balances.
fn right(job: u64) -> Tally {
    Tally {
        count: if job == 0 { Q20 } else { 0 },
        balance: Some(0),
    }
}

/// Like `right`, except that these jobs have a wrong balance.
fn wrong_at(jobs: &[u64]) -> impl Fn(u64) -> Tally {
    move |job| {
        if jobs.contains(&job) {
            Tally {
                balance: Some(5),
                ..right(job)
            }
        } else {
            right(job)
        }
    }
}

fn stars(audit: f64) -> (Rig, Plan) {
    let wanted = Submission {
        method: Some(Method::Stars),
        audit: Some(audit),
        board: Board::full(20).unwrap(),
        ..submission(20, 1500)
    };
    let mut rig = Rig::empty();
    rig.submit(wanted.clone());
    (rig, wanted.plan().unwrap())
}

/// The jobs of the largest class.
fn largest_class(plan: &Plan) -> Vec<u64> {
    (0..plan.balance_classes())
        .map(|class| jobs_of_class(plan, class))
        .max_by_key(Vec::len)
        .unwrap()
}

fn jobs_of_class(plan: &Plan, class: u32) -> Vec<u64> {
    (0..plan.len())
        .filter(|&job| plan.balance_class(job) == Some(class))
        .collect()
}

impl Rig {
    /// Reports the tally of each leased job, and returns the jobs.
    fn report_tallies(
        &mut self,
        worker: &rpc::Worker,
        leases: &[rpc::Lease],
        tally: impl Fn(u64) -> Tally,
    ) -> Vec<u64> {
        let mut results = Vec::new();
        for lease in leases {
            let Tally { count, balance } = tally(lease.job);
            results.push(rpc::JobResult {
                lease: Some(lease.clone()),
                count: count.to_string(),
                balance,
                cpu_micros: 1,
                wall_micros: 1,
            });
        }

        let request = rpc::ReportRequest {
            worker: Some(worker.clone()),
            results,
        };
        let response = self.event(|queue| messages::report(queue, request));
        assert_eq!(response.unwrap().refused, []);
        jobs(leases)
    }

    fn count_all(&mut self, worker: &rpc::Worker, tally: impl Fn(u64) -> Tally) {
        while self.run().jobs.pending > 0 {
            let leases = self.lease(worker, 1000);
            self.report_tallies(worker, &leases, &tally);
        }
    }

    /// Counts one job at a time, and breaks any ties, until no job is left. Returns the jobs.
    fn search(&mut self, worker: &rpc::Worker, tally: impl Fn(u64) -> Tally) -> Vec<u64> {
        let mut counted = Vec::new();
        loop {
            if let Some(task) = self.queue.next_tie_break() {
                let tally = right(task.job);
                self.event(|queue| queue.end_tie_break(task, Ok((tally, 1))));
            }
            self.sweep();
            let leases = self.lease(worker, 1);
            if leases.is_empty() && !self.event(Queue::step_background) {
                return counted;
            }
            counted.extend(self.report_tallies(worker, &leases, &tally));
        }
    }

    fn balance(&self) -> Check {
        self.run()
            .checks
            .into_iter()
            .find(|check| check.name == "balance")
            .unwrap()
    }
}

#[test]
fn a_lone_miscount_is_found_replaced_and_reported_and_shuts_nobody_out() {
    let (mut rig, plan) = stars(0.0);
    let [a, ..] = three_workers();
    let class = largest_class(&plan);
    rig.count_all(&a, wrong_at(&class[2..3]));
    assert_eq!((rig.total(), rig.run().state), (None, RunState::Running));
    assert!(rig.problems()[0].contains("self-check"));

    rig.event(Queue::step_background);
    rig.restart();

    assert_eq!(
        rig.search(&a, right),
        class[..3],
        "it stops as soon as the class balances"
    );
    assert_eq!(
        (rig.total(), rig.balance().outcome),
        (Some(Q20), CheckOutcome::Passed)
    );
    let replaced = format!("job {} by a", class[2]);
    assert!(rig.problems()[0].contains(&replaced));
    assert_eq!(rig.queue.status().shut_out, [""; 0]);
}

#[test]
fn a_host_that_the_search_finds_wrong_twice_is_shut_out() {
    let (mut rig, plan) = stars(0.0);
    let [a, _, b] = three_workers();
    rig.count_all(&a, wrong_at(&largest_class(&plan)[..2]));
    rig.search(&b, right);
    assert_eq!(
        (rig.total(), rig.queue.status().shut_out),
        (Some(Q20), vec!["a".into()])
    );
}

#[test]
fn a_class_that_never_balances_fails_the_run_until_another_host_comes() {
    let (mut rig, plan) = stars(0.0);
    let [a, _, b] = three_workers();
    let class = largest_class(&plan);
    let always = wrong_at(&class[..1]);
    rig.count_all(&a, &always);
    rig.report_tallies(
        &b,
        &[rpc::Lease {
            id: 0,
            run: rig.run().id,
            job: class[1],
        }],
        right,
    );
    rig.leave(&b);
    assert_eq!(rig.search(&a, &always), [&class[..1], &class[2..]].concat());

    rig.restart();
    let run = rig.run();
    assert_eq!(
        (run.state, run.total, run.is_final()),
        (RunState::Failed, None, true)
    );
    assert_eq!(rig.balance().outcome, CheckOutcome::Failed);

    rig.lease(&b, 1);
    assert_eq!(rig.run().state, RunState::Running);

    rig.search(&b, right);
    assert_eq!((rig.run().state, rig.total()), (RunState::Done, Some(Q20)));
}

#[test]
fn equal_counts_of_different_balances_are_a_conflict() {
    let (mut rig, _) = stars(1.0);
    let [a, _, b] = three_workers();
    let first = rig.lease(&a, 1);
    rig.report_tallies(&a, &first, wrong_at(&[0]));
    let audit = rig.lease(&b, 1);
    assert_eq!(rig.report_tallies(&b, &audit, right), [0]);

    rig.restart();
    let mut balances = Vec::from_iter(
        rig.ledger()[0]
            .counts()
            .iter()
            .map(|count| count.tally.balance),
    );
    balances.sort();
    assert_eq!(balances, [Some(0), Some(5)]);
    assert_eq!(rig.run().conflicts.open, 1);
}

#[test]
fn a_count_without_its_balance_is_refused() {
    let (mut rig, _) = stars(0.0);
    let [a, ..] = three_workers();
    let first = rig.lease(&a, 1);
    assert!(rig.report(&a, &first, 0)[0].contains("balance"));
}

#[test]
fn the_automatic_method_resumes_a_run_that_began_as_join() {
    let board = Board::full(23).unwrap();
    assert_eq!(Method::best_for(&board), Method::Stars);

    for jobs in [None, Some(100), Some(nqueens_search::MAX_JOBS)] {
        let mut rig = Rig::empty();
        let auto = Submission {
            jobs,
            ..Submission::new(board)
        };
        let (id, _) = rig.submit(Submission {
            method: Some(Method::Join),
            ..auto.clone()
        });
        assert_eq!(rig.submit(auto), (id, false));
    }
}
