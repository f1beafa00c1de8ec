//! The gRPC services. They turn calls into events for the queue.

mod admin;
mod presence;
mod status;
mod upload;
mod worker;
pub(crate) mod worker_messages;

use nqueens_proto::rpc;
use nqueens_proto::rpc::admin_service_server::AdminServiceServer;
use nqueens_proto::rpc::status_service_server::StatusServiceServer;
use nqueens_proto::rpc::worker_service_server::WorkerServiceServer;
use nqueens_proto::status::Run;
use serde::Serialize;
use tonic::service::Routes;
use tonic::{Response, Status};

use self::presence::Connected;
use self::worker::Workers;
use super::site::Site;
use crate::error::Error;
use crate::handle::Handle;

type Reply<T> = Result<Response<T>, Status>;

/// Room for the largest heartbeat. Anything longer is refused before it is read.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// The worker, admin and status services, without any check of who calls.
pub fn routes(site: &Site) -> Routes {
    worker_routes(Connected::over_network(Handle::clone(&site.coordinator)))
        .add_service(AdminServiceServer::new(site.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(StatusServiceServer::new(site.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
}

/// The worker service alone, for a worker that ends with its connection.
pub fn tunnel_routes(handle: &Handle) -> Routes {
    worker_routes(Connected::through_tunnel(handle.clone()))
}

fn worker_routes(connected: Connected) -> Routes {
    Routes::new(WorkerServiceServer::new(Workers(connected)).max_decoding_message_size(MAX_REQUEST_BYTES))
}

fn run_message(run: &Run) -> Result<Option<rpc::Run>, Status> {
    Ok(Some(rpc::Run { json: json(run)? }))
}

fn json(value: &impl Serialize) -> Result<String, Status> {
    serde_json::to_string(value).map_err(|error| Status::internal(error.to_string()))
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => Self::invalid_argument(message),
            Error::NotFound(message) => Self::not_found(message),
            Error::Refused(message) => Self::failed_precondition(message),
            Error::Full(message) => Self::resource_exhausted(message),
            // The coordinator's own log has the details. A caller needs only to try again.
            _ => Self::unavailable(Error::Closed.to_string()),
        }
    }
}
