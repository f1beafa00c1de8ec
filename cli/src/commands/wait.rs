//! `nqueens wait`.

use std::time::Duration;

use anyhow::{anyhow, bail};
use nqueens_coordinator::{Error, Snapshot};
use nqueens_proto::client::{Failure, Remote};
use nqueens_proto::limits::MAX_POLL;
use nqueens_proto::rpc;
use nqueens_proto::rpc::status_service_client::StatusServiceClient;
use nqueens_proto::status::{Problem, Run};
use tokio::time::{Instant, sleep, timeout};

use super::status;
use super::steer::read_run;
use crate::args::connect::{ControlOptions, Found, not_running};
use crate::outcome::Outcome;
use crate::runtime;
use crate::term::exit::Interrupted;
use crate::term::logging;
use crate::term::output::Output;
use crate::term::progress::{self, Progress};
use crate::term::text::printable;

const POLL: Duration = Duration::from_secs(1);

/// Wait for a run to end, through any restarts of its coordinator, and print its total.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens wait 23 --coordinator big-server")]
pub struct Args {
    /// The run's id, or its n where that is unambiguous [default: the only run].
    run: Option<String>,
    /// Fail, with the cause, if the run gets no result for this long: at least 2s, such as 1h [default: never].
    #[arg(long, value_name = "TIME", value_parser = parse_stall)]
    stalled_after: Option<Duration>,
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
        stop.run_until_cancelled(wait(&control, &name, args.stalled_after))
            .await
            .ok_or(Interrupted)?
    })?;

    Outcome::of(run, control.state().as_deref())?.print(args.output)
}

async fn wait(
    control: &ControlOptions,
    name: &str,
    stalled_after: Option<Duration>,
) -> anyhow::Result<Run> {
    // A wrong address or run name fails here. Later outages are waited out.
    let run = match control.find().await? {
        Found::Live(remote) => get(&remote, name).await?,
        Found::Stopped(dir) => Snapshot::open(&dir)?.run(name)?,
    };
    if run.is_final() {
        return Ok(run);
    }

    // Use the id from here on, since a later submission could make `name` ambiguous.
    tracing::debug!("waiting for run {}", run.id);
    tokio::select! {
        run = ended(control, &run.id) => run,
        stalled = follow(control, &run, stalled_after) => Err(stalled),
    }
}

async fn get(remote: &Remote, run: &str) -> anyhow::Result<Run> {
    let reply = StatusServiceClient::new(remote.channel())
        .get_run(rpc::GetRunRequest { run: run.into() })
        .await;
    let reply = reply.map_err(|status| remote.explain(&status))?;
    read_run(reply.into_inner().run)
}

/// Returns the run once it has ended. Retries while the coordinator is unreachable or stopped.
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
            // The coordinator may have finished the run and exited between two calls.
            Ok(Found::Stopped(dir)) => {
                match Snapshot::open(&dir).and_then(|snapshot| snapshot.run(id)) {
                    Err(Error::NoState(_)) => {
                        bail!("{} was removed, so run {id} is gone", dir.display())
                    }
                    run => Ok(run.ok().filter(Run::is_final)),
                }
            }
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

/// One long poll for the run's end. It is limited to `MAX_POLL`, since a proxy drops a call that stays silent.
async fn ended_within_a_poll(remote: &Remote, id: &str) -> anyhow::Result<Option<Run>> {
    let mut client = StatusServiceClient::new(remote.channel());
    let call = client.wait_run(rpc::WaitRunRequest { run: id.into() });
    let Ok(reply) = timeout(MAX_POLL, call).await else {
        return Ok(None);
    };
    let reply = reply.map_err(|status| remote.explain(&status))?;
    read_run(reply.into_inner().run).map(Some)
}

/// Shows the run's progress. Returns only if no result comes for `stalled_after`.
async fn follow(
    control: &ControlOptions,
    first: &Run,
    stalled_after: Option<Duration>,
) -> anyhow::Error {
    let id = &first.id;
    let mut progress = Progress::new();
    let mut was_reached = true;
    let mut seen = results_of(first);
    let mut seen_at = Instant::now();

    loop {
        sleep(POLL).await;
        let run = async { get(&control.live().await?, id).await }.await;
        match &run {
            Ok(run) => progress.update(run),
            Err(error) if was_reached => logging::note(format!("{error}; still waiting")),
            Err(_) => {}
        }
        was_reached = run.is_ok();

        // A run that has ended is not stalled, though it gets no results during its last checks.
        if let Ok(run) = run
            && (results_of(&run) != seen || run.ended_at.is_some())
        {
            seen = results_of(&run);
            seen_at = Instant::now();
        }

        if let Some(limit) = stalled_after.filter(|&limit| seen_at.elapsed() >= limit) {
            let cause = cause_of_stall(control, id)
                .await
                .unwrap_or_else(|error| format!("{error:#}"));
            let limit = humantime::format_duration(limit);
            return anyhow!(
                "run {id} has had no result for {limit}: {}",
                printable(&cause)
            );
        }
    }
}

/// A value that changes whenever the run gets a result, from a worker or from an import.
fn results_of(run: &Run) -> (Option<u64>, u64) {
    (run.last_result_at, run.jobs.done)
}

async fn cause_of_stall(control: &ControlOptions, id: &str) -> anyhow::Result<String> {
    let remote = match control.find().await? {
        Found::Live(remote) => remote,
        Found::Stopped(dir) => {
            let spent = Snapshot::open(&dir)?.run(id)?.spent_budget();
            let reason = spent
                .map(|spent| format!("it {spent}, and "))
                .unwrap_or_default();
            return Ok(format!("{reason}{}", not_running(&dir)));
        }
    };

    let problems = status::get(&remote).await?.problems;
    let run = get(&remote, id).await?;
    let own_state = if run.queued {
        "another run goes first".into()
    } else {
        progress::line(&run)
    };
    let sentences = problems
        .iter()
        .map(|Problem { what, advice, .. }| format!(" {what} {advice}"));
    Ok(format!("{own_state}.{}", sentences.collect::<String>()))
}

fn parse_stall(text: &str) -> Result<Duration, &'static str> {
    // Results have timestamps in whole seconds and are polled once a second, so a shorter limit would misfire.
    let time = humantime::parse_duration(text)
        .ok()
        .filter(|&time| time >= 2 * POLL);
    time.ok_or("give a time of at least 2s, such as 1h")
}
