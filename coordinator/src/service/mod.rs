//! The gRPC services. Each call is one event for the queue.

mod admin;
mod presence;
mod status;
mod worker;

use nqueens_proto::status::Run;
use nqueens_proto::v1::admin_service_server::AdminServiceServer;
use nqueens_proto::v1::shard_service_server::ShardServiceServer;
use nqueens_proto::v1::status_service_server::StatusServiceServer;
use nqueens_proto::v1::tally_service_server::TallyServiceServer;
use nqueens_proto::v1::worker_service_server::WorkerServiceServer;
use nqueens_proto::{Transport, transport, v1};
use serde::Serialize;
use tonic::service::Routes;
use tonic::{Response, Status};

pub(crate) use self::presence::Callers;
use self::presence::Connected;
use crate::Coordinator;
use crate::queue::Queue;

type Reply<T> = Result<Response<T>, Status>;

/// Room for the largest heartbeat. Anything longer is refused before it is read.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// Keeps the services' traits off the public handle.
#[derive(Clone)]
struct Service(Coordinator, Connected);

impl Coordinator {
    /// The worker, tally, admin, shard and status services, without any check of who calls.
    pub fn routes(&self) -> Routes {
        let service = Service(self.clone(), Connected::default());
        Routes::new(WorkerServiceServer::new(service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(
                AdminServiceServer::new(service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
            )
            .add_service(
                TallyServiceServer::new(service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
            )
            .add_service(
                ShardServiceServer::new(service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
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
        let question = |queue: &mut Queue, id: &str| Ok((queue.plan_message(id)?, queue.run_details(id)?));
        let (plan, mut details) = self.0.about(&run.id, question).await?;
        details.basics = run;
        Ok(Some(v1::Run {
            plan: Some(plan),
            state: details.state.name().into(),
            total: details.total.map(String::from),
            json: json(&details)?,
            id: details.basics.id,
        }))
    }
}

fn json(value: &impl Serialize) -> Result<String, Status> {
    serde_json::to_string(value).map_err(|error| Status::internal(error.to_string()))
}
