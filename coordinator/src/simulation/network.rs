//! Calls that get lost, come late, come twice and overtake each other, on their way to the engine.

use nqueens_proto::v1::tally_service_server::{TallyService, TallyServiceServer};
use nqueens_proto::v1::worker_service_server::{WorkerService, WorkerServiceServer};
use nqueens_proto::{Transport, metadata, transport, v1};
use nqueens_search::Method;
use rand::Rng;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::machine::{Ailment, OLD_NAME};
use super::{STEP, Shared, TERM, World};
use crate::Error;
use crate::engine::Command;

type Reply<T> = Result<Response<T>, Status>;
type Answer<T> = oneshot::Receiver<Result<T, Error>>;

impl Shared {
    pub fn transport(&self) -> Transport {
        let routes = Routes::new(WorkerServiceServer::new(self.clone()));
        transport(routes.add_service(TallyServiceServer::new(self.clone())).prepare())
    }

    /// Takes a message one way, or loses it.
    async fn carry(&self, worker: u64) -> Result<(), Status> {
        let (is_lost, delay) = {
            let mut world = self.lock();
            let is_lost =
                world.happens(|faults| faults.loss) || world.ailment(worker) == Some(Ailment::CutOff);
            (
                is_lost,
                world.happens(|faults| faults.delay).then(|| TERM.mul_f64(world.rng.random_range(0.0..2.0))),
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
        let Ok(answer) = answer.await else { return broken().await };
        Ok(answer?)
    }

    async fn reply<T>(&self, worker: u64, answer: T) -> Reply<T> {
        self.carry(worker).await.map(|()| Response::new(answer))
    }

    async fn take_results(
        &self,
        worker: v1::Worker,
        leases: Vec<v1::Lease>,
        deliver: impl FnOnce(&mut World) -> Answer<v1::ReportResponse> + Clone + Send + 'static,
    ) -> Reply<v1::ReportResponse> {
        let (id, sent, asked) = (worker.id, leases.clone(), self.lock().checker.moment());
        let noted = move |world: &mut World| {
            sent.iter().for_each(|lease| world.checker.delivered(&lease.run, lease.job, &worker.name));
            deliver(world)
        };
        let answer = self.ask(id, noted).await?;
        for lease in
            leases.iter().filter(|lease| answer.refused.iter().all(|refusal| refusal.lease != lease.id))
        {
            self.lock().checker.acknowledged(&lease.run, lease.job, asked);
        }
        self.reply(id, answer).await
    }
}

/// A failure takes time, as a real one does. Else a retry could spin while the clock stands still.
async fn broken<T>() -> Result<T, Status> {
    sleep(STEP / 10).await;
    Err(Status::unavailable("the connection broke"))
}

fn id(worker: &Option<v1::Worker>) -> u64 {
    worker.as_ref().unwrap().id
}

#[tonic::async_trait]
impl WorkerService for Shared {
    async fn hello(&self, request: Request<v1::HelloRequest>) -> Reply<v1::HelloResponse> {
        let (id, request) = (id(&request.get_ref().worker), request.into_inner());
        let answer = self.ask(id, |world| world.server.call(move |queue| queue.hello(&request))).await?;
        self.reply(id, answer).await
    }

    async fn lease_jobs(&self, request: Request<v1::LeaseJobsRequest>) -> Reply<v1::LeaseJobsResponse> {
        let worker = request.get_ref().worker.clone().unwrap();
        let mut methods = metadata::announced_methods(&request);
        methods.retain(|&method| method != Method::Stars || worker.name != OLD_NAME);
        let request = request.into_inner();
        let deliver = |world: &mut World| {
            let (answer, answered) = oneshot::channel();
            world.server.send(Command::Lease(request, methods, answer));
            answered
        };
        let answer = self.ask(worker.id, deliver).await?;
        self.lock().checker.offered(&worker, &answer);
        self.reply(worker.id, answer).await
    }

    async fn heartbeat(&self, request: Request<v1::HeartbeatRequest>) -> Reply<v1::HeartbeatResponse> {
        let (id, request) = (id(&request.get_ref().worker), request.into_inner());
        let answer = self.ask(id, |world| world.server.call(move |queue| queue.heartbeat(&request))).await?;
        self.reply(id, answer).await
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Reply<v1::ReportResponse> {
        let request = request.into_inner();
        let (worker, leases) = (request.worker.clone().unwrap(), leases(&request.results));
        self.take_results(worker, leases, |world| world.server.call(move |queue| queue.report(&request)))
            .await
    }

    async fn leave(&self, request: Request<v1::LeaveRequest>) -> Reply<v1::LeaveResponse> {
        let (id, request) = (id(&request.get_ref().worker), request.into_inner());
        let answer = self.ask(id, |world| world.server.call(move |queue| queue.leave(&request))).await?;
        self.reply(id, answer).await
    }
}

#[tonic::async_trait]
impl TallyService for Shared {
    async fn report_tallies(
        &self,
        request: Request<v1::ReportTalliesRequest>,
    ) -> Reply<v1::ReportTalliesResponse> {
        let request = request.into_inner();
        let worker = request.worker.clone().unwrap();
        let leases = leases(request.tallies.iter().flat_map(|tally| &tally.result));
        let deliver = |world: &mut World| world.server.call(move |queue| queue.report_tallies(&request));
        let reply = self.take_results(worker, leases, deliver).await?;
        Ok(reply.map(|reply| v1::ReportTalliesResponse { refused: reply.refused }))
    }
}

fn leases<'a>(results: impl IntoIterator<Item = &'a v1::JobResult>) -> Vec<v1::Lease> {
    results.into_iter().filter_map(|result| result.lease.clone()).collect()
}
