//! Turns a worker's result, or the coordinator's own, into a count of its job.

use std::collections::BTreeSet;
use std::time::Duration;

use nqueens_ledger::{JobCount, Marks, Record, RunHeader, Source, Standing};
use nqueens_search::Tally;

use super::calls::{JobResult, LeaseRef};
use super::clock::Clock;
use super::fleet::{Fleet, Worker};
use super::leases::check_version;
use super::run::Run;
use super::runs::Runs;
use super::trust::{self, Bar};
use crate::report::history;
use crate::store::ids::{JobId, LeaseId, RunKey, WorkerId};
use crate::store::rows::Rows;
use crate::store::stored::Reason;

/// Allows for clocks that differ, and for a job that was begun before its run was imported.
const TIME_SLACK: Duration = Duration::from_secs(60);
/// A job with this many counts accepts more only under a current lease, which bounds its record.
const MAX_COUNTS: usize = 64;

/// Returns the lease's run if it accepts this worker's result for the job, or else the reason why
/// not. The lease need not be current.
pub fn check_lease(runs: &Runs, worker: &Worker, lease: &LeaseRef) -> Result<RunKey, String> {
    let Some(run) = runs.key_of(&lease.run).map(|key| runs.get(key)) else {
        return Err(
            "this coordinator has no such run: it may have another state directory now".into(),
        );
    };

    if !run.ids.contains(&lease.job) {
        Err(format!("run {} has no job {}", run.row.id, lease.job))
    } else if run.is_cancelled() {
        Err(format!("run {} is cancelled", run.row.id))
    } else if run.bar(&worker.row.source) == Bar::All {
        Err("this worker is shut out after a wrong count or a recount; undo that with `nqueens readmit`"
            .into())
    } else {
        check_version(run, worker).map(|()| run.key)
    }
}

/// Adds a worker's result to its job's record, unless it is there already. An error is the reason
/// why the result is refused.
pub fn take_result(
    run: &mut Run,
    rows: &mut Rows,
    id: WorkerId,
    worker: &mut Worker,
    result: &JobResult,
    clock: Clock,
) -> Result<(), String> {
    let job = JobId(result.lease.job);
    let count = result
        .count
        .ok_or_else(|| format!("the count of job {job} is not a number"))?;
    let tally = Tally {
        count,
        balance: result.balance,
    };

    run.check_tally(job, tally)?;

    // Reports may be retried. The count's id is derived from the lease, so a retry has the same id.
    let count_id = result.lease.id ^ id.0;
    let old = run.record(rows, job);
    let is_retry = old
        .counts()
        .iter()
        .any(|known| known.id == count_id && known.tally == tally);
    if is_retry {
        return Ok(());
    }

    let lease = LeaseId(result.lease.id);
    let is_leased = run
        .open
        .lease_mut(job, lease)
        .is_some_and(|lease| lease.worker == id);
    if !is_leased && old.counts().len() >= MAX_COUNTS {
        return Err(format!("job {job} has {MAX_COUNTS} counts already"));
    }

    let max_micros = max_job_micros(run, clock);
    let mut count = JobCount::new(
        count_id,
        tally,
        result.cpu_micros.min(max_micros),
        worker.source_for(run.method),
    );

    // Raising a doubt ends the leases that it covers, so a current lease is newer than those
    // doubts.
    if is_leased {
        count.after = trust::earlier_doubts(&run.policy, job.0, &count.source);
        let is_for_balance = run.open.jobs()[&job].need.reason == Reason::Balance;
        count.marks.set(Marks::FOR_BALANCE, is_for_balance);
        run.change_job(rows, job, |open| {
            open.leases.retain(|other| other.id != lease)
        });
    }

    let is_new_host = !run.row.summary.hosts.contains_key(count.host());
    count.marks.set(Marks::FIRST, is_new_host);
    add_count(run, rows, job, old, count, clock);

    let wall_micros = result.wall_micros.min(max_micros);
    let row = run.row.edit();
    row.results += 1;
    row.wall_micros += u128::from(wall_micros);
    row.last_result_at = Some(clock.date());
    history::record(&mut row.history, clock.date(), 1);

    worker.row.jobs_done += 1;
    worker.stuck = false;
    worker.reported_since_heartbeat = true;

    // The pace is for the run of the latest lease. Another run's jobs may differ widely in length.
    if worker.run == Some(run.key) {
        worker.pace.job_done(
            clock.now,
            Duration::from_micros(wall_micros),
            worker.row.threads,
        );
    }
    Ok(())
}

