//! `nqueens slurm`: submits a coordinator and an array of workers, which both run `job.sh`.
//!
//! `check` validates the options, and `inputs` copies the files that they name. `jobs` decides what to submit,
//! `script` writes the batch script, and `scheduler` runs Slurm's commands.

mod args;
mod check;
mod inputs;
mod jobs;
mod scheduler;
mod script;

use std::ffi::OsString;
use std::iter;

pub use self::args::Args;
use self::jobs::{Jobs, names_memory};
use crate::term::exit;

/// `program` is the whole command line's definition, by which the jobs' options are checked.
pub fn run(mut args: Args, program: &clap::Command) -> anyhow::Result<()> {
    if let Some(gpus) = &args.gpu {
        args.worker_option.push(format!("--gpu={gpus}").into());
        let given = args.sbatch.iter().chain(&args.worker_sbatch);
        let request = gpu_request(given, gpus.fewest());
        args.worker_sbatch.extend(request);
    }

    let count: Vec<_> = iter::once(&args.n)
        .chain(&args.coordinator_options)
        .cloned()
        .collect();
    let checked = check::options(program, &count, &args.worker_option)?;
    if args.memory.is_some() && names_memory(args.sbatch.iter().chain(&args.worker_sbatch)) {
        return Err(exit::usage(
            "--memory and an option for sbatch both ask for memory; drop one",
        ));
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

/// The option that asks sbatch for this many GPUs, unless the user's `options` ask for some. It repeats
/// their other generic resources, since sbatch takes only the last `--gres`.
fn gpu_request<'a>(options: impl Iterator<Item = &'a OsString>, gpus: usize) -> Option<OsString> {
    let mut words = options.filter_map(|option| option.to_str());
    let mut resources = Vec::new();
    while let Some(word) = words.next() {
        if word.starts_with("-G") || word.starts_with("--gpus") {
            return None;
        }
        let list = match word {
            "--gres" => words.next(),
            _ => word.strip_prefix("--gres="),
        };
        if let Some(list) = list {
            resources = list.split(',').filter(|&name| name != "none").collect();
        }
    }

    if resources.iter().any(|name| name.contains("gpu")) {
        return None;
    }
    let wanted = format!("gpu:{gpus}");
    resources.push(&wanted);
    Some(format!("--gres={}", resources.join(",")).into())
}
