//! Withdrawing trust: shutting out a name, striking the counts of a suspect, and auditing stored counts.
//!
//! A ledger can have millions of records, so a *review* goes through it in steps, between other
//! requests. Its place is stored, and its run has no total until it has reached the end.

use std::collections::BTreeSet;

use nqueens_ledger::{Trust, accept};
use nqueens_proto::limits::MAX_BATCH;

use super::Queue;
use super::fleet::check_text;
use super::ids::{JobId, RunKey};
use super::leases::MAX_OPEN_AUDITS;
use super::records::{Record, records};
use super::run::Run;
use super::stored::{Doubt, Review, Suspect, Table};
use crate::Error;

pub const BLOCKS_PER_STEP: u64 = 32;
const MAX_RECOUNTS: usize = 8;
const MAX_SUSPECTS: usize = 1000;

impl Run {
    /// The first review that can go on. One that only opens audits waits while too many are open.
    pub fn next_review(&self) -> Option<usize> {
        let strikes = |review: &Review| matches!(review.doubt, Doubt::Suspect(_) | Doubt::ShutOut(_));
        self.row.reviews.iter().position(|review| strikes(review) || self.open.audits.len() < MAX_OPEN_AUDITS)
    }
}

impl Queue {
    /// Starts a recount, and bars a suspect host from the run. Returns the run's id and how many results
    /// it has had struck so far.
    pub fn recount(&mut self, name: &str, suspect: Suspect) -> Result<(String, u64), Error> {
        if suspect == Suspect::default() {
            return Err(Error::Invalid("name the host, kernel or program version to count again".into()));
        }
        suspect
            .fields()
            .into_iter()
            .flatten()
            .try_for_each(|text| check_text("what is to be counted again", text))?;
        let key = self.find_to_recount(name)?;
        let run = self.runs.get_mut(&key).expect("it was just found");
        if run.row.reviews.iter().filter(|review| matches!(review.doubt, Doubt::Suspect(_))).count()
            >= MAX_RECOUNTS
        {
            return Err(Error::Full(format!("{MAX_RECOUNTS} recounts are under way: wait for them to end")));
        }
        // A mended program may keep its kernel's name and its version, so those alone bar nobody.
        if suspect.host.is_some() && !run.row.suspects.contains(&suspect) {
            if run.row.suspects.len() >= MAX_SUSPECTS {
                return Err(Error::Full(format!("the run has {MAX_SUSPECTS} suspects: readmit some first")));
            }
            run.row.edit().suspects.push(suspect.clone());
        }
        for (&id, worker) in &self.fleet.workers {
            if run.suspects(&worker.row.source) {
                run.release(&mut self.rows, id);
            }
        }
        self.changes.jobs = true;
        tracing::warn!(run = run.row.id, ?suspect, "recount asked for");
        run.row.edit().reviews.push(Review { doubt: Doubt::Suspect(suspect), next_block: 0 });
        Ok((run.row.id.clone(), run.struck))
    }

    /// Strikes these jobs' results, whoever counted or confirmed them. Returns the run's id and how many
    /// there were. A job in conflict is left to the referee.
    pub fn recount_jobs(&mut self, name: &str, jobs: &[u64]) -> Result<(String, u64), Error> {
        let key = self.find_to_recount(name)?;
        let (run, rows) = self.run_mut(key);
        if jobs.len() > MAX_BATCH {
            return Err(Error::Invalid(format!("name at most {MAX_BATCH} jobs at a time")));
        }
        if let Some(job) = jobs.iter().find(|job| !run.ids().contains(job)) {
            let (id, first, last) = (&run.row.id, run.ids().start, run.ids().end.saturating_sub(1));
            return Err(Error::Invalid(format!("run {id} has no job {job}: they go from {first} to {last}")));
        }
        tracing::warn!(run = run.row.id, ?jobs, "recount asked for");
        let before = run.struck;
        for job in jobs.iter().copied().map(JobId) {
            if rows.record(key, job).is_some_and(|record| record.rival.is_none()) {
                run.set_record(rows, job, None);
                run.struck += 1;
            }
        }
        let outcome = (run.row.id.clone(), run.struck - before);
        (self.changes.jobs, self.changes.runs) = (true, true);
        Ok(outcome)
    }

    fn find_to_recount(&self, name: &str) -> Result<RunKey, Error> {
        match self.find(name)? {
            run if run.is_cancelled() => {
                Err(Error::Refused(format!("run {} is cancelled, so nothing of it is counted", run.row.id)))
            }
            run => Ok(run.key),
        }
    }

    /// How many results a run has had struck, once its recounts have gone through the ledger.
    pub fn struck(&self, name: &str) -> Result<Option<u64>, Error> {
        self.find(name).map(|run| run.next_review().is_none().then_some(run.struck))
    }

