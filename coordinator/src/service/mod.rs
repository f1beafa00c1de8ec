//! The gRPC services. Each call is one event for the queue.

mod admin;
mod status;
mod worker;

use nqueens_proto::status::Run;
use nqueens_proto::v1::admin_service_server::AdminServiceServer;
use nqueens_proto::v1::status_service_server::StatusServiceServer;
use nqueens_proto::v1::tally_service_server::TallyServiceServer;
use nqueens_proto::v1::worker_service_server::WorkerServiceServer;
use nqueens_proto::{Transport, transport, v1};
use serde::Serialize;
use tonic::service::Routes;
use tonic::{Response, Status};

use crate::Coordinator;

type Reply<T> = Result<Response<T>, Status>;

/// Room for the largest heartbeat. Anything longer is refused before it is read.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// Keeps the services' traits off the public handle.
#[derive(Clone)]
struct Service(Coordinator);

impl Coordinator {
    /// The worker, tally, admin and status services, without any check of who calls.
    pub fn routes(&self) -> Routes {
        let service = Service(self.clone());
        Routes::new(WorkerServiceServer::new(service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(
                AdminServiceServer::new(service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
            )
            .add_service(
                TallyServiceServer::new(service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
            )
            .add_service(StatusServiceServer::new(service).max_decoding_message_size(MAX_REQUEST_BYTES))
    }

    /// The same services, for clients within this process.
    pub fn transport(&self) -> Transport {
        transport(self.routes().prepare())
    }
}

impl Service {
    async fn message(&self, run: Run) -> Result<Option<v1::Run>, Status> {
        Ok(Some(v1::Run {
            plan: Some(self.0.about(&run.id, |queue, id| queue.plan_message(id)).await?),
            state: run.state.name().into(),
            total: run.total.map(String::from),
            json: json(&run)?,
            id: run.id,
        }))
    }
}

fn json(value: &impl Serialize) -> Result<String, Status> {
    serde_json::to_string(value).map_err(|error| Status::internal(error.to_string()))
}
