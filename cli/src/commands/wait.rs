//! `nqueens wait`.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::bail;
use nqueens_coordinator::{Error, Snapshot};
use nqueens_proto::client::{Failure, Remote};
use nqueens_proto::limits::MAX_POLL;
use nqueens_proto::rpc;
use nqueens_proto::rpc::status_service_client::StatusServiceClient;
use nqueens_proto::status::Run;
use tokio::time::{sleep, timeout};

use super::steer::read_run;
use crate::args::connect::{ControlOptions, Found};
use crate::outcome::Outcome;
use crate::runtime;
use crate::term::exit::Interrupted;
use crate::term::logging;
use crate::term::output::Output;
use crate::term::progress::Progress;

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
    let run = runtime::block_on(async {
        let stop = runtime::stop_signal()?;
        stop.run_until_cancelled(wait(&control, &name)).await.ok_or(Interrupted)?
    })?;
    Outcome::of(run, control.state().as_deref())?.print(args.output)
}

async fn wait(control: &ControlOptions, name: &str) -> anyhow::Result<Run> {
    // A wrong address or name fails here.
    let run = match control.find().await? {
        Found::Live(remote) => get(&remote, name).await?,
        Found::Stopped(dir) => Snapshot::open(&dir)?.run(name)?,
    };
    if run.is_final() {
        return Ok(run);
    }
    // From now on the id stands, whatever else is submitted.
    tracing::debug!("waiting for run {}", run.id);
    tokio::select! {
        run = ended(control, &run.id) => run,
        never = show_progress(control, &run.id) => match never {},
    }
}

async fn get(remote: &Remote, run: &str) -> anyhow::Result<Run> {
    let reply =
        StatusServiceClient::new(remote.channel()).get_run(rpc::GetRunRequest { run: run.into() }).await;
    read_run(reply.map_err(|status| remote.explain(&status))?.into_inner().run)
}

async fn ended(control: &ControlOptions, id: &str) -> anyhow::Result<Run> {
    // Reading a stopped directory copies its store, so that is done once for each stop.
    let mut was_stopped = false;
    loop {
        let earliest_retry = sleep(POLL);
        let found = control.find().await;
        let is_stopped = matches!(found, Ok(Found::Stopped(_)));
        let answer = match found {
            Ok(Found::Live(remote)) => ended_within_a_poll(&remote, id).await,
            Ok(Found::Stopped(_)) if was_stopped => Ok(None),
            // A process that ends with its run may be gone between two calls.
            Ok(Found::Stopped(dir)) => match Snapshot::open(&dir).and_then(|snapshot| snapshot.run(id)) {
                Err(Error::NoState(_)) => bail!("{} was removed, so run {id} is gone", dir.display()),
                run => Ok(run.ok().filter(Run::is_final)),
            },
            Err(error) => Err(error),
        };
        match answer {
            Ok(Some(run)) => return Ok(run),
            Err(error) if !matches!(error.downcast_ref(), Some(Failure::Unreachable(_))) => {
                return Err(error);
            }
            _ => earliest_retry.await,
        }
        was_stopped = is_stopped;
    }
}

/// Waits only so long, since a proxy takes a long silence for a fault of the coordinator.
async fn ended_within_a_poll(remote: &Remote, id: &str) -> anyhow::Result<Option<Run>> {
    let mut client = StatusServiceClient::new(remote.channel());
    match timeout(MAX_POLL, client.wait_run(rpc::WaitRunRequest { run: id.into() })).await {
        Ok(reply) => read_run(reply.map_err(|status| remote.explain(&status))?.into_inner().run).map(Some),
        Err(_) => Ok(None),
    }
}

async fn show_progress(control: &ControlOptions, id: &str) -> Infallible {
    let mut progress = Progress::new();
    let mut was_reached = true;
    loop {
        sleep(POLL).await;
        let run = async { get(&control.live().await?, id).await }.await;
        match &run {
            Ok(run) => progress.update(run),
            Err(error) if was_reached => logging::note(format!("{error}; still waiting")),
            Err(_) => {}
        }
        was_reached = run.is_ok();
    }
}