    /// Refuses these names from now on, and strikes their results from every run.
    pub(super) fn shut_out(&mut self, mut names: BTreeSet<String>) {
        names.retain(|name| self.fleet.shut_out.insert(name.clone()));
        if names.is_empty() {
            return;
        }
        for name in &names {
            self.rows.put(Table::ShutOut.key().text(name), name);
        }
        let named = self.fleet.workers.iter().filter(|(_, worker)| names.contains(&worker.row.source.worker));
        for id in named.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.release(id);
            self.fleet.set_active(&mut self.rows, id, false);
        }
        for run in self.runs.values_mut() {
            run.row.edit().reviews.push(Review { doubt: Doubt::ShutOut(names.clone()), next_block: 0 });
        }
    }

    /// Undoes a shutting out of this name, and the bar of each recount of this host.
    pub fn readmit(&mut self, name: &str) -> Result<(), Error> {
        check_text("a worker's name", name)?;
        let mut was_out = self.fleet.shut_out.remove(name);
        let is_named = |suspect: &Suspect| suspect.host.as_deref() == Some(name);
        for run in self.runs.values_mut().filter(|run| run.row.suspects.iter().any(is_named)) {
            run.row.edit().suspects.retain(|suspect| !is_named(suspect));
            was_out = true;
        }
        if !was_out {
            return Err(Error::NotFound(format!("{name:?} is not shut out: `nqueens status` lists who is")));
        }
        tracing::info!(worker = name, "name readmitted");
        self.rows.remove(Table::ShutOut.key().text(name));
        self.changes.jobs = true;
        Ok(())
    }

    /// Takes a review, or else the search for a wrong count, one step further. Returns whether it did.
    pub fn step_background(&mut self) -> bool {
        if self.step_review() {
            return true;
        }
        let is_searching = self.runs.values_mut().any(|run| run.step_search(&mut self.rows));
        self.changes.jobs |= is_searching;
        is_searching
    }

    pub(super) fn step_review(&mut self) -> bool {
        let first = self.runs.values().find_map(|run| Some((run.key, run.next_review()?)));
        let Some((key, index)) = first else { return false };
        let Review { doubt, mut next_block } = self.runs[&key].row.reviews[index].clone();
        let mut found = Vec::new();
        next_block = next_block.max(JobId(self.runs[&key].ids().start).block());
        for _ in 0..BLOCKS_PER_STEP {
            if let Some(gap) = self.runs[&key].unissued.range_with(JobId::in_block(next_block, 0)) {
                next_block = JobId(gap.end).block();
            }
            found.extend(records(next_block, self.rows.block(key, next_block)));
            next_block += 1;
        }
        self.review(key, &doubt, found);
        let run = self.run_mut(key).0;
        run.row.edit().reviews[index].next_block = next_block;
        if next_block >= run.blocks() {
            run.row.edit().reviews.remove(index);
        }
        self.changes.runs |= run.next_review().is_none();
        true
    }

    fn review(&mut self, key: RunKey, doubt: &Doubt, mut found: Vec<(JobId, Record)>) {
        let audited = |(job, record)| (job, Some(Record { confirmed_by: None, audit_due: true, ..record }));
        let verdicts: Vec<_> = match doubt {
            Doubt::Suspect(_) | Doubt::ShutOut(_) => {
                let mut witnesses = self.witnesses(Some((doubt, self.runs[&key].method)));
                let verdict = |(job, record)| {
                    Some((job, accept([record], &mut witnesses))).filter(|(_, left)| *left != Some(record))
                };
                let verdicts = found.iter().copied().filter_map(verdict).collect();
                // The audit of a name's first result may be among what is struck, and then proves nothing.
                let mut authors: BTreeSet<_> = found.iter().map(|(_, record)| record.source).collect();
                authors.retain(|author| !witnesses.trusts(author));
                for author in authors {
                    let source = self.rows.source(author);
                    self.audit_next_result(&source);
                }
                verdicts
            }
            Doubt::SelfConfirmed { except } => {
                found.retain(|(_, record)| {
                    self.rows.self_confirming_host(record).is_some_and(|host| host != *except)
                });
                found.into_iter().map(audited).collect()
            }
            &Doubt::Unaudited { share } => {
                found.retain(|(_, record)| {
                    let is_single =
                        record.confirmed_by.is_none() && record.rival.is_none() && !record.audit_due;
                    is_single && self.picks_at(share, key, record.source)
                });
                found.into_iter().map(audited).collect()
            }
        };
        for (job, left) in verdicts {
            let (run, rows) = self.run_mut(key);
            run.set_record(rows, job, left);
            run.struck += u64::from(left.is_none());
            self.changes.jobs = true;
        }
    }
}
