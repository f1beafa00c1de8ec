//! Groups of options that several commands share.

use std::num::NonZeroUsize;
use std::str::FromStr;

use bytesize::ByteSize;
use nqueens_coordinator::Submission;
use nqueens_gpu::DeviceInfo;
use nqueens_ledger::MAX_NAME;
use nqueens_ledger::Shard;
use nqueens_proto::Budget;
use nqueens_search::{Board, Kernel, MAX_JOBS, Method, Pool};

use crate::args::gpus::{self, Gpus};
use crate::counters::Counters;
use crate::term::exit;

/// The most counting threads that one process runs.
pub const MAX_THREADS: i64 = 4096;

/// A value, or `auto` to leave the choice to the program.
#[derive(Clone, Copy)]
pub struct Auto<T>(pub Option<T>);

impl<T: FromStr> FromStr for Auto<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        let text = text.trim().to_lowercase();
        if text == "auto" {
            Ok(Self(None))
        } else {
            text.parse().map(|value| Self(Some(value)))
        }
    }
}

impl Auto<Method> {
    /// Fails if the method that was asked for cannot count the board.
    pub fn check(self, board: &Board) -> anyhow::Result<()> {
        self.0
            .map_or(Ok(()), |method| method.check(board).map_err(exit::usage))
    }
}

/// How a board is cut into jobs, and how much of them is counted.
#[derive(clap::Args, Clone)]
pub struct PlanOptions {
    /// auto, stars, join or dfs. auto takes the likely quickest for the board, or the one that its run began with.
    #[arg(long, env = "NQUEENS_METHOD", default_value = "auto")]
    pub method: Auto<Method>,
    /// Cut the search into this many jobs [default: to suit the board].
    #[arg(
        long,
        env = "NQUEENS_JOBS",
        value_name = "J",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_JOBS))]
    pub jobs: Option<u64>,
    /// Count only part I of K equal parts, from 1, or several, as in 1-3/8. It has no total: `nqueens merge` joins the parts' ledgers.
    #[arg(long, value_name = "I/K")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub budget: BudgetOptions,
}

impl PlanOptions {
    /// The count of this board that the options ask for.
    pub fn submission(&self, board: Board) -> Submission {
        Submission {
            method: self.method.0,
            jobs: self.jobs,
            shard: self.shard.clone(),
            budget: self.budget.budget(),
            ..Submission::new(board)
        }
    }
}

/// The time at which a run is paused.
#[derive(clap::Args, Clone, Copy)]
pub struct BudgetOptions {
    /// Pause the run once all its counts have taken this many core-hours. A higher number carries on.
    #[arg(long, value_name = "HOURS", value_parser = parse_hours, allow_negative_numbers = true)]
    pub max_core_hours: Option<f64>,
    /// The same for the time of GPUs.
    #[arg(long, value_name = "HOURS", value_parser = parse_hours, allow_negative_numbers = true)]
    pub max_gpu_hours: Option<f64>,
}

impl BudgetOptions {
    pub fn budget(self) -> Budget {
        Budget {
            core_hours: self.max_core_hours,
            gpu_hours: self.max_gpu_hours,
        }
    }

    pub fn is_given(self) -> bool {
        self.budget() != Budget::default()
    }
}

fn parse_hours(text: &str) -> Result<f64, &'static str> {
    let hours = text
        .trim()
        .parse()
        .ok()
        .filter(|&hours| Budget::is_valid_limit(hours));
    hours.ok_or("give a plain number of hours above 0, such as 50000 or 0.5")
}

/// How much of this machine counts.
#[derive(clap::Args, Clone)]
#[command(mut_arg("gpu", Gpus::option))]
pub struct MachineOptions {
    /// Counting threads; 0 leaves the counting to --gpu [default: every core that the cgroup and affinity allow].
    #[arg(
        long,
        env = "NQUEENS_THREADS",
        value_name = "T",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u16).range(0..=MAX_THREADS))]
    threads: Option<u16>,
    /// Count on every GPU too, or on these of the devices that `nqueens bench` lists, as in --gpu=0,2.
    #[arg(long)]
    gpu: Option<Gpus>,
    /// auto, avx512, avx2, neon or portable. auto takes each method's fastest on this processor.
    #[arg(long, env = "NQUEENS_KERNEL", default_value = "auto")]
    kernel: Auto<Kernel>,
    /// Keep all threads together within this much memory, such as 2GiB. The cgroup's limit applies too.
    #[arg(long, env = "NQUEENS_MEMORY", value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<u64>,
}

