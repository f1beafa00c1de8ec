//! Turns a worker's messages into the queue's events, and their answers into messages.

use std::time::Duration;

use nqueens_ledger::Source;
use nqueens_proto::rpc::{self, IdleReason};
use tokio::sync::oneshot;

use crate::engine::{Command, Offered};
use crate::error::Error;
use crate::queue::Queue;
use crate::queue::calls::{Caller, Idle, JobRequest, JobResult, LeaseRef, Offer, Progress};

/// Each of the queue's reasons for having no job, with its value in the protocol.
const IDLE_REASONS: [(Idle, IdleReason); 7] = [
    (Idle::NoRuns, IdleReason::NoRuns),
    (Idle::NoFreeJob, IdleReason::NoFreeJob),
    (Idle::Paused, IdleReason::Paused),
    (Idle::BudgetSpent, IdleReason::BudgetSpent),
    (Idle::Done, IdleReason::Done),
    (Idle::ShutOut, IdleReason::ShutOut),
    (Idle::NotStars, IdleReason::NotStars),
];

pub fn hello(queue: &mut Queue, request: rpc::HelloRequest) -> Result<rpc::HelloResponse, Error> {
    queue.hello(caller(request.worker))?;
    Ok(rpc::HelloResponse {
        program_version: crate::VERSION.into(),
        lease_millis: millis(queue.term()),
    })
}

pub fn heartbeat(
    queue: &mut Queue,
    request: rpc::HeartbeatRequest,
) -> Result<rpc::HeartbeatResponse, Error> {
    let held = request.held.into_iter().map(|held| Progress {
        lease: lease_name(held.lease),
        steps: held.steps,
    });
    let cancelled = queue.heartbeat(caller(request.worker), &Vec::from_iter(held))?;
    Ok(rpc::HeartbeatResponse {
        cancelled,
        lease_millis: millis(queue.term()),
    })
}

pub fn report(
    queue: &mut Queue,
    request: rpc::ReportRequest,
) -> Result<rpc::ReportResponse, Error> {
    let results = request.results.into_iter().map(|result| JobResult {
        lease: lease_name(result.lease),
        count: result.count.parse().ok(),
        balance: result.balance,
        cpu_micros: result.cpu_micros,
        wall_micros: result.wall_micros,
    });
    let refusals = queue.report(caller(request.worker), &Vec::from_iter(results))?;
    let refused = refusals.into_iter().map(|refusal| rpc::Refusal {
        lease: refusal.lease,
        reason: refusal.reason,
    });
    Ok(rpc::ReportResponse {
        refused: refused.collect(),
    })
}

pub fn leave(queue: &mut Queue, request: rpc::LeaveRequest) -> Result<rpc::LeaveResponse, Error> {
    queue.leave(caller(request.worker).id);
    Ok(rpc::LeaveResponse {})
}

/// Builds the engine's command for a request for jobs. It is no plain call, since its reply may be delayed.
pub fn lease_command(
    request: rpc::LeaseJobsRequest,
    answer: oneshot::Sender<Result<Offered, Error>>,
) -> Command {
    let known = IDLE_REASONS
        .iter()
        .find(|(_, message)| *message == request.known_idle_reason());
    Command::Lease(
        Box::new(job_request(request)),
        known.map(|&(reason, _)| reason),
        answer,
    )
}

pub fn job_request(request: rpc::LeaseJobsRequest) -> JobRequest {
    let sized_for_run = Some(request.sized_for_run).filter(|run| !run.is_empty());
    JobRequest {
        caller: caller(request.worker),
        max_jobs: request.max_jobs as usize,
        sized_for_run,
    }
}

pub fn lease_response((offer, term): Offered) -> rpc::LeaseJobsResponse {
    let mut response = rpc::LeaseJobsResponse {
        lease_millis: millis(term),
        ..Default::default()
    };
    match offer {
        Offer::Jobs {
            leases,
            board,
            method,
            jobs,
            plan_version,
        } => {
            let board = Some((&*board).into());
            response.plan = Some(rpc::Plan {
                board,
                method: method.to_string(),
                jobs,
                version: plan_version,
            });
            response.leases = leases
                .into_iter()
                .map(|LeaseRef { id, run, job }| rpc::Lease { id, run, job })
                .collect();
        }
        Offer::Idle(idle) => {
            let pair = IDLE_REASONS.iter().find(|(reason, _)| *reason == idle);
            let reason = pair.map_or(IdleReason::Unspecified, |&(_, message)| message);
            response.set_idle_reason(reason);
        }
    }
    response
}

/// Converts a request's `worker` field. A missing field gives the id 0, which the queue rejects.
fn caller(worker: Option<rpc::Worker>) -> Caller {
    let rpc::Worker {
        id,
        name,
        host,
        kernel,
        threads,
        program_version,
        processor,
        commit,
        oldest_plan_version,
        newest_plan_version,
    } = worker.unwrap_or_default();
    let source = Source {
        worker: name,
        host,
        kernel,
        program_version,
        processor,
        commit,
    };
    Caller {
        id,
        source,
        threads,
        plan_versions: (oldest_plan_version, newest_plan_version),
    }
}

fn lease_name(lease: Option<rpc::Lease>) -> LeaseRef {
    lease
        .map(|rpc::Lease { id, run, job }| LeaseRef { id, run, job })
        .unwrap_or_default()
}

fn millis(term: Duration) -> u64 {
    term.as_millis() as u64
}
