//! `nqueens coordinator`.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};

use nqueens_coordinator::{Config, Coordinator, Error};
use nqueens_ledger::{RunHeader, RunState};
use nqueens_proto::machine;
use nqueens_proto::status::{Run, Status};
use tokio::time::{sleep, timeout};

use crate::args::listen;
use crate::args::options::{PlanOptions, parse_name, parse_share, percent};
use crate::board::BoardArgs;
use crate::commands::count::resume;
use crate::hosting::{
    TIME_TO_JOIN, apply_audit, blocked, note_found, note_widened, out_of_budget, wrong_directory,
};
use crate::outcome::Outcome;
use crate::term::exit::Interrupted;
use crate::term::logging;
use crate::term::output::{ClosedPipe, Output};
use crate::term::progress::{self, Progress};
use crate::{runtime, ssh};
use nqueens_coordinator::Submission;
use nqueens_coordinator::server::{Role, Server};

/// Hand out jobs to workers and keep their counts. It resumes when restarted with the same --state.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  nqueens coordinator 22 --state q22 --listen 0.0.0.0:7092 --exit-when-done"
)]
pub struct Args {
    #[command(flatten)]
    board: BoardArgs,
    /// The directory that stores the runs. N starts a count in an empty one, or selects a count in a used one.
    #[arg(long, env = "NQUEENS_STATE", value_name = "DIR")]
    state: PathBuf,
    #[command(flatten)]
    plan: PlanOptions,
    /// How long a silent or hung worker keeps its jobs before they are reassigned, from 100ms to 24h.
    #[arg(long, env = "NQUEENS_LEASE", default_value = "60s", value_name = "TIME", value_parser = parse_lease)]
    lease: Duration,
    /// The share of jobs to count twice, from 0% to 100%; without % it is a fraction, so 1 is all. It also sets
    /// the share of the stored run of N, and raises that of other unfinished runs [default: 1% for a new run].
    #[arg(long, env = "NQUEENS_AUDIT", value_name = "P", value_parser = parse_share)]
    audit: Option<f64>,
    /// The machine's name in the ledger, for the coordinator's own tie-break counts. Give it in a container
    /// [default: the system's host name].
    #[arg(long, env = "NQUEENS_HOST", value_name = "NAME", value_parser = parse_name)]
    host: Option<String>,
    /// Once every run has ended, print the total, tell the workers and exit. A spent budget also ends it, with status 1.
    #[arg(long, env = "NQUEENS_EXIT_WHEN_DONE", value_parser = clap::builder::BoolishValueParser::new())]
    exit_when_done: bool,
    /// If another process has locked the state directory, wait for the lock instead of failing.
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
    if let Some(wanted) = &wanted {
        args.plan.method.check(&wanted.board)?;
    }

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
            return after_signal(&args);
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
        let relies_on_hosts = args.exit_when_done && args.ssh.is_given() && !args.listen.is_given();
        let outcome = tokio::select! {
            biased;
            error = coordinator.failure() => Err(error.into()),
            outcome = coordinate(&args, own_run, &coordinator) => outcome,
            error = no_worker_left(&fleet, &coordinator), if relies_on_hosts => Err(error),
            error = no_host_may_count(&fleet, &coordinator, &args.state), if relies_on_hosts => Err(error),
            () = stop.cancelled() => after_signal(&args),
        };

        fleet.stop().await;
        // Dismiss the workers after a failed or cancelled run too, or they would wait for ever.
        if args.exit_when_done && !stop.is_cancelled() {
            stop.run_until_cancelled(coordinator.wait_until_workers_told_done())
                .await;
        }

        outcome.and(server.close().await.map_err(Into::into))
    })
}

/// Returns once every ssh host has failed permanently, and no other worker has joined through the port.
async fn no_worker_left(fleet: &ssh::Fleet, coordinator: &Coordinator) -> anyhow::Error {
    let failure = fleet.failure().await;
    while !coordinator.status().await.is_ok_and(lacks_workers) {
        sleep(Duration::from_secs(1)).await;
    }
    failure
}

/// Returns once every running run is blocked, and the ssh hosts have joined or had their time to.
async fn no_host_may_count(
    fleet: &ssh::Fleet,
    coordinator: &Coordinator,
    state: &Path,
) -> anyhow::Error {
    let started = Instant::now();
    loop {
        // The whole status lists every worker, so ask for it only once the runs are blocked.
        if let Some((run, why)) = first_if_all_blocked(coordinator).await
            && let Ok(status) = coordinator.status().await
            && (status.workers.len() >= fleet.size() || started.elapsed() >= TIME_TO_JOIN)
        {
            return blocked(&run, &why, Some(state));
        }
        sleep(Duration::from_secs(1)).await;
    }
}

