//! `nqueens submit`, `pause`, `resume`, `cancel`, `recount` and `readmit`: one admin call each.

use anyhow::{Context, anyhow};
use nqueens_coordinator::server::in_process;
use nqueens_coordinator::state_dir::holds_state;
use nqueens_coordinator::{Config, Coordinator};
use nqueens_ledger::GPU_KERNEL;
use nqueens_proto::limits::MAX_BATCH;
use nqueens_proto::rpc::admin_service_client::AdminServiceClient;
use nqueens_proto::{Transport, rpc, status};
use nqueens_search::Kernel;
use serde_json::json;
use tonic::{Response, Status};

use crate::args::connect::{ControlOptions, Found};
use crate::args::options::{BudgetOptions, PlanOptions, parse_share, percent};
use crate::board::BoardArgs;
use crate::runtime;
use crate::term::output::Output;
use crate::term::text::printable;
use crate::term::{exit, logging};

/// Add a count to a running coordinator, and print the run's id.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens submit 23 --state /var/lib/nqueens")]
pub struct Submit {
    #[command(flatten)]
    board: BoardArgs,
    #[command(flatten)]
    plan: PlanOptions,
    /// The share of jobs to count twice, finished ones included, from 0% to 100%; without % it is a fraction
    /// [default: the coordinator's, for a new run].
    #[arg(long, value_name = "P", value_parser = parse_share)]
    audit: Option<f64>,
    /// A whole number, which may be negative. Runs of higher priority go first, and equal ones in order of
    /// submission [default: 0 for a new run].
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
    #[command(flatten)]
    admin: Admin,
}

/// The arguments of `pause` and `cancel`.
#[derive(clap::Args)]
pub struct OneRun {
    /// The run's id, or its n where that is unambiguous.
    run: String,
    #[command(flatten)]
    admin: Admin,
}

/// The arguments of `resume`.
#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    budget: BudgetOptions,
    #[command(flatten)]
    target: OneRun,
}

/// Have jobs counted again: those whose counts match all of --host, --kernel and --program-version, or single jobs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens recount 23 --host node17")]
#[command(group = clap::ArgGroup::new("suspect").required(true).multiple(true))]
pub struct Recount {
    /// Doubt the counts of this host, which the run must have seen. It then gets no job of the run until it is readmitted.
    #[arg(long, group = "suspect")]
    host: Option<String>,
    /// Doubt the counts of this kernel: avx512, avx2, neon, portable, or opencl for every GPU.
    #[arg(long, group = "suspect", value_parser = parse_kernel)]
    kernel: Option<String>,
    /// Doubt the counts of this version of the program.
    #[arg(long, group = "suspect", value_name = "VERSION")]
    program_version: Option<String>,
    /// Doubt this job's counts, whoever made them. Repeat it, or give a list such as 3,17, of up to 1024 jobs.
    #[arg(
        long,
        group = "suspect",
        value_name = "J",
        value_delimiter = ',',
        allow_negative_numbers = true
    )]
    #[arg(conflicts_with_all = ["host", "kernel", "program_version"])]
    job: Vec<u64>,
    #[command(flatten)]
    target: OneRun,
}

/// Trust a host again in every run, after a wrong count or a recount, and let it take jobs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens readmit node17")]
pub struct Readmit {
    /// The host or one of its workers, as the status shows it. It may also be the kernel or the version of a recount.
    name: String,
    #[command(flatten)]
    admin: Admin,
}

/// The options of every command that makes an admin call.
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
    let request = rpc::SubmitRequest {
        board: Some((&board).into()),
        method: args.plan.method.0.map(|method| method.to_string()),
        jobs: args.plan.jobs,
        audit: args.audit,
        priority: args.priority,
        shard: args.plan.shard.map(|shard| shard.to_string()),
        max_core_hours: args.plan.budget.max_core_hours,
        max_gpu_hours: args.plan.budget.max_gpu_hours,
    };

    let reply = args
        .admin
        .call(async |client| client.submit(request).await)?;
    let run = read_run(reply.run)?;

    if !reply.created {
        let audit = run.audits.share;
        let priority = run.priority;
        let settings = format!(
            "its audit share {} {}, and its priority {} {priority}",
            setting_verb(args.audit == Some(audit)),
            percent(audit),
            setting_verb(args.priority == Some(priority))
        );
        logging::note(format!(
            "this count is already {}, as run {}: {settings}",
            run.state, run.id
        ));
    }
    args.admin.output.print(printable(&run.id), &run)
}

fn setting_verb(is_given: bool) -> &'static str {
    if is_given { "is now" } else { "stays" }
}

