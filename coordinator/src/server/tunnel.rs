//! A stream that the coordinator's own process has opened to one worker, such as that of an `ssh`.

use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use super::access::serve_stream;
use super::grpc;
use crate::handle::Handle;

/// Serves the worker at the far end of `stream`, until the stream breaks or `stop` is cancelled. The worker
/// needs no token, and can call only the worker service. A worker exits with its tunnel, so its jobs are
/// then freed at once.
pub async fn serve_tunnel(
    coordinator: &Handle,
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    stop: &CancellationToken,
) {
    let routes = grpc::tunnel_routes(coordinator).into_axum_router();
    stop.run_until_cancelled(serve_stream(routes, stream)).await;
}

#[cfg(test)]
mod tests {
    use nqueens_proto::client::channel_over;
    use nqueens_proto::rpc::admin_service_client::AdminServiceClient;
    use nqueens_proto::rpc::status_service_client::StatusServiceClient;
    use nqueens_proto::rpc::worker_service_client::WorkerServiceClient;
    use nqueens_proto::rpc::{
        CancelRequest, GetStatusRequest, HelloRequest, LeaseJobsRequest, Worker,
    };
    use nqueens_search::{Board, Method, PLAN_VERSIONS};
    use tonic::Code;

    use super::*;
    use crate::config::{Config, Submission};
    use crate::coordinator::Coordinator;

    #[tokio::test]
    async fn a_tunnel_carries_only_work_and_its_end_frees_the_jobs() {
        let coordinator = Coordinator::in_memory(Config::default());
        let count = Submission {
            method: Some(Method::Dfs),
            ..Submission::new(Board::full(8).unwrap())
        };
        coordinator.submit(count).await.unwrap();
        let (near, far) = tokio::io::duplex(1 << 16);
        let stop = CancellationToken::new();

        let host = async {
            let channel = channel_over(far);
            let cancel = AdminServiceClient::new(channel.clone())
                .cancel(CancelRequest::default())
                .await;
            let status = StatusServiceClient::new(channel.clone())
                .get_status(GetStatusRequest {})
                .await;
            assert_eq!(
                [cancel.unwrap_err().code(), status.unwrap_err().code()],
                [Code::Unimplemented; 2]
            );

            let worker = Some(Worker {
                id: 1,
                name: "lab1".into(),
                host: "lab1".into(),
                kernel: "portable".into(),
                program_version: crate::VERSION.into(),
                threads: 1,
                processor: "any".into(),
                commit: "any".into(),
                oldest_plan_version: *PLAN_VERSIONS.start(),
                newest_plan_version: *PLAN_VERSIONS.end(),
            });
            let mut client = WorkerServiceClient::new(channel);
            client
                .hello(HelloRequest {
                    worker: worker.clone(),
                })
                .await
                .unwrap();
            client
                .lease_jobs(LeaseJobsRequest {
                    worker,
                    max_jobs: 1,
                    ..Default::default()
                })
                .await
                .unwrap();
            assert_eq!(coordinator.run("").await.unwrap().jobs.leased, 1);
        };

        tokio::join!(serve_tunnel(&coordinator, near, &stop), host);
        let status = coordinator.status().await.unwrap();
        assert_eq!((status.runs[0].jobs.leased, status.workers.len()), (0, 0));
    }
}
