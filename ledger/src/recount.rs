//! Counts a sample of a ledger's jobs again.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use nqueens_search::{Control, Counter, Kernel, Plan, Tally};

use super::reader::Line;
use super::survey::hash_of;
use super::{Check, CheckOutcome, FaultKind, LedgerError, Survey, cell};

/// What a line says of its job.
pub struct Claim {
    line: u64,
    job: u64,
    tally: Tally,
}

/// The `size` jobs that the ledger's hash ranks first. Changing any count draws a new sample.
pub fn choose(
    lines: impl Iterator<Item = Result<Line, LedgerError>>,
    hash: &str,
    size: usize,
) -> Result<Vec<Claim>, LedgerError> {
    let mut ranked = BTreeMap::new();
    for line in lines {
        if let Line { number, record: Ok((job, record)), .. } = line? {
            let claim = Claim { line: number, job, tally: record.tally };
            ranked.entry(hash_of(hash.as_bytes(), job.into())).or_insert(claim);
            if ranked.len() > size {
                ranked.pop_last();
            }
        }
    }
    let mut sample: Vec<Claim> = ranked.into_values().collect();
    sample.sort_by_key(|claim| claim.job);
    Ok(sample)
}

/// This machine's count of each job of the sample.
pub fn count(
    plan: &Plan,
    sample: &[Claim],
    kernel: Kernel,
    threads: usize,
) -> Result<Vec<Tally>, LedgerError> {
    let counts = vec![OnceLock::new(); sample.len()];
    let next = AtomicUsize::new(0);
    let count_some = |mut counter: Counter| {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in indices.take_while(|&index| index < sample.len()) {
            let job = plan.job(sample[index].job).expect("the reader passes only the plan's jobs");
            counts[index].get_or_init(|| counter.tally(&job, &Control::default()).expect("nothing stops it"));
        }
    };
    thread::scope(|scope| {
        (0..threads.max(1).min(sample.len())).try_for_each(|_| {
            let counter = Counter::new(kernel)?;
            thread::Builder::new().spawn_scoped(scope, || count_some(counter))?;
            Ok::<_, LedgerError>(())
        })
    })?;
    Ok(counts.into_iter().filter_map(OnceLock::into_inner).collect())
}

/// Adds a fault for each claim that is wrong, and says what the sample proves.
pub fn compare(sample: &[Claim], counts: &[Tally], survey: &mut Survey) -> Check {
    let mut wrong = 0;
    for (Claim { line, job, tally }, found) in sample.iter().zip(counts) {
        if tally != found {
            let [count, found] = match tally.count == found.count {
                true => [tally, found].map(|tally| format!("the balance {}", cell::balance(tally.balance))),
                false => [tally, found].map(|tally| tally.count.to_string()),
            };
            let message = format_args!("job {job} is wrong: the ledger says {count}, and a recount {found}");
            survey.faults.add(FaultKind::Wrong, Some(*line), Some(*job), message);
            survey.total = None;
            wrong += 1;
        }
    }
    let (size, all) = (sample.len() as u64, survey.counted);
    let (outcome, proves) = match (size, wrong) {
        (0, _) => (CheckOutcome::Skipped, "Nothing.".to_owned()),
        (_, 1..) => (CheckOutcome::Failed, "The ledger is wrong, or else this machine is.".to_owned()),
        _ if size >= all => (CheckOutcome::Passed, "Every count is what this program gives.".to_owned()),
        _ => {
            // The share of wrong jobs at which a clean sample has a chance of 1 in 20, rounded up.
            let percent = ((1.0 - 0.05f64.powf(1.0 / size as f64)) * 1000.0).ceil() / 10.0;
            let proves = format!("With 95% confidence, under {percent}% of the counts are wrong.");
            (CheckOutcome::Passed, format!("{proves} A rare wrong count would escape."))
        }
    };
    let detail = format!("{size} of {all} jobs counted again: {} agree, {wrong} differ", size - wrong);
    Check { name: "recount".into(), outcome, detail, proves }
}
