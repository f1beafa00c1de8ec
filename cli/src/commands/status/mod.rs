//! `nqueens status`: the facts of the page, in a terminal.

mod report;

use std::time::Duration;

use anyhow::Context;
use console::Term;
use nqueens_coordinator::Coordinator;
use nqueens_proto::Transport;
use nqueens_proto::client::{Failure, Remote};
use nqueens_proto::detailed::Status;
use nqueens_proto::status::RunState;
use nqueens_proto::v1::GetStatusRequest;
use nqueens_proto::v1::status_service_client::StatusServiceClient;

use crate::connect::ControlOptions;
use crate::exit::Interrupted;
use crate::output::{self, Output};
use crate::text::printable;
use crate::{logging, progress, runtime};

/// The pause between redraws on a terminal, and between lines anywhere else.
const REDRAW: Duration = Duration::from_secs(1);
const NEXT_LINE: Duration = Duration::from_secs(10);

/// Show the runs and workers of a count or a coordinator, running or stopped.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens status --coordinator big-server --watch")]
pub struct Args {
    /// Keep redrawing until interrupted. Off a terminal, add a line every 10 seconds.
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
        if let Some(dir) = control.stopped().await? {
            let stopped = Coordinator::inspect(&dir)?;
            let status = stopped.detailed_status().await;
            let status = stopped.close().await.and(status)?;
            logging::note(format_args!("no coordinator is running on {}", dir.display()));
            return args.output.print(report::stopped(&status), &status);
        }
        let mut live = Live::new(control.remote()?);
        if !args.watch {
            let status = live.status().await?;
            return args.output.print(report::live(&status), &status);
        }
        let stop = runtime::stop_signal()?;
        stop.run_until_cancelled(watch(live, args.output)).await.unwrap_or(Err(Interrupted.into()))
    })
}

pub struct Live {
    client: StatusServiceClient<Transport>,
    remote: Remote,
}

impl Live {
    pub fn new(remote: Remote) -> Self {
        // A large fleet's status exceeds gRPC's usual 4 MiB.
        Self { client: StatusServiceClient::new(remote.channel()).max_decoding_message_size(1 << 30), remote }
    }

    pub async fn status(&mut self) -> anyhow::Result<Status> {
        let reply = self.client.get_status(GetStatusRequest {}).await;
        let json = reply.map_err(|status| self.remote.explain(&status))?.into_inner().json;
        serde_json::from_str(&json).context("cannot read the coordinator's status; upgrade this program")
    }
}

/// Shows the status again and again, also through the coordinator's outages.
async fn watch(mut live: Live, output: Output) -> anyhow::Result<()> {
    let redraws = Term::stdout().is_term() && !console::is_dumb() && !output.json;
    let mut latest = String::new();
    loop {
        match live.status().await {
            Ok(status) if redraws => {
                latest = report::live(&status);
                redraw(&latest)?;
            }
            Ok(status) => output.print(plain_lines(&status), &status)?,
            Err(error) if !matches!(error.downcast_ref(), Some(Failure::Unreachable(_))) => {
                return Err(error);
            }
            Err(error) if redraws => {
                let lost = console::style(printable(&format!("Offline: {error}"))).red().bold();
                redraw(&format!("{lost}\n\n{latest}"))?;
            }
            Err(error) => logging::note(error),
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
            writeln!(out, "\x1b[2K{}", console::truncate_str(line, columns.into(), "…"))?;
        }
        write!(out, "\x1b[J")
    })
}

fn plain_lines(status: &Status) -> String {
    let problems = status.problems.iter().map(|problem| printable(&problem.what));
    let running =
        status.runs.iter().filter(|run| run.state == RunState::Running).map(|run| progress::line(run));
    let lines: Vec<String> = problems.chain(running).collect();
    if lines.is_empty() { "Nothing is running.".into() } else { lines.join("\n") }
}
