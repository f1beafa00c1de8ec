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

/// Counts the jobs on workers given as threads and speed. Returns the worst error of the time left
/// between 10% and 90%.
fn worst_error(sizes: &[f64], fleet: &[(u32, f64)]) -> f64 {
    let (mut forecast, mut paces) = (Forecast::default(), vec![Pace::default(); fleet.len()]);
    let took = |job: usize, worker: usize| SECOND.mul_f64(sizes[job] / fleet[worker].1);
    let threads = fleet
        .iter()
        .enumerate()
        .flat_map(|(worker, &(threads, _))| vec![worker; threads as usize]);
    let mut running: BinaryHeap<_> = threads
        .enumerate()
        .map(|(job, worker)| Reverse((took(job, worker), job, worker)))
        .collect();
    let (mut next, mut done, mut end, mut said) = (running.len(), 0, Duration::ZERO, Vec::new());
    while let Some(Reverse((now, job, worker))) = running.pop() {
        forecast.job_done(job as u64, 1, took(job, worker));
        paces[worker].job_done(now, took(job, worker), fleet[worker].0);
        (done, end) = (done + 1, now);
        if (sizes.len() / 10..=sizes.len() * 9 / 10).contains(&done) && done % 16 == 0 {
            let workers = paces.iter().zip(fleet.iter().map(|worker| worker.0));
            said.push((
                now,
                forecast
                    .outlook((sizes.len() - done) as f64, workers)
                    .unwrap()
                    .eta_seconds,
            ));
        }
        if next < sizes.len() {
            running.push(Reverse((now + took(next, worker), next, worker)));
            next += 1;
        }
    }
    said.iter()
        .map(|&(now, eta)| (eta / (end - now).as_secs_f64() - 1.0).abs())
        .fold(0.0, f64::max)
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
    let (mut forecast, mut pace) = (Forecast::default(), Pace::default());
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
fn any_order_of_results_ends_in_one_stretch() {
    let mut ids: Vec<u64> = (0..1000).collect();
    ids.shuffle(&mut StdRng::seed_from_u64(1));
    let mut forecast = Forecast::default();
    for id in ids {
        forecast.job_done(id, 1, SECOND);
    }
    assert_eq!(
        (forecast.stretches.len(), forecast.sample().jobs()),
        (1, 1000)
    );
}

#[test]
fn the_interval_holds_the_total_about_95_times_in_100() {
    let held = (0..400).filter(|&seed| {
        let counts: Vec<u128> = sizes(seed, 1000)
            .iter()
            .map(|size| (size * 1e20) as u128)
            .collect();
        let mut forecast = Forecast::default();
        (0..300).for_each(|id| forecast.job_done(id as u64, counts[id], SECOND));
        let projection = forecast
            .projection(1000, counts[..300].iter().sum())
            .unwrap();
        (projection.low.0..=projection.high.0).contains(&counts.iter().sum())
    });
    let held = held.count();
    assert!((365..=396).contains(&held), "{held} of 400");
}

#[test]
fn a_corrected_count_leaves_the_projection() {
    let (mut forecast, _) = after_100_jobs();
    forecast.job_done(100, 5000, SECOND);
    forecast.correct(100, 5000, 7);
    assert_eq!(forecast.projection(1000, 707).unwrap().total, Count(7000));
}
