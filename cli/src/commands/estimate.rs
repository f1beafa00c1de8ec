//! `nqueens estimate`: the total and its cost, from a sample of jobs.

use std::fmt::{self, Display};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use nqueens_search::{Interval, Method, Sample};
use serde::Serialize;

use crate::args::gpus;
use crate::args::options::{Auto, MachineOptions};
use crate::board::BoardArgs;
use crate::counters::Counters;
use crate::sampling::{Sampled, Sampler, figure, parse_seconds};
use crate::term::output::Output;
use crate::term::text;

const SECONDS_A_YEAR: f64 = 365.25 * 86_400.0;
/// The shortest and the longest sampling time when `--seconds` is not given.
const USUAL_TIME: Duration = Duration::from_secs(10);
const LONGEST_TIME: Duration = Duration::from_secs(120);

/// Estimate a board's total and the time to count it, from a sample of its jobs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens estimate 28 --cores 1000")]
pub struct Args {
    /// Sample for about this many seconds, from 0.01 to 1000000 [default: 10, extended up to 120 while the sample is too small].
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    #[arg(allow_negative_numbers = true)]
    seconds: Option<Duration>,
    /// Also estimate the time on this many cores, from 1, as fast as this machine's.
    #[arg(
        long,
        value_name = "C",
        conflicts_with = "gpu",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    cores: Option<u32>,
    /// The search method: auto, stars, join or dfs. stars needs the full board. auto picks the likely fastest.
    #[arg(long, env = "NQUEENS_METHOD", default_value = "auto")]
    method: Auto<Method>,
    /// A whole number that chooses the sample [default: random].
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    board: BoardArgs,
}

#[derive(Serialize)]
struct Estimate {
    n: usize,
    method: &'static str,
    kernel: String,
    threads: usize,
    gpus: usize,
    jobs: u64,
    sampled_jobs: u64,
    sampled_solutions: String,
    sampled_core_seconds: f64,
    sampled_gpu_seconds: f64,
    /// Whether the sample is the whole plan.
    exact: bool,
    total: Option<Bounds<String>>,
    /// The threads' part of the whole count, which is split between threads and GPUs as the sample was.
    core_hours: Option<Bounds<f64>>,
    gpu_hours: Option<Bounds<f64>>,
    /// The time of the whole count on these threads and GPUs.
    seconds: Option<Bounds<f64>>,
    /// `--cores`, and the time for the whole count on them.
    cores: Option<u32>,
    seconds_on_cores: Option<Bounds<f64>>,
    #[serde(skip)]
    projected: Option<Interval>,
}

#[derive(Serialize)]
struct Bounds<T> {
    estimate: T,
    low: T,
    high: T,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let board = args.board.board()?;
    args.method.check(&board)?;
    let method = if args.machine.has_gpus() {
        gpus::method(args.method.0, &board)?
    } else {
        args.method.0.unwrap_or_else(|| Method::best_for(&board))
    };

    let mut sampler = Sampler {
        counters: args.machine.counters(method)?,
        time: args.seconds.unwrap_or(USUAL_TIME),
        seed: args.seed.unwrap_or_else(|| RandomState::new().hash_one(())),
    };

    let sampled = sampler.sample_for_up_to(board, args.seconds.unwrap_or(LONGEST_TIME))?;
    let estimate = Estimate::new(board.n(), &sampler.counters, &sampled, args.cores);
    args.output.print(&estimate, &estimate)
}

