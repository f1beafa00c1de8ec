//! One connection to a coordinator, perhaps through a proxy.
//!
//! A proxy routes by the host that each call names, and tonic fixes that name for a channel's life.
//! So a failed call drops the channel, and the next call makes a new one for the current address.

use std::sync::Arc;

use tokio::sync::Mutex;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response, StatusCode, header};
use tower::ServiceExt;

use super::dial::{Dialer, uri};
use super::endpoint::endpoint;
use super::failure::DialError;
use crate::{Transport, transport};

struct Connection {
    dialer: Arc<Dialer>,
    channel: Mutex<Option<Transport>>,
}

/// A channel that connects on the first call, and again after every break.
pub(super) fn reconnecting_channel(dialer: Arc<Dialer>) -> Transport {
    let connection = Arc::new(Connection {
        dialer,
        channel: Mutex::default(),
    });
    transport(tower::service_fn(move |request| {
        Arc::clone(&connection).call(request)
    }))
}

impl Connection {
    async fn call(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, Status> {
        let channel = self.channel().await.map_err(to_status)?;
        let reply = channel.oneshot(request).await;
        let reply = reply.and_then(|reply| require_grpc(reply).map_err(to_status));
        if reply.is_err() {
            *self.channel.lock().await = None;
        }
        reply
    }

    async fn channel(&self) -> Result<Transport, DialError> {
        let mut channel = self.channel.lock().await;
        if let Some(channel) = &*channel {
            return Ok(channel.clone());
        }

        let dialer = Arc::clone(&self.dialer);
        let address = dialer.locate().await?;
        let endpoint = endpoint().origin(uri(&address.to_string()));
        let authorization = dialer.authorization(&address);
        let connector = tower::service_fn(move |_| Arc::clone(&dialer).dial(address.clone()));

        let fresh = endpoint.connect_with_connector_lazy(connector);
        let fresh = fresh.map_request(move |mut request: Request<Body>| {
            if let Some(value) = &authorization {
                request
                    .headers_mut()
                    .insert(header::AUTHORIZATION, value.clone());
            }
            request
        });
        Ok(channel.insert(transport(fresh)).clone())
    }
}

fn to_status(error: impl std::error::Error + Send + Sync + 'static) -> Status {
    Status::from_error(error.into())
}

/// Rejects a reply that is not gRPC. Otherwise tonic would parse a proxy's error page as a message, and
/// report a protocol error.
fn require_grpc(reply: Response<Body>) -> Result<Response<Body>, DialError> {
    let status = reply.status();
    let headers = reply.headers();
    let is_grpc = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    if headers.contains_key(Status::GRPC_STATUS) || (is_grpc && status == StatusCode::OK) {
        return Ok(reply);
    }

    let why = format!("a proxy or another server answers with HTTP {status}");
    if status == StatusCode::UNAUTHORIZED {
        Err(DialError::Permanent(why))
    } else {
        // Even a 404 is worth a retry: an ingress may drop its route while the coordinator restarts.
        Err(DialError::Transient(why))
    }
}
