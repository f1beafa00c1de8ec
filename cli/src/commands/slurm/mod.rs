//! `nqueens slurm`: submits a coordinator and an array of workers, which both run `job.sh`.

mod check;
mod inputs;
mod jobs;
mod scheduler;
mod script;

use std::ffi::OsString;
use std::iter;
use std::path::PathBuf;

use bytesize::{ByteSize, MIB};
use clap::value_parser;

use self::jobs::{Jobs, names_memory};
use crate::args::gpus::Gpus;
use crate::term::exit;

/// Count on a Slurm cluster. The same command again resumes a stopped count, or adds workers to a running one.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "Example:\n  nqueens slurm /scratch/q25 25 --workers 50 --cpus 32 --time 12:00:00"
)]
#[command(mut_arg("gpu", Gpus::option))]
pub struct Args {
    /// A directory that all nodes share. The result goes to DIR/total.
    dir: PathBuf,
    /// The board's size.
    #[arg(allow_hyphen_values = true)]
    n: OsString,
    /// Last, any options of `nqueens coordinator`, such as --shard 1-7/8, --max-core-hours 50000 or --audit 2%.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    coordinator_options: Vec<OsString>,
    /// The workers in the array.
    #[arg(long, value_name = "W", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    workers: u32,
    /// The CPUs of each worker. Where Slurm counts hardware threads as CPUs, two make a core.
    #[arg(long, value_name = "C", default_value_t = 8, value_parser = value_parser!(u16).range(1..=4096))]
    cpus: u16,
    /// Count on each worker's GPUs too. It asks for one, unless a list such as --gpu=0,1 or an option for sbatch says more.
    #[arg(long)]
    gpu: Option<Gpus>,
    /// The memory of each worker, such as 16GiB [default: 1GiB a CPU].
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<u64>,
    /// The time limit of each job, as sbatch takes it. A job requeues itself before that.
    #[arg(long, value_name = "T", default_value = "4:00:00", value_parser = check::time_limit)]
    time: String,
    /// How long a worker waits for the coordinator before it frees its node: seconds, or such as 30m.
    #[arg(long, value_name = "TIME", default_value = "600", value_parser = parse_seconds)]
    give_up_after: u64,
    /// An option for sbatch, such as --sbatch --partition=long. May be repeated, as may the next three.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<OsString>,
    /// An option for the coordinator's sbatch only.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    coordinator_sbatch: Vec<OsString>,
    /// An option for the workers' sbatch only.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    worker_sbatch: Vec<OsString>,
    /// An option of `nqueens worker`, such as --worker-option --kernel=avx2.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    worker_option: Vec<OsString>,
    /// The program that the jobs run, at a path that every node sees [default: a copy of this one].
    #[arg(long, env = "NQUEENS_BIN", value_name = "FILE")]
    program: Option<PathBuf>,
}

pub fn run(mut args: Args) -> anyhow::Result<()> {
    if let Some(gpus) = &args.gpu {
        args.worker_option.push(format!("--gpu={gpus}").into());
        if !names_gpus(args.sbatch.iter().chain(&args.worker_sbatch)) {
            args.worker_sbatch.push(format!("--gres=gpu:{}", gpus.fewest()).into());
        }
    }
    let count: Vec<_> = iter::once(&args.n).chain(&args.coordinator_options).cloned().collect();
    let checked = check::options(&count, &args.worker_option)?;
    if args.memory.is_some() && names_memory(args.sbatch.iter().chain(&args.worker_sbatch)) {
        return Err(exit::usage("--memory and an option for sbatch both ask for memory; drop one"));
    }
    let jobs = Jobs::prepare(&args, &checked)?;
    let (coordinator, workers) = match jobs.find_coordinator()? {
        Some(coordinator) => jobs.add_workers(coordinator, &count)?,
        None => {
            if check::state(&jobs.dir.join("state"), &checked.wanted)? {
                jobs.remove_total()?;
            }
            jobs.start(&count)?
        }
    };
    jobs.describe(&coordinator, &workers)
}

/// Whether the user asks sbatch for GPUs, by `-G`, `--gpus`, `--gpus-per-node` and the like, or `--gres`.
fn names_gpus<'a>(options: impl Iterator<Item = &'a OsString>) -> bool {
    options.filter_map(|option| option.to_str()).any(|option| {
        ["-G", "--gpus", "--gres="].iter().any(|start| option.starts_with(start)) || option == "--gres"
    })
}

fn parse_memory(text: &str) -> Result<u64, &'static str> {
    let bytes = text.trim().parse().ok().map(|size: ByteSize| size.as_u64());
    bytes.filter(|&bytes| bytes >= 128 * MIB).ok_or("give a size of at least 128MiB, such as 16GiB")
}

fn parse_seconds(text: &str) -> Result<u64, &'static str> {
    let seconds = text.parse().ok().or_else(|| Some(humantime::parse_duration(text).ok()?.as_secs()));
    seconds
        .filter(|seconds| (1..1 << 32).contains(seconds))
        .ok_or("give seconds above 0, or a time such as 30m")
}
