//! The queue's rules, one at a time, in virtual time.

mod audits;
mod balance;
mod budgets;
mod doubts;
mod format;
mod gpus;
mod histories;
mod imports;
mod leases;
mod runs;
mod status;

use std::sync::Arc;
use std::time::Duration;

use nqueens_proto::rpc::{self, IdleReason};
use nqueens_proto::status::Run;
use nqueens_search::{Board, Method, PLAN_VERSIONS, Tally};

use super::Queue;
use crate::config::{Config, Submission};
use crate::error::Error;
use crate::server::grpc::worker_messages as messages;
use crate::store::Store;
use nqueens_ledger::{LedgerError, Merger, Record, Subject, chunks};

const TERM: Duration = Duration::from_secs(60);

pub fn worker(id: u64, name: &str, host: &str) -> rpc::Worker {
    rpc::Worker {
        id,
        name: name.into(),
        host: host.into(),
        kernel: "portable".into(),
        threads: 1,
        program_version: "1.0".into(),
        processor: "any".into(),
        commit: "any".into(),
        oldest_plan_version: *PLAN_VERSIONS.start(),
        newest_plan_version: *PLAN_VERSIONS.end(),
    }
}

/// Three workers, named after their hosts. The first two share one.
fn three_workers() -> [rpc::Worker; 3] {
    [
        worker(1, "a", "a"),
        worker(2, "a", "a"),
        worker(3, "b", "b"),
    ]
}

/// The subject of a doubt about one host.
fn on_host(host: &str) -> Subject {
    Subject::Source {
        host: Some(host.into()),
        kernel: None,
        program_version: None,
    }
}

/// A tally without a balance.
fn plain(count: u128) -> Tally {
    Tally {
        count,
        balance: None,
    }
}

fn jobs(leases: &[rpc::Lease]) -> Vec<u64> {
    leases.iter().map(|lease| lease.job).collect()
}