impl Estimate {
    fn new(n: usize, counters: &Counters, sampled: &Sampled, cores: Option<u32>) -> Self {
        let exact = sampled.counts.len == sampled.jobs;
        let projected = sampled.counts.total(sampled.jobs);
        let total = projected.map(|interval| {
            if exact {
                Bounds::new(interval, |_| sampled.solutions.to_string())
            } else {
                Bounds::new(interval, |total| (total as u128).to_string())
            }
        });
        let cost = sampled.seconds.total(sampled.jobs);
        let busy_counters = sampled
            .jobs
            .min((counters.threads() + counters.gpus()) as u64) as f64;

        Self {
            n,
            method: counters.method().name(),
            kernel: counters.kernel(),
            threads: counters.threads(),
            gpus: counters.gpus(),
            jobs: sampled.jobs,
            sampled_jobs: sampled.counts.len,
            sampled_solutions: sampled.solutions.to_string(),
            sampled_core_seconds: sampled.core_seconds.sum,
            sampled_gpu_seconds: sampled.gpu_seconds.sum,
            exact,
            total,
            core_hours: hours(&sampled.core_seconds, sampled.jobs, counters.threads()),
            gpu_hours: hours(&sampled.gpu_seconds, sampled.jobs, counters.gpus()),
            seconds: cost.map(|cost| Bounds::new(cost, |seconds| seconds / busy_counters)),
            cores,
            seconds_on_cores: cores.and_then(|cores| seconds_on(cores, sampled)),
            projected,
        }
    }

    fn line(&self, bounds: Option<&Bounds<f64>>, show: fn(f64) -> String) -> String {
        match bounds {
            None => "the sample is too small to say: give more --seconds".into(),
            Some(bounds) if self.exact => show(bounds.estimate),
            Some(Bounds {
                estimate,
                low,
                high,
            }) => {
                format!(
                    "{}  (95%: {} to {})",
                    show(*estimate),
                    show(*low),
                    show(*high)
                )
            }
        }
    }
}

impl Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            method,
            kernel,
            threads,
            jobs,
            sampled_jobs,
            ..
        } = self;
        let total = if self.exact {
            format!("{}  (exact: every job was counted)", self.sampled_solutions)
        } else {
            let bounds = self.projected.map(|total| Bounds::new(total, |t| t));
            self.line(bounds.as_ref(), figure)
        };

        writeln!(f, "total         {total}")?;
        if self.threads > 0 {
            writeln!(
                f,
                "core-hours    {}",
                self.line(self.core_hours.as_ref(), figure)
            )?;
        }
        if self.gpus > 0 {
            writeln!(
                f,
                "GPU-hours     {}",
                self.line(self.gpu_hours.as_ref(), figure)
            )?;
        }
        writeln!(
            f,
            "this machine  {}",
            self.line(self.seconds.as_ref(), span)
        )?;
        if let Some(cores) = self.cores {
            let label = if cores == 1 {
                "1 core".into()
            } else {
                format!("{cores} cores")
            };
            writeln!(
                f,
                "{label:<13} {}",
                self.line(self.seconds_on_cores.as_ref(), span)
            )?;
        }
        write!(
            f,
            "sample        {sampled_jobs} of {jobs} jobs; {method}, {kernel}, --threads {threads}"
        )
    }
}

impl<T> Bounds<T> {
    fn new(interval: Interval, convert: impl Fn(f64) -> T) -> Self {
        Self {
            estimate: convert(interval.estimate),
            low: convert(interval.low),
            high: convert(interval.high),
        }
    }
}

/// The hours that all `jobs` would take, from a sample of their `seconds`. 0 if there are no `counters` (threads or GPUs).
fn hours(seconds: &Sample, jobs: u64, counters: usize) -> Option<Bounds<f64>> {
    if counters == 0 {
        return Some(Bounds {
            estimate: 0.0,
            low: 0.0,
            high: 0.0,
        });
    }
    seconds
        .total(jobs)
        .map(|cost| Bounds::new(cost, |seconds| seconds / 3600.0))
}

/// The time of the whole count on this many cores. A job runs on one core, so extra cores beyond the jobs are idle.
fn seconds_on(cores: u32, sampled: &Sampled) -> Option<Bounds<f64>> {
    let busy_cores = sampled.jobs.min(cores.into()) as f64;
    sampled
        .core_seconds
        .total(sampled.jobs)
        .map(|cost| Bounds::new(cost, |seconds| seconds / busy_cores))
}

fn span(seconds: f64) -> String {
    match seconds {
        ..60.0 => format!("{}s", figure(seconds)),
        SECONDS_A_YEAR.. => format!("{} years", figure(seconds / SECONDS_A_YEAR)),
        _ => text::duration(seconds),
    }
}
