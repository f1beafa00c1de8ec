//! Merges ledgers into a state directory, whether its coordinator runs or not.

use std::path::Path;

use nqueens_ledger::{LedgerError, Merger, Record, RunHeader};
use nqueens_proto::status;
use tokio::task::spawn_blocking;

use crate::config::Config;
use crate::engine::load;
use crate::error::Error;
use crate::handle::Handle;
use crate::store::Store;
use crate::tasks::backup::Backups;

/// How many records go to the queue in one call. Workers are served between two such calls.
const RECORDS_PER_BATCH: usize = 2048;

/// The run that an import has created or added to.
pub struct Imported {
    /// The run's status after the import.
    pub run: status::Run,
    /// Whether the import created the run.
    pub created: bool,
}

/// Imports into a state directory that no process has locked. The directory is created if need be.
pub async fn import(ledgers: Merger, dir: &Path) -> Result<Imported, Error> {
    let (header, records) = ledgers.into_records()?;
    let queue = load(Store::open(dir)?, &Config::default())?;
    let handle = Handle::start(queue, false);

    // Write the ledger files and close the store even if the import fails.
    let imported = handle.import(header, records, true).await;
    let written = Backups::default().write_all(&handle).await;
    handle.stop_engine().await?;

    let imported = imported?;
    written?;
    Ok(imported)
}

impl Handle {
    /// Merges a ledger into the run that has the same plan. If there is no such run, creates one, but only
    /// if `may_add` is true.
    pub(crate) async fn import(
        &self,
        header: RunHeader,
        records: impl Iterator<Item = std::io::Result<(u64, Record)>> + Send + 'static,
        may_add: bool,
    ) -> Result<Imported, Error> {
        let _only_import = self.importing.lock().await;
        let (header, plan) = run_blocking(move || header.check().map(|plan| (header, plan)))
            .await?
            .map_err(Error::Invalid)?;

        let (id, created) = self
            .call(move |queue| queue.begin_import(header, &plan, may_add))
            .await?;
        let added = self.add_records(&id, records).await;
        let is_whole = added.is_ok();
        self.call_with_name(&id, move |queue, id| queue.end_import(id, is_whole))
            .await?;
        added?;

        self.wait_for_sweep().await?;
        Ok(Imported {
            run: self.run(&id).await?,
            created,
        })
    }

    async fn add_records(
        &self,
        id: &str,
        mut records: impl Iterator<Item = std::io::Result<(u64, Record)>> + Send + 'static,
    ) -> Result<(), Error> {
        loop {
            let (batch, rest) = run_blocking(move || {
                let batch: Result<Vec<_>, _> = records.by_ref().take(RECORDS_PER_BATCH).collect();
                (batch, records)
            })
            .await?;
            let batch = batch.map_err(LedgerError::Io)?;
            if batch.is_empty() {
                return Ok(());
            }

            self.call_with_name(id, |queue, id| queue.import_records(id, batch))
                .await?;
            records = rest;
        }
    }
}

async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    spawn_blocking(work).await.map_err(|_| Error::Closed)
}
