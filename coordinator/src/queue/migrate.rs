//! Upgrades a store of an older format.
//!
//! Each run is rebuilt from its old rows, in other tables. One commit then changes the format
//! number, and only after that are the old rows removed. So a crash at any moment leaves one
//! complete copy.

use std::sync::Arc;

use nqueens_ledger::{Doubt, Policy, RunHeader, Shard, Subject};
use nqueens_search::{Board, Plan};

use super::BATCH_ROWS;
use super::run::Run;
use crate::error::Error;
use crate::state_dir::FORMAT_VERSION;
use crate::store::Store;
use crate::store::ids::RunKey;
use crate::store::old::{self, Review, RunRow2, Suspect};
use crate::store::rows::{Rows, read};
use crate::store::stored::{State, Table};

/// The tables that a migration fills.
const NEW_TABLES: [Table; 7] = [
    Table::Hosts,
    Table::Ledger,
    Table::Open,
    Table::Policies,
    Table::Runs,
    Table::Sources,
    Table::Unissued,
];

/// Upgrades the store if it needs that, and removes any rows of older formats.
pub fn migrate(store: &Arc<Store>) -> Result<(), Error> {
    // A store that has never had a run has nothing to migrate.
    if read::<u64>(store, &Table::NextRun.key())?.is_none() {
        return Ok(());
    }

    // Format 1 has no `Format` row.
    let format: u32 = read(store, &Table::Format.key())?.unwrap_or(1);
    if format > FORMAT_VERSION {
        return Err(store.damaged(format!(
            "its rows have format {format}, but its format file does not say so"
        )));
    }

    if format < FORMAT_VERSION {
        tracing::info!("upgrading the store from format {format} to {FORMAT_VERSION}");
        // An interrupted migration may have left rows here.
        store.clear(&NEW_TABLES.map(|table| table as u8))?;
        let mut rows = Rows::new(Arc::clone(store))?;
        let shut_out = old::shut_out(store)?;
        for (key, row) in old::runs(store, format)? {
            rebuild(&mut rows, RunKey(key), row, &shut_out)?;
        }
        rows.put(Table::Format.key(), &FORMAT_VERSION);
        store.commit(rows.take_writes()?)?;
    }

    store.clear(old::TABLES)
}

/// Writes one old run in the current format, and checks that its sum has not changed.
fn rebuild(rows: &mut Rows, key: RunKey, old: RunRow2, shut_out: &[String]) -> Result<(), Error> {
    let store = Arc::clone(&rows.store);
    let (mut header, plan) = header_of(&old).map_err(|cause| store.damaged(cause))?;
    header.policy = policy_of(&old, shut_out);
    let mut run = Run::new(rows, key, &header, &plan, old.submitted_at);

    let mut pages = old::Pages::new(&store, key);
    let mut sum = 0;
    while let Some(page) = pages.next()? {
        for (job, brief) in page {
            sum += brief.tally.count;
            run.add_counts(rows, job, brief.into_record(job.0, header.method));
        }
        if rows.pending_rows() + run.open.unsaved.len() >= BATCH_ROWS {
            run.save(rows, old.submitted_at);
            store.commit(rows.take_writes()?)?;
        }
    }

    if run.row.summary.counted != old.done || sum != old.sum {
        return Err(store.damaged(format!("it has lost results of run {}", old.id)));
    }

    for (job, old_job) in old::open_jobs(&store, key)? {
        // Jobs that need an extra count were opened above, from their records.
        if old_job.need == old::Need::Count {
            run.change_job(rows, job, |open| {
                open.leases = old_job.leases;
                open.lapses = old_job.lapses;
            });
        }
    }

    let row = run.row.edit();
    match old.state {
        old::State::Running => {}
        old::State::Paused => row.state = State::Paused,
        old::State::Finished { at } => row.finished_at = Some(at),
        old::State::Cancelled { at } => row.state = State::Cancelled { at },
    }

    row.last_result_at = old.last_result_at;
    row.symmetric = old.symmetric;
    row.history = old.history;

    // The old totals include counts that the old format discarded.
    row.summary.micros = row.summary.micros.max(old.micros);
    row.summary.replaced += old.settled;
    run.save(rows, old.last_result_at.unwrap_or(old.submitted_at));
    Ok(())
}

fn header_of(old: &RunRow2) -> Result<(RunHeader, Plan), Box<dyn std::error::Error>> {
    let plan = Plan::with_version(
        Board::from_rows(&old.board)?,
        old.method.parse()?,
        old.jobs,
        old.plan_version,
    )?;
    let shard = old
        .shard
        .map(|(index, of)| Shard::new(index, of))
        .transpose()?;
    let header = RunHeader {
        shard,
        priority: old.priority,
        ..RunHeader::new(&old.id, &plan)
    };
    Ok((header, plan))
}

/// The policy of an old run. An unfinished review becomes a doubt about every count that the review
/// would have gone through.
fn policy_of(old: &RunRow2, shut_out: &[String]) -> Policy {
    let mut policy = Policy::with_audit(old.audit);
    policy.old_miscounts = old.miscounts.iter().cloned().collect();
    for name in shut_out {
        policy.shut_out(name);
    }

    for suspect in &old.suspects {
        add_doubt(&mut policy, suspect);
    }

    for (review, _) in &old.reviews {
        match review {
            Review::Suspect(suspect) => add_doubt(&mut policy, suspect),
            Review::ShutOut(names) => {
                for name in names {
                    policy.shut_out(name);
                }
            }
            Review::Unaudited { .. } => policy.audits_old_counts = true,
            Review::SelfConfirmed { .. } => {}
        }
    }
    policy
}

fn add_doubt(policy: &mut Policy, suspect: &Suspect) {
    let Suspect {
        worker,
        host,
        kernel,
        program_version,
    } = suspect.clone();
    if let Some(name) = worker {
        policy.shut_out(&name);
        return;
    }

    let about = Subject::Source {
        host,
        kernel,
        program_version,
    };

    if policy.open_doubts().all(|(_, known)| *known != about) {
        let doubt = Doubt {
            about,
            at: None,
            pardoned_at: None,
        };
        policy.doubts.insert(rand::random(), doubt);
    }
}
