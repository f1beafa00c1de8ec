//! Everything that the one port serves: the gRPC services with health and reflection, and the
//! read-only HTTP routes.

mod page;

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use nqueens_proto::rpc::{admin_service_server, status_service_server, worker_service_server};
use serde::Deserialize;
use tonic::Code;
use tonic::service::Routes;
use tonic_health::ServingStatus;

use super::grpc;
use super::site::Site;
use crate::error::Error;
use crate::report::metrics;

/// Within the 5 s that a probe commonly waits.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(4);

/// Whoever serves these routes decides who may call which.
pub async fn router(site: &Site) -> Router {
    let http = Router::new()
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .route("/runs/{run}/ledger.csv", get(ledger))
        .route("/healthz", get(health))
        .with_state(site.clone());
    let grpc = with_reflection(with_health(grpc::routes(site)).await);
    grpc.into_axum_router()
        .merge(http)
        .merge(page::routes())
        .fallback(not_found)
}

async fn with_health(routes: Routes) -> Routes {
    let (reporter, health) = tonic_health::server::health_reporter();
    for service in [
        admin_service_server::SERVICE_NAME,
        status_service_server::SERVICE_NAME,
        worker_service_server::SERVICE_NAME,
    ] {
        reporter
            .set_service_status(service, ServingStatus::Serving)
            .await;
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
        .add_service(
            reflection()
                .build_v1()
                .expect("the build made the descriptors"),
        )
        .add_service(
            reflection()
                .build_v1alpha()
                .expect("the build made the descriptors"),
        )
}

/// Goes through the engine, which a hung disk stops while the port is still served.
async fn health(State(site): State<Site>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(HEALTH_TIMEOUT, site.coordinator.call(|_| Ok(()))).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the queue does not answer\n",
        ),
    }
}

#[derive(Deserialize)]
struct StatusQuery {
    /// In seconds.
    wait: Option<f64>,
}

async fn status(
    State(site): State<Site>,
    Query(query): Query<StatusQuery>,
) -> Result<Response, Failure> {
    let status = match query.wait {
        None => site.status().await?,
        Some(seconds @ 0.0..=60.0) => site.status_after(Duration::from_secs_f64(seconds)).await?,
        Some(_) => return Err(Error::Invalid("wait must be from 0 to 60 seconds".into()).into()),
    };
    Ok(([(CACHE_CONTROL, "no-store")], Json(status)).into_response())
}

async fn metrics(State(site): State<Site>) -> Result<Response, Failure> {
    let expiry = site
        .certificate
        .as_ref()
        .and_then(|certificate| certificate.expires_at());
    let text = metrics::render(
        &site.status().await?,
        site.coordinator.failed_backups(),
        expiry,
    );
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

/// The same bytes as `nqueens export`. An error midway breaks the connection, so a browser never
/// keeps part of a ledger as the whole.
async fn ledger(State(site): State<Site>, Path(run): Path<String>) -> Result<Response, Failure> {
    let run = site.coordinator.header(&run).await?.id;
    let file_name = run.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"ledger-{file_name}.csv\""),
        ),
    ];
    Ok((
        headers,
        Body::from_stream(site.coordinator.export(&run).await?),
    )
        .into_response())
}

async fn not_found(headers: HeaderMap) -> Response {
    if headers
        .get(CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
    {
        return tonic::Status::unimplemented("this coordinator has no such service").into_http();
    }
    (
        StatusCode::NOT_FOUND,
        "not found; there are /, /status, /metrics and /healthz\n",
    )
        .into_response()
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
    use crate::config::Config;
    use crate::coordinator::Coordinator;
    use crate::server::Role;

    #[tokio::test]
    async fn health_fails_while_the_engine_hangs() {
        let coordinator = Coordinator::in_memory(Config::default());
        let site = Site::new(coordinator.clone(), Role::Coordinator);
        let (release, hang) = std::sync::mpsc::channel::<()>();
        let hung = coordinator.call(move |_| Ok(hang.recv().ok()));
        tokio::select! {
            biased;
            _ = hung => panic!("it did not hang"),
            (code, _) = health(State(site.clone())) => assert_eq!(code, StatusCode::SERVICE_UNAVAILABLE),
        }
        drop(release);
        assert_eq!(health(State(site)).await, (StatusCode::OK, "ok\n"));
    }
}
