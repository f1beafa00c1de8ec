//! Counts a fair sample of a board's jobs for a fixed time.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nqueens_search::{Board, Control, Counted, Kernel, MAX_JOBS, Method, Plan, Pool, PoolError, Sample};

use crate::term::progress::{Progress, REFRESH};

/// Jobs are cut so that each thread should finish this many, if the plan can be that fine.
/// For odd n most of the jobs of join are empty, and an interval needs a few hundred.
const JOBS_PER_THREAD: f64 = 1000.0;

/// How a sample is taken.
#[derive(Clone, Copy)]
pub struct Sampler {
    pub method: Method,
    pub pool: Pool,
    pub time: Duration,
    /// Chooses where among the plan's shuffled ids the sample starts.
    pub seed: u64,
}

/// The jobs that were counted.
#[derive(Default)]
pub struct Sampled {
    /// The jobs of the whole plan.
    pub jobs: u64,
    /// The exact sum of the sample's counts.
    pub solutions: u128,
    pub counts: Sample,
    pub seconds: Sample,
}

impl Sampler {
    pub fn kernel(&self) -> Kernel {
        self.pool.kernel(self.method)
    }

    /// Counts until the time is up or the plan is done.
    pub fn sample(&self, board: Board) -> anyhow::Result<Sampled> {
        let wanted = self.method.rough_seconds(&board) / self.time.as_secs_f64() * JOBS_PER_THREAD;
        let jobs = (wanted as u64).max(Plan::new(board, self.method).len()).min(MAX_JOBS);
        let plan = Plan::with_jobs(board, self.method, jobs)?;

        // Multiplying by a large odd number sends neighbouring seeds far apart.
        let first_id = (self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16) % plan.len();
        let ids = (first_id..plan.len()).chain(0..first_id);

        let mut sampled = Sampled { jobs: plan.len(), ..Sampled::default() };
        let mut early = BTreeMap::new();
        let finished = |counted: Counted| {
            early.insert(counted.job, counted);
            // Quick jobs finish first, so only an unbroken range of ids is fair.
            while let Some(Counted { tally, time, .. }) =
                early.remove(&((first_id + sampled.counts.len) % plan.len()))
            {
                sampled.solutions += tally.count;
                sampled.counts.add(tally.count as f64);
                sampled.seconds.add(time.as_secs_f64());
            }
        };
        match self.in_time(|control| self.pool.count(&plan, ids, control, finished)) {
            Ok(()) | Err(PoolError::Stopped(_)) => Ok(sampled),
            Err(error) => Err(error.into()),
        }
    }

    /// Shows the time passing while `count` runs, and stops it when the time is up.
    fn in_time<T>(&self, count: impl FnOnce(&Control) -> T) -> T {
        let (control, started) = (&Control::default(), Instant::now());
        thread::scope(|scope| {
            let (_counting, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut progress = Progress::new();
                while let Some(left) = self.time.checked_sub(started.elapsed())
                    && ended.recv_timeout(left.min(REFRESH)) == Err(RecvTimeoutError::Timeout)
                {
                    let seconds = self.time.as_secs_f64().ceil() as u64;
                    progress.update_task("sampling", started.elapsed().as_secs(), seconds, "seconds");
                }
                control.stop();
            });
            count(control)
        })
    }
}

/// Reads the value of `--seconds`.
pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds| (0.01..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0.01 to 1000000")
}

/// A figure to three digits, such as `0.0123`, `45600` or `7.89e15`.
pub fn figure(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded) {
        rounded.to_string()
    } else {
        format!("{value:.2e}")
    }
}
