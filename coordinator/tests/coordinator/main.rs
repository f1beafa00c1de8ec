//! The coordinator through its public API, real gRPC and real sled.

mod calls;
mod lying;
mod state;

use std::time::{Duration, Instant};

use nqueens_coordinator::server::access::{Listener, Options};
use nqueens_coordinator::server::{Role, Server, in_process};
use nqueens_coordinator::{Coordinator, Snapshot, Submission};
use nqueens_ledger::{Ledger, Record};
use nqueens_proto::Transport;
use nqueens_proto::client::{Location, Remote, Token};
use nqueens_proto::rpc::worker_service_client::WorkerServiceClient;
use nqueens_proto::rpc::{self, IdleReason};
use nqueens_search::{Board, Control, Counter, Kernel, Method, PLAN_VERSIONS, Plan};
use tokio_stream::StreamExt;

/// Long enough for a badly loaded machine. Only a failing test waits this long.
const TIME_LIMIT: Duration = Duration::from_secs(180);
const JOBS: u64 = 60;
const Q10: u128 = 724;

fn submission(audit: f64) -> Submission {
    let board = Board::full(10).unwrap();
    Submission {
        method: Some(Method::Dfs),
        jobs: Some(JOBS),
        audit: Some(audit),
        ..Submission::new(board)
    }
}

/// Serves the coordinator on a free port until the test ends, and connects to it.
async fn serve(coordinator: &Coordinator) -> Transport {
    let options = Options {
        listen: "127.0.0.1:0".parse().unwrap(),
        ..Options::default()
    };
    let state = coordinator.state_dir().await.unwrap().unwrap();
    let listener = Listener::bind(options, &state, &state).await.unwrap();
    let token = Token::read(&state.join("admin-token")).unwrap();
    let remote = Remote::new(
        Location::Address(listener.address().clone()),
        Some(&token),
        None,
    )
    .unwrap();
    Server::start(coordinator, Role::Coordinator, &state, Some(listener)).await;
    remote.channel()
}

/// A worker that a test drives call by call.
#[derive(Clone)]
struct ScriptedWorker {
    client: WorkerServiceClient<Transport>,
    identity: rpc::Worker,
    /// Gives the amount that this worker adds to the true count of a job.
    lie: fn(u64) -> u128,
}

impl ScriptedWorker {
    async fn join(transport: &Transport, name: &str, lie: fn(u64) -> u128) -> Self {
        let identity = rpc::Worker {
            id: rand::random(),
            name: name.into(),
            host: format!("{name}-host"),
            kernel: "portable".into(),
            threads: 1,
            program_version: "1.0".into(),
            processor: "any".into(),
            commit: "any".into(),
            oldest_plan_version: *PLAN_VERSIONS.start(),
            newest_plan_version: *PLAN_VERSIONS.end(),
        };
        let mut client = WorkerServiceClient::new(transport.clone());
        client
            .hello(rpc::HelloRequest {
                worker: Some(identity.clone()),
            })
            .await
            .unwrap();
        Self {
            client,
            identity,
            lie,
        }
    }

    async fn honest(transport: &Transport) -> Self {
        Self::join(transport, "honest", |_| 0).await
    }

    async fn lease(
        &mut self,
        max_jobs: u32,
        known: IdleReason,
    ) -> tonic::Result<rpc::LeaseJobsResponse> {
        let request = rpc::LeaseJobsRequest {
            worker: Some(self.identity.clone()),
            max_jobs,
            known_idle_reason: known.into(),
            ..Default::default()
        };
        Ok(self.client.lease_jobs(request).await?.into_inner())
    }

    /// Leases jobs, counts them and reports. Returns the idle reason, which is `Unspecified` if there were jobs.
    async fn work(&mut self, max_jobs: u32, known: IdleReason) -> IdleReason {
        let offer = self.lease(max_jobs, known).await.unwrap();
        let Some(plan) = &offer.plan else {
            return offer.idle_reason();
        };
        let plan = Plan::try_from(plan).unwrap();

        let mut counter = Counter::new(Kernel::Portable).unwrap();
        let mut results = Vec::new();
        for lease in offer.leases {
            let job = plan.job(lease.job).unwrap();
            let count = counter.count(&job, &Control::default()).unwrap();
            results.push(rpc::JobResult {
                count: (count + (self.lie)(lease.job)).to_string(),
                lease: Some(lease),
                cpu_micros: 1,
                wall_micros: 1,
                balance: None,
            });
        }

        self.client
            .report(rpc::ReportRequest {
                worker: Some(self.identity.clone()),
                results,
            })
            .await
            .unwrap();
        IdleReason::Unspecified
    }

    async fn work_until(&mut self, end: IdleReason) {
        let mut reason = IdleReason::Unspecified;
        let deadline = Instant::now() + TIME_LIMIT;
        while reason != end {
            assert!(
                Instant::now() < deadline,
                "the worker is still {reason:?}, and not {end:?}"
            );
            reason = self.work(4, reason).await;
        }
    }
}

/// Waits for the only run to end, and returns its total.
async fn total(coordinator: &Coordinator) -> u128 {
    let waited = tokio::time::timeout(TIME_LIMIT, coordinator.wait("")).await;
    let run = waited.expect("the run ends in time").unwrap();
    run.total.unwrap().0
}

fn read_ledger(csv: String) -> Ledger<std::io::Cursor<String>> {
    Ledger::read(std::io::Cursor::new(csv)).unwrap()
}

/// Each job's record, from an export of the only run.
async fn records(coordinator: &Coordinator) -> Vec<Record> {
    let csv: Result<String, _> = coordinator.export("").await.unwrap().collect().await;
    read_ledger(csv.unwrap())
        .records()
        .unwrap()
        .map(|line| line.unwrap().1)
        .collect()
}
