//! A worker's settings.

use std::time::Duration;

use nqueens_proto::{machine, rpc};
use nqueens_search::{Kernel, PLAN_VERSIONS, Pool};
use tracing::warn;

use crate::error::Error;

/// How a worker behaves.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The worker's name in the status and the ledger. Defaults to the host.
    pub name: Option<String>,
    /// The machine that the worker runs on. Audits of its counts go to other hosts where possible.
    /// Defaults to the system's host name.
    pub host: Option<String>,
    /// The number of counting threads. Fewer run if the memory limit is too low for all.
    pub threads: usize,
    /// The OpenCL devices that count too, by their indexes.
    pub gpus: Vec<usize>,
    /// The kernel that counts. By default each method takes its fastest.
    pub kernel: Option<Kernel>,
    /// The memory limit of the whole process, in bytes. The cgroup's limit applies as well.
    pub memory: Option<u64>,
    /// End once every run has ended, instead of waiting for the next.
    pub exit_when_done: bool,
    /// Fail once the coordinator has been out of reach for this long. By default never.
    pub give_up_after: Option<Duration>,
}

impl Config {
    /// The worker's name, with the default applied.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.host())
    }

    /// The host that is recorded with each count, with the default applied.
    pub fn host(&self) -> String {
        self.host.clone().unwrap_or_else(machine::host)
    }

    /// How many workers the coordinator sees: one for all threads, and one for each GPU.
    pub fn workers(&self) -> usize {
        usize::from(self.threads > 0) + self.gpus.len()
    }

    /// Describes this worker to the coordinator, under a new random id.
    pub(crate) fn identity(&self, kernel: String, threads: usize) -> rpc::Worker {
        rpc::Worker {
            id: rand::random_range(1..=u64::MAX),
            name: self.name(),
            host: self.host(),
            kernel,
            threads: threads as u32,
            program_version: env!("CARGO_PKG_VERSION").to_owned(),
            processor: machine::processor(),
            commit: machine::commit(),
            oldest_plan_version: *PLAN_VERSIONS.start(),
            newest_plan_version: *PLAN_VERSIONS.end(),
        }
    }

    /// Fits the threads into the memory limit, and checks that the processor has the chosen kernel.
    pub(crate) fn pool(&self) -> Result<Pool, Error> {
        let pool = Pool::new(self.threads, self.memory).map_err(|_| Error::Memory)?;
        if pool.threads() < self.threads {
            warn!(
                "the memory limit allows only {} of {} threads",
                pool.threads(),
                self.threads
            );
        }

        let Some(kernel) = self.kernel else {
            return Ok(pool);
        };
        kernel.check()?;
        Ok(pool.with_kernel(kernel))
    }
}
