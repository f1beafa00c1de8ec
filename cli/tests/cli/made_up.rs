//! Ledgers and results that a test makes up.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use nqueens_ledger::{JobCount, LedgerError, Record, RunHeader, Source, chunks};
use nqueens_proto::rpc::worker_service_client::WorkerServiceClient;
use nqueens_proto::rpc::{JobResult, LeaseJobsRequest, LeaveRequest, ReportRequest, Worker};
use nqueens_search::{Control, Counter, Kernel, Plan, Tally};

use crate::support::{Coordinator, arg, run};

/// A count whose worker and host are both named `host`.
pub fn count_by(host: &str, tally: Tally) -> JobCount {
    let source = Source {
        worker: host.into(),
        host: host.into(),
        ..Source::default()
    };
    JobCount::new(0, tally, 1000, Arc::new(source))
}

/// The text of a ledger file with these records.
pub fn ledger(header: &RunHeader, records: impl IntoIterator<Item = (u64, Record)>) -> String {
    chunks::<LedgerError, _>(header, records.into_iter().map(Ok))
        .map(Result::unwrap)
        .collect()
}

/// Imports a ledger's text into a state directory.
pub fn import(state: &Path, ledger: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, ledger).unwrap();
    run(&["import", arg(file.path()), "--state", arg(state)]).ok();
}

/// A worker's description, as a gRPC request carries it.
pub fn worker(name: &str, host: &str) -> Worker {
    Worker {
        id: 1,
        name: name.into(),
        host: host.into(),
        kernel: "portable".into(),
        threads: 1,
        program_version: "1".into(),
        processor: "any".into(),
        commit: "any".into(),
        oldest_plan_version: 1,
        newest_plan_version: 1,
    }
}

/// Acts as a faulty worker: leases up to `jobs` jobs, reports a wrong balance and a count that is 8 too
/// high for each, and leaves.
#[tokio::main(flavor = "current_thread")]
pub async fn miscount(coordinator: &Coordinator, worker: Worker, jobs: u32) {
    let mut client = WorkerServiceClient::new(coordinator.channel());
    let worker = Some(worker);
    let request = LeaseJobsRequest {
        worker: worker.clone(),
        max_jobs: jobs,
        ..Default::default()
    };
    let offer = loop {
        // A run that is reopened for this host takes a moment to find its jobs.
        let offer = client
            .lease_jobs(request.clone())
            .await
            .unwrap()
            .into_inner();
        if offer.idle_reason() != nqueens_proto::rpc::IdleReason::NoFreeJob {
            break offer;
        }
    };

    let plan = Plan::try_from(&offer.plan.expect("jobs")).unwrap();
    let mut counter = Counter::new(Kernel::best()).unwrap();
    let mut results = Vec::new();
    for lease in offer.leases {
        let job = plan.job(lease.job).unwrap();
        let Tally { count, balance } = counter.tally(&job, &Control::default()).unwrap();
        results.push(JobResult {
            lease: Some(lease),
            count: (count + 8).to_string(),
            balance: balance.map(|balance| balance ^ 1),
            ..Default::default()
        });
    }

    let request = ReportRequest {
        worker: worker.clone(),
        results,
    };
    let report = client.report(request).await;
    assert_eq!(report.unwrap().into_inner().refused, []);
    client.leave(LeaveRequest { worker }).await.unwrap();
}
