//! The gRPC services. They turn calls into events for the queue.

mod admin;
mod presence;
mod status;
mod worker;

use nqueens_proto::v1::admin_service_server::AdminServiceServer;
use nqueens_proto::v1::shard_service_server::ShardServiceServer;
use nqueens_proto::v1::status_service_server::StatusServiceServer;
use nqueens_proto::v1::tally_service_server::TallyServiceServer;
use nqueens_proto::v1::worker_service_server::WorkerServiceServer;
use nqueens_proto::{Transport, detailed, transport, v1};
use serde::Serialize;
use tonic::service::Routes;
use tonic::{Response, Status};

pub(crate) use self::presence::Callers;
use self::presence::Connected;
use crate::queue::Queue;
use crate::{Coordinator, Error};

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
    /// Puts an event to the queue, which gives a run's id, and describes that run in the same step.
    async fn change(
        &self,
        run: &str,
        event: impl FnOnce(&mut Queue, &str) -> Result<String, Error> + Send + 'static,
    ) -> Result<Option<v1::Run>, Status> {
        let step =
            |queue: &mut Queue, run: &str| event(queue, run).and_then(|id| Description::of(queue, &id));
        self.0.about(run, step).await?.message()
    }

    async fn describe(&self, run: &str) -> Result<Option<v1::Run>, Status> {
        self.change(run, |_, run| Ok(run.to_owned())).await
    }
}

/// All that a reply says of a run. It is encoded outside the engine's thread.
struct Description {
    plan: v1::Plan,
    details: detailed::Run,
}

impl Description {
    fn of(queue: &Queue, run: &str) -> Result<Self, Error> {
        Ok(Self { plan: queue.plan_message(run)?, details: queue.run_details(run)? })
    }

    fn message(self) -> Result<Option<v1::Run>, Status> {
        let Self { plan, details } = self;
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
