//! Taking counts: the first, the one that confirms it, the one that differs, and the referee's.

use std::mem;
use std::time::Duration;

use nqueens_ledger::accept;
use nqueens_proto::limits::MAX_BATCH;
use nqueens_proto::v1;
use nqueens_search::Tally;

use super::Queue;
use super::ids::{JobId, LeaseId, RunKey, WorkerId};
use super::leases::version_refusal;
use super::records::Record;
use super::run::Run;
use crate::{Error, RunHeader, Source, history};

/// Allows for clocks that differ, and for a job that was begun before its run was imported.
const TIME_SLACK: Duration = Duration::from_secs(60);

impl Queue {
    /// Takes counts that have no balance.
    pub fn report(&mut self, request: &v1::ReportRequest) -> Result<v1::ReportResponse, Error> {
        self.take_results(request.worker.as_ref(), request.results.iter().map(|result| (result, None)))
    }

    pub fn report_tallies(
        &mut self,
        request: &v1::ReportTalliesRequest,
    ) -> Result<v1::ReportResponse, Error> {
        let absent = v1::JobResult::default();
        let tallies =
            request.tallies.iter().map(|tally| (tally.result.as_ref().unwrap_or(&absent), tally.balance));
        self.take_results(request.worker.as_ref(), tallies)
    }

    fn take_results<'a>(
        &mut self,
        caller: Option<&v1::Worker>,
        results: impl ExactSizeIterator<Item = (&'a v1::JobResult, Option<u64>)>,
    ) -> Result<v1::ReportResponse, Error> {
        let reported = results.len();
        if reported > MAX_BATCH {
            return Err(Error::Invalid(format!("a report has at most {MAX_BATCH} results")));
        }
        let worker = self.fleet.contact(caller, self.now)?;
        let mut refused = Vec::new();
        for (result, balance) in results {
            let unnamed = v1::Lease::default();
            let lease = result.lease.as_ref().unwrap_or(&unnamed);
            // What is no number is refused as a count that is too large.
            let tally = Tally { count: result.count.parse().unwrap_or(u128::MAX), balance };
            let run = self.check_lease(worker, lease);
            match run.and_then(|run| run.check_tally(JobId(lease.job), tally).map(|()| run.key)) {
                Ok(run) => self.take_result(
                    run,
                    lease,
                    Record::new(tally, result.micros.min(self.most_micros(run)), worker),
                ),
                Err(reason) => refused.push(v1::Refusal { lease: lease.id, reason }),
            }
        }
        if let Some(first) = refused.first() {
            let worker = &self.fleet.known(worker).row.source.worker;
            tracing::warn!(worker, results = refused.len(), reason = first.reason, "results refused");
        }
        if refused.len() < reported {
            self.doubt_self_confirmed(worker);
            self.fleet.set_active(&mut self.rows, worker, true);
            self.fleet.save(&mut self.rows, worker);
        }
        Ok(v1::ReportResponse { refused })
    }

    /// The run that takes this worker's count of this job, or why none does.
    pub(super) fn check_lease(&self, id: WorkerId, lease: &v1::Lease) -> Result<&Run, String> {
        let Some(run) = self.keys.get(&lease.run).map(|key| &self.runs[key]) else {
            return Err("this coordinator has no such run: it may have another state directory now".into());
        };
        let worker = &self.fleet.workers[&id];
        if !run.ids().contains(&lease.job) {
            Err(format!("run {} has no job {}", run.row.id, lease.job))
        } else if run.is_cancelled() {
            Err(format!("run {} is cancelled", run.row.id))
        } else if !worker.plan_versions().contains(&run.row.plan_version) {
            Err(version_refusal(run, worker))
        } else if self.fleet.is_shut_out(id) || run.suspects(&worker.row.source) {
            Err(v1::IdleReason::ShutOut.to_string())
        } else {
            Ok(run)
        }
    }

    /// No job has taken longer than its run has lasted. One absurd time would skew the mean for good, and
    /// with it the forecast and the copies of stragglers.
    fn most_micros(&self, run: RunKey) -> u64 {
        let age = self.wall.saturating_sub(Duration::from_secs(self.runs[&run].row.submitted_at));
        (age.max(self.now) + TIME_SLACK).as_micros().try_into().unwrap_or(u64::MAX)
    }

