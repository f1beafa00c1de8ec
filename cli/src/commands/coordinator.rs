//! `nqueens coordinator`.

use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use nqueens_coordinator::{Config, Coordinator, Error};
use nqueens_ledger::{RunHeader, RunState};
use nqueens_proto::machine;
use nqueens_proto::status::{Run, Status};
use tokio::time::{sleep, timeout};

use crate::args::listen;
use crate::args::options::{PlanOptions, parse_name, parse_share, percent};
use crate::board::BoardArgs;
use crate::commands::count::resume;
use crate::hosting::{apply_audit, note_found, note_widened, out_of_budget, refusal};
use crate::outcome::Outcome;
use crate::term::exit::Interrupted;
use crate::term::logging;
use crate::term::output::{ClosedPipe, Output};
use crate::term::progress::{self, Progress};
use crate::{runtime, ssh};
use nqueens_coordinator::Submission;
use nqueens_coordinator::server::{Role, Server};

/// Hand out jobs to workers and keep their counts. Started again on its state, it resumes.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  nqueens coordinator 22 --state q22 --listen 0.0.0.0:7092 --exit-when-done"
)]
pub struct Args {
    #[command(flatten)]
    board: BoardArgs,
    /// The directory that keeps the runs.
    #[arg(long, env = "NQUEENS_STATE", value_name = "DIR")]
    state: PathBuf,
    #[command(flatten)]
    plan: PlanOptions,
    /// How long a silent or hung worker keeps its jobs.
    #[arg(long, env = "NQUEENS_LEASE", default_value = "60s", value_name = "TIME", value_parser = parse_lease)]
    lease: Duration,
    /// The share of jobs that is counted twice. It sets that of the run of N, and raises that of other
    /// unfinished runs [default: 1% for a new run].
    #[arg(long, env = "NQUEENS_AUDIT", value_name = "P", value_parser = parse_share)]
    audit: Option<f64>,
    /// The machine that it runs on, under which its tie-breaks are recorded. Give it in a container
    /// [default: the system's host name].
    #[arg(long, env = "NQUEENS_HOST", value_name = "NAME", value_parser = parse_name)]
    host: Option<String>,
    /// Print the total and exit once every run has ended. A spent budget ends it too, with status 1.
    #[arg(long, env = "NQUEENS_EXIT_WHEN_DONE", value_parser = clap::builder::BoolishValueParser::new())]
    exit_when_done: bool,
    /// If another process has the state directory, wait for it to let go instead of failing.
    #[arg(long, env = "NQUEENS_WAIT_FOR_LOCK", value_parser = clap::builder::BoolishValueParser::new())]
    wait_for_lock: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    ssh: ssh::Options,
    #[command(flatten)]
    listen: listen::Options,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let wanted = args
        .board
        .optional()?
        .map(|board| args.plan.submission(board));
    wanted
        .as_ref()
        .map(|wanted| args.plan.method.check(&wanted.board))
        .transpose()?;
    let mut fleet = args.ssh.fleet()?;
    if wanted.is_none() && args.plan.shard.is_some() {
        return Err(crate::board::missing_n());
    }
    runtime::block_on(async {
        let stop = runtime::stop_signal()?;
        let audit = args.audit.unwrap_or(Config::default().audit);
        let host = args.host.clone().unwrap_or_else(machine::host);
        let config = Config {
            lease: args.lease,
            audit,
            host,
            ..Config::default()
        };
        let Some(opened) = stop.run_until_cancelled(open(&args, config)).await else {
            return stopped(&args);
        };
        let coordinator = opened?;
        let (server, own_run) = match start(&args, wanted, &coordinator).await {
            Ok(started) => started,
            Err(error) => {
                let _ = coordinator.close().await;
                return Err(error);
            }
        };
        fleet.start(&coordinator);
        let outcome = tokio::select! {
            biased;
            error = coordinator.failure() => Err(error.into()),
            outcome = coordinate(&args, own_run, &coordinator) => outcome,
            error = no_worker_left(&fleet, &coordinator), if args.exit_when_done && !args.listen.is_given() => Err(error),
            () = stop.cancelled() => stopped(&args),
        };
        fleet.stop().await;
        // Workers are told of a failed or cancelled run too, or they would wait for ever.
        if args.exit_when_done && !stop.is_cancelled() {
            stop.run_until_cancelled(coordinator.dismiss_workers())
                .await;
        }
        outcome.and(server.close().await.map_err(Into::into))
    })
}

/// Returns once every ssh host has failed for good, and no worker has come through the port either.
async fn no_worker_left(fleet: &ssh::Fleet, coordinator: &Coordinator) -> anyhow::Error {
    let failure = fleet.failure().await;
    let is_waiting = |status: Status| {
        status.workers.is_empty() && status.runs.iter().any(|run| run.state == RunState::Running)
    };
    while !coordinator.status().await.is_ok_and(is_waiting) {
        sleep(Duration::from_secs(1)).await;
    }
    failure
}

/// The outcome after a signal.
fn stopped(args: &Args) -> anyhow::Result<()> {
    if args.exit_when_done {
        Err(Interrupted.into())
    } else {
        Ok(())
    }
}

