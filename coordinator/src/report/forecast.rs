//! The time left and the likely total.
//!
//! Short jobs finish first, so the set of finished jobs is a biased sample of a plan. The unbroken range of
//! finished ids from 0 is unbiased, because ids are shuffled. That [`Sample`] gives the count and the time
//! of an average job. A worker is assumed to be average until its own [`Pace`] is known. The time left is
//! the number of jobs left, divided by the summed paces of the current workers.

use std::collections::BTreeMap;
use std::time::Duration;

use nqueens_ledger::Count;
use nqueens_proto::status::Projection;
use nqueens_search::Interval;

/// Sums over the finished jobs of a range of ids.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub counts: nqueens_search::Sample,
    pub seconds: f64,
}

impl Sample {
    /// The number of jobs in the sample.
    pub fn jobs(&self) -> u64 {
        self.counts.len
    }

    fn merge(&mut self, next: Self) {
        self.counts.merge(next.counts);
        self.seconds += next.seconds;
    }
}

/// Estimates a run's total and time left from its finished jobs. Feed it with [`job_done`](Self::job_done)
/// and [`correct`](Self::correct), and read [`projection`](Self::projection) and [`outlook`](Self::outlook).
#[derive(Clone, Debug, Default)]
pub struct Forecast {
    /// The unbroken ranges of finished ids, by first id. Neighbours are merged, so the map stays small.
    ranges: BTreeMap<u64, Sample>,
}

/// How fast a run goes, and for how much longer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outlook {
    /// The time left.
    pub eta_seconds: f64,
    /// The pace of all its workers together.
    pub jobs_per_second: f64,
}

impl Forecast {
    /// Resumes from a stored [`sample`](Self::sample). Call [`job_done`](Self::job_done) again for the
    /// finished jobs outside that sample.
    pub fn resume(sample: Sample) -> Self {
        let mut forecast = Self::default();
        if sample.jobs() > 0 {
            forecast.ranges.insert(0, sample);
        }
        forecast
    }

    /// The unbroken range of finished ids from 0.
    pub fn sample(&self) -> Sample {
        self.ranges.get(&0).copied().unwrap_or_default()
    }

    /// Records a job's first result. A repeat changes nothing.
    pub fn job_done(&mut self, id: u64, count: u128, took: Duration) {
        if self.range_containing(id).is_some() {
            return;
        }

        let mut new = Sample {
            counts: [count as f64].into_iter().collect(),
            seconds: took.as_secs_f64(),
        };
        if let Some(next) = self.ranges.remove(&(id + 1)) {
            new.merge(next);
        }
        let previous = id
            .checked_sub(1)
            .and_then(|previous| self.range_containing(previous));
        if let Some(previous) = previous {
            previous.merge(new);
        } else {
            self.ranges.insert(id, new);
        }
    }

    /// Replaces a finished job's count, which was wrong.
    pub fn correct(&mut self, id: u64, old: u128, new: u128) {
        let old = old as f64;
        let new = new as f64;
        if let Some(Sample { counts, .. }) = self.range_containing(id) {
            counts.merge(nqueens_search::Sample {
                len: 0,
                sum: new - old,
                squares: new.powi(2) - old.powi(2),
                cubes: new.powi(3) - old.powi(3),
            });
        }
    }

    fn range_containing(&mut self, id: u64) -> Option<&mut Sample> {
        let (&first, range) = self.ranges.range_mut(..=id).next_back()?;
        (id < first + range.jobs()).then_some(range)
    }

    /// The likely total of a plan of `jobs` jobs, which is never below the sum so far.
    pub fn projection(&self, jobs: u64, so_far: u128) -> Option<Projection> {
        let sample = self.sample();
        let Interval {
            estimate,
            low,
            high,
        } = sample.counts.total(jobs).filter(|_| sample.jobs() < jobs)?;
        let [total, low, high] =
            [estimate, low, high].map(|value| Count((value.round() as u128).max(so_far)));
        Some(Projection {
            total,
            low,
            high,
            sample_jobs: sample.jobs(),
        })
    }

    /// The time left with these workers, each given as its pace and number of threads. `None` if there are
    /// no workers, or if no job's time is known yet.
    pub fn outlook<'a>(
        &self,
        jobs_left: f64,
        workers: impl IntoIterator<Item = (&'a Pace, u32)>,
    ) -> Option<Outlook> {
        let sample = self.sample();
        let usual_seconds = (sample.seconds > 0.0).then(|| sample.seconds / sample.jobs() as f64);
        let jobs_per_second: f64 = workers
            .into_iter()
            .filter_map(|(pace, threads)| pace.expected(threads, usual_seconds))
            .sum();
        // However many threads there are, each of the last jobs runs on one.
        let last_job = usual_seconds.unwrap_or(0.0) * jobs_left.min(1.0);
        (jobs_per_second > 0.0).then(|| Outlook {
            eta_seconds: (jobs_left / jobs_per_second).max(last_job),
            jobs_per_second,
        })
    }
}

/// How fast one worker finishes the jobs of one run, as an exponential moving average. It goes by the
/// coordinator's clock, so that the time between jobs counts too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// The number of results, with older results weighted less.
    jobs: f64,
    /// The time that those results took, with the same weights.
    seconds: f64,
    last_result: Option<Duration>,
}

impl Pace {
    /// The most by which the gap between results may exceed the job's own time. The rest counts as downtime.
    const SLACK: Duration = Duration::from_millis(250);

    /// Records a result that arrived at `now`, and took `took` on one of the worker's `threads`.
    pub fn job_done(&mut self, now: Duration, took: Duration, threads: u32) {
        let waited = match self.last_result.replace(now) {
            Some(last) => now
                .saturating_sub(last)
                .min(took.saturating_add(Self::SLACK)),
            None => took,
        };

        // The window is long enough to average out job sizes, and short enough to follow a change of speed.
        let decay = 1.0 - 1.0 / (512.0 + 32.0 * f64::from(threads));
        self.jobs = self.jobs * decay + 1.0;
        self.seconds = self.seconds * decay + waited.as_secs_f64();
    }

    /// The recent pace, if there has been a result.
    pub fn jobs_per_second(&self) -> Option<f64> {
        (self.seconds > 0.0).then(|| self.jobs / self.seconds)
    }

    /// The jobs per second to expect. It starts at an average worker's pace, and moves to this worker's
    /// measured pace as results arrive. `usual_seconds` is the time of an average job.
    fn expected(&self, threads: u32, usual_seconds: Option<f64>) -> Option<f64> {
        let threads = f64::from(threads);
        let own_weight = (self.jobs / (16.0 + 4.0 * threads)).min(1.0);
        let usual = usual_seconds.map(|seconds| threads / seconds);
        match (self.jobs_per_second(), usual) {
            (Some(own), Some(usual)) => Some(own_weight * own + (1.0 - own_weight) * usual),
            (own, usual) => own.filter(|_| own_weight == 1.0).or(usual),
        }
    }
}

#[cfg(test)]
mod tests;
