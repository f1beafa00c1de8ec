//! Long polls for jobs, and the status codes of refused calls.

use std::time::Duration;

use nqueens_coordinator::{Config, Error};
use nqueens_proto::rpc::admin_service_client::AdminServiceClient;
use tonic::Code;

use super::*;

#[tokio::test]
async fn a_request_for_jobs_is_held_until_there_is_news() {
    let coordinator = Coordinator::in_memory(Config::default());
    let mut worker = ScriptedWorker::honest(&in_process(&coordinator)).await;
    // Each `join!` sends the request first, so a reply that was not held would repeat the old reason.
    let (offer, _) = tokio::join!(biased; worker.lease(1, IdleReason::NoRuns), coordinator.submit(submission(0.0)));
    assert_eq!(offer.unwrap().leases.len(), 1);

    coordinator.pause("10").await.unwrap();
    let (offer, _) =
        tokio::join!(biased; worker.lease(1, IdleReason::Paused), coordinator.cancel("10"));
    assert_eq!(offer.unwrap().idle_reason(), IdleReason::Done);
    let (offer, _) = tokio::join!(biased; worker.lease(1, IdleReason::Done), coordinator.close());
    assert_eq!(offer.unwrap_err().code(), Code::Unavailable);
    assert_eq!(coordinator.status().await, Err(Error::Closed));
}

#[tokio::test]
async fn a_held_request_is_answered_in_the_end() {
    let coordinator = Coordinator::in_memory(Config {
        lease: Duration::from_millis(300),
        ..Config::default()
    });
    let mut worker = ScriptedWorker::honest(&in_process(&coordinator)).await;
    assert_eq!(worker.work(1, IdleReason::NoRuns).await, IdleReason::NoRuns);
}

#[tokio::test]
async fn each_kind_of_refusal_has_its_code() {
    let coordinator = Coordinator::in_memory(Config::default());
    let mut admin = AdminServiceClient::new(in_process(&coordinator));
    let board = Board::full(10).unwrap();
    let good = rpc::SubmitRequest {
        board: Some((&board).into()),
        ..Default::default()
    };
    for bad in [
        rpc::SubmitRequest {
            board: None,
            ..good.clone()
        },
        rpc::SubmitRequest {
            board: Some(rpc::Board { rows: vec![1; 33] }),
            ..good.clone()
        },
        rpc::SubmitRequest {
            method: Some("guess".into()),
            ..good.clone()
        },
        rpc::SubmitRequest {
            jobs: Some(0),
            ..good.clone()
        },
        rpc::SubmitRequest {
            audit: Some(2.0),
            ..good.clone()
        },
    ] {
        assert_eq!(
            admin.submit(bad).await.unwrap_err().code(),
            Code::InvalidArgument
        );
    }
    assert_eq!(
        admin
            .pause(rpc::PauseRequest { run: "10".into() })
            .await
            .unwrap_err()
            .code(),
        Code::NotFound
    );
    assert!(admin.submit(good).await.unwrap().into_inner().created);

    let mut worker = ScriptedWorker::honest(&in_process(&coordinator)).await;
    worker.identity = rpc::Worker {
        id: 1,
        oldest_plan_version: 98,
        newest_plan_version: 99,
        ..worker.identity
    };
    assert_eq!(
        worker
            .lease(1, IdleReason::Unspecified)
            .await
            .unwrap_err()
            .code(),
        Code::FailedPrecondition
    );
    worker.identity.name = "x".repeat(2 << 20);
    assert_eq!(
        worker
            .lease(1, IdleReason::Unspecified)
            .await
            .unwrap_err()
            .code(),
        Code::OutOfRange
    );
}