/// If every running run is blocked: the first one's id, and the reason.
async fn first_if_all_blocked(coordinator: &Coordinator) -> Option<(String, String)> {
    let mut first = None;
    for header in coordinator.runs().await.ok()? {
        if header.state == RunState::Running {
            let why = coordinator.run(&header.id).await.ok()?.blocked?;
            first.get_or_insert((header.id, why));
        }
    }
    first
}

/// Whether a run is waiting and there is no worker.
fn lacks_workers(status: Status) -> bool {
    status.workers.is_empty() && status.runs.iter().any(|run| run.state == RunState::Running)
}

/// The result after SIGINT or SIGTERM: an interruption only if the user was waiting for a total.
fn after_signal(args: &Args) -> anyhow::Result<()> {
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

/// Opens the port, and finds or starts the run that the arguments ask for. Returns that run's id, if N was given.
async fn start(
    args: &Args,
    wanted: Option<Submission>,
    coordinator: &Coordinator,
) -> anyhow::Result<(Server, Option<String>)> {
    let runs = coordinator.runs().await?;
    let found = wanted
        .as_ref()
        .and_then(|wanted| runs.iter().rfind(|run| wanted.matches(run)));
    if let (Some(wanted), Some(run)) = (&wanted, found) {
        note_widened(wanted, run);
    }
    let mut own_run = found.map(|run| run.id.clone());
    if let (Some(wanted), None, Some(other)) = (&wanted, &own_run, runs.last()) {
        let advice =
            "give another --state, or leave N out and add this count with `nqueens submit`";
        return Err(wrong_directory(wanted, &args.state, other, advice));
    }

    let listener = args.listen.bind(&args.state, &args.state).await?;
    for run in &runs {
        let is_own = Some(&run.id) == own_run.as_ref();
        if !is_own && !run.state.is_open() {
            continue;
        }
        update_audit(args, coordinator, run, is_own).await?;
        if is_own || wanted.is_none() {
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

    let server = Server::start(coordinator, Role::Coordinator, &args.state, Some(listener)).await;
    Ok((server, own_run))
}

/// Applies `--audit` to a stored run. `is_own` says whether it is the run that N selects.
async fn update_audit(
    args: &Args,
    coordinator: &Coordinator,
    run: &RunHeader,
    is_own: bool,
) -> anyhow::Result<()> {
    // Never lower another run's share: a service that restarts with a lower --audit must not undo `submit --audit`.
    if !is_own && args.audit.is_some_and(|share| share < run.policy.audit) {
        logging::note(format!(
            "run {} keeps its audit share of {}",
            run.id,
            percent(run.policy.audit)
        ));
        return Ok(());
    }

    // A run that `count` began on one machine has no audits. It needs them now that other machines can join.
    let needs_audits =
        run.policy.audit == 0.0 && run.state.is_open() && resume::is_saved(&args.state);
    let share = args.audit.or(needs_audits.then(|| Config::default().audit));
    apply_audit(coordinator, run, share).await
}

/// Returns only with `--exit-when-done`, having printed the totals.
async fn coordinate(
    args: &Args,
    own_run: Option<String>,
    coordinator: &Coordinator,
) -> anyhow::Result<()> {
    let runs = follow(coordinator, args.exit_when_done).await?;
    // Write the ledgers first, so that a printed total always has its evidence on disk.
    coordinator.write_ledgers().await?;

    let all_cancelled = runs.iter().all(|run| run.state == RunState::Cancelled);
    let mut errors = Vec::new();
    for run in runs {
        let is_shown = match &own_run {
            Some(id) => run.id == *id,
            None => all_cancelled || run.state != RunState::Cancelled,
        };
        if is_shown && let Err(error) = print(args, run) {
            errors.push(error);
        }
    }

    // Prefer a real failure: a closed pipe gives status 0, and must not hide the failure of a later run.
    errors
        .into_iter()
        .min_by_key(|error| error.is::<ClosedPipe>())
        .map_or(Ok(()), Err)
}

fn print(args: &Args, run: Run) -> anyhow::Result<()> {
    match run.spent_budget() {
        Some(spent) => Err(out_of_budget(&run.id, spent)),
        None => Outcome::of(run, Some(&args.state))?.print(args.output),
    }
}

/// Shows the progress of the running run with the highest priority. With `until_done`, returns the runs once all have stopped.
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
