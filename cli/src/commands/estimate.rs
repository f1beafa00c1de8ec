//! `nqueens estimate`: the total and its cost, from a sample of jobs.

use std::fmt::{self, Display};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use nqueens_search::{Interval, Method};
use serde::Serialize;

use crate::args::options::{Auto, MachineOptions};
use crate::board::BoardArgs;
use crate::sampling::{Sampled, Sampler, figure, parse_seconds};
use crate::term::output::Output;
use crate::term::text;

const SECONDS_A_YEAR: f64 = 365.25 * 86_400.0;

/// Estimate a board's total and the time to count it, from a sample of its jobs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens estimate 24 --seconds 30")]
pub struct Args {
    /// Count for about this long.
    #[arg(long, value_name = "S", default_value = "10", value_parser = parse_seconds)]
    #[arg(allow_negative_numbers = true)]
    seconds: Duration,
    /// auto, stars, join or dfs.
    #[arg(long, env = "NQUEENS_METHOD", default_value = "auto")]
    method: Auto<Method>,
    /// Chooses the sample [default: a new one each time].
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
    kernel: &'static str,
    threads: usize,
    jobs: u64,
    sampled_jobs: u64,
    sampled_solutions: String,
    sampled_core_seconds: f64,
    /// Whether the sample is the whole plan.
    exact: bool,
    total: Option<Bounds<String>>,
    core_hours: Option<Bounds<f64>>,
    /// For the whole count, on these threads.
    seconds: Option<Bounds<f64>>,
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
    let method = args.method.0.unwrap_or_else(|| Method::best_for(&board));
    let sampler = Sampler {
        method,
        pool: args.machine.pool(method)?,
        time: args.seconds,
        seed: args.seed.unwrap_or_else(|| RandomState::new().hash_one(())),
    };
    let estimate = Estimate::new(board.n(), &sampler, &sampler.sample(board)?);
    args.output.print(&estimate, &estimate)
}

impl Estimate {
    fn new(n: usize, sampler: &Sampler, sampled: &Sampled) -> Self {
        let exact = sampled.counts.len == sampled.jobs;
        let digits = |total: f64| if exact { sampled.solutions } else { total as u128 }.to_string();
        let (projected, cost) = (sampled.counts.total(sampled.jobs), sampled.seconds.total(sampled.jobs));
        let busy_threads = sampled.jobs.min(sampler.pool.threads() as u64) as f64;
        Self {
            n,
            method: sampler.method.name(),
            kernel: sampler.kernel().name(),
            threads: sampler.pool.threads(),
            jobs: sampled.jobs,
            sampled_jobs: sampled.counts.len,
            sampled_solutions: sampled.solutions.to_string(),
            sampled_core_seconds: sampled.seconds.sum,
            exact,
            total: projected.map(|total| Bounds::new(total, digits)),
            core_hours: cost.map(|cost| Bounds::new(cost, |seconds| seconds / 3600.0)),
            seconds: cost.map(|cost| Bounds::new(cost, |seconds| seconds / busy_threads)),
            projected,
        }
    }

    fn line(&self, bounds: Option<&Bounds<f64>>, show: fn(f64) -> String) -> String {
        match bounds {
            None => "the sample is too small to say: give more --seconds".into(),
            Some(bounds) if self.exact => show(bounds.estimate),
            Some(Bounds { estimate, low, high }) => {
                format!("{}  (95%: {} to {})", show(*estimate), show(*low), show(*high))
            }
        }
    }
}

impl Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { method, kernel, threads, jobs, sampled_jobs, .. } = self;
        let total = match self.exact {
            true => format!("{}  (exact: every job was counted)", self.sampled_solutions),
            false => self.line(self.projected.map(|total| Bounds::new(total, |t| t)).as_ref(), figure),
        };
        writeln!(f, "total         {total}")?;
        writeln!(f, "core-hours    {}", self.line(self.core_hours.as_ref(), figure))?;
        writeln!(f, "this machine  {}", self.line(self.seconds.as_ref(), span))?;
        write!(f, "sample        {sampled_jobs} of {jobs} jobs; {method}, {kernel}, --threads {threads}")
    }
}

impl<T> Bounds<T> {
    fn new(Interval { estimate, low, high }: Interval, convert: impl Fn(f64) -> T) -> Self {
        Self { estimate: convert(estimate), low: convert(low), high: convert(high) }
    }
}

fn span(seconds: f64) -> String {
    match seconds {
        ..60.0 => format!("{}s", figure(seconds)),
        SECONDS_A_YEAR.. => format!("{} years", figure(seconds / SECONDS_A_YEAR)),
        _ => text::duration(seconds),
    }
}