/// The longest that a job can have taken: the age of its run, with some slack. Reported times are
/// capped at this, because one absurd time would skew the mean for good.
fn max_job_micros(run: &Run, clock: Clock) -> u64 {
    let submitted_at = Duration::from_secs(run.row.submitted_at);
    let age = clock.wall.saturating_sub(submitted_at).max(clock.now);
    (age + TIME_SLACK)
        .as_micros()
        .try_into()
        .unwrap_or(u64::MAX)
}

/// Timestamps and logs a count, and adds it to the job's `old` record.
fn add_count(
    run: &mut Run,
    rows: &mut Rows,
    job: JobId,
    old: Record,
    mut count: JobCount,
    clock: Clock,
) {
    count.at = Some(clock.date());
    count.marks.set(Marks::DECIDING, old.has_differing_counts());

    let id = &run.row.id;
    let worker = &count.source.worker;
    let new = count.tally.count;
    let differing = old
        .verdict()
        .filter(|verdict| verdict.shown.tally != count.tally);
    match differing {
        Some(known) if known.standing != Standing::Conflict => {
            tracing::error!(run = id, %job, worker, first = %known.shown.tally.count, second = %new, "counts differ");
        }
        _ => tracing::debug!(run = id, %job, worker, count = %new, "job counted"),
    }

    run.set_record(rows, job, old, Record::from_iter([count]));
}

/// A job in conflict, for the coordinator to count.
pub struct TieBreak {
    pub run: RunHeader,
    pub job: u64,
    /// The doubts that were raised before the tie-break began, and so do not cover its count.
    after: BTreeSet<u64>,
}

/// The first conflict that no other host can decide. A failed tie-break is retried after a term.
pub fn next_tie_break(runs: &Runs, fleet: &Fleet, own: &Source, clock: Clock) -> Option<TieBreak> {
    runs.by_priority().find_map(|run| {
        let job = tie_breaks(run, fleet, own).find(|&job| !has_failed_recently(run, job, clock))?;
        Some(TieBreak {
            run: run.header(),
            job: job.0,
            after: trust::earlier_doubts(&run.policy, job.0, own),
        })
    })
}

fn has_failed_recently(run: &Run, job: JobId, clock: Clock) -> bool {
    run.failed_tie_breaks
        .get(&job)
        .is_some_and(|(at, _)| clock.now - *at < clock.term)
}

/// The run's jobs in conflict that the coordinator must count, because no other host can. `own` is
/// the source of the coordinator's counts.
pub fn tie_breaks(run: &Run, fleet: &Fleet, own: &Source) -> impl Iterator<Item = JobId> {
    run.open
        .with_reason(Reason::Conflict)
        .filter(|(need, _)| {
            let may_count = !run.is_cancelled() && run.bar(own) == Bar::None;
            may_count && !fleet.has_host_for(run, &need.voters)
        })
        .flat_map(|(_, jobs)| jobs)
        .copied()
}

/// Adds the coordinator's own count to a job in conflict.
pub fn take_tie_break(
    run: &mut Run,
    rows: &mut Rows,
    task: TieBreak,
    mut count: JobCount,
    clock: Clock,
) {
    let job = JobId(task.job);
    tracing::warn!(run = run.row.id, %job, count = %count.tally.count, "the coordinator has counted a job in conflict");

    count.marks = Marks::TIE_BREAK;
    count.after = task.after;
    let old = run.record(rows, job);
    add_count(run, rows, job, old, count, clock);
}