async fn open(args: &Args, config: Config) -> Result<Coordinator, Error> {
    let said = Once::new();
    loop {
        match Coordinator::open(&args.state, config.clone()) {
            Err(Error::Locked(dir)) if args.wait_for_lock => {
                said.call_once(|| {
                    logging::note(format!("waiting for the lock of {}", dir.display()))
                });
                sleep(Duration::from_millis(100)).await;
            }
            opened => return opened,
        }
    }
}

/// Opens the port, and finds or starts the run that the arguments ask for.
async fn start(
    args: &Args,
    wanted: Option<Submission>,
    coordinator: &Coordinator,
) -> anyhow::Result<(Server, Option<String>)> {
    let runs = coordinator.runs().await?;
    let found = wanted
        .as_ref()
        .and_then(|wanted| runs.iter().rfind(|run| wanted.matches(run)));
    wanted
        .as_ref()
        .zip(found)
        .inspect(|(wanted, run)| note_widened(wanted, run));
    let mut own_run = found.map(|run| run.id.clone());
    if let (Some(wanted), None, Some(other)) = (&wanted, &own_run, runs.last()) {
        let way_out =
            "give another --state, or leave N out and add this count with `nqueens submit`";
        return Err(refusal(wanted, &args.state, other, way_out));
    }
    let listener = args.listen.bind(&args.state, &args.state).await?;
    for run in runs
        .iter()
        .filter(|run| run.state.is_open() || Some(&run.id) == own_run.as_ref())
    {
        // A share that was submitted for one run outlasts the restarts of a service with a lower default.
        if Some(&run.id) != own_run.as_ref()
            && args.audit.is_some_and(|share| share < run.policy.audit)
        {
            logging::note(format!(
                "run {} keeps its audit share of {}",
                run.id,
                percent(run.policy.audit)
            ));
        } else {
            // A `count` on one machine audits nothing, but now others can join.
            let is_unguarded =
                run.policy.audit == 0.0 && run.state.is_open() && resume::is_noted(&args.state);
            apply_audit(
                coordinator,
                run,
                args.audit.or(is_unguarded.then(|| Config::default().audit)),
            )
            .await?;
        }
        if wanted.is_none() || Some(&run.id) == own_run.as_ref() {
            coordinator
                .set_budget(&run.id, args.plan.budget.budget())
                .await?;
        }
        note_found(&coordinator.run(&run.id).await?, &args.state);
    }
    match wanted {
        Some(wanted) if own_run.is_none() => own_run = Some(coordinator.submit(wanted).await?.0.id),
        None if runs.is_empty() => {
            logging::note("there is no run yet; start one with `nqueens submit N`")
        }
        _ => {}
    }
    Ok((
        Server::start(coordinator, Role::Coordinator, &args.state, Some(listener)).await,
        own_run,
    ))
}

/// Returns only with `--exit-when-done`, having printed the totals.
async fn coordinate(
    args: &Args,
    own_run: Option<String>,
    coordinator: &Coordinator,
) -> anyhow::Result<()> {
    let runs = follow(coordinator, args.exit_when_done).await?;
    // A total is given only with its evidence.
    coordinator.write_ledgers().await?;
    let all_cancelled = runs.iter().all(|run| run.state == RunState::Cancelled);
    let is_shown = |run: &Run| match &own_run {
        Some(id) => run.id == *id,
        None => all_cancelled || run.state != RunState::Cancelled,
    };
    let printed = runs
        .into_iter()
        .filter(is_shown)
        .map(|run| print(args, run));
    // A closed pipe is no failure, so it must not hide one of a later run.
    let errors = printed.filter_map(Result::err);
    errors
        .min_by_key(|error| error.is::<ClosedPipe>())
        .map_or(Ok(()), Err)
}

fn print(args: &Args, run: Run) -> anyhow::Result<()> {
    match run.spent_budget() {
        Some(spent) => Err(out_of_budget(&run.id, spent)),
        None => Outcome::of(run, Some(&args.state))?.print(args.output),
    }
}

/// Shows the progress of the run whose turn it is. With `until_done`, gives the runs once all have stopped.
async fn follow(coordinator: &Coordinator, until_done: bool) -> anyhow::Result<Vec<Run>> {
    let mut changes = coordinator.changes();
    let mut progress = None;
    loop {
        let headers = coordinator.runs().await?;
        let running = headers.iter().filter(|run| run.state == RunState::Running);
        if let Some(run) = running.min_by_key(|run| std::cmp::Reverse(run.priority)) {
            progress
                .get_or_insert_with(Progress::new)
                .update(&coordinator.run(&run.id).await?);
        } else if until_done
            && !headers.is_empty()
            && let Some(runs) = stopped_runs(coordinator, &headers).await?
        {
            return Ok(runs);
        } else {
            progress = None;
        }
        let _ = timeout(progress::REFRESH, changes.changed()).await;
    }
}

/// The runs, if each has ended or is stopped by its budget.
async fn stopped_runs(
    coordinator: &Coordinator,
    headers: &[RunHeader],
) -> anyhow::Result<Option<Vec<Run>>> {
    let mut runs = Vec::new();
    for header in headers {
        let run = coordinator.run(&header.id).await?;
        if !run.is_final() && !run.stopped_by_budget {
            return Ok(None);
        }
        runs.push(run);
    }
    Ok(Some(runs))
}

fn parse_lease(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(100)..=Duration::from_hours(24);
    let lease = humantime::parse_duration(text)
        .ok()
        .filter(|lease| allowed.contains(lease));
    lease.ok_or("give a time from 100ms to 24h, such as 60s")
}
