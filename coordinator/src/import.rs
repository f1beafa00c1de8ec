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

/// The records of one event. Workers' calls are answered between two such events.
const RECORDS_PER_STEP: usize = 2048;

/// The run that an import has made or joined.
pub struct Imported {
    /// Its status afterwards.
    pub run: status::Run,
    /// Whether it is new.
    pub created: bool,
}

/// Imports into a state directory that no process has, or into a new one.
pub async fn import(ledgers: Merger, dir: &Path) -> Result<Imported, Error> {
    let (header, records) = ledgers.into_records()?;
    let handle = Handle::start(load(Store::open(dir)?, &Config::default())?, false);
    let imported = handle.import(header, records, true).await;
    let written = Backups::default().write_all(&handle).await;
    handle
        .stop_engine()
        .await
        .and(imported)
        .and_then(|imported| written.map(|()| imported))
}

impl Handle {
    /// Adds the evidence to the run of its plan. If there is none, it adds a run if it `may_add` one.
    pub(crate) async fn import(
        &self,
        header: RunHeader,
        records: impl Iterator<Item = std::io::Result<(u64, Record)>> + Send + 'static,
        may_add: bool,
    ) -> Result<Imported, Error> {
        let _only_import = self.importing.lock().await;
        let (header, plan) = off_runtime(move || header.check().map(|plan| (header, plan)))
            .await?
            .map_err(Error::Invalid)?;
        let (id, created) = self
            .call(move |queue| queue.begin_import(header, &plan, may_add))
            .await?;
        let added = self.add_records(&id, records).await;
        let is_whole = added.is_ok();
        self.about(&id, move |queue, id| queue.end_import(id, is_whole))
            .await?;
        added?;
        self.swept().await?;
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
            let read = move || {
                (
                    records
                        .by_ref()
                        .take(RECORDS_PER_STEP)
                        .collect::<Result<Vec<_>, _>>(),
                    records,
                )
            };
            let (step, rest) = off_runtime(read).await?;
            let step = step.map_err(LedgerError::Io)?;
            if step.is_empty() {
                return Ok(());
            }
            self.about(id, |queue, id| queue.import_records(id, step))
                .await?;
            records = rest;
        }
    }
}

async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    spawn_blocking(work).await.map_err(|_| Error::Closed)
}
