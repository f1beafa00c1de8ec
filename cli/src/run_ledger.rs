//! The ledger of a run that a coordinator or a state directory holds.

use anyhow::Context;
use nqueens_coordinator::Snapshot;
use nqueens_proto::client::Remote;
use nqueens_proto::rpc::ExportLedgerRequest;
use nqueens_proto::rpc::status_service_client::StatusServiceClient;

use crate::args::connect::{ControlOptions, Found};

/// Passes a run's ledger to `write`, a few whole lines at a time. `run` is an id, an n, or empty for the only run.
pub async fn export(
    control: &ControlOptions,
    run: &str,
    write: impl FnMut(&[u8]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    match control.find().await? {
        Found::Live(remote) => from_live(&remote, run, write).await,
        Found::Stopped(dir) => from_stopped(&Snapshot::open(&dir)?, run, write),
    }
}

fn from_stopped(
    snapshot: &Snapshot,
    run: &str,
    mut write: impl FnMut(&[u8]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let cut_short = "the ledger is cut short, but `nqueens import` takes the lines that `nqueens export` writes";
    for chunk in snapshot.export(run)? {
        let chunk = chunk.context(cut_short)?;
        write(chunk.as_bytes())?;
    }
    Ok(())
}

async fn from_live(
    remote: &Remote,
    run: &str,
    mut write: impl FnMut(&[u8]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut client = StatusServiceClient::new(remote.channel());
    let mut chunks = client
        .export_ledger(ExportLedgerRequest { run: run.into() })
        .await
        .map_err(|status| remote.explain(&status))?
        .into_inner();

    while let Some(chunk) = chunks
        .message()
        .await
        .map_err(|status| remote.explain(&status))
        .context("the ledger is cut short, so export it again")?
    {
        write(&chunk.csv)?;
    }
    Ok(())
}
