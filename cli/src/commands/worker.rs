//! `nqueens worker`.

use std::time::Duration;

use nqueens_worker::Route;

use crate::args::connect;
use crate::args::options::{IdentityOptions, MachineOptions};
use crate::{runtime, ssh};

/// Count jobs for a coordinator.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens worker --coordinator big-server --token-file token")]
pub struct Args {
    #[command(flatten)]
    work: MachineOptions,
    #[command(flatten)]
    identity: IdentityOptions,
    /// Exit once every run has ended or spent its budget, instead of waiting for the next.
    #[arg(long, env = "NQUEENS_EXIT_WHEN_DONE", value_parser = clap::builder::BoolishValueParser::new())]
    exit_when_done: bool,
    /// Exit with status 1 once the coordinator has been unreachable for this long, such as 30m [default: never].
    #[arg(long, env = "NQUEENS_GIVE_UP_AFTER", value_name = "TIME", value_parser = humantime::parse_duration)]
    give_up_after: Option<Duration>,
    /// Talk over stdin and stdout, and end when they do. This is how --ssh runs a worker.
    #[arg(long, hide = true, conflicts_with = "connect")]
    stdio: bool,
    #[command(flatten)]
    connect: connect::Options,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    args.work.check()?;

    runtime::block_on(async {
        let stop = runtime::stop_signal()?;
        let mut config = args.identity.apply(args.work.config()?);
        // Ignore NQUEENS_EXIT_WHEN_DONE on an ssh host: --ssh would only restart the worker.
        config.exit_when_done = args.exit_when_done && !args.stdio;
        config.give_up_after = args.give_up_after;

        let route = if args.stdio {
            Route::Direct(ssh::stdio::channel(stop.clone())?)
        } else {
            Route::Remote(args.connect.remote()?)
        };
        Ok(nqueens_worker::work(&config, route, &stop).await?)
    })
}
