//! `nqueens import`: merges a ledger into a state directory.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use nqueens_coordinator::Imported;
use nqueens_ledger::Merger;
use nqueens_proto::client::Remote;
use nqueens_proto::limits::MAX_UPLOAD_BYTES;
use nqueens_proto::rpc::ImportLedgerRequest;
use nqueens_proto::rpc::admin_service_client::AdminServiceClient;
use nqueens_proto::status::Run;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::steer::read_run;
use crate::args::connect::{ControlOptions, Found};
use crate::ledger_file::LedgerFile;
use crate::term::logging;
use crate::term::output::Output;
use crate::term::text::printable;
use crate::{runtime, shell};

/// Restore, move or add to a run: merge a ledger into a state directory, running or not, or into a new one.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  nqueens import q24.csv --state q24\n  nqueens coordinator --state q24"
)]
#[command(mut_arg("state", |state| state.help("A state directory, running or not, or a new one [env: NQUEENS_STATE]")))]
#[command(mut_arg("coordinator", |coordinator| coordinator.help("A running coordinator's address, in place of --state [env: NQUEENS_COORDINATOR]")))]
pub struct Args {
    #[command(flatten)]
    file: LedgerFile,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    control: ControlOptions,
}

pub fn run(mut args: Args) -> anyhow::Result<()> {
    args.control = args.control.named_place()?;
    let (Imported { run, created }, stopped_dir) =
        runtime::block_on(import(&args)).with_context(|| format!("cannot import {}", args.file))?;

    let jobs = run.jobs;
    let confirmed = run.audits.confirmed;
    let conflicts = run.conflicts.open;
    let how = if created {
        "imported".into()
    } else {
        format!("merged into run {}, which now has", printable(&run.id))
    };
    logging::note(format_args!(
        "{how} {} of {} jobs ({confirmed} confirmed, {conflicts} in conflict) and queued {}",
        jobs.done,
        jobs.total,
        jobs.pending + run.rechecks
    ));
    if !created {
        let scope = run.shard.as_ref().map_or("the whole plan".into(), |shard| {
            format!("shard {}", shard.name)
        });
        logging::note(format_args!("that run counts {}", printable(&scope)));
    }
    if let Some(dir) = &stopped_dir {
        note_how_to_go_on(&run, dir);
    }

    let jobs = json!({ "total": jobs.total, "done": jobs.done, "pending": jobs.pending });
    let facts = json!({
        "id": run.id, "n": run.n, "jobs": jobs, "confirmed": confirmed, "conflicts": conflicts, "created": created,
    });
    args.output.print(printable(&run.id), &facts)
}

/// Imports the ledger. Also returns the state directory, if no coordinator is running on it.
async fn import(args: &Args) -> anyhow::Result<(Imported, Option<PathBuf>)> {
    match args.control.find().await? {
        Found::Live(remote) => Ok((upload(&args.file, &remote).await?, None)),
        Found::Stopped(dir) => {
            let mut ledgers = Merger::default();
            ledgers.add(args.file.stream()?)?;
            let imported = nqueens_coordinator::import(ledgers, &dir).await?;
            Ok((imported, Some(dir)))
        }
    }
}

fn note_how_to_go_on(run: &Run, dir: &Path) {
    let dir = shell::quote(&dir.to_string_lossy()).to_string();
    logging::note(format_args!(
        "carry on with: nqueens coordinator --state {dir}"
    ));
    if run.full_board {
        let shard = run
            .shard
            .as_ref()
            .map_or(String::new(), |shard| format!(" --shard {}", shard.name));
        logging::note(format_args!(
            "or, on this machine alone: nqueens count {}{shard} --state {dir}",
            run.n
        ));
    }
}

async fn upload(file: &LedgerFile, remote: &Remote) -> anyhow::Result<Imported> {
    let (sender, pieces) = mpsc::channel(2);
    let file = file.clone();
    let reading = std::thread::spawn(move || send_pieces(&file, &sender));

    let call = async {
        let mut client = AdminServiceClient::new(remote.channel());
        client
            .import_ledger(ReceiverStream::new(pieces))
            .await?
            .into_inner()
            .message()
            .await
    };
    let reply = call.await;

    // If reading the file failed, report that error: it is why the upload was cut short.
    let is_rejected = reply
        .as_ref()
        .is_err_and(|status| status.code() == tonic::Code::InvalidArgument);
    if reading.is_finished() || is_rejected {
        reading.join().expect("reading does not panic")?;
    }

    let reply = reply
        .map_err(|status| remote.explain(&status))?
        .unwrap_or_default();
    Ok(Imported {
        run: read_run(reply.run)?,
        created: reply.created,
    })
}

fn send_pieces(
    file: &LedgerFile,
    sender: &mpsc::Sender<ImportLedgerRequest>,
) -> std::io::Result<()> {
    let mut input = file.stream()?;
    loop {
        let mut data = Vec::new();
        let length = input
            .by_ref()
            .take(MAX_UPLOAD_BYTES as u64)
            .read_to_end(&mut data)?;
        let is_last = length < MAX_UPLOAD_BYTES;

        let sent = sender.blocking_send(ImportLedgerRequest { data, is_last });
        if sent.is_err() || is_last {
            return Ok(());
        }
    }
}
