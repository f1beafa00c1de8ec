//! `nqueens submit`, `pause`, `resume`, `cancel`, `recount` and `readmit`: one admin call each.

use anyhow::Context;
use nqueens_coordinator::{Config, Coordinator, holds_state};
use nqueens_proto::client::Holder;
use nqueens_proto::limits::MAX_BATCH;
use nqueens_proto::v1::admin_service_client::AdminServiceClient;
use nqueens_proto::v1::shard_service_client::ShardServiceClient;
use nqueens_proto::{Transport, detailed, metadata, v1};
use nqueens_search::Kernel;
use serde_json::json;
use tonic::{Request, Response, Status};

use crate::board::BoardArgs;
use crate::connect::ControlOptions;
use crate::options::{PlanOptions, parse_share, percent};
use crate::output::Output;
use crate::text::printable;
use crate::{exit, logging, runtime};

/// Add a count to a running coordinator, and print the run's id.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens submit 23 --state /var/lib/nqueens")]
pub struct Submit {
    #[command(flatten)]
    board: BoardArgs,
    #[command(flatten)]
    plan: PlanOptions,
    /// The share of jobs that is counted twice, finished ones included [default: the coordinator's, for a new run].
    #[arg(long, value_name = "P", value_parser = parse_share)]
    audit: Option<f64>,
    /// Runs of higher priority go first, and equal ones in order of submission [default: 0 for a new run].
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
    #[command(flatten)]
    admin: Admin,
}

/// The arguments of `pause`, `resume` and `cancel`.
#[derive(clap::Args)]
pub struct OneRun {
    /// The run's id, or its n where that is unambiguous.
    run: String,
    #[command(flatten)]
    admin: Admin,
}

/// Count again the results that rest only on a host, kernel or program version found bad, or single jobs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens recount 23 --host node17")]
#[command(group = clap::ArgGroup::new("suspect").required(true).multiple(true))]
pub struct Recount {
    /// The results that this host counted. It then gets no job of the run until it is readmitted.
    #[arg(long, group = "suspect")]
    host: Option<String>,
    /// The results that this kernel counted.
    #[arg(long, group = "suspect")]
    kernel: Option<Kernel>,
    /// The results that this version of the program counted.
    #[arg(long, group = "suspect", value_name = "VERSION")]
    program_version: Option<String>,
    /// This job, whoever counted it. Repeat it, or give a list such as 3,17.
    #[arg(long, group = "suspect", value_name = "J", value_delimiter = ',', allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["host", "kernel", "program_version"])]
    job: Vec<u64>,
    #[command(flatten)]
    target: OneRun,
}

/// Let workers that were shut out after a wrong count or a recount take jobs again.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens readmit node17")]
pub struct Readmit {
    /// The workers' name, or the host of a recount, as the status shows it.
    name: String,
    #[command(flatten)]
    admin: Admin,
}

#[derive(clap::Args)]
struct Admin {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    control: ControlOptions,
}

pub fn submit(args: Submit) -> anyhow::Result<()> {
    let board = args.board.board()?;
    args.plan.method.check(&board)?;
    let mut request = Request::new(v1::SubmitRequest {
        board: Some((&board).into()),
        method: args.plan.method.0.map(|method| method.to_string()),
        jobs: args.plan.jobs,
        audit: args.audit,
        priority: args.priority.unwrap_or(0),
    });
    if args.priority.is_some() {
        metadata::mark_priority_as_given(&mut request);
    }
    let reply = match args.plan.shard {
        None => args.admin.call(async |client| client.submit(request).await)?,
        Some(shard) => {
            let request = request.map(|count| v1::SubmitShardRequest {
                count: Some(count),
                index: shard.index(),
                of: shard.of(),
            });
            let call = async |channel| ShardServiceClient::new(channel).submit_shard(request).await;
            args.admin.call_on(call)?.submitted.unwrap_or_default()
        }
    };
    let run = read_run(reply.run)?;
    if !reply.created {
        let verb = |is_given: bool| if is_given { "is now" } else { "stays" };
        let (audit, priority) = (run.audits.share, run.priority);
        let settings = format!(
            "its audit share {} {}, and its priority {} {priority}",
            verb(args.audit == Some(audit)),
            percent(audit),
            verb(args.priority == Some(priority))
        );
        logging::note(format!("this count is already {}, as run {}: {settings}", run.state.name(), run.id));
        if args.audit.is_some_and(|it| it != audit) || args.priority.is_some_and(|it| it != priority) {
            logging::note("this coordinator is too old to change those of a run: upgrade it");
        }
    }
    args.admin.output.print(printable(&run.id), &run)
}