/// Drives a queue in virtual time, and commits its writes after every event.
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
        Self {
            queue: Queue::load(Arc::new(store), &Config::default(), wall, 0).unwrap(),
            wall,
        }
    }

    /// A rig with one run, of n = 12. One square is blocked, so that its made-up total is not
    /// checked against the published value.
    fn new(jobs: u64, audit: f64) -> Self {
        let mut rig = Self::empty();
        rig.submit(Submission {
            audit: Some(audit),
            ..submission(12, jobs)
        });
        rig
    }

    /// Calls the queue and commits its writes.
    fn event<T>(&mut self, event: impl FnOnce(&mut Queue) -> T) -> T {
        let reply = event(&mut self.queue);
        let writes = self.queue.take_writes().unwrap();
        self.queue.store().commit(writes).unwrap();
        reply
    }

    fn submit(&mut self, submission: Submission) -> (String, bool) {
        self.event(|queue| queue.submit(&submission, &submission.plan().unwrap()))
            .unwrap()
    }

    fn restart(&mut self) {
        self.restart_with(&Config::default());
    }

    fn restart_with(&mut self, config: &Config) {
        self.queue = Queue::load(
            Arc::clone(self.queue.store()),
            config,
            self.wall,
            self.wall.as_secs(),
        )
        .unwrap();
    }

    /// Advances the time, a second at a time.
    fn pass(&mut self, time: Duration) {
        for _ in 0..time.as_secs() {
            self.wall += Duration::from_secs(1);
            self.queue.advance(self.wall);
        }

        self.event(|_| ());
    }

    fn offer(
        &mut self,
        worker: &rpc::Worker,
        max_jobs: u32,
    ) -> Result<rpc::LeaseJobsResponse, Error> {
        let request = rpc::LeaseJobsRequest {
            worker: Some(worker.clone()),
            max_jobs,
            ..Default::default()
        };
        self.request(request)
    }

    fn request(&mut self, request: rpc::LeaseJobsRequest) -> Result<rpc::LeaseJobsResponse, Error> {
        let poll = self.queue.check_request(messages::job_request(request))?;
        self.event(|queue| queue.lease(poll))
            .map(|offer| messages::lease_response((offer, TERM)))
    }

    fn lease(&mut self, worker: &rpc::Worker, max_jobs: u32) -> Vec<rpc::Lease> {
        self.offer(worker, max_jobs).unwrap().leases
    }

    fn idle_reason(&mut self, worker: &rpc::Worker) -> IdleReason {
        self.offer(worker, 1).unwrap().idle_reason()
    }

    /// Returns the cancelled leases.
    fn heartbeat(&mut self, worker: &rpc::Worker, held: &[(&rpc::Lease, Option<u64>)]) -> Vec<u64> {
        let held = held
            .iter()
            .map(|&(lease, steps)| rpc::Progress {
                lease: Some(lease.clone()),
                steps,
            })
            .collect();
        let request = rpc::HeartbeatRequest {
            worker: Some(worker.clone()),
            held,
        };
        self.event(|queue| messages::heartbeat(queue, request))
            .unwrap()
            .cancelled
    }

    /// Reports the same count for each lease, as if it had taken 10 s. Returns the reasons of any
    /// refusals.
    fn report(
        &mut self,
        worker: &rpc::Worker,
        leases: &[rpc::Lease],
        count: impl ToString,
    ) -> Vec<String> {
        let mut results = Vec::new();
        for lease in leases {
            results.push(rpc::JobResult {
                lease: Some(lease.clone()),
                count: count.to_string(),
                cpu_micros: 10_000_000,
                wall_micros: 10_000_000,
                balance: None,
            });
        }

        let request = rpc::ReportRequest {
            worker: Some(worker.clone()),
            results,
        };
        let response = self.event(|queue| messages::report(queue, request));
        let refused = response.unwrap().refused;
        refused.into_iter().map(|refusal| refusal.reason).collect()
    }

    /// Leases jobs and reports this count for each. Returns the jobs.
    fn work(&mut self, worker: &rpc::Worker, max_jobs: u32, count: u128) -> Vec<u64> {
        let leases = self.lease(worker, max_jobs);
        assert_eq!(self.report(worker, &leases, count), [""; 0]);
        jobs(&leases)
    }

    fn leave(&mut self, worker: &rpc::Worker) {
        self.event(|queue| queue.leave(worker.id));
    }

    /// Runs the background work to its end.
    fn sweep(&mut self) {
        while self.event(Queue::step_background) {}
    }

    /// Has the coordinator count the next job in conflict.
    fn break_tie(&mut self, count: u128) {
        let task = self
            .queue
            .next_tie_break()
            .expect("a conflict for the coordinator");
        self.event(|queue| queue.end_tie_break(task, Ok((plain(count), 1))));
        self.sweep();
    }

    /// Raises a doubt and sweeps. Returns how many more jobs now have only doubted counts.
    fn recount(&mut self, about: Subject) -> u64 {
        let (_, before) = self.event(|queue| queue.recount("", about)).unwrap();
        self.sweep();
        self.queue.times_doubted("").unwrap() - before
    }

    fn readmit(&mut self, name: &str) {
        self.event(|queue| queue.readmit(name)).unwrap();
        self.sweep();
    }

    fn export(&self, run: &str) -> String {
        let (header, records) = self.queue.ledger(run).unwrap();
        chunks(&header, records).map(Result::unwrap).collect()
    }

    /// Imports a whole ledger. Returns the run's id, and whether the run is new.
    fn import(&mut self, ledger: &str) -> Result<(String, bool), Error> {
        let mut merger = Merger::default();
        merger.add(ledger.as_bytes())?;
        let (header, records) = merger.into_records()?;
        let plan = header.plan().unwrap();
        let (id, is_new) = self.event(|queue| queue.begin_import(header, &plan, true))?;
        let records = records.collect::<Result<_, _>>().map_err(LedgerError::Io)?;
        self.event(|queue| {
            queue
                .import_records(&id, records)
                .and_then(|()| queue.end_import(&id, true))
        })?;
        self.sweep();
        Ok((id, is_new))
    }

    fn shut_out(&self) -> Vec<String> {
        self.queue.status().shut_out
    }

    fn run(&self) -> Run {
        self.queue.run_status("").unwrap()
    }

    fn problems(&self) -> Vec<String> {
        self.queue
            .status()
            .problems
            .into_iter()
            .map(|problem| problem.what)
            .collect()
    }

    fn total(&self) -> Option<u128> {
        self.run().total.map(|total| total.0)
    }

    fn ledger(&self) -> Vec<Record> {
        self.queue
            .ledger("")
            .unwrap()
            .1
            .map(|record| record.unwrap().1)
            .collect()
    }
}

fn board(n: usize) -> Board {
    Board::full(n)
        .and_then(|board| board.with_blocked(n - 1, 0))
        .unwrap()
}

fn submission(n: usize, jobs: u64) -> Submission {
    Submission {
        method: Some(Method::Dfs),
        jobs: Some(jobs),
        audit: Some(0.0),
        ..Submission::new(board(n))
    }
}
