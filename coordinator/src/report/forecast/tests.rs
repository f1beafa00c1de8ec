//! Fleets in virtual time, on jobs of very uneven size.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// Sizes with a long tail, about 1 on average.
fn sizes(seed: u64, jobs: usize) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..jobs)
        .map(|_| 0.2 - 0.8 * (1.0 - rng.random::<f64>()).ln())
        .collect()
}

/// Simulates the jobs on a fleet, whose workers are each given as threads and speed. Returns the worst
/// relative error of the forecast time left, while 10% to 90% of the jobs are done.
fn worst_error(sizes: &[f64], fleet: &[(u32, f64)]) -> f64 {
    // The running jobs as end time, job and worker, with the earliest end on top.
    let mut running = BinaryHeap::new();
    let mut next_job = 0;
    for (worker, &(threads, speed)) in fleet.iter().enumerate() {
        for _ in 0..threads {
            running.push(Reverse((
                job_time(sizes[next_job], speed),
                next_job,
                worker,
            )));
            next_job += 1;
        }
    }

    let mut forecast = Forecast::default();
    let mut paces = vec![Pace::default(); fleet.len()];
    let mut done = 0;
    let mut end = Duration::ZERO;
    let mut estimates = Vec::new();
    while let Some(Reverse((now, job, worker))) = running.pop() {
        let (threads, speed) = fleet[worker];
        let took = job_time(sizes[job], speed);
        forecast.job_done(job as u64, 1, took);
        paces[worker].job_done(now, took, threads);
        done += 1;
        end = now;

        if (sizes.len() / 10..=sizes.len() * 9 / 10).contains(&done) && done % 16 == 0 {
            let workers = paces.iter().zip(fleet.iter().map(|&(threads, _)| threads));
            let outlook = forecast.outlook((sizes.len() - done) as f64, workers);
            estimates.push((now, outlook.unwrap().eta_seconds));
        }

        if next_job < sizes.len() {
            let ends_at = now + job_time(sizes[next_job], speed);
            running.push(Reverse((ends_at, next_job, worker)));
            next_job += 1;
        }
    }

    estimates
        .iter()
        .map(|&(now, eta)| (eta / (end - now).as_secs_f64() - 1.0).abs())
        .fold(0.0, f64::max)
}

fn job_time(size: f64, speed: f64) -> Duration {
    SECOND.mul_f64(size / speed)
}

#[test]
fn the_time_left_is_within_15_percent_for_a_steady_fleet() {
    for seed in 0..3 {
        for (jobs, fleet) in [
            (4096, vec![(1, 1.0), (1, 1.0)]),
            (4096, vec![(2, 5.0), (4, 1.0)]),
            (100_000, vec![(64, 2.0), (8, 0.5), (1, 1.0), (16, 1.0)]),
        ] {
            let error = worst_error(&sizes(seed, jobs), &fleet);
            assert!(error < 0.15, "seed {seed}, fleet {fleet:?}: {error}");
        }
    }
}

/// A forecast and a one-thread worker that have seen 100 jobs of 2 s.
fn after_100_jobs() -> (Forecast, Pace) {
    let mut forecast = Forecast::default();
    let mut pace = Pace::default();
    for id in 0..100 {
        forecast.job_done(id, 6 + 2 * u128::from(id % 2), 2 * SECOND);
        pace.job_done(2 * SECOND * (id as u32 + 1), 2 * SECOND, 1);
    }
    (forecast, pace)
}

fn eta(forecast: &Forecast, workers: &[(&Pace, u32)]) -> Option<f64> {
    forecast
        .outlook(100.0, workers.iter().copied())
        .map(|outlook| outlook.eta_seconds.round())
}

#[test]
fn the_time_left_follows_workers_at_once() {
    let (forecast, pace) = after_100_jobs();
    assert_eq!(eta(&forecast, &[(&pace, 1)]), Some(200.0));
    assert_eq!(
        eta(&forecast, &[(&pace, 1), (&Pace::default(), 3)]),
        Some(50.0)
    );
    assert_eq!(eta(&forecast, &[(&Pace::default(), 4000)]), Some(2.0));
    assert_eq!(eta(&forecast, &[]), None);
    assert_eq!(eta(&Forecast::default(), &[(&Pace::default(), 1)]), None);
}

#[test]
fn downtime_and_restarts_leave_the_time_left_alone() {
    let (forecast, mut pace) = after_100_jobs();
    pace.job_done(86_400 * SECOND, 2 * SECOND, 1);
    assert_eq!(eta(&forecast, &[(&pace, 1)]), Some(200.0));
    assert_eq!(
        eta(
            &Forecast::resume(forecast.sample()),
            &[(&Pace::default(), 1)]
        ),
        Some(200.0)
    );
}

#[test]
fn quick_jobs_that_finish_first_are_not_in_the_sample() {
    let mut forecast = Forecast::default();
    for id in [0, 1, 3, 4, 6, 1, 4] {
        forecast.job_done(id, 1, SECOND);
    }
    assert_eq!(
        (forecast.sample().jobs(), forecast.sample().seconds),
        (2, 2.0)
    );
    forecast.job_done(2, 1, 9 * SECOND);
    assert_eq!(
        (forecast.sample().jobs(), forecast.sample().seconds),
        (5, 13.0)
    );
}

#[test]
fn any_order_of_results_ends_in_one_range() {
    let mut ids: Vec<u64> = (0..1000).collect();
    ids.shuffle(&mut StdRng::seed_from_u64(1));
    let mut forecast = Forecast::default();
    for id in ids {
        forecast.job_done(id, 1, SECOND);
    }
    assert_eq!((forecast.ranges.len(), forecast.sample().jobs()), (1, 1000));
}

#[test]
fn the_interval_holds_the_total_about_95_times_in_100() {
    let mut held = 0;
    for seed in 0..400 {
        let counts: Vec<u128> = sizes(seed, 1000)
            .iter()
            .map(|size| (size * 1e20) as u128)
            .collect();
        let mut forecast = Forecast::default();
        for (id, &count) in (0..300).zip(&counts) {
            forecast.job_done(id, count, SECOND);
        }
        let projection = forecast
            .projection(1000, counts[..300].iter().sum())
            .unwrap();
        if (projection.low.0..=projection.high.0).contains(&counts.iter().sum()) {
            held += 1;
        }
    }
    assert!((365..=396).contains(&held), "{held} of 400");
}

#[test]
fn a_corrected_count_leaves_the_projection() {
    let (mut forecast, _) = after_100_jobs();
    forecast.job_done(100, 5000, SECOND);
    forecast.correct(100, 5000, 7);
    assert_eq!(forecast.projection(1000, 707).unwrap().total, Count(7000));
}