    fn take_result(&mut self, key: RunKey, lease: &v1::Lease, result: Record) {
        let host = &self.fleet.workers[&result.source].row.source.host;
        self.runs.get_mut(&key).map(|run| run.unanswered.remove(host));
        let Some(record) = self.weigh(key, lease, result) else { return };
        let (job, now, wall) = (JobId(lease.job), self.now, self.wall.as_secs());
        let worker = self.fleet.known(result.source);
        if !mem::replace(&mut worker.source_is_stored, true) {
            self.rows.put_source(result.source, &worker.row.source);
        }
        worker.row.jobs_done += 1;
        // The jobs of another run may be of quite another size.
        if worker.run == Some(key) {
            worker.pace.job_done(now, Duration::from_micros(result.micros), worker.row.threads);
        }
        (worker.stuck, worker.reported_since_heartbeat) = (false, true);
        let (run, name) = (&lease.run, &worker.row.source.worker);
        if record.rival.is_some() {
            tracing::error!(run, %job, worker = name, first = %record.tally.count, second = %result.tally.count, "counts differ");
            self.changes.runs = true;
        } else {
            tracing::debug!(run, %job, worker = name, count = %result.tally.count, "job counted");
        }
        self.changes.jobs |= record.audit_due;

        let (run, rows) = self.run_mut(key);
        run.set_record(rows, job, Some(record));
        let row = run.row.edit();
        row.micros += u128::from(result.micros);
        row.last_result_at = Some(wall);
        history::record(&mut row.history, wall, 1);
    }

    /// What the job's record becomes with this result, or `None` if the result says nothing new.
    fn weigh(&mut self, key: RunKey, lease: &v1::Lease, result: Record) -> Option<Record> {
        let job = JobId(lease.job);
        if !self.runs[&key].has_count(job) {
            let audit_due = self.picks_for_audit(key, result.source);
            return accept([Record { audit_due, ..result }], &mut self.witnesses(None));
        }
        let (run, rows) = self.run_mut(key);
        let known = rows.record(key, job);
        let known = known.or_else(|| rows.fail_batch(rows.store.damaged("a finished job has no record")))?;
        if known.rival.is_some() {
            return None;
        }
        // Only an audit's lease shows that a host has counted a job again, and not sent a report again.
        let is_leased = run.open.lease_mut(job, LeaseId(lease.id)).is_some();
        let agrees = is_leased && run.open.audits.contains(&job) && known.tally == result.tally;
        if agrees && !self.may_confirm(key, job, &known, result.source) {
            self.hand_on_audit(key, job, LeaseId(lease.id));
            return None;
        }
        let confirmed_by = known.confirmed_by.or(agrees.then_some(result.source));
        let record = accept([Record { confirmed_by, ..known }, result], &mut self.witnesses(None));
        record.filter(|&record| is_leased || record != known)
    }

    /// A job that has two different counts, for the referee. One that it failed to count waits for a term.
    pub fn conflict(&self) -> Option<(RunHeader, u64)> {
        let mut runs = self.order.iter().map(|key| &self.runs[key]).filter(|run| !run.is_cancelled());
        runs.find_map(|run| {
            let is_due =
                |job: &&JobId| run.unsettled.get(job).is_none_or(|(at, _)| self.now - *at >= self.term);
            run.open.conflicts.iter().find(is_due).map(|job| (self.header_of(run), job.0))
        })
    }

    /// Notes why the referee could not count a job. The conflict stays open.
    pub fn fail_to_settle(&mut self, id: &str, job: u64, cause: String) {
        tracing::error!(run = id, job, "the coordinator cannot count the job in conflict: {cause}");
        let run = self.keys.get(id).and_then(|key| self.runs.get_mut(key));
        if let Some(run) = run.filter(|run| run.open.conflicts.contains(&JobId(job))) {
            run.unsettled.insert(JobId(job), (self.now, cause));
        }
    }

    /// Takes the referee's count of a job, and shuts out whoever said otherwise, unless that is a lone
    /// miscount which the balance has led to.
    pub fn settle(&mut self, id: &str, job: u64, tally: Tally, micros: u64, referee: &Source) {
        let (Some(&key), job) = (self.keys.get(id), JobId(job)) else { return };
        let Some(known) = self.rows.record(key, job).filter(|known| known.rival.is_some()) else { return };
        let claims =
            [Some((known.tally, known.source)), known.confirmed_by.map(|by| (known.tally, by)), known.rival];
        let (right, wrong): (Vec<_>, Vec<_>) =
            claims.into_iter().flatten().partition(|claim| claim.0 == tally);
        tracing::warn!(run = id, %job, count = %tally.count, "conflict settled by the coordinator's own count");

        let mut record = Record::new(tally, micros, self.new_worker_id());
        record.confirmed_by = right.first().map(|&(_, worker)| worker);
        let (run, rows) = self.run_mut(key);
        let was_sought = run.row.search.is_some();
        rows.put_source(record.source, referee);
        run.set_record(rows, job, Some(record));
        let row = run.row.edit();
        row.settled += 1;
        row.micros += u128::from(micros);
        for (_, worker) in wrong {
            let source = self.rows.source(worker);
            self.audit_next_result(&source);
            if !(was_sought && self.run_mut(key).0.excuse(job, &source.worker)) {
                tracing::error!(
                    worker = source.worker,
                    "wrong count: this name is shut out and its results are counted again"
                );
                self.shut_out([source.worker].into());
            }
        }
    }
}
