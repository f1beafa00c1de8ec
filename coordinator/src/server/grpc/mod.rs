//! The gRPC services. They turn calls into events for the queue.
//!
//! `worker`, `admin` and `status` are the three services, and `reply` has their shared conversions. `worker`
//! translates its messages in `worker_messages`, and tracks connections in `presence`. `admin` receives
//! ledgers in `upload`.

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

use self::presence::PresenceTracker;
use self::worker::Workers;
use super::context::Context;
use crate::handle::Handle;

/// The size limit of a request, which fits the largest heartbeat. A longer request is rejected unread.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// The worker, admin and status services, without any check of who calls.
pub fn routes(context: &Context) -> Routes {
    worker_routes(PresenceTracker::over_network(Handle::clone(
        &context.coordinator,
    )))
    .add_service(
        AdminServiceServer::new(context.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
    )
    .add_service(
        StatusServiceServer::new(context.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
    )
}

/// The worker service alone, for a worker that exits when its connection closes.
pub fn tunnel_routes(handle: &Handle) -> Routes {
    worker_routes(PresenceTracker::through_tunnel(handle.clone()))
}

fn worker_routes(tracker: PresenceTracker) -> Routes {
    Routes::new(
        WorkerServiceServer::new(Workers { tracker }).max_decoding_message_size(MAX_REQUEST_BYTES),
    )
}
