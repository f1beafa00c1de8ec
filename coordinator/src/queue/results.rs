//! Turns a worker's result, or the coordinator's own, into a count of its job.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use nqueens_ledger::{JobCount, Marks, Record, RunHeader, Source, Standing};
use nqueens_search::Tally;

use super::calls::{JobResult, LeaseName};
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
/// A job with this many counts takes no more that nobody has asked for, which bounds its record.
const MAX_COUNTS: usize = 64;

/// The run that takes this worker's count of this job, or why none does.
pub fn check_lease(runs: &Runs, worker: &Worker, lease: &LeaseName) -> Result<RunKey, String> {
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

/// Adds the result to its job's record, unless it is there already. The error is why it is refused.
pub fn take_result(
    run: &mut Run,
    rows: &mut Rows,
    (id, worker): (WorkerId, &mut Worker),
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

    // Reports may be retried. Each lease gives one count, whose id follows from it.
    let count_id = result.lease.id ^ id.0;
    let old = run.record(rows, job);
    if old
        .counts()
        .iter()
        .any(|known| known.id == count_id && known.tally == tally)
    {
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

    // No job has taken longer than its run has lasted. One absurd time would skew the mean for good.
    let age = clock
        .wall
        .saturating_sub(Duration::from_secs(run.row.submitted_at))
        .max(clock.now);
    let most_micros = (age + TIME_SLACK)
        .as_micros()
        .try_into()
        .unwrap_or(u64::MAX);
    let mut count = JobCount::new(
        count_id,
        tally,
        result.cpu_micros.min(most_micros),
        worker.source_for(run.method),
    );
    // A doubt ends the leases that it is about, so a lease that has lasted came after it.
    if is_leased {
        count.after = trust::known_doubts(&run.policy, job.0, &count.source);
        count.marks.set(
            Marks::FOR_BALANCE,
            run.open.jobs()[&job].need.reason == Reason::Balance,
        );
        run.change_job(rows, job, |open| {
            open.leases.retain(|other| other.id != lease)
        });
    }
    count.marks.set(
        Marks::FIRST,
        !run.row.summary.hosts.contains_key(count.host()),
    );
    add_count(run, rows, job, old, count, clock);

    let wall_micros = result.wall_micros.min(most_micros);
    let row = run.row.edit();
    row.results += 1;
    row.wall_micros += u128::from(wall_micros);
    row.last_result_at = Some(clock.date());
    history::record(&mut row.history, clock.date(), 1);

    worker.row.jobs_done += 1;
    worker.stuck = false;
    worker.reported_since_heartbeat = true;
    // The jobs of another run may be of quite another size.
    if worker.run == Some(run.key) {
        worker.pace.job_done(
            clock.now,
            Duration::from_micros(wall_micros),
            worker.row.threads,
        );
    }
    Ok(())
}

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
    let (id, worker, new) = (&run.row.id, &count.source.worker, count.tally.count);
    match old
        .verdict()
        .filter(|verdict| verdict.shown.tally != count.tally)
    {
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
    /// The doubts that were known when it began.
    after: BTreeSet<u64>,
}

/// The first conflict that no other host is there to decide. A job that the coordinator has failed to count
/// waits for a term.
pub fn next_tie_break(runs: &Runs, fleet: &Fleet, own: &Source, clock: Clock) -> Option<TieBreak> {
    runs.by_priority().find_map(|run| {
        let is_due = |job: &JobId| {
            run.failed_tie_breaks
                .get(job)
                .is_none_or(|(at, _)| clock.now - *at >= clock.term)
        };
        let job = tie_breaks(run, fleet, own).find(is_due)?;
        Some(TieBreak {
            run: run.header(),
            job: job.0,
            after: trust::known_doubts(&run.policy, job.0, own),
        })
    })
}

/// The run's conflicts that fall to the coordinator, whose counts have the source `own`.
pub fn tie_breaks(run: &Run, fleet: &Fleet, own: &Source) -> impl Iterator<Item = JobId> {
    let conflicts = run
        .open
        .with_reason(Reason::Conflict)
        .filter(|_| !run.is_cancelled());
    let undecided = conflicts
        .filter(|(need, _)| run.bar(own) == Bar::None && !fleet.has_host_for(run, &need.voters));
    undecided.flat_map(|(_, jobs)| jobs).copied()
}

/// Adds the coordinator's own count, whose id is `id`.
pub fn take_tie_break(
    run: &mut Run,
    rows: &mut Rows,
    task: TieBreak,
    (id, tally, micros): (u64, Tally, u64),
    own: &Arc<Source>,
    clock: Clock,
) {
    let job = JobId(task.job);
    tracing::warn!(run = run.row.id, %job, count = %tally.count, "the coordinator has counted a job in conflict");
    let count = JobCount {
        marks: Marks::TIE_BREAK,
        after: task.after,
        ..JobCount::new(id, tally, micros, Arc::clone(own))
    };
    let old = run.record(rows, job);
    add_count(run, rows, job, old, count, clock);
}
