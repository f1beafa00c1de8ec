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

/// How a board is cut into jobs, and which of the jobs are counted.
#[derive(clap::Args, Clone)]
pub struct PlanOptions {
    /// The search method: auto, stars, join or dfs. stars needs the full board. auto picks the likely fastest
    /// for the board, or the method that a resumed run began with.
    #[arg(long, env = "NQUEENS_METHOD", default_value = "auto")]
    pub method: Auto<Method>,
    /// Cut the search into this many jobs, from 1 to 2^32. A small board may get fewer [default: to suit the board].
    #[arg(
        long,
        env = "NQUEENS_JOBS",
        value_name = "J",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_JOBS))]
    pub jobs: Option<u64>,
    /// Count only part I of K equal parts, numbered from 1, or several parts, as in 1-3/8. A shard prints no
    /// total: `nqueens merge` joins the parts' ledgers [default: the whole plan].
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

/// The compute time after which a run is paused.
#[derive(clap::Args, Clone, Copy)]
pub struct BudgetOptions {
    /// Pause the run once it has used this many core-hours in all, such as 50000 or 0.5. Give a higher number
    /// to continue [default: no limit for a new run].
    #[arg(long, value_name = "HOURS", value_parser = parse_hours, allow_negative_numbers = true)]
    pub max_core_hours: Option<f64>,
    /// Pause the run once it has used this many GPU-hours in all [default: no limit for a new run].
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

/// The threads, GPUs and memory that this machine counts with.
#[derive(clap::Args, Clone)]
#[command(mut_arg("gpu", Gpus::option))]
pub struct MachineOptions {
    /// The number of counting threads, up to 4096; 0 leaves the counting to --gpu [default: every core that the cgroup and affinity allow].
    #[arg(
        long,
        env = "NQUEENS_THREADS",
        value_name = "T",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u16).range(0..=MAX_THREADS))]
    threads: Option<u16>,
    /// Also count on every GPU, or on the given devices from the list of `nqueens bench`, as in --gpu=0,2. GPUs count only by stars.
    #[arg(long)]
    gpu: Option<Gpus>,
    /// The instruction set to count with: auto, avx512, avx2, neon or portable. auto picks each method's fastest on this processor.
    #[arg(long, env = "NQUEENS_KERNEL", default_value = "auto")]
    kernel: Auto<Kernel>,
    /// The most memory for all threads together, from 32MiB, such as 2GiB. They also stay within three quarters
    /// of the cgroup's limit [default: no limit].
    #[arg(long, env = "NQUEENS_MEMORY", value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<u64>,
}

impl MachineOptions {
    /// The threads that were asked for, or else one for each usable core.
    pub fn threads(&self) -> usize {
        let wanted = match self.threads {
            Some(threads) => usize::from(threads),
            None => std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
        };
        crate::runtime::limits::counting_threads(wanted)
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

        let pool = if self.has_no_threads() {
            None
        } else {
            Some(self.pool(method)?)
        };
        Counters::open(method, pool, &self.gpus()?)
    }

    /// A pool of at least one thread for one method's jobs. Fails if this processor cannot run `--kernel`.
    pub fn pool(&self, method: Method) -> anyhow::Result<Pool> {
        let kernel = self.kernel.0.unwrap_or_else(|| Kernel::best_for(method));
        kernel.check_for(method).map_err(exit::usage)?;
        Ok(Pool::new(self.threads().max(1), self.memory)?.with_kernel(kernel))
    }

    /// A pool for each pair of method and kernel that runs here, or only for `--kernel` if it is given.
    pub fn pools(&self) -> anyhow::Result<Vec<(Method, Pool)>> {
        if self.has_no_threads() {
            return Ok(Vec::new());
        }
        let pool = Pool::new(self.threads(), self.memory)?;
        let asked = self.kernel.0;

        let mut pools = Vec::new();
        for &method in Method::ALL.iter() {
            for kernel in Kernel::available_for(method) {
                if asked.is_none_or(|asked| asked == kernel) {
                    pools.push((method, pool.with_kernel(kernel)));
                }
            }
        }

        if let Some(kernel) = asked
            && pools.is_empty()
        {
            kernel.check().map_err(exit::usage)?;
        }
        Ok(pools)
    }

    /// The configuration of a worker, which may be given jobs of any method.
    pub fn config(&self) -> anyhow::Result<nqueens_worker::Config> {
        let kernel = self.kernel.0;
        if let Some(kernel) = kernel {
            kernel.check().map_err(exit::usage)?;
        }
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
    /// The worker's name in the status and the ledger, up to 255 bytes [default: the host's name].
    #[arg(long, env = "NQUEENS_NAME", value_parser = parse_name)]
    name: Option<String>,
    /// The machine's name in the ledger. Only another machine can confirm its counts, so give the real name in
    /// a container [default: the system's host name].
    #[arg(long, env = "NQUEENS_HOST", value_name = "NAME", value_parser = parse_name)]
    host: Option<String>,
}

impl IdentityOptions {
    pub fn apply(&self, mut config: nqueens_worker::Config) -> nqueens_worker::Config {
        config.name = self.name.clone();
        config.host = self.host.clone();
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
        "The number of counting threads, up to 4096; 0 leaves the counting to --gpu or other machines \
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
    let (number, whole) = match text.trim().strip_suffix('%') {
        Some(number) => (number, 100.0),
        None => (text, 1.0),
    };
    let share = number.trim().parse().ok().map(|number: f64| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a share from 0% to 100%, such as 1% or 0.01")
}

/// Formats a share as a percentage that [`parse_share`] reads back.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0) as f32)
}
