//! `nqueens bench`: this machine's speed with each method and kernel.

use std::time::Duration;

use nqueens_search::Board;
use serde::Serialize;

use crate::args::options::MachineOptions;
use crate::sampling::{Sampler, figure, parse_seconds};
use crate::term::output::{self, Output};

/// Large enough to show each method's real pace, and small enough to sample well in seconds.
const N: usize = 20;

/// Measure this machine's speed with each method and each kernel that it runs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens bench --threads 1")]
#[command(mut_arg("kernel", |arg| arg.help("Measure this kernel alone. auto measures all that run here")))]
pub struct Args {
    /// The most time for each measurement.
    #[arg(long, value_name = "S", default_value = "4", value_parser = parse_seconds)]
    #[arg(allow_negative_numbers = true)]
    seconds: Duration,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Speed {
    n: usize,
    method: &'static str,
    kernel: &'static str,
    threads: usize,
    /// This and `seconds` are `None` if too few jobs were finished.
    solutions_per_second: Option<f64>,
    /// For the whole board, on these threads.
    seconds: Option<f64>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let pools = args.machine.pools()?;
    let print = |[method, kernel, threads, speed, seconds]: [&str; 5]| match args.output.json {
        true => Ok(()),
        false => {
            output::line(format_args!("{method:6}  {kernel:8}  {threads:>7}  {speed:>11}  {seconds:>18}"))
        }
    };
    print(["method", "kernel", "threads", "solutions/s", &format!("seconds for n = {N}")])?;
    let mut speeds = Vec::new();
    for (method, pool) in pools {
        let speed = measure(&Sampler { method, pool, time: args.seconds, seed: 0 })?;
        let [pace, seconds] =
            [speed.solutions_per_second, speed.seconds].map(|value| value.map_or("-".into(), figure));
        print([speed.method, speed.kernel, &speed.threads.to_string(), &pace, &seconds])?;
        speeds.push(speed);
    }
    if args.output.json { output::json(&speeds) } else { Ok(()) }
}

fn measure(sampler: &Sampler) -> anyhow::Result<Speed> {
    let (sampled, threads) = (sampler.sample(Board::full(N)?)?, sampler.pool.threads());
    let seconds = sampled.seconds.total(sampled.jobs).map(|cost| cost.estimate / threads as f64);
    Ok(Speed {
        n: N,
        method: sampler.method.name(),
        kernel: sampler.kernel().name(),
        threads,
        solutions_per_second: seconds.map(|_| sampled.counts.sum / sampled.seconds.sum * threads as f64),
        seconds,
    })
}
