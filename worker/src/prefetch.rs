//! How many jobs to keep waiting, so that no thread runs dry and no job is hoarded.

use std::time::Duration;

/// With short jobs, about this much work waits. More would lengthen the end of a run.
const LEAST_RESERVE: Duration = Duration::from_millis(100);
const MOST_RESERVE: Duration = Duration::from_secs(2);

/// The jobs that the mean looks back over.
const WINDOW: u32 = 1024;

/// What is known of one run's jobs and of the way to the coordinator.
#[derive(Debug, Default)]
pub struct Prefetch {
    run: String,
    jobs_seen: u32,
    mean_job: Duration,
    round_trip: Duration,
}

impl Prefetch {
    /// The run that was last leased from.
    pub fn run(&self) -> &str {
        &self.run
    }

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
            self.mean_job = (self.mean_job * (self.jobs_seen - 1) + time) / self.jobs_seen;
        }
    }

    pub fn call_took(&mut self, time: Duration) {
        self.round_trip = time.max(self.round_trip * 7 / 8);
    }

    /// The jobs to hold beyond those running. They last for four round trips, so if more are asked
    /// for when half are left, those come in time.
    pub fn reserve(&self, threads: usize) -> usize {
        let work = (self.round_trip * 4).clamp(LEAST_RESERVE, MOST_RESERVE) * threads as u32;
        let jobs = work.as_nanos() / self.mean_job.as_nanos().max(1);
        // The quickest jobs finish first, so a few of them must not order many.
        jobs.min(u128::from(self.jobs_seen) * 2).max(1) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(jobs: usize, millis: u64) -> Prefetch {
        let mut prefetch = Prefetch::default();
        prefetch.leased_from("a");
        (0..jobs).for_each(|_| prefetch.job_took("a", Duration::from_millis(millis)));
        prefetch
    }

    #[test]
    fn long_jobs_leave_one_waiting_and_short_ones_many() {
        assert_eq!(after(0, 0).reserve(64), 1);
        assert_eq!(after(500, 60_000).reserve(64), 1);
        assert_eq!(after(500, 1).reserve(2), 200);
        assert_eq!(after(3, 0).reserve(2), 6);
    }

    #[test]
    fn a_slow_link_adds_to_the_reserve() {
        let mut prefetch = after(500, 10);
        prefetch.call_took(Duration::from_millis(150));
        assert_eq!(prefetch.reserve(1), 60);
    }

    #[test]
    fn one_run_says_nothing_of_the_next() {
        let mut prefetch = after(500, 1);
        prefetch.leased_from("b");
        prefetch.job_took("a", Duration::from_millis(1));
        assert_eq!(prefetch.reserve(2), 1);
    }
}
