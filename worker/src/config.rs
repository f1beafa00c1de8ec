//! A worker's settings.

use std::time::Duration;

use nqueens_proto::{machine, rpc};
use nqueens_search::{Kernel, PLAN_VERSIONS, Pool};
use tracing::warn;

use crate::error::Error;

/// How a worker behaves.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The name in the status and the ledger. By default the host's.
    pub name: Option<String>,
    /// The machine that it runs on, which may not audit itself. By default the system's host name.
    pub host: Option<String>,
    /// The counting threads. Fewer run if the memory does not suffice for all.
    pub threads: usize,
    /// The OpenCL devices that count too, by their indexes.
    pub gpus: Vec<usize>,
    /// The kernel that counts. By default each method takes its fastest.
    pub kernel: Option<Kernel>,
    /// The bytes that the whole process keeps to. The cgroup's limit applies as well.
    pub memory: Option<u64>,
    /// End once every run has ended, instead of waiting for the next.
    pub exit_when_done: bool,
    /// Fail once the coordinator has been out of reach for this long. By default never.
    pub give_up_after: Option<Duration>,
}

impl Config {
    /// The name that the worker goes by, be it given or the default.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.host())
    }

    /// The host that its counts are recorded under, be it given or the default.
    pub fn host(&self) -> String {
        self.host.clone().unwrap_or_else(machine::host)
    }

    /// How many workers the coordinator sees: one for all threads, and one for each GPU.
    pub fn workers(&self) -> usize {
        usize::from(self.threads > 0) + self.gpus.len()
    }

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

    pub(crate) fn pool(&self) -> Result<Pool, Error> {
        let pool = Pool::new(self.threads, self.memory).map_err(|_| Error::Memory)?;
        if pool.threads() < self.threads {
            warn!(
                "the memory allowed holds only {} of {} threads",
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
