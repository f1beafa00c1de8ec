//! Workers that give wrong counts.

use nqueens_coordinator::Config;
use nqueens_ledger::RunState;
use nqueens_proto::rpc::admin_service_client::AdminServiceClient;

use super::*;

/// Lets the liar have a head start, and then both work to the end. Returns the ledger.
async fn run_with_liar(audit: f64, lie: fn(u64) -> u128) -> Vec<Record> {
    let dir = tempfile::tempdir().unwrap();
    let coordinator = Coordinator::open(dir.path(), Config::default()).unwrap();
    coordinator.submit(submission(audit)).await.unwrap();
    let transport = serve(&coordinator).await;
    let mut honest = ScriptedWorker::honest(&transport).await;
    let mut liar = ScriptedWorker::join(&transport, "liar", lie).await;
    liar.work(20, IdleReason::Unspecified).await;
    tokio::join!(
        honest.work_until(IdleReason::Done),
        liar.work_until(IdleReason::Done)
    );

    let run = coordinator.wait("").await.unwrap();
    assert_eq!(
        (run.state, run.solutions.0, run.conflicts.open),
        (RunState::Done, Q10, 0)
    );
    assert!(run.conflicts.settled > 0);
    assert_eq!(coordinator.status().await.unwrap().shut_out, ["liar-host"]);
    records(&coordinator).await
}

#[tokio::test]
async fn a_worker_that_always_lies_is_caught_at_the_default_share() {
    // A multiple of 8, so that the mod-8 identity would not notice.
    let ledger = run_with_liar(Config::default().audit, |_| 8).await;
    assert!(
        ledger
            .iter()
            .all(|record| record.verdict().unwrap().shown.source.worker != "liar")
    );
}

#[tokio::test]
async fn a_worker_that_lies_now_and_then_is_caught_by_a_full_audit() {
    let ledger = run_with_liar(1.0, |job| if job % 7 == 5 { 8 } else { 0 }).await;
    assert!(ledger.iter().all(|record| record.counts().len() >= 2));
}

#[tokio::test]
async fn a_liar_stays_shut_out_across_a_restart_until_it_is_readmitted() {
    let dir = tempfile::tempdir().unwrap();
    let coordinator = Coordinator::open(dir.path(), Config::default()).unwrap();
    coordinator.submit(submission(0.01)).await.unwrap();
    let transport = in_process(&coordinator);
    let mut honest = ScriptedWorker::honest(&transport).await;
    let mut liar = ScriptedWorker::join(&transport, "liar", |job| u128::from(job == 0)).await;
    liar.work(1, IdleReason::Unspecified).await;
    honest.work(1, IdleReason::Unspecified).await;
    liar.work_until(IdleReason::ShutOut).await;
    coordinator.close().await.unwrap();

    let coordinator = Coordinator::open(
        dir.path(),
        Config {
            keep_leases: false,
            ..Config::default()
        },
    )
    .unwrap();
    let transport = serve(&coordinator).await;
    let mut mended = ScriptedWorker::join(&transport, "liar", |_| 0).await;
    assert_eq!(
        mended.work(1, IdleReason::Unspecified).await,
        IdleReason::ShutOut
    );
    AdminServiceClient::new(transport)
        .readmit(rpc::ReadmitRequest {
            name: "liar".into(),
        })
        .await
        .unwrap();
    mended.work_until(IdleReason::Done).await;
    assert_eq!(total(&coordinator).await, Q10);
}

#[tokio::test]
async fn without_audits_a_lie_fails_the_checks_and_a_recount_mends_it() {
    let dir = tempfile::tempdir().unwrap();
    let coordinator = Coordinator::open(dir.path(), Config::default()).unwrap();
    coordinator.submit(submission(0.0)).await.unwrap();
    let transport = serve(&coordinator).await;
    let mut honest = ScriptedWorker::honest(&transport).await;
    ScriptedWorker::join(&transport, "liar", |_| 1)
        .await
        .work(3, IdleReason::Unspecified)
        .await;
    honest.work_until(IdleReason::Done).await;
    assert_eq!(coordinator.wait("").await.unwrap().state, RunState::Failed);

    let request = rpc::RecountRequest {
        run: "10".into(),
        host: Some("liar-host".into()),
        ..Default::default()
    };
    let reply = AdminServiceClient::new(transport)
        .recount(request)
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        (reply.jobs, coordinator.run("").await.unwrap().total),
        (3, None)
    );
    honest.work_until(IdleReason::Done).await;
    assert_eq!(coordinator.wait("").await.unwrap().state, RunState::Done);
}
