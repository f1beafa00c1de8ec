//! Calls that get lost, come late, come twice and overtake each other, on their way to the engine.

use nqueens_proto::rpc::worker_service_server::{WorkerService, WorkerServiceServer};
use nqueens_proto::{Transport, rpc, transport};
use rand::Rng;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::machine::Ailment;
use super::{STEP, Shared, TERM, World};
use crate::error::Error;
use crate::server::grpc::worker_messages as messages;

type Reply<T> = Result<Response<T>, Status>;
type Answer<T> = oneshot::Receiver<Result<T, Error>>;

impl Shared {
    pub fn transport(&self) -> Transport {
        let routes = Routes::new(WorkerServiceServer::new(self.clone()));
        transport(routes.prepare())
    }

    /// Takes a message one way, or loses it.
    async fn carry(&self, worker: u64) -> Result<(), Status> {
        let (is_lost, delay) = {
            let mut world = self.lock();
            let is_lost = world.happens(|faults| faults.loss)
                || world.ailment(worker) == Some(Ailment::CutOff);
            (
                is_lost,
                world
                    .happens(|faults| faults.delay)
                    .then(|| TERM.mul_f64(world.rng.random_range(0.0..2.0))),
            )
        };
        if let Some(delay) = delay {
            sleep(delay).await;
        }
        if is_lost { broken().await } else { Ok(()) }
    }

    /// Takes a request to the coordinator, where `deliver` hands it to the engine. Returns its answer.
    async fn ask<T: Send + 'static>(
        &self,
        worker: u64,
        deliver: impl FnOnce(&mut World) -> Answer<T> + Clone + Send + 'static,
    ) -> Result<T, Status> {
        if self.lock().happens(|faults| faults.repeat) {
            let (world, deliver) = (self.clone(), deliver.clone());
            self.lock().tasks.spawn(async move {
                if world.carry(worker).await.is_ok() {
                    let answer = deliver(&mut world.lock());
                    drop(answer.await);
                }
            });
        }
        self.carry(worker).await?;
        let answer = deliver(&mut self.lock());
        let Ok(answer) = answer.await else {
            return broken().await;
        };
        Ok(answer?)
    }

    async fn reply<T>(&self, worker: u64, answer: T) -> Reply<T> {
        self.carry(worker).await.map(|()| Response::new(answer))
    }
}

/// A failure takes time, as a real one does. Else a retry could spin while the clock stands still.
async fn broken<T>() -> Result<T, Status> {
    sleep(STEP / 10).await;
    Err(Status::unavailable("the connection broke"))
}

fn id(worker: &Option<rpc::Worker>) -> u64 {
    worker.as_ref().unwrap().id
}

#[tonic::async_trait]
impl WorkerService for Shared {
    async fn hello(&self, request: Request<rpc::HelloRequest>) -> Reply<rpc::HelloResponse> {
        let (id, request) = (id(&request.get_ref().worker), request.into_inner());
        let answer = self
            .ask(id, |world| {
                world.server.call(|queue| messages::hello(queue, request))
            })
            .await?;
        self.reply(id, answer).await
    }

    async fn lease_jobs(
        &self,
        request: Request<rpc::LeaseJobsRequest>,
    ) -> Reply<rpc::LeaseJobsResponse> {
        let worker = request.get_ref().worker.clone().unwrap();
        let request = request.into_inner();
        let deliver = |world: &mut World| {
            let (answer, answered) = oneshot::channel();
            world.server.send(messages::lease_command(request, answer));
            answered
        };
        let answer = self.ask(worker.id, deliver).await?;
        self.lock().checker.offered(&worker);
        self.reply(worker.id, messages::lease_response(answer))
            .await
    }

    async fn heartbeat(
        &self,
        request: Request<rpc::HeartbeatRequest>,
    ) -> Reply<rpc::HeartbeatResponse> {
        let (id, request) = (id(&request.get_ref().worker), request.into_inner());
        let answer = self
            .ask(id, |world| {
                world
                    .server
                    .call(|queue| messages::heartbeat(queue, request))
            })
            .await?;
        self.reply(id, answer).await
    }

    async fn report(&self, request: Request<rpc::ReportRequest>) -> Reply<rpc::ReportResponse> {
        let request = request.into_inner();
        let worker = request.worker.clone().unwrap();
        let leases = Vec::from_iter(
            request
                .results
                .iter()
                .filter_map(|result| result.lease.clone()),
        );
        let asked = self.lock().checker.moment();
        let answer = self
            .ask(worker.id, |world| {
                world.server.call(|queue| messages::report(queue, request))
            })
            .await?;
        for lease in leases.iter().filter(|lease| {
            answer
                .refused
                .iter()
                .all(|refusal| refusal.lease != lease.id)
        }) {
            self.lock().checker.acknowledged(lease, &worker.host, asked);
        }
        self.reply(worker.id, answer).await
    }

    async fn leave(&self, request: Request<rpc::LeaveRequest>) -> Reply<rpc::LeaveResponse> {
        let (id, request) = (id(&request.get_ref().worker), request.into_inner());
        let answer = self
            .ask(id, |world| {
                world.server.call(|queue| messages::leave(queue, request))
            })
            .await?;
        self.reply(id, answer).await
    }
}
