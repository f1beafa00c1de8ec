//! The spot check: which jobs are chosen, and what their new counts prove.

use std::collections::BTreeSet;

use super::*;

#[test]
fn only_a_recount_finds_two_errors_that_cancel() {
    let (run, mut entries) = finished_run();
    let rich = entries.iter().position(|entry| entry.count >= 8).unwrap();
    entries[rich].count -= 8;
    entries[(rich + 1) % 12].count += 8;
    let mut ledger = read(csv(&(run, entries))).unwrap();
    assert_eq!(outcomes(&ledger.check()), [CheckOutcome::Passed; 2]);

    let check = spot_check(&mut ledger, 100);
    assert_eq!(check.outcome, CheckOutcome::Failed);
    assert!(check.detail.contains("12 of 12"), "{check:?}");
    assert_eq!(ledger.survey().total, None);
    assert_eq!(
        wrong_jobs(ledger.survey()),
        BTreeSet::from([rich as u64, (rich as u64 + 1) % 12])
    );
}

#[test]
fn a_recount_finds_a_wrong_balance() {
    let mut ledger = read(unbalanced_stars_csv()).unwrap();
    spot_check(&mut ledger, 12);

    assert_eq!(wrong_jobs(ledger.survey()), BTreeSet::from([0]));
    let fault = ledger.survey().faults.named.last().unwrap();
    assert!(fault.message.contains("balance"), "{fault}");
}

fn wrong_jobs(survey: &Survey) -> BTreeSet<u64> {
    let faults = survey.faults.named.iter();
    faults
        .filter(|fault| fault.kind == FaultKind::Wrong)
        .filter_map(|fault| fault.job)
        .collect()
}

/// The sample of 3 from a ledger that has the same wrong count for each of its 12 jobs.
fn sample_of(count: u128, jobs: impl Iterator<Item = u64>) -> BTreeSet<u64> {
    let run = header(Board::full(10).unwrap(), 12);
    let entries = jobs.map(|job| entry(job, count)).collect();
    let mut ledger = read(csv(&(run, entries))).unwrap();

    spot_check(&mut ledger, 3);
    wrong_jobs(ledger.survey())
}

#[test]
fn the_sample_follows_from_the_counts_and_reaches_every_job() {
    assert_eq!(sample_of(1000, 0..12).len(), 3);
    assert_eq!(sample_of(1000, 0..12), sample_of(1000, (0..12).rev()));

    let reached: BTreeSet<u64> = (1000..1030)
        .flat_map(|count| sample_of(count, 0..12))
        .collect();
    assert_eq!(reached.len(), 12);
}

fn seeded_sample(file: &str, seed: Option<&str>) -> Vec<u64> {
    let choice = Choice {
        sample: 4,
        seed: seed.map(Into::into),
        ..Choice::default()
    };
    read(file).unwrap().choose(&choice).unwrap().jobs_left()
}

#[test]
fn each_seed_draws_its_own_sample() {
    let file = csv(&finished_run());
    let samples = [None, Some(""), Some("ann"), Some("bob")].map(|seed| seeded_sample(&file, seed));

    assert_eq!(seeded_sample(&file, Some("ann")), samples[2]);
    assert_eq!(BTreeSet::from(samples).len(), 4);
}

#[test]
fn named_jobs_prove_nothing_of_the_rest() {
    let (run, entries) = finished_run();
    let mut ledger = read(csv(&(run, entries.clone()))).unwrap();
    let choice = Choice {
        jobs: [3, 7].into(),
        ..Choice::default()
    };
    let mut recount = ledger.choose(&choice).unwrap();

    assert!(!recount.take(0, plain(entries[0].count)));
    assert!(recount.jobs_done().is_empty());
    assert_eq!(ledger.judge(&recount).outcome, CheckOutcome::Pending);

    recount.take(3, plain(entries[3].count));
    assert_eq!(ledger.judge(&recount).outcome, CheckOutcome::Pending);

    recount.take(7, plain(entries[7].count));
    let check = ledger.judge(&recount);
    assert_eq!(check.outcome, CheckOutcome::Passed);
    assert!(check.proves.contains("No other"), "{check:?}");
}
