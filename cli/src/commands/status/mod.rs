//! `nqueens status`: what the status page shows, in a terminal. This module fetches the status, and `report` formats it.

mod report;

use std::time::Duration;

use anyhow::Context;
use console::Term;
use nqueens_coordinator::Snapshot;
use nqueens_ledger::RunState;
use nqueens_proto::client::{Failure, Remote};
use nqueens_proto::rpc::GetStatusRequest;
use nqueens_proto::rpc::status_service_client::StatusServiceClient;
use nqueens_proto::status::Status;

use crate::args::connect::{ControlOptions, Found, not_running};
use crate::runtime;
use crate::term::exit::Interrupted;
use crate::term::output::{self, Output};
use crate::term::text::printable;
use crate::term::{logging, progress};

/// The pause between redraws on a terminal, and between lines anywhere else.
const REDRAW: Duration = Duration::from_secs(1);
const NEXT_LINE: Duration = Duration::from_secs(10);

/// Show the runs and workers of a count or a coordinator, running or stopped.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens status --coordinator big-server --watch")]
pub struct Args {
    /// Keep redrawing until interrupted. If stdout is not a terminal, print a line every 10 seconds.
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    coordinator: ControlOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let control = args.coordinator.or_own_count("")?;
    runtime::block_on(async {
        let remote = match control.find().await? {
            Found::Live(remote) => remote,
            Found::Stopped(dir) => {
                let status = Snapshot::open(&dir)?.status();
                logging::note(not_running(&dir));
                return args.output.print(report::stopped(&status), &status);
            }
        };

        if !args.watch {
            let status = get(&remote).await?;
            return args.output.print(report::live(&status), &status);
        }

        let stop = runtime::stop_signal()?;
        stop.run_until_cancelled(watch(&control, args.output))
            .await
            .unwrap_or(Err(Interrupted.into()))
    })
}

/// A live coordinator's status.
pub async fn get(remote: &Remote) -> anyhow::Result<Status> {
    // A large fleet's status exceeds gRPC's usual 4 MiB.
    let mut client = StatusServiceClient::new(remote.channel()).max_decoding_message_size(1 << 30);
    let reply = client
        .get_status(GetStatusRequest {})
        .await
        .map_err(|status| remote.explain(&status))?;
    serde_json::from_str(&reply.into_inner().json).context("cannot read the coordinator's status")
}

/// Shows the status repeatedly, and keeps trying while the coordinator is unreachable.
async fn watch(control: &ControlOptions, output: Output) -> anyhow::Result<()> {
    let redraws = Term::stdout().is_term() && !console::is_dumb() && !output.json;
    let mut latest = String::new();
    loop {
        match async { get(&control.live().await?).await }.await {
            Ok(status) if redraws => {
                latest = report::live(&status);
                redraw(&latest)?;
            }
            Ok(status) => output.print(plain_lines(&status), &status)?,
            Err(error) if !matches!(error.downcast_ref(), Some(Failure::Unreachable(_))) => {
                return Err(error);
            }
            Err(error) if redraws => {
                let lost = console::style(printable(&format!("Offline: {error}")))
                    .red()
                    .bold();
                redraw(&format!("{lost}\n\n{latest}"))?;
            }
            Err(error) => logging::warn(error),
        }
        tokio::time::sleep(if redraws { REDRAW } else { NEXT_LINE }).await;
    }
}

/// Writes over the screen instead of clearing it, which would flicker. What does not fit is left out.
fn redraw(text: &str) -> anyhow::Result<()> {
    let (rows, columns) = Term::stdout().size();
    output::stream(|out| {
        write!(out, "\x1b[H")?;
        for line in text.lines().take(usize::from(rows).saturating_sub(1)) {
            writeln!(
                out,
                "\x1b[2K{}",
                console::truncate_str(line, columns.into(), "…")
            )?;
        }
        write!(out, "\x1b[J")
    })
}

fn plain_lines(status: &Status) -> String {
    let problems = status
        .problems
        .iter()
        .map(|problem| printable(&problem.what));
    let running = status
        .runs
        .iter()
        .filter(|run| run.state == RunState::Running)
        .map(progress::line);
    let lines: Vec<String> = problems.chain(running).collect();
    if lines.is_empty() {
        "Nothing is running.".into()
    } else {
        lines.join("\n")
    }
}
