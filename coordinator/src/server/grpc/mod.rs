//! The gRPC services. They turn calls into events for the queue.

mod admin;
mod presence;
mod reply;
mod status;
mod upload;
mod worker;
pub(crate) mod worker_messages;

use nqueens_proto::rpc::admin_service_server::AdminServiceServer;
use nqueens_proto::rpc::status_service_server::StatusServiceServer;
use nqueens_proto::rpc::worker_service_server::WorkerServiceServer;
use tonic::service::Routes;

use self::presence::Connected;
use self::worker::Workers;
use super::site::Site;
use crate::handle::Handle;

/// Room for the largest heartbeat. Anything longer is refused before it is read.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// The worker, admin and status services, without any check of who calls.
pub fn routes(site: &Site) -> Routes {
    worker_routes(Connected::over_network(Handle::clone(&site.coordinator)))
        .add_service(
            AdminServiceServer::new(site.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
        )
        .add_service(
            StatusServiceServer::new(site.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
        )
}

/// The worker service alone, for a worker that ends with its connection.
pub fn tunnel_routes(handle: &Handle) -> Routes {
    worker_routes(Connected::through_tunnel(handle.clone()))
}

fn worker_routes(connected: Connected) -> Routes {
    Routes::new(
        WorkerServiceServer::new(Workers(connected)).max_decoding_message_size(MAX_REQUEST_BYTES),
    )
}
