//! Which jobs are counted twice, and by whom. Only another host confirms a count: a lone host audits
//! itself so that its run can finish, and those audits are made again once another host takes jobs.

use std::collections::btree_map::Entry;

use rand::Rng;

use super::Queue;
use super::admin::check_audit;
use super::ids::{JobId, LeaseId, RunKey, WorkerId};
use super::records::Record;
use super::rows::{Key, Rows};
use super::run::Run;
use super::stored::{Doubt, Review, Table};
use crate::{Error, Source};

/// A host that keeps taking audits and never finishes one must not keep a run from ending.
const MAX_UNANSWERED: u32 = 3;

impl Rows {
    /// The host that made both of a record's counts, if one did.
    pub fn self_confirming_host(&mut self, record: &Record) -> Option<String> {
        let second = record.confirmed_by.filter(|_| record.rival.is_none())?;
        Some(self.source(record.source).host).filter(|host| *host == self.source(second).host)
    }
}

impl Run {
    /// Follows a change of a job's record.
    pub(super) fn count_self_confirmed(&mut self, rows: &mut Rows, old: Option<Record>, new: Option<Record>) {
        let by_host = &mut self.row.edit().self_confirmed;
        if let Some(host) = new.and_then(|new| rows.self_confirming_host(&new)) {
            *by_host.entry(host).or_default() += 1;
        }
        if let Some(Entry::Occupied(mut jobs)) =
            old.and_then(|old| rows.self_confirming_host(&old)).map(|host| by_host.entry(host))
        {
            *jobs.get_mut() -= 1;
            if *jobs.get() == 0 {
                jobs.remove();
            }
        }
    }
}

impl Queue {
    /// Changes a run's audit share. A higher one covers its finished jobs too. Returns the run's id.
    pub fn set_audit(&mut self, name: &str, share: f64) -> Result<String, Error> {
        check_audit(share)?;
        let key = self.find(name)?.key;
        let run = self.run_mut(key).0;
        // Its ledger may be imported, and must not claim a share that its counts never had.
        if run.is_cancelled() {
            return Err(Error::Refused(format!("run {} is cancelled, so its audit share stays", run.row.id)));
        }
        let before = std::mem::replace(&mut run.row.edit().audit, share);
        if share > before && run.row.done > 0 {
            let doubt = Doubt::Unaudited { share: (share - before) / (1.0 - before) };
            run.row.edit().reviews.push(Review { doubt, next_block: 0 });
        }
        Ok(run.row.id.clone())
    }

    pub(super) fn picks_for_audit(&mut self, key: RunKey, id: WorkerId) -> bool {
        let share = self.runs[&key].row.audit;
        share > 0.0 && self.picks_at(share, key, id)
    }

    /// Picks this share of results at random, and the first of each name on each host.
    pub(super) fn picks_at(&mut self, share: f64, key: RunKey, id: WorkerId) -> bool {
        let marker = match self.fleet.workers.get(&id) {
            Some(worker) => audited_key(key, &worker.row.source),
            None => audited_key(key, &self.rows.source(id)),
        };
        let is_first = self.rows.get::<bool>(&marker).is_none();
        if is_first {
            self.rows.put(marker, &true);
        }
        is_first || self.rng.random_bool(share)
    }

    /// Has this worker's next result in each run audited, as its first was.
    pub(super) fn audit_next_result(&mut self, source: &Source) {
        self.runs.keys().for_each(|&run| self.rows.remove(audited_key(run, source)));
    }

    /// Whether this worker's count ends the job's audit. One from the author's own host does so only
    /// if no other host is there, or the others keep dropping the job.
    pub(super) fn may_confirm(&mut self, key: RunKey, job: JobId, known: &Record, id: WorkerId) -> bool {
        let (run, host) = (&self.runs[&key], &self.fleet.workers[&id].row.source.host);
        self.rows.source(known.source).host != *host
            || run.open.flagged.contains(&job)
            || self.fleet.other_hosts(host, run).next().is_none()
    }

    /// Ends the lease of an audit whose count came from the author's own host, and so confirms nothing. It
    /// counts as a lapse, so that after three that host may confirm it. Otherwise another host that kept
    /// joining and hanging would have the author count the job for ever.
    pub(super) fn hand_on_audit(&mut self, key: RunKey, job: JobId, lease: LeaseId) {
        let (run, rows) = self.run_mut(key);
        run.change_job(rows, job, |open| {
            open.leases.retain(|other| other.id != lease);
            open.lapses += 1;
        });
        self.changes.jobs = true;
    }

    /// Now that this worker takes jobs, what other hosts have confirmed for themselves is audited again.
    pub(super) fn doubt_self_confirmed(&mut self, id: WorkerId) {
        let host = &self.fleet.workers[&id].row.source.host;
        for run in
            self.runs.values_mut().filter(|run| run.row.self_confirmed.keys().any(|other| other != host))
        {
            let is_under_way =
                run.row.reviews.iter().any(|review| matches!(review.doubt, Doubt::SelfConfirmed { .. }));
            let is_hopeless = run.unanswered.get(host) == Some(&MAX_UNANSWERED);
            if self.fleet.can_count(id, run) && !(is_under_way || run.is_cancelled() || is_hopeless) {
                *run.unanswered.entry(host.clone()).or_default() += 1;
                tracing::info!(
                    run = run.row.id,
                    host,
                    "another host has come, so self-made audits are made again"
                );
                let doubt = Doubt::SelfConfirmed { except: host.clone() };
                run.row.edit().reviews.push(Review { doubt, next_block: 0 });
            }
        }
    }
}

fn audited_key(run: RunKey, source: &Source) -> Key {
    Table::Audited.of_run(run).text(&source.host).text(&source.worker)
}
