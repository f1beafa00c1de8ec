//! `nqueens bench`: this machine's speed with each method and kernel.

use std::fmt::Display;
use std::slice;
use std::time::Duration;

use nqueens_gpu::DeviceInfo;
use nqueens_search::{Board, Method};
use serde::Serialize;

use crate::args::options::MachineOptions;
use crate::counters::Counters;
use crate::sampling::{Sampler, figure, parse_seconds};
use crate::term::output::{self, Output};
use crate::term::text::printable;

/// The board for `join` and `dfs`: large enough to show their real speed, and small enough to sample well in seconds.
const N: usize = 20;
/// `stars` gains on `join` as n grows, so it is measured on a board for which `--method auto` takes it.
const N_FOR_STARS: usize = 23;
/// The blocks of a smaller board would leave much of a large GPU idle.
const N_FOR_GPU: usize = 28;
/// A software device is many times slower than one core.
const N_FOR_SOFTWARE: usize = 16;
/// The fewest jobs whose mean time is used when threads are compared with a GPU. One thread finishes too few for an interval.
const FEWEST_JOBS_ON_CPU: u64 = 10;

/// Measure this machine's speed with each method and each kernel that it runs, and list its GPUs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens bench --threads 1")]
#[command(mut_arg("kernel", |arg| arg.help("Measure only this kernel: avx512, avx2, neon or portable. auto measures all that run here")))]
#[command(mut_arg("gpu", |arg| arg.help("Also measure every GPU, or the given devices from the list, as in --gpu=0,2")))]
pub struct Args {
    /// The longest time for each measurement, in seconds, from 0.01 to 1000000.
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
    kernel: String,
    threads: usize,
    /// `None` if too few jobs were finished.
    solutions_per_second: Option<f64>,
    /// The time to count the whole board on these threads or this device. `None` if too few jobs were finished.
    seconds: Option<f64>,
    #[serde(flatten)]
    device: Option<DeviceSpeed>,
}

#[derive(Serialize)]
struct DeviceSpeed {
    device: usize,
    name: String,
    /// How many of this machine's cores would match the device's speed.
    cores: Option<f64>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    args.machine.check()?;
    let pools = args.machine.pools()?;
    let gpus = args.machine.gpus()?;

    let mut speeds = Vec::new();
    if !pools.is_empty() {
        args.print_kernel([
            "method",
            "kernel",
            "threads",
            "solutions/s",
            "seconds",
            "for n",
        ])?;
    }
    for (method, pool) in pools {
        let n = if method == Method::Stars {
            N_FOR_STARS
        } else {
            N
        };
        let speed = args.measure(Counters::open(method, Some(pool), &[])?, n)?;
        let pace = cell(speed.solutions_per_second);
        let seconds = cell(speed.seconds);
        let threads = speed.threads.to_string();
        args.print_kernel([
            speed.method,
            &speed.kernel,
            &threads,
            &pace,
            &seconds,
            &n.to_string(),
        ])?;
        speeds.push(speed);
    }

    // Most machines have no driver, which matters only with --gpu.
    let devices = nqueens_gpu::devices().unwrap_or_default();
    if !devices.is_empty() {
        if !speeds.is_empty() {
            args.print("")?;
        }
        args.print_device(["device", "kind", "n", "cores", "name"])?;
    }
    for device in &devices {
        let speed = if gpus.contains(device) {
            Some(args.measure_device(device)?)
        } else {
            None
        };
        let n = speed
            .as_ref()
            .map_or("-".into(), |speed| speed.n.to_string());
        let cores = cell(
            speed
                .as_ref()
                .and_then(|speed| speed.device.as_ref()?.cores),
        );
        let kind = if device.is_gpu { "GPU" } else { "software" };
        args.print_device([
            &device.index.to_string(),
            kind,
            &n,
            &cores,
            &printable(&device.name),
        ])?;
        speeds.extend(speed);
    }

    if args.output.json {
        output::json(&speeds)
    } else {
        Ok(())
    }
}

impl Args {
    fn measure(&self, counters: Counters, n: usize) -> anyhow::Result<Speed> {
        let mut sampler = Sampler {
            counters,
            time: self.seconds,
            seed: 0,
        };
        let sampled = sampler.sample(Board::full(n)?)?;

        let counters = sampler.counters;
        let at_once = (counters.threads() + counters.gpus()) as f64;
        let seconds = sampled
            .seconds
            .total(sampled.jobs)
            .map(|cost| cost.estimate / at_once);
        Ok(Speed {
            n,
            method: counters.method().name(),
            kernel: counters.kernel(),
            threads: counters.threads(),
            solutions_per_second: seconds
                .map(|_| sampled.counts.sum / sampled.seconds.sum * at_once),
            seconds,
            device: None,
        })
    }

    /// Measures the device, and then the threads on the same board.
    fn measure_device(&self, device: &DeviceInfo) -> anyhow::Result<Speed> {
        let n = if device.is_gpu {
            N_FOR_GPU
        } else {
            N_FOR_SOFTWARE
        };
        let speed = self.measure(
            Counters::open(Method::Stars, None, slice::from_ref(device))?,
            n,
        )?;

        let counters = Counters::open(Method::Stars, Some(self.machine.pool(Method::Stars)?), &[])?;
        let sampled = Sampler {
            counters,
            time: self.seconds,
            seed: 0,
        }
        .sample(Board::full(n)?)?;

        let on_cpu = sampled
            .rough_seconds()
            .filter(|_| sampled.seconds.len >= FEWEST_JOBS_ON_CPU);
        let cores = on_cpu
            .zip(speed.seconds)
            .map(|(core_seconds, seconds)| core_seconds / seconds);

        let device = DeviceSpeed {
            device: device.index,
            name: device.name.clone(),
            cores,
        };
        Ok(Speed {
            device: Some(device),
            ..speed
        })
    }

    fn print_kernel(
        &self,
        [method, kernel, threads, speed, seconds, n]: [&str; 6],
    ) -> anyhow::Result<()> {
        self.print(format_args!(
            "{method:6}  {kernel:8}  {threads:>7}  {speed:>11}  {seconds:>9}  {n:>5}"
        ))
    }

    fn print_device(&self, [index, kind, n, cores, name]: [&str; 5]) -> anyhow::Result<()> {
        self.print(format_args!(
            "{index:6}  {kind:8}  {n:>2}  {cores:>7}  {name}"
        ))
    }

    fn print(&self, line: impl Display) -> anyhow::Result<()> {
        if self.output.json {
            Ok(())
        } else {
            output::line(line)
        }
    }
}

fn cell(value: Option<f64>) -> String {
    value.map_or("-".into(), figure)
}
