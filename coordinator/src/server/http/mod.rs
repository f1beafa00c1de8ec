//! Everything that the one port serves: the gRPC services with health and reflection, and the
//! read-only HTTP routes. `page` has the status page's files.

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

use super::context::Context;
use super::grpc;
use crate::error::Error;
use crate::report::metrics;

/// How long `/healthz` waits for the engine. It is below the 5 s timeout that probes commonly have.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(4);

/// All gRPC and HTTP routes. They do no access control: `access` checks each request first.
pub async fn router(context: &Context) -> Router {
    let http = Router::new()
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .route("/runs/{run}/ledger.csv", get(ledger))
        .route("/healthz", get(health))
        .with_state(context.clone());
    let grpc = with_reflection(with_health(grpc::routes(context)).await);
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

/// Adds both versions of gRPC reflection, since many clients know only the older.
fn with_reflection(routes: Routes) -> Routes {
    let v1 = reflection_builder()
        .build_v1()
        .expect("the build made the descriptors");
    let v1alpha = reflection_builder()
        .build_v1alpha()
        .expect("the build made the descriptors");
    routes.add_service(v1).add_service(v1alpha)
}

fn reflection_builder() -> tonic_reflection::server::Builder<'static> {
    tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(nqueens_proto::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}

/// Answers `/healthz`. It calls the engine, because a hung disk blocks the engine while the port still works.
async fn health(State(context): State<Context>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(HEALTH_TIMEOUT, context.coordinator.call(|_| Ok(()))).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the queue does not answer\n",
        ),
    }
}

#[derive(Deserialize)]
struct StatusQuery {
    /// How many seconds to wait before replying. A shutdown ends the wait early.
    wait: Option<f64>,
}

async fn status(
    State(context): State<Context>,
    Query(query): Query<StatusQuery>,
) -> Result<Response, HttpError> {
    let status = match query.wait {
        None => context.status().await?,
        Some(seconds @ 0.0..=60.0) => {
            context
                .status_after(Duration::from_secs_f64(seconds))
                .await?
        }
        Some(_) => return Err(Error::Invalid("wait must be from 0 to 60 seconds".into()).into()),
    };
    Ok(([(CACHE_CONTROL, "no-store")], Json(status)).into_response())
}

async fn metrics(State(context): State<Context>) -> Result<Response, HttpError> {
    let expiry = context
        .certificate
        .as_ref()
        .and_then(|certificate| certificate.expires_at());
    let text = metrics::render(
        &context.status().await?,
        context.coordinator.failed_backups(),
        expiry,
    );
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

/// Serves the same bytes as `nqueens export`. An error midway breaks the connection, so a browser never
/// saves a truncated ledger as complete.
async fn ledger(
    State(context): State<Context>,
    Path(run): Path<String>,
) -> Result<Response, HttpError> {
    let run = context.coordinator.header(&run).await?.id;
    let file_name = run.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"ledger-{file_name}.csv\""),
        ),
    ];
    let body = Body::from_stream(context.coordinator.export(&run).await?);
    Ok((headers, body).into_response())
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

/// An error as an HTTP response in plain text, with the message that a gRPC call would get.
struct HttpError(tonic::Status);

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for HttpError {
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
        let context = Context::new(coordinator.clone(), Role::Coordinator);
        let (release, hang) = std::sync::mpsc::channel::<()>();
        let hung = coordinator.call(move |_| Ok(hang.recv().ok()));
        tokio::select! {
            biased;
            _ = hung => panic!("it did not hang"),
            (code, _) = health(State(context.clone())) => assert_eq!(code, StatusCode::SERVICE_UNAVAILABLE),
        }
        drop(release);
        assert_eq!(health(State(context)).await, (StatusCode::OK, "ok\n"));
    }
}