pub fn pause(OneRun { run, admin }: OneRun) -> anyhow::Result<()> {
    let admin = admin.or_own_count(&run)?;
    admin.print_state(admin.call(async |client| client.pause(v1::PauseRequest { run }).await)?.run)
}

pub fn resume(OneRun { run, admin }: OneRun) -> anyhow::Result<()> {
    let admin = admin.or_own_count(&run)?;
    admin.print_state(admin.call(async |client| client.resume(v1::ResumeRequest { run }).await)?.run)
}

pub fn cancel(OneRun { run, admin }: OneRun) -> anyhow::Result<()> {
    let admin = admin.or_own_count(&run)?;
    admin.print_state(admin.call(async |client| client.cancel(v1::CancelRequest { run }).await)?.run)
}

pub fn recount(args: Recount) -> anyhow::Result<()> {
    let Recount { host, kernel, program_version, job, target: OneRun { run, admin } } = args;
    let admin = admin.or_own_count(&run)?;
    let request =
        v1::RecountRequest { run, host, kernel: kernel.map(|kernel| kernel.to_string()), program_version };
    let mut request = tonic::Request::new(request);
    if job.len() > MAX_BATCH {
        return Err(exit::usage(format!("--job takes at most {MAX_BATCH} jobs at a time")));
    } else if !job.is_empty() {
        metadata::name_jobs(&mut request, &job);
    }
    let reply = admin.call(async |client| client.recount(request).await)?;
    let (id, jobs) = (read_run(reply.run)?.basics.id, reply.jobs);
    let text = format!("jobs of run {id} that will be counted again: {jobs}");
    admin.output.print(printable(&text), &json!({ "run": id, "jobs": jobs }))
}

pub fn readmit(Readmit { name, admin }: Readmit) -> anyhow::Result<()> {
    let admin = admin.or_own_count("")?;
    // A `count` that is shut out has ended, so there may be nobody to call.
    match admin.control.state().filter(|dir| holds_state(dir) && Holder::of(dir).is_none()) {
        Some(dir) => runtime::block_on(async {
            let coordinator = Coordinator::open(&dir, Config::default())?;
            let readmitted = coordinator.readmit(&name).await;
            Ok(readmitted.and(coordinator.close().await)?)
        })?,
        None => {
            _ = admin.call(async |client| client.readmit(v1::ReadmitRequest { name: name.clone() }).await)?
        }
    }
    admin.output.print(format_args!("{} is readmitted", printable(&name)), &json!({ "readmitted": name }))
}

/// The run in a reply, as the status describes it.
pub fn read_run(run: Option<v1::Run>) -> anyhow::Result<detailed::Run> {
    serde_json::from_str(&run.unwrap_or_default().json).context("cannot read the coordinator's reply")
}

impl Admin {
    fn or_own_count(self, run: &str) -> anyhow::Result<Self> {
        Ok(Self { control: self.control.or_own_count(run)?, ..self })
    }

    fn call<T>(
        &self,
        call: impl AsyncFnOnce(&mut AdminServiceClient<Transport>) -> Result<Response<T>, Status>,
    ) -> anyhow::Result<T> {
        self.call_on(async |channel| call(&mut AdminServiceClient::new(channel)).await)
    }

    fn call_on<T>(
        &self,
        call: impl AsyncFnOnce(Transport) -> Result<Response<T>, Status>,
    ) -> anyhow::Result<T> {
        let remote = self.control.remote()?;
        runtime::block_on(async {
            let reply = call(remote.channel()).await;
            Ok(reply.map_err(|status| remote.explain(&status))?.into_inner())
        })
    }

    fn print_state(&self, run: Option<v1::Run>) -> anyhow::Result<()> {
        let run = read_run(run)?;
        self.output.print(format_args!("run {} is {}", printable(&run.id), run.state.name()), &run)
    }
}