pub fn pause(OneRun { run, admin }: OneRun) -> anyhow::Result<()> {
    let admin = admin.or_own_count(&run)?;
    let reply = admin.call(async |client| client.pause(rpc::PauseRequest { run }).await)?;
    admin.print_state(reply.run)
}

pub fn resume(args: Resume) -> anyhow::Result<()> {
    let OneRun { run, admin } = args.target;
    let admin = admin.or_own_count(&run)?;
    let request = rpc::ResumeRequest {
        run,
        max_core_hours: args.budget.max_core_hours,
        max_gpu_hours: args.budget.max_gpu_hours,
    };
    let reply = admin.call(async |client| client.resume(request).await)?;
    admin.print_state(reply.run)
}

pub fn cancel(OneRun { run, admin }: OneRun) -> anyhow::Result<()> {
    let admin = admin.or_own_count(&run)?;
    let reply = admin.call(async |client| client.cancel(rpc::CancelRequest { run }).await)?;
    admin.print_state(reply.run)
}

pub fn recount(args: Recount) -> anyhow::Result<()> {
    let Recount {
        host,
        kernel,
        program_version,
        job,
        target: OneRun { run, admin },
    } = args;
    let admin = admin.or_own_count(&run)?;

    if job.len() > MAX_BATCH {
        return Err(exit::usage(format!(
            "--job takes at most {MAX_BATCH} jobs at a time"
        )));
    }

    let request = rpc::RecountRequest {
        run,
        host,
        kernel,
        program_version,
        jobs: job,
    };
    let reply = admin.call_even_if_stopped(async |client| client.recount(request).await)?;

    let id = read_run(reply.run)?.id;
    let jobs = reply.jobs;
    let text = format!("jobs of run {id} that will be counted again: {jobs}");
    admin
        .output
        .print(printable(&text), &json!({ "run": id, "jobs": jobs }))
}

pub fn readmit(Readmit { name, admin }: Readmit) -> anyhow::Result<()> {
    let admin = admin.or_own_count("")?;
    let request = rpc::ReadmitRequest { name: name.clone() };
    let unchecked = admin
        .call_even_if_stopped(async |client| client.readmit(request).await)?
        .unchecked;

    if unchecked > 0 {
        logging::note(format!(
            "{unchecked} of its results were not checked yet, and are now accepted. If they may be wrong, \
             `nqueens recount RUN --host HOST` has them checked"
        ));
    }

    let facts = json!({ "readmitted": name, "unchecked": unchecked });
    admin
        .output
        .print(format_args!("{} is readmitted", printable(&name)), &facts)
}

fn parse_kernel(name: &str) -> Result<String, &'static str> {
    let is_known = name == GPU_KERNEL || name.parse::<Kernel>().is_ok();
    is_known
        .then(|| name.into())
        .ok_or("unknown kernel: use avx512, avx2, neon, portable or opencl")
}

/// Parses the run in a coordinator's reply.
pub fn read_run(run: Option<rpc::Run>) -> anyhow::Result<status::Run> {
    serde_json::from_str(&run.unwrap_or_default().json)
        .context("cannot read the coordinator's reply")
}

impl Admin {
    fn or_own_count(self, run: &str) -> anyhow::Result<Self> {
        Ok(Self {
            control: self.control.or_own_count(run)?,
            ..self
        })
    }

    fn call<T>(
        &self,
        call: impl AsyncFnOnce(&mut AdminServiceClient<Transport>) -> Result<Response<T>, Status>,
    ) -> anyhow::Result<T> {
        runtime::block_on(async {
            let remote = self.control.live().await?;
            let reply = call(&mut AdminServiceClient::new(remote.channel())).await;
            Ok(reply
                .map_err(|status| remote.explain(&status))?
                .into_inner())
        })
    }

    /// Like [`call`](Self::call), but opens a stopped state directory in this process. A `count` exits when it is
    /// blocked, so there may be no coordinator to call.
    fn call_even_if_stopped<T>(
        &self,
        call: impl AsyncFnOnce(&mut AdminServiceClient<Transport>) -> Result<Response<T>, Status>,
    ) -> anyhow::Result<T> {
        match runtime::block_on(self.control.find())? {
            Found::Stopped(dir) if holds_state(&dir) => runtime::block_on(async {
                let coordinator = Coordinator::open(&dir, Config::default())?;
                let reply = call(&mut AdminServiceClient::new(in_process(&coordinator))).await;
                coordinator.close().await?;
                Ok(reply
                    .map_err(|status| anyhow!("{}", status.message()))?
                    .into_inner())
            }),
            _ => self.call(call),
        }
    }

    fn print_state(&self, run: Option<rpc::Run>) -> anyhow::Result<()> {
        let run = read_run(run)?;
        self.output.print(
            format_args!("run {} is {}", printable(&run.id), run.state),
            &run,
        )
    }
}
