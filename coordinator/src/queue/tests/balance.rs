use nqueens_proto::status::{Check, CheckOutcome, RunState};
use nqueens_search::{Plan, Tally};

use super::*;
use crate::Source;

const Q20: u128 = 39_029_188_884;

/// A made-up result that adds up and balances.
fn right(job: u64) -> Tally {
    Tally { count: if job == 0 { Q20 } else { 0 }, balance: Some(0) }
}

/// As `right`, but for these jobs.
fn wrong_at(jobs: &[u64]) -> impl Fn(u64) -> Tally {
    move |job| if jobs.contains(&job) { Tally { balance: Some(5), ..right(job) } } else { right(job) }
}

fn stars(audit: f64) -> (Rig, Plan) {
    let wanted = Submission { method: Some(Method::Stars), audit: Some(audit), ..submission(20, 1500) };
    let mut rig = Rig::empty();
    rig.submit(wanted.clone());
    (rig, wanted.plan().unwrap())
}

/// The jobs of the largest class.
fn one_class(plan: &Plan) -> Vec<u64> {
    let class = |class| (0..plan.len()).filter(|&job| plan.balance_class(job) == Some(class)).collect();
    (0..plan.balance_classes()).map(class).max_by_key(Vec::len).unwrap()
}

impl Rig {
    fn tally(&mut self, worker: &v1::Worker, leases: &[v1::Lease], tally: impl Fn(u64) -> Tally) -> Vec<u64> {
        let message = |lease: &v1::Lease| {
            let Tally { count, balance } = tally(lease.job);
            let result = v1::JobResult { lease: Some(lease.clone()), count: count.to_string(), micros: 1 };
            v1::Tally { result: Some(result), balance }
        };
        let request = v1::ReportTalliesRequest {
            worker: Some(worker.clone()),
            tallies: leases.iter().map(message).collect(),
        };
        assert_eq!(self.event(|queue| queue.report_tallies(&request)).unwrap().refused, []);
        jobs(leases)
    }

    fn count_all(&mut self, worker: &v1::Worker, tally: impl Fn(u64) -> Tally) {
        while self.run().jobs.pending > 0 {
            let leases = self.lease(worker, 1000);
            self.tally(worker, &leases, &tally);
        }
    }

    /// Works one job at a time, with the referee at hand, until there is none. Returns the jobs.
    fn search(&mut self, worker: &v1::Worker, tally: impl Fn(u64) -> Tally) -> Vec<u64> {
        let mut counted = Vec::new();
        loop {
            if let Some((run, job)) = self.queue.conflict() {
                self.event(|queue| queue.settle(&run.id, job, right(job), 1, &Source::default()));
            }
            self.finish_recounts();
            let leases = self.lease(worker, 1);
            if leases.is_empty() {
                return counted;
            }
            counted.extend(self.tally(worker, &leases, &tally));
        }
    }

    fn balance(&self) -> Check {
        self.run().checks.into_iter().find(|check| check.name == "balance").unwrap()
    }
}

#[test]
fn a_lone_miscount_is_found_replaced_and_reported_and_shuts_nobody_out() {
    let ((mut rig, plan), [a, ..]) = (stars(0.0), fleet());
    let class = one_class(&plan);
    rig.count_all(&a, wrong_at(&class[2..3]));
    assert_eq!((rig.total(), rig.run().state), (None, RunState::Running));
    assert!(rig.problems()[0].contains("does not balance"));
    rig.event(Queue::step_background);
    rig.restart();

    assert_eq!(rig.search(&a, right), class[..3], "it stops as soon as the class balances");
    assert_eq!((rig.total(), rig.balance().outcome), (Some(Q20), CheckOutcome::Passed));
    let replaced = format!("job {} by a", class[2]);
    assert!(rig.problems()[0].contains(&replaced) && rig.balance().detail.contains(&replaced));
    assert_eq!(rig.queue.status().shut_out, [""; 0]);
}

#[test]
fn a_name_that_the_search_finds_wrong_twice_is_shut_out() {
    let ((mut rig, plan), [a, _, b]) = (stars(0.0), fleet());
    rig.count_all(&a, wrong_at(&one_class(&plan)[..2]));
    rig.search(&b, right);
    assert_eq!((rig.total(), rig.queue.status().shut_out), (Some(Q20), vec!["a".into()]));
}

#[test]
fn a_class_that_never_balances_fails_the_run_after_one_recheck_of_each_unconfirmed_job() {
    let ((mut rig, plan), [a, _, b]) = (stars(0.0), fleet());
    let class = one_class(&plan);
    let always = wrong_at(&class[..1]);
    rig.count_all(&a, &always);
    rig.tally(&b, &[v1::Lease { id: 0, run: rig.run().id, job: class[1] }], right);
    rig.leave(&b);
    assert_eq!(rig.search(&a, &always), [&class[..1], &class[2..]].concat());
    rig.restart();
    let run = rig.run();
    assert_eq!((run.state, run.total, run.is_final()), (RunState::Failed, None, true));
    assert_eq!(rig.balance().outcome, CheckOutcome::Failed);

    rig.event(|queue| queue.recount("", on_host("a"))).unwrap();
    rig.search(&b, right);
    assert_eq!((rig.run().state, rig.total()), (RunState::Done, Some(Q20)));
}

#[test]
fn equal_counts_of_different_balances_are_a_conflict() {
    let ((mut rig, _), [a, _, b]) = (stars(1.0), fleet());
    let first = rig.lease(&a, 1);
    rig.tally(&a, &first, wrong_at(&[0]));
    let audit = rig.lease(&b, 1);
    assert_eq!(rig.tally(&b, &audit, right), [0]);
    rig.restart();
    let (_, record) = rig.queue.entries("").unwrap().unwrap().1.records().next().unwrap().unwrap();
    assert_eq!((record.tally.balance, record.rival.unwrap().0.balance), (Some(5), Some(0)));
    assert_eq!(rig.run().conflicts.open, 1);
}

#[test]
fn a_worker_that_lacks_the_method_waits_is_named_and_holds_up_no_audit() {
    let ((mut rig, _), [a, _, old]) = (stars(1.0), fleet());
    let ask = |rig: &mut Rig| rig.offer_to(&old, &[Method::Join, Method::Dfs], 1).unwrap();
    assert_eq!(ask(&mut rig).idle_reason(), IdleReason::NoFreeJob);
    assert!(rig.problems()[0].ends_with("needs the method stars, which these workers lack: b."));

    let first = rig.lease(&a, 1);
    assert!(rig.report(&old, &first, 0)[0].contains("lacks its balance"));
    rig.tally(&a, &first, right);
    assert_eq!(jobs(&rig.lease(&a, 1)), [0]);
    let (later, _) = rig.submit(submission(9, 1));
    assert_eq!(ask(&mut rig).leases[0].run, later);
}

#[test]
fn the_automatic_method_resumes_a_run_that_began_as_join() {
    let board = Board::full(23).unwrap();
    assert_eq!(Method::best_for(&board), Method::Stars);
    for jobs in [None, Some(100), Some(nqueens_search::MAX_JOBS)] {
        let (mut rig, auto) = (Rig::empty(), Submission { jobs, ..Submission::new(board) });
        let (id, _) = rig.submit(Submission { method: Some(Method::Join), ..auto.clone() });
        assert_eq!(rig.submit(auto), (id, false));
    }
}
