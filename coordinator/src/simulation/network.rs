//! The network between the workers and the engine. It loses, delays, duplicates and reorders calls.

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

    /// Simulates one message's trip in one direction. Fails if the message is lost.
    async fn transmit(&self, worker: u64) -> Result<(), Status> {
        let (is_lost, delay) = {
            let mut world = self.lock();
            let is_lost = world.happens(|faults| faults.loss)
                || world.ailment(worker) == Some(Ailment::CutOff);
            let is_delayed = world.happens(|faults| faults.delay);
            let delay = is_delayed.then(|| TERM.mul_f64(world.rng.random_range(0.0..2.0)));
            (is_lost, delay)
        };
        if let Some(delay) = delay {
            sleep(delay).await;
        }
        if is_lost { broken().await } else { Ok(()) }
    }

    /// Sends a request to the coordinator, perhaps twice, where `deliver` hands it to the engine. Returns the
    /// engine's answer.
    async fn ask<T: Send + 'static>(
        &self,
        worker: u64,
        deliver: impl FnOnce(&mut World) -> Answer<T> + Clone + Send + 'static,
    ) -> Result<T, Status> {
        if self.lock().happens(|faults| faults.repeat) {
            let world = self.clone();
            let deliver = deliver.clone();
            self.lock().tasks.spawn(async move {
                if world.transmit(worker).await.is_ok() {
                    let answer = deliver(&mut world.lock());
                    drop(answer.await);
                }
            });
        }

        self.transmit(worker).await?;
        let answer = deliver(&mut self.lock());
        let Ok(answer) = answer.await else {
            return broken().await;
        };
        Ok(answer?)
    }

    async fn reply<T>(&self, worker: u64, answer: T) -> Reply<T> {
        self.transmit(worker).await.map(|()| Response::new(answer))
    }
}

/// Fails a call after a delay. Without the delay, retries could loop forever while virtual time stands still.
async fn broken<T>() -> Result<T, Status> {
    sleep(STEP / 10).await;
    Err(Status::unavailable("the connection broke"))
}

fn worker_id(worker: &Option<rpc::Worker>) -> u64 {
    worker.as_ref().unwrap().id
}

#[tonic::async_trait]
impl WorkerService for Shared {
    async fn hello(&self, request: Request<rpc::HelloRequest>) -> Reply<rpc::HelloResponse> {
        let request = request.into_inner();
        let id = worker_id(&request.worker);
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
        let answer = self
            .ask(worker.id, |world| {
                let (answer, answered) = oneshot::channel();
                world.server.send(messages::lease_command(request, answer));
                answered
            })
            .await?;
        self.lock().checker.offered(&worker);
        self.reply(worker.id, messages::lease_response(answer))
            .await
    }

    async fn heartbeat(
        &self,
        request: Request<rpc::HeartbeatRequest>,
    ) -> Reply<rpc::HeartbeatResponse> {
        let request = request.into_inner();
        let id = worker_id(&request.worker);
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
        let asked = self.lock().checker.next_moment();
        let answer = self
            .ask(worker.id, |world| {
                world.server.call(|queue| messages::report(queue, request))
            })
            .await?;

        for lease in &leases {
            let is_refused = answer
                .refused
                .iter()
                .any(|refusal| refusal.lease == lease.id);
            if !is_refused {
                self.lock().checker.acknowledged(lease, &worker.host, asked);
            }
        }
        self.reply(worker.id, answer).await
    }

    async fn leave(&self, request: Request<rpc::LeaveRequest>) -> Reply<rpc::LeaveResponse> {
        let request = request.into_inner();
        let id = worker_id(&request.worker);
        let answer = self
            .ask(id, |world| {
                world.server.call(|queue| messages::leave(queue, request))
            })
            .await?;
        self.reply(id, answer).await
    }
}
