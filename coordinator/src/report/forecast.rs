//! The time left and the likely total.
//!
//! Quick jobs finish first, so the finished jobs are no fair sample of a plan. The unbroken range of
//! finished ids from 0 is, because ids are shuffled. That [`Sample`] gives the count and the time of
//! an average job. A worker is taken to be average until its own [`Pace`] is known, and the time
//! left is the jobs left over the paces of those who work now.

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
    /// How many jobs it has.
    pub fn jobs(&self) -> u64 {
        self.counts.len
    }

    fn merge(&mut self, next: Self) {
        self.counts.merge(next.counts);
        self.seconds += next.seconds;
    }
}

/// What the finished jobs of one run say about the rest.
#[derive(Clone, Debug, Default)]
pub struct Forecast {
    /// The unbroken runs of finished ids, by their first. There are no more than there are gaps.
    stretches: BTreeMap<u64, Sample>,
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
    /// Carries on from a stored [`sample`](Self::sample). Tell it again of the jobs beyond that.
    pub fn resume(sample: Sample) -> Self {
        Self {
            stretches: (sample.jobs() > 0)
                .then_some((0, sample))
                .into_iter()
                .collect(),
        }
    }

    /// The unbroken range of finished ids from 0.
    pub fn sample(&self) -> Sample {
        self.stretches.get(&0).copied().unwrap_or_default()
    }

    /// Takes in a job's first result. A repeat changes nothing.
    pub fn job_done(&mut self, id: u64, count: u128, took: Duration) {
        if self.stretch_with(id).is_some() {
            return;
        }
        let mut new = Sample {
            counts: [count as f64].into_iter().collect(),
            seconds: took.as_secs_f64(),
        };
        if let Some(next) = self.stretches.remove(&(id + 1)) {
            new.merge(next);
        }
        match id
            .checked_sub(1)
            .and_then(|previous| self.stretch_with(previous))
        {
            Some(previous) => previous.merge(new),
            None => drop(self.stretches.insert(id, new)),
        }
    }

    /// Replaces a finished job's count, which was wrong.
    pub fn correct(&mut self, id: u64, old: u128, new: u128) {
        let change = |power| (new as f64).powi(power) - (old as f64).powi(power);
        if let Some(Sample { counts, .. }) = self.stretch_with(id) {
            counts.merge(nqueens_search::Sample {
                len: 0,
                sum: change(1),
                squares: change(2),
                cubes: change(3),
            });
        }
    }

    fn stretch_with(&mut self, id: u64) -> Option<&mut Sample> {
        let (&first, stretch) = self.stretches.range_mut(..=id).next_back()?;
        (id < first + stretch.jobs()).then_some(stretch)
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

    /// The outlook with these workers, each given with its threads. None if there are none, or if
    /// nothing is known yet of how long a job takes.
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

/// How fast one worker finishes the jobs of one run, by the coordinator's clock, so that the time
/// between jobs counts too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// Recent results, the older ones weighing less.
    jobs: f64,
    /// The time that they took, weighted alike.
    seconds: f64,
    last_result: Option<Duration>,
}

impl Pace {
    /// A wait for a result that exceeds the job's own time by more than this was downtime.
    const SLACK: Duration = Duration::from_millis(250);

    /// Takes in a result that came at `now` and took `took` on one of the worker's `threads`.
    pub fn job_done(&mut self, now: Duration, took: Duration, threads: u32) {
        let waited = match self.last_result.replace(now) {
            Some(last) => now
                .saturating_sub(last)
                .min(took.saturating_add(Self::SLACK)),
            None => took,
        };
        // Enough results to average out their sizes, and few enough to follow a change of speed.
        let kept = 1.0 - 1.0 / (512.0 + 32.0 * f64::from(threads));
        self.jobs = self.jobs * kept + 1.0;
        self.seconds = self.seconds * kept + waited.as_secs_f64();
    }

    /// The recent pace, if there has been a result.
    pub fn jobs_per_second(&self) -> Option<f64> {
        (self.seconds > 0.0).then(|| self.jobs / self.seconds)
    }

    /// The pace to count on: at first that of a usual worker, then more and more its own.
    fn expected(&self, threads: u32, usual_seconds: Option<f64>) -> Option<f64> {
        let threads = f64::from(threads);
        let trust = (self.jobs / (16.0 + 4.0 * threads)).min(1.0);
        match (
            self.jobs_per_second(),
            usual_seconds.map(|seconds| threads / seconds),
        ) {
            (Some(own), Some(usual)) => Some(trust * own + (1.0 - trust) * usual),
            (own, usual) => own.filter(|_| trust == 1.0).or(usual),
        }
    }
}

#[cfg(test)]
mod tests;
