//! A stream that the coordinator's own process has opened to one worker, such as that of an `ssh`.

use std::sync::{Arc, OnceLock};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use nqueens_proto::v1::{HelloRequest, LeaveRequest, Worker};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::connection::Server;
use super::guard::{Guard, is_work};
use crate::Coordinator;

const HELLO: &str = "/nqueens.v1.WorkerService/Hello";
const MAX_HELLO_BYTES: usize = 64 << 10;
/// A gRPC message follows a flag and its length.
const FRAME_HEAD_BYTES: usize = 5;

/// Serves the worker at the far end of `stream` until that breaks or `stop`. It needs no token, and can
/// neither read nor steer. No worker outlives its tunnel, so its jobs are then free at once.
pub async fn serve_tunnel(
    coordinator: &Coordinator,
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    stop: &CancellationToken,
) {
    let worker = Arc::new(OnceLock::new());
    let routes = coordinator.routes().into_axum_router();
    let routes = routes.layer(middleware::from_fn_with_state(Arc::clone(&worker), admit));
    // With `stop` the server would wait for a held request for jobs.
    let server = Server::new(routes, Guard::new(None, false), None, CancellationToken::new());
    stop.run_until_cancelled(server.serve_own(stream)).await;
    if let Some(worker) = worker.get() {
        let farewell = LeaveRequest { worker: Some(worker.clone()) };
        // A coordinator that has failed says so elsewhere.
        let _ = coordinator.call(move |queue| queue.leave(&farewell)).await;
    }
}

/// Lets only a worker's calls pass, and notes who says hello.
async fn admit(State(worker): State<Arc<OnceLock<Worker>>>, request: Request, next: Next) -> Response {
    let (head, mut body) = request.into_parts();
    if !is_work(&head) {
        return Status::permission_denied("a tunnel carries only a worker's calls").into_http();
    }
    if head.uri.path() == HELLO {
        let frame = to_bytes(body, MAX_HELLO_BYTES).await.unwrap_or_default();
        let hello = HelloRequest::decode(frame.get(FRAME_HEAD_BYTES..).unwrap_or_default());
        if let Ok(HelloRequest { worker: Some(greeter) }) = hello {
            worker.get_or_init(|| greeter);
        }
        body = Body::from(frame);
    }
    next.run(Request::from_parts(head, body)).await
}

#[cfg(test)]
mod tests {
    use nqueens_proto::client::channel_over;
    use nqueens_proto::v1::admin_service_client::AdminServiceClient;
    use nqueens_proto::v1::status_service_client::StatusServiceClient;
    use nqueens_proto::v1::worker_service_client::WorkerServiceClient;
    use nqueens_proto::v1::{CancelRequest, GetStatusRequest, LeaseJobsRequest};
    use nqueens_search::{Board, Method, PLAN_VERSIONS};
    use tonic::Code;

    use super::*;
    use crate::{Config, Submission};

    #[tokio::test]
    async fn a_tunnel_carries_only_work_and_its_end_frees_the_jobs() {
        let coordinator = Coordinator::in_memory(Config::default());
        let count = Submission { method: Some(Method::Dfs), ..Submission::new(Board::full(8).unwrap()) };
        coordinator.submit(count).await.unwrap();
        let ((near, far), stop) = (tokio::io::duplex(1 << 16), CancellationToken::new());
        let host = async {
            let channel = channel_over(far);
            let cancel = AdminServiceClient::new(channel.clone()).cancel(CancelRequest::default()).await;
            let status = StatusServiceClient::new(channel.clone()).get_status(GetStatusRequest {}).await;
            assert_eq!([cancel.unwrap_err().code(), status.unwrap_err().code()], [Code::PermissionDenied; 2]);

            let worker = Some(Worker {
                id: 1,
                name: "lab1".into(),
                host: "lab1".into(),
                kernel: "portable".into(),
                program_version: crate::VERSION.into(),
                threads: 1,
                oldest_plan_version: *PLAN_VERSIONS.start(),
                newest_plan_version: *PLAN_VERSIONS.end(),
            });
            let mut client = WorkerServiceClient::new(channel);
            client.hello(HelloRequest { worker: worker.clone() }).await.unwrap();
            client.lease_jobs(LeaseJobsRequest { worker, max_jobs: 1, ..Default::default() }).await.unwrap();
            assert_eq!(coordinator.run("").await.unwrap().jobs.leased, 1);
        };
        tokio::join!(serve_tunnel(&coordinator, near, &stop), host);
        let status = coordinator.status().await.unwrap();
        assert_eq!((status.runs[0].jobs.leased, status.workers.len()), (0, 0));
    }
}
