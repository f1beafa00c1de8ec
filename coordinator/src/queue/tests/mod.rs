//! The queue's rules, one at a time, in virtual time.

mod audits;
mod balance;
mod format;
mod imports;
mod leases;
mod runs;
mod status;

use std::sync::Arc;
use std::time::Duration;

use nqueens_proto::status::Run;
use nqueens_proto::v1::{self, IdleReason};
use nqueens_search::{Board, Method, PLAN_VERSIONS, Tally};

use super::{Queue, Suspect};
use crate::store::Store;
use crate::{Config, Entry, Error, Submission};

const TERM: Duration = Duration::from_secs(60);

pub fn worker(id: u64, name: &str, host: &str) -> v1::Worker {
    v1::Worker {
        id,
        name: name.into(),
        host: host.into(),
        kernel: "portable".into(),
        threads: 1,
        program_version: "1.0".into(),
        oldest_plan_version: *PLAN_VERSIONS.start(),
        newest_plan_version: *PLAN_VERSIONS.end(),
    }
}

/// Three workers, named after their hosts. The first two share one.
fn fleet() -> [v1::Worker; 3] {
    [worker(1, "a", "a"), worker(2, "a", "a"), worker(3, "b", "b")]
}

fn on_host(host: &str) -> Suspect {
    Suspect { host: Some(host.into()), ..Suspect::default() }
}

fn plain(count: u128) -> Tally {
    Tally { count, balance: None }
}

fn jobs(leases: &[v1::Lease]) -> Vec<u64> {
    leases.iter().map(|lease| lease.job).collect()
}

/// A queue whose writes are committed after every request.
struct Rig {
    queue: Queue,
    wall: Duration,
}

impl Rig {
    fn empty() -> Self {
        Self::with(Store::in_memory())
    }

    fn with(store: Store) -> Self {
        let wall = Duration::from_secs(1 << 30);
        Self { queue: Queue::load(Arc::new(store), &Config::default(), wall, 0).unwrap(), wall }
    }

    /// With one run, of n = 12.
    fn new(jobs: u64, audit: f64) -> Self {
        let mut rig = Self::empty();
        rig.submit(Submission { audit: Some(audit), ..submission(12, jobs) });
        rig
    }

    fn event<T>(&mut self, event: impl FnOnce(&mut Queue) -> T) -> T {
        let reply = event(&mut self.queue);
        let writes = self.queue.take_writes().unwrap();
        self.queue.store().commit(writes).unwrap();
        reply
    }

    fn submit(&mut self, submission: Submission) -> (String, bool) {
        self.event(|queue| queue.submit(&submission, &submission.plan().unwrap())).unwrap()
    }

    fn restart(&mut self) {
        self.restart_with(&Config::default());
    }

    fn restart_with(&mut self, config: &Config) {
        self.queue =
            Queue::load(Arc::clone(self.queue.store()), config, self.wall, self.wall.as_secs()).unwrap();
    }

    fn pass(&mut self, time: Duration) {
        for _ in 0..time.as_secs() {
            self.wall += Duration::from_secs(1);
            self.queue.advance(self.wall);
        }
        self.event(|_| ());
    }

    fn offer(&mut self, worker: &v1::Worker, max_jobs: u32) -> Result<v1::LeaseJobsResponse, Error> {
        self.offer_to(worker, Method::ALL, max_jobs)
    }

    fn offer_to(
        &mut self,
        worker: &v1::Worker,
        methods: &[Method],
        max_jobs: u32,
    ) -> Result<v1::LeaseJobsResponse, Error> {
        let request = v1::LeaseJobsRequest { worker: Some(worker.clone()), max_jobs, ..Default::default() };
        self.event(|queue| queue.poll(&request, methods).and_then(|poll| queue.offer(poll)))
    }

    fn lease(&mut self, worker: &v1::Worker, max_jobs: u32) -> Vec<v1::Lease> {
        self.offer(worker, max_jobs).unwrap().leases
    }

    fn idle_reason(&mut self, worker: &v1::Worker) -> IdleReason {
        self.offer(worker, 1).unwrap().idle_reason()
    }

    /// Returns the cancelled leases.
    fn heartbeat(&mut self, worker: &v1::Worker, held: &[(&v1::Lease, Option<u64>)]) -> Vec<u64> {
        let held =
            held.iter().map(|&(lease, steps)| v1::Progress { lease: Some(lease.clone()), steps }).collect();
        let request = v1::HeartbeatRequest { worker: Some(worker.clone()), held };
        self.event(|queue| queue.heartbeat(&request)).unwrap().cancelled
    }

    /// Reports the same count for each lease, as if it had taken 10 s. Returns the reasons of any refusals.
    fn report(&mut self, worker: &v1::Worker, leases: &[v1::Lease], count: impl ToString) -> Vec<String> {
        let result = |lease: &v1::Lease| v1::JobResult {
            lease: Some(lease.clone()),
            count: count.to_string(),
            micros: 10_000_000,
        };
        let request =
            v1::ReportRequest { worker: Some(worker.clone()), results: leases.iter().map(result).collect() };
        self.event(|queue| queue.report(&request)).unwrap().refused.into_iter().map(|it| it.reason).collect()
    }

    /// Leases jobs and reports this count for each. Returns the jobs.
    fn work(&mut self, worker: &v1::Worker, max_jobs: u32, count: u128) -> Vec<u64> {
        let leases = self.lease(worker, max_jobs);
        assert_eq!(self.report(worker, &leases, count), [""; 0]);
        jobs(&leases)
    }

    fn leave(&mut self, worker: &v1::Worker) {
        self.event(|queue| queue.leave(&v1::LeaveRequest { worker: Some(worker.clone()) })).unwrap();
    }

    fn finish_recounts(&mut self) {
        while self.event(Queue::step_background) {}
    }

    fn run(&self) -> Run {
        self.queue.run_status("").unwrap()
    }

    fn problems(&self) -> Vec<String> {
        self.queue.status().problems.into_iter().map(|problem| problem.what).collect()
    }

    fn total(&self) -> Option<u128> {
        self.run().total.map(|total| total.0)
    }

    fn ledger(&self) -> Vec<Entry> {
        self.queue.entries("").unwrap().unwrap().1.map(Result::unwrap).collect()
    }
}

fn submission(n: usize, jobs: u64) -> Submission {
    Submission {
        method: Some(Method::Dfs),
        jobs: Some(jobs),
        audit: Some(0.0),
        ..Submission::new(Board::full(n).unwrap())
    }
}
