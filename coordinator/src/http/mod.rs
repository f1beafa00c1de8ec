//! Everything that the one port serves: the gRPC services with health and reflection, and the
//! read-only HTTP routes.

mod metrics;
mod page;
pub(crate) mod watchers;

use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use nqueens_proto::v1::{
    admin_service_server, shard_service_server, status_service_server, tally_service_server,
    worker_service_server,
};
use serde::Deserialize;
use tonic::Code;
use tonic::service::Routes;
use tonic_health::ServingStatus;

use crate::{Coordinator, Error};

/// Within the 5 s that a probe commonly waits.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(4);

/// The routes of this coordinator. Whoever serves them decides who may call which, and says here
/// whether workers need a token, so that the page can show how to add one.
pub async fn router(coordinator: &Coordinator, needs_token: bool) -> Router {
    coordinator.needs_token.store(needs_token, Ordering::Relaxed);
    let http = Router::new()
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .route("/runs/{run}/ledger.csv", get(ledger))
        .route("/healthz", get(health))
        .with_state(coordinator.clone());
    let grpc = with_reflection(with_health(coordinator.routes()).await);
    grpc.into_axum_router().merge(http).merge(page::routes()).fallback(not_found)
}

async fn with_health(routes: Routes) -> Routes {
    let (reporter, health) = tonic_health::server::health_reporter();
    for service in [
        admin_service_server::SERVICE_NAME,
        shard_service_server::SERVICE_NAME,
        status_service_server::SERVICE_NAME,
        tally_service_server::SERVICE_NAME,
        worker_service_server::SERVICE_NAME,
    ] {
        reporter.set_service_status(service, ServingStatus::Serving).await;
    }
    routes.add_service(health)
}

/// Both versions of reflection, since many clients know only the older.
fn with_reflection(routes: Routes) -> Routes {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(nqueens_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    routes
        .add_service(reflection().build_v1().expect("the build made the descriptors"))
        .add_service(reflection().build_v1alpha().expect("the build made the descriptors"))
}

/// Goes through the engine, which a hung disk stops while the port is still served.
async fn health(State(coordinator): State<Coordinator>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(HEALTH_TIMEOUT, coordinator.call(|_| Ok(()))).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the queue does not answer\n"),
    }
}

#[derive(Deserialize)]
struct StatusQuery {
    /// In seconds.
    wait: Option<f64>,
}

async fn status(
    State(coordinator): State<Coordinator>,
    Query(query): Query<StatusQuery>,
) -> Result<Response, Failure> {
    let status = match query.wait {
        None => coordinator.detailed_status().await?,
        Some(seconds @ 0.0..=60.0) => coordinator.status_after(Duration::from_secs_f64(seconds)).await?,
        Some(_) => return Err(Error::Invalid("wait must be from 0 to 60 seconds".into()).into()),
    };
    Ok(([(CACHE_CONTROL, "no-store")], Json(status)).into_response())
}

async fn metrics(State(coordinator): State<Coordinator>) -> Result<Response, Failure> {
    let expiry = coordinator.certificate.get().and_then(|certificate| certificate.expires_at());
    let text = metrics::render(&coordinator.status().await?, coordinator.backups.problems().len(), expiry);
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

/// The same bytes as `nqueens export`. An error midway breaks the connection, so a browser never
/// keeps part of a ledger as the whole.
async fn ledger(
    State(coordinator): State<Coordinator>,
    Path(run): Path<String>,
) -> Result<Response, Failure> {
    let run = coordinator.header(&run).await?.id;
    let file_name = run.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"ledger-{file_name}.csv\"")),
    ];
    Ok((headers, Body::from_stream(coordinator.export(&run).await?)).into_response())
}

async fn not_found(headers: HeaderMap) -> Response {
    if headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/grpc")) {
        return tonic::Status::unimplemented("this coordinator has no such service").into_http();
    }
    (StatusCode::NOT_FOUND, "not found; there are /, /status, /metrics and /healthz\n").into_response()
}

/// What a gRPC call would have failed with, as plain text.
struct Failure(tonic::Status);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let code = match self.0.code() {
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (code, format!("{}\n", self.0.message())).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    #[tokio::test]
    async fn health_fails_while_the_engine_hangs() {
        let coordinator = Coordinator::in_memory(Config::default());
        let (release, hang) = std::sync::mpsc::channel::<()>();
        let hung = coordinator.call(move |_| Ok(hang.recv().ok()));
        tokio::select! {
            biased;
            _ = hung => panic!("it did not hang"),
            (code, _) = health(State(coordinator.clone())) => assert_eq!(code, StatusCode::SERVICE_UNAVAILABLE),
        }
        drop(release);
        assert_eq!(health(State(coordinator)).await, (StatusCode::OK, "ok\n"));
    }
}
