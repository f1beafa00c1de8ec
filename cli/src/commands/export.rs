//! `nqueens export`: a run's ledger, to stdout.

use anyhow::Context;
use nqueens_coordinator::Snapshot;
use nqueens_proto::client::Remote;
use nqueens_proto::rpc::ExportLedgerRequest;
use nqueens_proto::rpc::status_service_client::StatusServiceClient;

use crate::args::connect::{ControlOptions, Found};
use crate::runtime;
use crate::term::output;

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
        match control.find().await? {
            Found::Live(remote) => from_live(&remote, run).await,
            Found::Stopped(dir) => from_stopped(&Snapshot::open(&dir)?, &run),
        }
    })
}

fn from_stopped(snapshot: &Snapshot, run: &str) -> anyhow::Result<()> {
    let cut_short = "the ledger is cut short, but `nqueens import` takes the lines that were written";
    for chunk in snapshot.export(run)? {
        let chunk = chunk.context(cut_short)?;
        output::stream(|out| out.write_all(chunk.as_bytes()))?;
    }
    Ok(())
}

async fn from_live(remote: &Remote, run: String) -> anyhow::Result<()> {
    let explain = |status| remote.explain(&status);
    let mut client = StatusServiceClient::new(remote.channel());
    let mut chunks = client.export_ledger(ExportLedgerRequest { run }).await.map_err(explain)?.into_inner();
    let cut_short = "the ledger is cut short, so export it again";
    while let Some(chunk) = chunks.message().await.map_err(explain).context(cut_short)? {
        output::stream(|out| out.write_all(&chunk.csv))?;
    }
    Ok(())
}