impl MachineOptions {
    /// The threads that were asked for, or else one for each usable core.
    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        crate::runtime::limits::counting_threads(self.threads.map_or_else(cores, usize::from))
    }

    pub fn has_no_threads(&self) -> bool {
        self.threads == Some(0)
    }

    pub fn has_gpus(&self) -> bool {
        self.gpu.is_some()
    }

    /// Fails if nothing on this machine would count.
    pub fn check(&self) -> anyhow::Result<()> {
        if self.has_no_threads() && !self.has_gpus() {
            return Err(exit::usage(
                "with --threads 0 nothing would count: add --gpu",
            ));
        }
        Ok(())
    }

    /// The devices that were asked for.
    pub fn gpus(&self) -> anyhow::Result<Vec<DeviceInfo>> {
        self.gpu.as_ref().map_or(Ok(Vec::new()), Gpus::find)
    }

    /// The threads and the open GPUs for one method's jobs.
    pub fn counters(&self, method: Method) -> anyhow::Result<Counters> {
        self.check()?;
        if self.has_gpus() {
            gpus::check_method(method)?;
        }
        let pool = (!self.has_no_threads())
            .then(|| self.pool(method))
            .transpose()?;
        Counters::open(method, pool, &self.gpus()?)
    }

    /// The pool for one method's jobs, if this processor runs the kernel that was asked for. It has
    /// at least one thread.
    pub fn pool(&self, method: Method) -> anyhow::Result<Pool> {
        let kernel = self.kernel.0.unwrap_or_else(|| Kernel::best_for(method));
        kernel.check_for(method).map_err(exit::usage)?;
        Ok(Pool::new(self.threads().max(1), self.memory)?.with_kernel(kernel))
    }

    /// A pool for each method on the kernel that was asked for, or else on each that runs it here.
    pub fn pools(&self) -> anyhow::Result<Vec<(Method, Pool)>> {
        if self.has_no_threads() {
            return Ok(Vec::new());
        }
        let (pool, asked) = (Pool::new(self.threads(), self.memory)?, self.kernel.0);
        let pools = Method::ALL.iter().flat_map(|&method| {
            let kernels = Kernel::available_for(method)
                .filter(move |&kernel| asked.is_none_or(|asked| asked == kernel));
            kernels.map(move |kernel| (method, pool.with_kernel(kernel)))
        });
        let pools: Vec<_> = pools.collect();
        if let (Some(kernel), true) = (asked, pools.is_empty()) {
            kernel.check().map_err(exit::usage)?;
        }
        Ok(pools)
    }

    /// For a worker, which may be given a job of any method.
    pub fn config(&self) -> anyhow::Result<nqueens_worker::Config> {
        let kernel = self.kernel.0;
        kernel.map(Kernel::check).transpose().map_err(exit::usage)?;
        Ok(nqueens_worker::Config {
            threads: self.threads(),
            gpus: self.gpus()?.iter().map(|device| device.index).collect(),
            kernel,
            memory: self.memory,
            ..Default::default()
        })
    }
}

/// The worker name and host that are recorded with each result.
#[derive(clap::Args)]
pub struct IdentityOptions {
    /// The name in the status and the ledger [default: the host's].
    #[arg(long, env = "NQUEENS_NAME", value_parser = parse_name)]
    name: Option<String>,
    /// The machine that it runs on, since only another one can confirm its counts. Give it in a container
    /// [default: the system's host name].
    #[arg(long, env = "NQUEENS_HOST", value_name = "NAME", value_parser = parse_name)]
    host: Option<String>,
}

impl IdentityOptions {
    pub fn apply(&self, mut config: nqueens_worker::Config) -> nqueens_worker::Config {
        (config.name, config.host) = (self.name.clone(), self.host.clone());
        config
    }
}

pub fn parse_name(text: &str) -> Result<String, String> {
    if (1..=MAX_NAME).contains(&text.len()) && !text.contains(char::is_control) {
        Ok(text.to_owned())
    } else {
        Err(format!(
            "a name has from 1 to {MAX_NAME} bytes and no control characters"
        ))
    }
}

/// Describes `--threads` for a command that can leave the counting to others.
pub fn or_no_threads(threads: clap::Arg) -> clap::Arg {
    threads.help(
        "Counting threads; 0 leaves the counting to --gpu or other machines \
         [default: every core that the cgroup and affinity allow]",
    )
}

fn parse_memory(text: &str) -> Result<u64, String> {
    let least = Pool::MIN_MEMORY;
    let bytes = text
        .trim()
        .parse()
        .ok()
        .map(|size: ByteSize| size.as_u64())
        .filter(|&bytes| bytes >= least);
    bytes.ok_or_else(|| format!("give a size of at least {}MiB, such as 2GiB", least >> 20))
}

/// Reads a share such as `1%` or `0.01`.
pub fn parse_share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text
        .trim()
        .strip_suffix('%')
        .map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse().ok().map(|number: f64| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a share from 0% to 100%, such as 1% or 0.01")
}

/// A share as [`parse_share`] reads it.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0) as f32)
}
