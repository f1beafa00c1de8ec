//! `nqueens count --symmetry`: the solutions that a turn of the board leaves unchanged.

use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use nqueens_ledger::{Count, RunState};
use nqueens_proto::status::{Jobs, Run};
use nqueens_search::{Control, Turn};
use serde_json::{Value, json};

use super::args::{Args, Symmetry};
use crate::term::output;
use crate::term::progress::Progress;

impl Symmetry {
    pub fn print(self, args: &Args, n: usize) -> anyhow::Result<()> {
        let (count, seconds) = self.count(args, n)?;
        args.output.print(count, &self.json(n, count, seconds))
    }

    /// Prints a row for each n, as soon as it is counted.
    pub fn print_table(self, args: &Args, sizes: RangeInclusive<usize>) -> anyhow::Result<()> {
        if !args.output.json && !args.b_file {
            output::line(format_args!(" n  {:>12}    seconds", self.field()))?;
        }
        let mut rows = Vec::new();
        for n in sizes {
            let (count, seconds) = self.count(args, n)?;
            if args.output.json {
                rows.push(self.json(n, count, seconds));
            } else if args.b_file {
                output::line(format_args!("{n} {count}"))?;
            } else {
                output::line(format_args!("{n:>2}  {:>12}  {seconds:>9.3}", count.0))?;
            }
        }

        if args.output.json {
            output::json(&rows)
        } else {
            Ok(())
        }
    }

    /// The count, and the seconds that it took.
    fn count(self, args: &Args, n: usize) -> anyhow::Result<(Count, f64)> {
        if n == 0 {
            return Ok((Count(1), 0.0));
        }
        let turn = match self {
            Self::HalfTurn => Turn::Half,
            Self::QuarterTurn => Turn::Quarter,
        };

        let started = Instant::now();
        let progress = Mutex::new(Progress::new());
        let threads = args.work.config()?.threads;
        let count = turn.count(
            n,
            threads,
            &Control::default(),
            |done: usize, total: usize| {
                let seconds = started.elapsed().as_secs_f64();
                let run = as_run(n, done as u64, total as u64, seconds);
                let mut progress = progress.lock().unwrap_or_else(PoisonError::into_inner);
                progress.update(&run);
            },
        )?;
        Ok((Count(count), started.elapsed().as_secs_f64()))
    }

    fn json(self, n: usize, count: Count, seconds: f64) -> Value {
        json!({ "n": n, self.field(): count, "seconds": seconds })
    }

    fn field(self) -> &'static str {
        match self {
            Self::HalfTurn => "half_turn",
            Self::QuarterTurn => "quarter_turn",
        }
    }
}

/// Presents the search's progress as a run, with its parts as the jobs, so that it gets the usual progress bar.
fn as_run(n: usize, done: u64, total: u64, seconds: f64) -> Run {
    let pace = done as f64 / seconds;
    Run {
        n: n as u32,
        state: RunState::Running,
        activity: Some("counting".into()),
        jobs: Jobs {
            total,
            done,
            ..Jobs::default()
        },
        jobs_per_second: Some(pace),
        eta_seconds: Some((total - done) as f64 / pace),
        ..Run::default()
    }
}
