//! Brings a ledger into a state directory that no coordinator holds.

use std::path::Path;

use nqueens_ledger::{Record, Shard};
use nqueens_proto::status;

use crate::handle::load;
use crate::store::Store;
use crate::{Config, Entry, Error, RunHeader};

/// Adds a run to a state directory, which is made if need be. The entries may come in any order,
/// and the jobs that have none are queued. Unless this succeeds, the directory has no such run.
///
/// A name that the header or the directory has shut out loses its results, in this run and the others.
pub fn restore<E: From<Error>>(
    dir: &Path,
    header: &RunHeader,
    entries: impl Iterator<Item = Result<Entry, E>>,
) -> Result<(), E> {
    restore_records(dir, header, None, entries.map(|entry| entry.map(|entry| (entry.job, entry.into()))))
        .map(drop)
}

/// Like [`restore`], from each job's record, as a run with a balance needs. Gives the run's status.
pub fn restore_records<E: From<Error>>(
    dir: &Path,
    header: &RunHeader,
    shard: Option<Shard>,
    records: impl Iterator<Item = Result<(u64, Record), E>>,
) -> Result<status::Run, E> {
    let plan = header.check().map_err(Error::Invalid)?;
    load(Store::open(dir)?, &Config::default())?.restore(dir, header, &plan, shard, records)
}
