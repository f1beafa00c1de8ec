//! A run's throughput over time, in bounded space: when there are too many periods, pairs of them are merged.

use nqueens_proto::status::Throughput;

const MAX_PERIODS: u64 = 240;

/// Notes that `jobs` jobs finished at the Unix time `now`.
pub fn record(history: &mut Throughput, now: u64, jobs: u64) {
    if history.jobs.is_empty() || history.step_seconds == 0 {
        *history = Throughput {
            start_at: now,
            step_seconds: 1,
            jobs: Vec::new(),
        };
    }

    // A clock that was set back puts its results in the first period.
    let elapsed = now.saturating_sub(history.start_at);
    while elapsed / history.step_seconds >= MAX_PERIODS {
        history.step_seconds *= 2;
        history.jobs = history
            .jobs
            .chunks(2)
            .map(|pair| pair.iter().sum())
            .collect();
    }

    let period = (elapsed / history.step_seconds) as usize;
    history.jobs.resize(history.jobs.len().max(period + 1), 0);
    history.jobs[period] += jobs;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn downtime_is_a_gap() {
        let mut history = Throughput::default();
        for now in [100, 100, 101, 104] {
            record(&mut history, now, 2);
        }
        assert_eq!(
            history,
            Throughput {
                start_at: 100,
                step_seconds: 1,
                jobs: vec![4, 2, 0, 0, 2]
            }
        );
    }

    #[test]
    fn a_month_fits_and_loses_no_job() {
        let mut history = Throughput::default();
        for minute in 0..30 * 1440 {
            record(&mut history, 1000 + minute * 60, 1);
        }
        assert_eq!((history.step_seconds, history.jobs.len()), (16_384, 159));
        assert_eq!(history.jobs.iter().sum::<u64>(), 30 * 1440);
    }

    #[test]
    fn a_jumping_clock_loses_no_job() {
        let mut history = Throughput::default();
        for now in [500, 0, u64::MAX, 501] {
            record(&mut history, now, 1);
        }
        assert!(history.jobs.len() <= 240);
        assert_eq!(history.jobs.iter().sum::<u64>(), 4);
    }
}
