//! Addresses, versions, and limits on the number of connections.

use std::fs;
use std::net::TcpListener;

use nqueens_proto::client::{Location, Remote, Token};
use nqueens_proto::rpc::worker_service_client::WorkerServiceClient;
use nqueens_proto::rpc::{HelloRequest, LeaseJobsRequest, Worker};
use nqueens_search::PLAN_VERSIONS;
use rustix::process::Signal;
use tempfile::tempdir;

use super::*;
use crate::support::run;

/// A coordinator with a token, started under a limit such as `-n 100`.
fn start_under_ulimit(ulimit: &str, state: &Path, args: &[&str]) -> Coordinator {
    let mut command = shell(&format!(
        "ulimit {ulimit} && exec nqueens coordinator --listen 0 \"$@\""
    ));
    command
        .args(["sh", "--state", arg(state)])
        .args(args)
        .env("NQUEENS_TOKEN", TOKEN);
    Coordinator::listening(Process::spawn(&mut command))
}

fn remote(coordinator: &Coordinator) -> Remote {
    let location = Location::Address(coordinator.address.parse().unwrap());
    Remote::new(
        location,
        Some(&Token::new(TOKEN, "the test's").unwrap()),
        None,
    )
    .unwrap()
}

fn worker(id: u64, program_version: &str, plan_version: u32) -> Option<Worker> {
    Some(Worker {
        id,
        program_version: program_version.into(),
        oldest_plan_version: plan_version,
        newest_plan_version: plan_version,
        ..crate::made_up::worker("test", "test")
    })
}

fn request_one_job(worker: Option<Worker>) -> LeaseJobsRequest {
    LeaseJobsRequest {
        worker,
        max_jobs: 1,
        ..Default::default()
    }
}

#[test]
fn host_names_and_ipv6_work() {
    let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
    for listen in ["localhost:0"]
        .into_iter()
        .chain(has_ipv6.then_some("[::1]:0"))
    {
        let state = tempdir().unwrap();
        let coordinator = Coordinator::start_at(listen, state.path(), &SMALL_COUNT);
        assert!(
            coordinator
                .address
                .starts_with(listen.trim_end_matches('0'))
        );
        Process::spawn(&mut join_as_printed(&coordinator.process))
            .finish()
            .ok();
        assert_counted(coordinator);
    }
}

#[test]
fn the_advertised_name_goes_into_the_address_file_with_the_bound_port() {
    let state = tempdir().unwrap();
    let coordinator = Coordinator::start(state.path(), &["--advertise", "localhost"]);
    let address = fs::read_to_string(state.path().join("address")).unwrap();
    assert_eq!(
        address,
        on_loopback(&coordinator).replace("127.0.0.1", "http://localhost") + "\n"
    );
    coordinator.run(&["status"]).ok();
    coordinator.process.end_with(Signal::TERM).ok();
    assert!(!state.path().join("address").exists());
}

#[test]
fn a_worker_retries_and_follows_the_address_file() {
    let parent = tempdir().unwrap();
    let state = parent.path().join("state");
    let file = state.join("address");
    let mut worker = nqueens(&["worker", "--coordinator-file", arg(&file)]);
    let worker = Process::spawn(worker.args(ONE_THREAD_UNTIL_DONE));
    assert!(worker.logs("cannot reach").contains(arg(&file)));

    let first = Coordinator::start(&state, &["--lease", "3s"]);
    first.status_when("the worker", |status| status["workers"][0].is_object());
    first.process.end_with(Signal::KILL);
    worker.logs(&format!(
        "cannot reach the coordinator at http://{}",
        first.address
    ));

    let second = Coordinator::start(&state, &SMALL_COUNT);
    worker.finish().ok();
    assert_counted(second);
}

#[test]
fn a_bad_address_is_wrong_usage() {
    run(&["worker", "--coordinator", "head:port"]).fails(2, "not a port");
    Process::spawn(nqueens(&["worker"]).env("NQUEENS_COORDINATOR", "a b"))
        .finish()
        .fails(2, "NQUEENS_COORDINATOR");
}

#[tokio::test]
async fn only_the_plan_version_has_to_match() {
    let state = tempdir().unwrap();
    let coordinator = start_under_ulimit("-n 100", state.path(), &SMALL_COUNT);
    let mut client = WorkerServiceClient::new(remote(&coordinator).channel());

    for (id, version) in [(1, "0.0.1"), (2, "99.0.0")] {
        let reply = client
            .lease_jobs(request_one_job(worker(id, version, *PLAN_VERSIONS.end())))
            .await
            .unwrap();
        assert_eq!(reply.into_inner().leases.len(), 1);
    }

    let refusal = client
        .lease_jobs(request_one_job(worker(
            3,
            "99.0.0",
            PLAN_VERSIONS.end() + 1,
        )))
        .await
        .unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::FailedPrecondition);
}

#[test]
fn idle_and_half_open_connections_give_way_to_workers() {
    let state = tempdir().unwrap();
    let coordinator = start_under_ulimit("-n 100", state.path(), &SMALL_COUNT);
    let mut member = TcpStream::connect(&coordinator.address).unwrap();
    write!(
        member,
        "HEAD /healthz HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
    )
    .unwrap();
    member.read_exact(&mut [0]).unwrap();

    // Open more connections than the coordinator has file descriptors.
    let beginnings = [
        "",
        "GET /sta",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET /healthz HTTP/1.1\r\n\r\n",
    ];
    let mut strangers = Vec::new();
    for beginning in beginnings.iter().cycle().take(120) {
        let mut stranger = TcpStream::connect(&coordinator.address).unwrap();
        let _ = stranger.write_all(beginning.as_bytes());
        strangers.push(stranger);
    }
    assert_eq!(http_status(&coordinator, "GET /healthz", &[]), 200);

    let mut replies = String::new();
    member
        .write_all(b"HEAD /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        .unwrap();
    member.read_to_string(&mut replies).unwrap();
    assert_eq!(
        replies.matches("200 OK").count(),
        2,
        "the oldest connection had a token, so it stays"
    );

    let worker =
        Process::spawn(join_as_printed(&coordinator.process).env("NQUEENS_TOKEN", TOKEN)).finish();
    assert_eq!(worker.code, Some(0), "{worker:#?}");
    assert!(!worker.stderr.contains("cannot reach"), "{worker:#?}");

    let coordinator = coordinator.process.finish();
    assert_eq!(coordinator.ok(), total(8), "{coordinator:#?}");
    assert!(!coordinator.stderr.contains("WARN"), "{coordinator:#?}");
}

#[tokio::test]
async fn more_workers_fit_than_the_soft_open_file_limit() {
    let state = tempdir().unwrap();
    let coordinator = start_under_ulimit("-Sn 40", state.path(), &[]);
    let mut clients: Vec<_> = (0..50)
        .map(|_| WorkerServiceClient::new(remote(&coordinator).channel()))
        .collect();
    for (id, client) in (1..).zip(&mut clients) {
        client
            .hello(HelloRequest {
                worker: worker(id, "0.1.0", *PLAN_VERSIONS.end()),
            })
            .await
            .unwrap();
    }
}
