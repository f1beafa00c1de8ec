//! One type for any connection to a coordinator, over a socket or within the process.

use tonic::Status;
use tonic::body::Body;
use tonic::codegen::StdError;
use tonic::codegen::http::{Request, Response};
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceExt};

/// What the generated clients are made from, as in `WorkerServiceClient::new(transport)`.
pub type Transport = BoxCloneSyncService<Request<Body>, Response<Body>, Status>;

/// Makes a [`Transport`] from a network channel, or from a server's routes for calls within the process.
pub fn transport<S>(service: S) -> Transport
where
    S: Service<Request<Body>, Response = Response<Body>> + Clone + Send + Sync + 'static,
    S::Error: Into<StdError>,
    S::Future: Send,
{
    Transport::new(service.map_err(|error| Status::from_error(error.into())))
}
