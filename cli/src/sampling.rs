//! Counts an unbiased sample of a board's jobs for a set time, for `estimate` and `bench`.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nqueens_search::{Board, Control, MAX_JOBS, Plan, Sample};

use crate::counters::{Counted, Counters};
use crate::term::progress::{Progress, REFRESH};

/// Jobs are cut so that each thread should finish this many, if the plan can be that fine.
/// For odd n most jobs of `join` are empty, and a confidence interval needs a few hundred jobs.
const JOBS_PER_THREAD: f64 = 1000.0;
/// A GPU idles at both ends of a job, so it gets fewer and longer ones.
const JOBS_PER_GPU: f64 = 100.0;
/// Beside a GPU, a thread should still finish this many, since a sample ends at its first unfinished job.
const JOBS_PER_THREAD_BESIDE_GPU: f64 = 30.0;
/// The share of the sampling time that is spent on a trial of the GPUs' speed.
const TRIAL_SHARE: f64 = 0.1;

/// Samples a board: fill in the fields, then call [`sample`](Self::sample).
pub struct Sampler {
    pub counters: Counters,
    pub time: Duration,
    /// Chooses where among the plan's shuffled ids the sample starts.
    pub seed: u64,
}

/// Statistics of the jobs that a [`Sampler`] has counted.
#[derive(Default)]
pub struct Sampled {
    /// The number of jobs in the whole plan.
    pub jobs: u64,
    /// The exact sum of the sample's counts.
    pub solutions: u128,
    pub counts: Sample,
    /// The time of each job by the wall clock, wherever it was counted.
    pub seconds: Sample,
    /// The processor time of each job. 0 for a job that a GPU counted.
    pub core_seconds: Sample,
    /// The GPU time of each job. 0 for a job that a thread counted.
    pub gpu_seconds: Sample,
}

impl Sampled {
    /// The time of the whole plan, from the mean time of a job, however small the sample.
    pub fn rough_seconds(&self) -> Option<f64> {
        (self.seconds.sum > 0.0)
            .then(|| self.seconds.sum / self.seconds.len as f64 * self.jobs as f64)
    }

    /// Whether the sample is large enough to estimate the total and its cost.
    fn is_large_enough(&self) -> bool {
        let times = [&self.seconds, &self.core_seconds, &self.gpu_seconds];
        let mut needed = times
            .into_iter()
            .filter(|times| times.sum > 0.0)
            .chain([&self.counts]);
        needed.all(|sample| sample.total(self.jobs).is_some())
    }

    fn add(&mut self, counted: Counted) {
        self.solutions += counted.tally.count;
        self.counts.add(counted.tally.count as f64);
        self.seconds.add(counted.time.as_secs_f64());
        self.core_seconds.add(counted.core_time.as_secs_f64());
        self.gpu_seconds.add(counted.gpu_time.as_secs_f64());
    }
}

impl Sampler {
    /// Counts until the time is up or the plan is done.
    pub fn sample(&mut self, board: Board) -> anyhow::Result<Sampled> {
        self.sample_for_up_to(board, self.time)
    }

    /// Like [`sample`](Self::sample), but continues for up to `longest` while the sample is too small.
    pub fn sample_for_up_to(&mut self, board: Board, longest: Duration) -> anyhow::Result<Sampled> {
        let method = self.counters.method();
        let wanted = self.wanted_jobs(board)?;
        let jobs = (wanted as u64)
            .max(Plan::new(board, method).len())
            .min(MAX_JOBS);
        self.sample_plan(&Plan::with_jobs(board, method, jobs)?, longest)
    }

    /// How many jobs to cut the board into, so that enough of them finish in the sampling time.
    fn wanted_jobs(&mut self, board: Board) -> anyhow::Result<f64> {
        let method = self.counters.method();
        let seconds = self.time.as_secs_f64();
        let threads_to_finish = method.rough_seconds(&board) / seconds;
        if self.counters.gpus() == 0 {
            return Ok(threads_to_finish * JOBS_PER_THREAD);
        }
        // Devices differ a thousandfold, so only a trial shows how long their jobs should be.
        let finest = Plan::with_jobs(board, method, MAX_JOBS)?;
        self.counters.self_check(&finest)?;
        let trial = self.sample_plan(&finest, self.time.mul_f64(TRIAL_SHARE))?;
        let for_gpus = trial.rough_seconds().unwrap_or(f64::INFINITY) / seconds * JOBS_PER_GPU;
        if self.counters.threads() == 0 {
            return Ok(for_gpus);
        }
        Ok(for_gpus.max(threads_to_finish * JOBS_PER_THREAD_BESIDE_GPU))
    }

    fn sample_plan(&mut self, plan: &Plan, longest: Duration) -> anyhow::Result<Sampled> {
        // Multiplying by a large odd number sends neighbouring seeds far apart.
        let first_id = (self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16) % plan.len();
        let ids = (first_id..plan.len()).chain(0..first_id);

        let mut sampled = Sampled {
            jobs: plan.len(),
            ..Sampled::default()
        };

        let mut out_of_order = BTreeMap::new();
        let control = Control::default();
        let may_end_at = Instant::now() + self.time;
        with_time_limit(longest, &control, || {
            self.counters.count(plan, ids, &control, |counted| {
                out_of_order.insert(counted.job, counted);

                // Quick jobs finish first, so only an unbroken range of ids is unbiased.
                loop {
                    let next_id = (first_id + sampled.counts.len) % plan.len();
                    let Some(counted) = out_of_order.remove(&next_id) else {
                        return;
                    };
                    // Stop before adding the job: an outlier could make the sample too small again.
                    if Instant::now() >= may_end_at && sampled.is_large_enough() {
                        control.stop();
                        return;
                    }
                    sampled.add(counted);
                }
            })
        })?;

        Ok(sampled)
    }
}

/// Runs `count` with a progress bar, and stops `control` when `time` is up.
fn with_time_limit<T>(time: Duration, control: &Control, count: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    thread::scope(|scope| {
        // Dropping `_counting`, when `count` returns, wakes the timer thread.
        let (_counting, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut progress = Progress::new();
            while let Some(left) = time.checked_sub(started.elapsed())
                && ended.recv_timeout(left.min(REFRESH)) == Err(RecvTimeoutError::Timeout)
            {
                let seconds = time.as_secs_f64().ceil() as u64;
                progress.update_task("sampling", started.elapsed().as_secs(), seconds, "seconds");
            }
            control.stop();
        });
        count()
    })
}

/// Reads the value of `--seconds`.
pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .trim()
        .parse()
        .ok()
        .filter(|seconds| (0.01..=1e6).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds from 0.01 to 1000000")
}

/// Formats a number to three significant digits, such as `0.0123`, `45600` or `7.89e15`.
pub fn figure(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded) {
        rounded.to_string()
    } else {
        format!("{value:.2e}")
    }
}
