//! Programs of different protocols refuse each other at once, whatever the token.

use std::convert::Infallible;

use nqueens_proto::client::{Location, Remote};
use nqueens_proto::rpc::HelloRequest;
use nqueens_proto::rpc::worker_service_client::WorkerServiceClient;
use tonic::body::Body;
use tonic::codegen::http::Request;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Code, Status};
use tower::ServiceExt;

use crate::support::{Coordinator, Process, nqueens, run};

#[tokio::test]
async fn a_caller_of_an_earlier_release_is_told_to_upgrade_before_its_token_is_asked_for() {
    let state = tempfile::tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["8", "--private"]);
    let remote = Remote::new(
        Location::Address(coordinator.address.parse().unwrap()),
        None,
        None,
    )
    .unwrap();
    let as_of_0_2_0 = remote.channel().map_request(|mut request: Request<Body>| {
        *request.uri_mut() = "/nqueens.v1.WorkerService/Hello".parse().unwrap();
        request
    });
    let refusal = WorkerServiceClient::new(as_of_0_2_0)
        .hello(HelloRequest::default())
        .await
        .unwrap_err();
    assert_eq!(
        refusal.code(),
        Code::FailedPrecondition,
        "the code on which those workers exit"
    );
    assert!(refusal.message().contains("upgrade"), "{refusal}");
}

/// Releases 0.1.0 and 0.2.0 answer an unknown service with `Unimplemented`, or with `PermissionDenied` if
/// they have tokens.
#[tokio::test(flavor = "multi_thread")]
async fn workers_and_commands_exit_when_they_meet_a_coordinator_of_an_earlier_release() {
    for code in [Code::Unimplemented, Code::PermissionDenied] {
        let port = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let address = port.local_addr().unwrap().to_string();
        let old_coordinator = tower::service_fn(move |_: Request<Body>| async move {
            Ok::<_, Infallible>(Status::new(code, "").into_http::<Body>())
        });
        tokio::spawn(Server::builder().serve_with_incoming(old_coordinator, port));

        for command in [
            &["worker"][..],
            &["wait"],
            &["status", "--watch"],
            &["cancel", "8"],
        ] {
            let finished = run(&[command, &["--coordinator", &address]].concat());
            assert_eq!(finished.code, Some(1), "{finished:#?}");
            assert!(finished.stderr.contains("upgrade"), "{finished:#?}");
        }

        let mut worker = nqueens(&["worker", "--coordinator", &address]);
        let finished =
            Process::spawn(worker.env("NQUEENS_TOKEN", "a token of the right length")).finish();
        assert_eq!(finished.code, Some(1), "{finished:#?}");
        assert!(finished.stderr.contains("upgrade"), "{finished:#?}");
    }
}
