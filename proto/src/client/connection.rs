//! One connection to a coordinator, perhaps through a proxy.
//!
//! A proxy routes by the host that each call names, and tonic fixes that name for a channel's life.
//! So a failed call drops the channel, and the next makes one for the address as it is then.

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

/// Connects on the first call, and again after every break.
pub(super) fn through(dialer: Arc<Dialer>) -> Transport {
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
        let reply = self
            .channel()
            .await
            .map_err(to_status)?
            .oneshot(request)
            .await;
        let reply = reply.and_then(|reply| grpc_only(reply).map_err(to_status));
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
        let (dialer, address) = (Arc::clone(&self.dialer), self.dialer.locate().await?);
        let endpoint = endpoint().origin(uri(&address.to_string()));
        let authorization = dialer.authorization(&address);
        let connector = tower::service_fn(move |_| Arc::clone(&dialer).dial(address.clone()));
        let authorize = move |mut request: Request<Body>| {
            request.headers_mut().extend(
                authorization
                    .clone()
                    .map(|value| (header::AUTHORIZATION, value)),
            );
            request
        };
        let fresh = endpoint
            .connect_with_connector_lazy(connector)
            .map_request(authorize);
        Ok(channel.insert(transport(fresh)).clone())
    }
}

fn to_status(error: impl std::error::Error + Send + Sync + 'static) -> Status {
    Status::from_error(error.into())
}

/// tonic would read a proxy's error page as a message, and report a broken protocol.
fn grpc_only(reply: Response<Body>) -> Result<Response<Body>, DialError> {
    let (status, headers) = (reply.status(), reply.headers());
    let is_grpc = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    if headers.contains_key(Status::GRPC_STATUS) || is_grpc && status == StatusCode::OK {
        return Ok(reply);
    }
    let why = format!("a proxy or another server answers with HTTP {status}");
    // Even a 404 passes: an ingress may drop its route while the coordinator restarts.
    Err(if status == StatusCode::UNAUTHORIZED {
        DialError::Lasting(why)
    } else {
        DialError::Passing(why)
    })
}
