//! How many jobs to keep waiting, so that no thread is idle and no job waits that another worker could count.

use std::time::Duration;

/// With short jobs, about this much work waits for each thread. More would lengthen the end of a run.
const MIN_RESERVE: Duration = Duration::from_millis(100);
const MAX_RESERVE: Duration = Duration::from_secs(2);

/// The mean time of a job is a moving average over about this many jobs.
const WINDOW: u32 = 1024;

/// Estimates the time of a job and of a round trip, to size the *reserve*: the jobs that wait for a thread.
///
/// Call `leased_from` and `call_took` for each batch of jobs, `job_took` for each result, and `reserve` at any time.
#[derive(Debug, Default)]
pub struct Prefetch {
    run: String,
    jobs_seen: u32,
    mean_job_time: Duration,
    round_trip: Duration,
}

impl Prefetch {
    /// The run that was last leased from.
    pub fn run(&self) -> &str {
        &self.run
    }

    /// Forgets the job times if the run has changed, since jobs of another run may take far longer.
    pub fn leased_from(&mut self, run: &str) {
        if self.run != run {
            *self = Self {
                run: run.to_owned(),
                round_trip: self.round_trip,
                ..Self::default()
            };
        }
    }

    pub fn job_took(&mut self, run: &str, time: Duration) {
        if self.run == run {
            self.jobs_seen = (self.jobs_seen + 1).min(WINDOW);
            let total = self.mean_job_time * (self.jobs_seen - 1) + time;
            self.mean_job_time = total / self.jobs_seen;
        }
    }

    /// The estimate rises at once and falls slowly, because too short a reserve leaves threads idle.
    pub fn call_took(&mut self, time: Duration) {
        self.round_trip = time.max(self.round_trip * 7 / 8);
    }

    /// How many jobs to hold beyond those running. They last for four round trips, so a refill that is
    /// requested when half are left arrives in time.
    pub fn reserve(&self, threads: usize) -> usize {
        let work = (self.round_trip * 4).clamp(MIN_RESERVE, MAX_RESERVE) * threads as u32;
        let jobs = work.as_nanos() / self.mean_job_time.as_nanos().max(1);
        // The quickest jobs finish first, so a mean of few jobs is too low. Grow the reserve gradually.
        jobs.min(u128::from(self.jobs_seen) * 2).max(1) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_jobs(jobs: usize, millis: u64) -> Prefetch {
        let mut prefetch = Prefetch::default();
        prefetch.leased_from("a");
        for _ in 0..jobs {
            prefetch.job_took("a", Duration::from_millis(millis));
        }
        prefetch
    }

    #[test]
    fn long_jobs_leave_one_waiting_and_short_ones_many() {
        assert_eq!(after_jobs(0, 0).reserve(64), 1);
        assert_eq!(after_jobs(500, 60_000).reserve(64), 1);
        assert_eq!(after_jobs(500, 1).reserve(2), 200);
        assert_eq!(after_jobs(3, 0).reserve(2), 6);
    }

    #[test]
    fn a_slow_link_adds_to_the_reserve() {
        let mut prefetch = after_jobs(500, 10);
        prefetch.call_took(Duration::from_millis(150));
        assert_eq!(prefetch.reserve(1), 60);
    }

    #[test]
    fn one_run_says_nothing_of_the_next() {
        let mut prefetch = after_jobs(500, 1);
        prefetch.leased_from("b");
        prefetch.job_took("a", Duration::from_millis(1));
        assert_eq!(prefetch.reserve(2), 1);
    }
}
