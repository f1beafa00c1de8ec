//! The `nqueens` command: arguments in, text out.
//!
//! Each module of [`commands`] has an `Args` and a `run`. Results go to stdout through [`term::output`];
//! progress and logs go to stderr. An error ends as one line and a status in [`exit`].
//!
//! The commands share these modules:
//!
//! - [`args`] and [`board`] define common options, and read boards.
//! - [`runtime`] runs async code and handles signals.
//! - [`hosting`], [`ssh`] and [`outcome`] serve the commands that run a coordinator in this process.
//! - [`counters`] and [`sampling`] count jobs with no coordinator, for `verify`, `estimate` and `bench`.
//! - [`ledger_file`] opens a ledger argument, and [`run_ledger`] fetches a run's ledger.
//! - [`user_counts`] finds this user's checkpoints.

mod args;
mod board;
mod commands;
mod counters;
mod hosting;
mod ledger_file;
mod outcome;
mod run_ledger;
mod runtime;
mod sampling;
mod shell;
mod ssh;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod static_glibc;
mod term;
mod user_counts;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::args::variables;
use crate::term::{exit, help, logging};

/// Counts n-queens solutions exactly, on one machine or thousands.
#[derive(Parser)]
#[command(name = "nqueens", version = env!("VERSION_AND_COMMIT"), after_help = "Example:\n  nqueens count 16")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Options,
}

#[derive(Subcommand)]
enum Command {
    // Counting.
    Count(commands::count::Args),
    Checkpoints(commands::checkpoints::Args),
    Coordinator(commands::coordinator::Args),
    Worker(commands::worker::Args),
    Slurm(commands::slurm::Args),

    // Boards and measurements.
    Solve(commands::solve::Args),
    List(commands::list::Args),
    Tree(commands::tree::Args),
    Estimate(commands::estimate::Args),
    Bench(commands::bench::Args),

    // Watching a run.
    Status(commands::status::Args),

    // Steering a run.
    Submit(commands::steer::Submit),
    Wait(commands::wait::Args),
    /// Pause a run: hand out no more of its jobs until it is resumed.
    #[command(after_help = "Example:\n  nqueens pause 23")]
    Pause(commands::steer::OneRun),
    /// Continue a paused run, or change its budget.
    #[command(after_help = "Example:\n  nqueens resume 23")]
    Resume(commands::steer::Resume),
    /// Cancel a run permanently. Its ledger is kept.
    #[command(after_help = "Example:\n  nqueens cancel q23-3fa9c0112b")]
    Cancel(commands::steer::OneRun),
    Recount(commands::steer::Recount),
    Readmit(commands::steer::Readmit),

    // Ledgers.
    Export(commands::export::Args),
    Import(commands::import::Args),
    Merge(commands::merge::Args),
    Verify(commands::verify::Args),
    Explain(commands::explain::Args),

    // The shell.
    Completions(commands::completions::Args),
    ManPages(commands::man_pages::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Count(args) => commands::count::run(args),
            Self::Checkpoints(args) => commands::checkpoints::run(args),
            Self::Coordinator(args) => commands::coordinator::run(args),
            Self::Worker(args) => commands::worker::run(args),
            Self::Slurm(args) => commands::slurm::run(args, &Cli::command()),
            Self::Solve(args) => runtime::interruptible(|| commands::solve::run(args)),
            Self::List(args) => runtime::interruptible(|| commands::list::run(args)),
            Self::Tree(args) => runtime::interruptible(|| commands::tree::run(args)),
            Self::Estimate(args) => runtime::interruptible(|| commands::estimate::run(args)),
            Self::Bench(args) => runtime::interruptible(|| commands::bench::run(args)),
            Self::Status(args) => commands::status::run(args),
            Self::Submit(args) => commands::steer::submit(args),
            Self::Wait(args) => commands::wait::run(args),
            Self::Pause(args) => commands::steer::pause(args),
            Self::Resume(args) => commands::steer::resume(args),
            Self::Cancel(args) => commands::steer::cancel(args),
            Self::Recount(args) => commands::steer::recount(args),
            Self::Readmit(args) => commands::steer::readmit(args),
            Self::Export(args) => runtime::interruptible(|| commands::export::run(args)),
            Self::Import(args) => runtime::interruptible(|| commands::import::run(args)),
            Self::Merge(args) => runtime::interruptible(|| commands::merge::run(args)),
            Self::Verify(args) => commands::verify::run(args),
            Self::Explain(args) => runtime::interruptible(|| commands::explain::run(args)),
            Self::Completions(args) => commands::completions::run(args, Cli::command()),
            Self::ManPages(args) => commands::man_pages::run(args, Cli::command()),
        }
    }
}

fn main() -> ExitCode {
    runtime::limits::prepare();
    nqueens_ledger::set_commit(env!("COMMIT"));
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    static_glibc::use_built_in_lookups();

    let matches = variables::without_empty(help::grouped(Cli::command())).try_get_matches();
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => return exit::from_arguments(&error),
    };

    let is_service = matches!(cli.command, Command::Coordinator(_) | Command::Worker(_));
    logging::start(&cli.logging, if is_service { "info" } else { "warn" });

    let status = exit::from_outcome(cli.command.run());
    nqueens_gpu::exit_if_loaded(status);
    status.into()
}
