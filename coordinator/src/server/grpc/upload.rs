//! Receives a ledger that `nqueens import` uploads.

use std::fs::File;
use std::io::{self, Seek, Write};

use nqueens_ledger::{LedgerError, Merger};
use nqueens_proto::rpc::{ImportLedgerRequest, ImportLedgerResponse};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::codegen::BoxStream;
use tonic::{Status, Streaming};

use super::reply::run_message;
use crate::error::Error;
use crate::server::context::{Context, Role};

/// Starts the import in its own task, so that a client that disconnects does not stop it halfway.
pub fn start(
    context: Context,
    upload: Streaming<ImportLedgerRequest>,
) -> BoxStream<ImportLedgerResponse> {
    let (sender, receiver) = mpsc::channel(1);
    tokio::spawn(async move { sender.send(import(&context, upload).await).await });
    Box::pin(ReceiverStream::new(receiver))
}

async fn import(
    context: &Context,
    upload: Streaming<ImportLedgerRequest>,
) -> Result<ImportLedgerResponse, Status> {
    let file = receive(upload).await?;
    let (header, records) = tokio::task::spawn_blocking(move || -> Result<_, LedgerError> {
        let mut ledgers = Merger::default();
        ledgers.add(file)?;
        ledgers.into_records()
    })
    .await
    .map_err(|_| Error::Closed)?
    .map_err(Error::from)?;

    let may_add_run = context.role != Role::Count;
    let imported = context
        .coordinator
        .import(header, records, may_add_run)
        .await?;
    Ok(ImportLedgerResponse {
        run: run_message(&imported.run)?,
        created: imported.created,
    })
}

/// Saves the whole upload in a temporary file.
async fn receive(mut upload: Streaming<ImportLedgerRequest>) -> Result<File, Status> {
    let mut file = tempfile::tempfile().map_err(temp_file_error)?;
    while let Some(ImportLedgerRequest { data, is_last }) = upload.message().await? {
        file.write_all(&data).map_err(temp_file_error)?;
        if is_last {
            file.rewind().map_err(temp_file_error)?;
            return Ok(file);
        }
    }
    Err(Status::invalid_argument(
        "the upload was cut short, so nothing is imported",
    ))
}

fn temp_file_error(error: io::Error) -> Error {
    Error::Refused(format!(
        "the coordinator cannot keep the upload in TMPDIR: {error}"
    ))
}
