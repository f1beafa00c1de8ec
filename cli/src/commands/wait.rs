//! `nqueens wait`.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use nqueens_coordinator::{Coordinator, Error};
use nqueens_proto::client::{Failure, Holder, Remote};
use nqueens_proto::detailed::Run;
use nqueens_proto::limits::MAX_POLL;
use nqueens_proto::v1::status_service_client::StatusServiceClient;
use nqueens_proto::{Transport, v1};
use tokio::time::{sleep, timeout};

use super::steer::read_run;
use crate::connect::ControlOptions;
use crate::exit::Interrupted;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::progress::Progress;
use crate::{logging, runtime};

const POLL: Duration = Duration::from_secs(1);

/// Wait for a run to end, through any restarts of its coordinator, and print its total.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens wait 23 --coordinator big-server")]
pub struct Args {
    /// The run's id, or its n where that is unambiguous [default: the only run].
    run: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    control: ControlOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let name = args.run.unwrap_or_default();
    let control = args.control.or_own_count(&name)?;
    let remote = control.remote()?;
    let run = runtime::block_on(async {
        let stop = runtime::stop_signal()?;
        let watcher = Watcher { client: StatusServiceClient::new(remote.channel()), remote };
        stop.run_until_cancelled(watcher.wait(name, control.state().as_deref())).await.ok_or(Interrupted)?
    })?;
    Outcome::of(run, control.state().as_deref())?.print(args.output)
}

struct Watcher {
    client: StatusServiceClient<Transport>,
    remote: Remote,
}

impl Watcher {
    async fn wait(&self, name: String, state: Option<&Path>) -> anyhow::Result<Run> {
        // A wrong address or name fails here.
        let run = match (self.get(name.clone()).await, state) {
            (Err(error), Some(dir)) if matches!(error.downcast_ref(), Some(Failure::Unreachable(_))) => {
                stored(dir, &name).await.map_err(|cause| match cause {
                    Error::Locked(_) | Error::NoState(_) => error,
                    _ => cause.into(),
                })?
            }
            (run, _) => run?,
        };
        if run.is_final() {
            return Ok(run);
        }
        // From now on the id stands, whatever else is submitted.
        let id = run.basics.id;
        tracing::debug!("waiting for run {id}");
        tokio::select! {
            run = self.ended(&id, state) => run,
            never = self.show_progress(&id) => match never {},
        }
    }

    async fn get(&self, run: String) -> anyhow::Result<Run> {
        let reply = self.client.clone().get_run(v1::GetRunRequest { run }).await;
        read_run(reply.map_err(|status| self.remote.explain(&status))?.into_inner().run)
    }

    async fn ended(&self, id: &str, state: Option<&Path>) -> anyhow::Result<Run> {
        let mut was_held = true;
        loop {
            let earliest_retry = sleep(POLL);
            let (mut client, request) = (self.client.clone(), v1::WaitRunRequest { run: id.to_owned() });
            // A proxy takes a long silence for a fault of the coordinator.
            let Ok(reply) = timeout(MAX_POLL, client.wait_run(request)).await else { continue };
            match reply.map_err(|status| self.remote.explain(&status)) {
                Ok(reply) => return read_run(reply.into_inner().run),
                Err(Failure::Unreachable(_)) => {}
                Err(failure) => return Err(failure.into()),
            }
            earliest_retry.await;
            // A process that ends with its run may be gone between two calls.
            let stopped = state.filter(|dir| Holder::of(dir).is_none());
            if let Some(dir) = stopped.filter(|_| was_held) {
                match stored(dir, id).await {
                    Ok(run) if run.is_final() => return Ok(run),
                    Err(Error::NoState(_)) => bail!("{} was removed, so run {id} is gone", dir.display()),
                    _ => {}
                }
            }
            was_held = stopped.is_none();
        }
    }

    async fn show_progress(&self, id: &str) -> Infallible {
        let (mut progress, mut was_reached) = (Progress::new(), true);
        loop {
            sleep(POLL).await;
            let run = self.get(id.to_owned()).await;
            match &run {
                Ok(run) => progress.update(run),
                Err(error) if was_reached => logging::note(format!("{error}; still waiting")),
                Err(_) => {}
            }
            was_reached = run.is_ok();
        }
    }
}

async fn stored(dir: &Path, run: &str) -> Result<Run, Error> {
    let stopped = Coordinator::inspect(dir)?;
    let run = stopped.run_details(run).await;
    stopped.close().await.and(run)
}
