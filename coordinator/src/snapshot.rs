//! Reads the state directory of a stopped coordinator.

use std::path::Path;

use nqueens_ledger::{RunHeader, chunks};
use nqueens_proto::status::{Run, Status};

use crate::config::Config;
use crate::engine::load;
use crate::error::Error;
use crate::queue::Queue;
use crate::store::Store;

/// A read-only view of a stopped coordinator's state directory, with no workers and no clock. It works on
/// a temporary copy, so the directory is neither changed nor locked.
pub struct Snapshot(Queue);

impl Snapshot {
    /// Reads the directory. Fails with [`Error::Locked`] while another process holds its lock.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let mut queue = load(Store::open_copy(dir)?, &Config::default())?;
        queue.hide_workers();

        // Finish any sweep that the coordinator left incomplete, so that the status is final.
        while queue.step_background() {
            let writes = queue.take_writes()?;
            queue.store().commit(writes)?;
        }
        Ok(Self(queue))
    }

    /// The status of every run.
    pub fn status(&self) -> Status {
        self.0.status()
    }

    /// Every run's header, in order of submission.
    pub fn runs(&self) -> Vec<RunHeader> {
        self.0.headers()
    }

    /// The status of the run with this id or n, or of the only run if the name is empty.
    pub fn run(&self, run: &str) -> Result<Run, Error> {
        self.0.run_status(run)
    }

    /// A run's ledger as CSV, in pieces of whole lines.
    pub fn export(&self, run: &str) -> Result<impl Iterator<Item = Result<String, Error>>, Error> {
        let (header, records) = self.0.ledger(run)?;
        Ok(chunks(&header, records))
    }
}
