//! `nqueens export`: a run's ledger, to stdout.

use anyhow::Context;
use nqueens_coordinator::Coordinator;
use nqueens_proto::v1::ExportLedgerRequest;
use nqueens_proto::v1::status_service_client::StatusServiceClient;
use tokio_stream::StreamExt;

use crate::connect::ControlOptions;
use crate::{output, runtime};

/// Write a run's ledger as CSV, finished or not, from a live coordinator or a state directory.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens export --state q24 > q24.csv")]
pub struct Args {
    /// The run's id or n [default: the only run].
    run: Option<String>,
    #[command(flatten)]
    control: ControlOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let run = args.run.unwrap_or_default();
    let control = args.control.or_own_count(&run)?;
    runtime::block_on(async {
        let Some(dir) = control.stopped().await? else { return from_live(&control, run).await };
        let coordinator = Coordinator::inspect(&dir)?;
        let written = from_stopped(&coordinator, &run).await;
        written.and(coordinator.close().await.map_err(Into::into))
    })
}

async fn from_stopped(coordinator: &Coordinator, run: &str) -> anyhow::Result<()> {
    let mut chunks = coordinator.export(run).await?;
    let cut_short = "the ledger is cut short, but `nqueens import` takes the lines that were written";
    while let Some(chunk) = chunks.try_next().await.context(cut_short)? {
        output::stream(|out| out.write_all(chunk.as_bytes()))?;
    }
    Ok(())
}

async fn from_live(control: &ControlOptions, run: String) -> anyhow::Result<()> {
    let remote = control.remote()?;
    let explain = |status| remote.explain(&status);
    let mut client = StatusServiceClient::new(remote.channel());
    let mut chunks = client.export_ledger(ExportLedgerRequest { run }).await.map_err(explain)?.into_inner();
    let cut_short = "the ledger is cut short, so export it again";
    while let Some(chunk) = chunks.message().await.map_err(explain).context(cut_short)? {
        output::stream(|out| out.write_all(&chunk.csv))?;
    }
    Ok(())
}
