//! Brings the rows of an older format up to date. Each older type stays here as it was.

use std::sync::Arc;

use nqueens_ledger::{ShutOut, accept};
use nqueens_proto::status::Throughput;
use serde::Deserialize;

use super::fleet::Fleet;
use super::rows::{Rows, Scan, read};
use super::stored::{Doubt, Review, RunRow, SampleTwin, State, Suspect, Table, ThroughputTwin};
use super::{Entries, RunKey};
use crate::store::{FORMAT_VERSION, Store};
use crate::{Error, forecast};

type Step = fn(&mut Rows) -> Result<(), Error>;

/// The step from each older format to the next.
const STEPS: [Step; FORMAT_VERSION as usize - 1] = [from_format_1];

/// Each step is one commit, so a crash leaves the rows in one format or the next.
pub fn migrate(store: &Arc<Store>) -> Result<(), Error> {
    if read::<u64>(store, &Table::NextRun.key())?.is_none() {
        return Ok(());
    }
    let found: u32 = read(store, &Table::Format.key())?.unwrap_or(1);
    if found > FORMAT_VERSION {
        return Err(
            store.damaged(format!("its rows have format {found}, but its format file does not say so"))
        );
    }
    for (format, step) in (1..).zip(STEPS).filter(|&(format, _)| format >= found) {
        let mut rows = Rows::new(Arc::clone(store));
        step(&mut rows)?;
        rows.put(Table::Format.key(), &(format + 1));
        store.commit(rows.take_writes()?)?;
    }
    Ok(())
}

/// Only the runs' own rows differ. But a ledger may hold counts that the rules of its day let pass.
fn from_format_1(rows: &mut Rows) -> Result<(), Error> {
    let shut_out = Fleet::load(rows)?.shut_out;
    let mut runs = Scan::new(&rows.store, Table::Runs.key());
    while let Some((key, old)) = runs.next::<RunRow1>()? {
        let (key, mut row) = (RunKey(key), RunRow::from(old));
        let mut has_struck_counts = false;
        for record in Entries::new(&rows.store, key, None).records() {
            let (_, record) = record?;
            if record.is_self_confirmed() {
                *row.self_confirmed.entry(record.source.host.clone()).or_default() += 1;
            }
            has_struck_counts |= accept([record], &mut ShutOut(&shut_out)).is_none();
        }
        if has_struck_counts {
            row.reviews.push(Review { doubt: Doubt::ShutOut(shut_out.clone()), next_block: 0 });
        }
        rows.put(Table::Runs.of_run(key), &row);
    }
    Ok(())
}

#[derive(Deserialize)]
struct RunRow1 {
    id: String,
    board: Vec<u32>,
    method: String,
    jobs: u64,
    plan_version: u32,
    audit: f64,
    priority: i32,
    paused: bool,
    cancelled: bool,
    submitted_at: u64,
    ended_at: Option<u64>,
    last_result_at: Option<u64>,
    done: u64,
    confirmed: u64,
    settled: u64,
    sum: u128,
    micros: u128,
    /// Each with its next block.
    recounts: Vec<(Suspect, u64)>,
    symmetric: Option<(u128, u128)>,
    #[serde(with = "SampleTwin")]
    sample: forecast::Sample,
    #[serde(with = "ThroughputTwin")]
    history: Throughput,
}

impl From<RunRow1> for RunRow {
    fn from(old: RunRow1) -> Self {
        let state = match old.ended_at {
            at if old.cancelled => State::Cancelled { at: at.unwrap_or(old.submitted_at) },
            Some(at) => State::Finished { at },
            None if old.paused => State::Paused,
            None => State::Running,
        };
        let review = |(suspect, next_block)| Review { doubt: Doubt::Suspect(suspect), next_block };
        Self {
            id: old.id,
            board: old.board,
            method: old.method,
            jobs: old.jobs,
            plan_version: old.plan_version,
            audit: old.audit,
            priority: old.priority,
            state,
            submitted_at: old.submitted_at,
            last_result_at: old.last_result_at,
            done: old.done,
            confirmed: old.confirmed,
            settled: old.settled,
            sum: old.sum,
            micros: old.micros,
            reviews: old.recounts.into_iter().map(review).collect(),
            symmetric: old.symmetric,
            sample: old.sample,
            history: old.history,
            ..Self::default()
        }
    }
}
