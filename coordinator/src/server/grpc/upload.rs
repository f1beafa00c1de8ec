//! Takes a ledger that `nqueens import` uploads.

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
use crate::server::site::{Role, Site};

/// Runs as a task of its own, so that a caller who leaves does not stop an import halfway.
pub fn start(
    site: Site,
    upload: Streaming<ImportLedgerRequest>,
) -> BoxStream<ImportLedgerResponse> {
    let (sender, receiver) = mpsc::channel(1);
    tokio::spawn(async move { sender.send(import(&site, upload).await).await });
    Box::pin(ReceiverStream::new(receiver))
}

async fn import(
    site: &Site,
    upload: Streaming<ImportLedgerRequest>,
) -> Result<ImportLedgerResponse, Status> {
    let file = receive(upload).await?;
    let read = move || -> Result<_, LedgerError> {
        let mut ledgers = Merger::default();
        ledgers.add(file)?;
        ledgers.into_records()
    };
    let (header, records) = tokio::task::spawn_blocking(read)
        .await
        .map_err(|_| Error::Closed)?
        .map_err(Error::from)?;
    let imported = site
        .coordinator
        .import(header, records, site.role != Role::Count)
        .await?;
    Ok(ImportLedgerResponse {
        run: run_message(&imported.run)?,
        created: imported.created,
    })
}

/// The whole upload, in a temporary file.
async fn receive(mut upload: Streaming<ImportLedgerRequest>) -> Result<File, Status> {
    let failed = |error: io::Error| {
        Error::Refused(format!(
            "the coordinator cannot keep the upload in TMPDIR: {error}"
        ))
    };
    let mut file = tempfile::tempfile().map_err(failed)?;
    while let Some(ImportLedgerRequest { data, is_last }) = upload.message().await? {
        file.write_all(&data).map_err(failed)?;
        if is_last {
            file.rewind().map_err(failed)?;
            return Ok(file);
        }
    }
    Err(Status::invalid_argument(
        "the upload was cut short, so nothing is imported",
    ))
}
