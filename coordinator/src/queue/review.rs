//! Withdrawing trust: shutting out a name, and striking the counts of a suspect from the ledger.
//!
//! A ledger can have millions of records, so a *review* goes through it in steps, between other
//! requests. Its place is stored, and its run has no total until it has reached the end.

use std::collections::BTreeMap;

use rand::Rng;

use super::Queue;
use super::fleet::check_text;
use super::ids::{JobId, RunKey, WorkerId};
use super::ledger::{Record, records};
use super::stored::{Doubt, Review, Suspect, Table};
use crate::{Error, Source};

pub const BLOCKS_PER_STEP: u64 = 32;
const MAX_RECOUNTS: usize = 8;

impl Suspect {
    fn fields(&self) -> [Option<&String>; 4] {
        [&self.worker, &self.host, &self.kernel, &self.program_version].map(Option::as_ref)
    }

    fn matches(&self, source: &Source) -> bool {
        let actual = [&source.worker, &source.host, &source.kernel, &source.program_version];
        self.fields()
            .into_iter()
            .zip(actual)
            .all(|(wanted, actual)| wanted.is_none_or(|wanted| wanted == actual))
    }
}

impl Queue {
    /// Starts a recount. Returns the run's id and how many results it has had struck so far.
    pub fn recount(&mut self, name: &str, suspect: Suspect) -> Result<(String, u64), Error> {
        if suspect == Suspect::default() {
            return Err(Error::Invalid("name the host, kernel or program version to count again".into()));
        }
        suspect
            .fields()
            .into_iter()
            .flatten()
            .try_for_each(|text| check_text("what is to be counted again", text))?;
        let key = self.find(name)?.key;
        let run = self.run_mut(key).0;
        if run.is_cancelled() {
            return Err(Error::Refused(format!(
                "run {} is cancelled, so nothing of it is counted",
                run.row.id
            )));
        }
        if run.row.reviews.len() >= MAX_RECOUNTS {
            return Err(Error::Full(format!("{MAX_RECOUNTS} recounts are under way: wait for them to end")));
        }
        tracing::warn!(run = run.row.id, ?suspect, "recount asked for");
        run.row_mut().reviews.push(Review { doubt: Doubt::Suspect(suspect), next_block: 0 });
        Ok((run.row.id.clone(), run.struck))
    }

    /// How many results a run has had struck, once its recounts have gone through the ledger.
    pub fn struck(&self, name: &str) -> Result<Option<u64>, Error> {
        self.find(name).map(|run| run.row.reviews.is_empty().then_some(run.struck))
    }

    /// Refuses this name from now on, and recounts its results in every run.
    pub(super) fn shut_out(&mut self, name: &str) {
        if !self.ban(name) {
            return;
        }
        tracing::error!(
            worker = name,
            "wrong count: this name is shut out and its results are counted again"
        );
        let named = self.fleet.workers.iter().filter(|(_, worker)| worker.row.source.worker == name);
        for id in named.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.release(id);
            self.fleet.set_active(&mut self.rows, id, false);
        }
        let suspect = Suspect { worker: Some(name.into()), ..Suspect::default() };
        for run in self.runs.values_mut() {
            run.row_mut().reviews.push(Review { doubt: Doubt::Suspect(suspect.clone()), next_block: 0 });
        }
    }

    /// Adds a name to those that are shut out. Returns whether it is new there.
    pub(super) fn ban(&mut self, name: &str) -> bool {
        self.rows.put(Table::ShutOut.key().text(name), &name);
        self.fleet.shut_out.insert(name.into())
    }

    pub fn readmit(&mut self, name: &str) -> Result<(), Error> {
        check_text("a worker's name", name)?;
        if !self.fleet.shut_out.remove(name) {
            return Err(Error::NotFound(format!("{name:?} is not shut out: `nqueens status` lists who is")));
        }
        tracing::info!(worker = name, "name readmitted");
        self.rows.remove(Table::ShutOut.key().text(name));
        self.news.jobs = true;
        Ok(())
    }

    /// Takes a review, or else the search for a wrong count, one step further. Returns whether it did.
    pub fn step_recount(&mut self) -> bool {
        if self.step_review() {
            return true;
        }
        let is_searching = self.runs.values_mut().any(|run| run.step_search(&mut self.rows));
        self.news.jobs |= is_searching;
        is_searching
    }

    fn step_review(&mut self) -> bool {
        let first = self.runs.values().find_map(|run| Some((run.key, run.row.reviews.first()?.clone())));
        let Some((key, Review { doubt: Doubt::Suspect(suspect), mut next_block })) = first else {
            return false;
        };
        let mut verdicts = BTreeMap::new();
        for _ in 0..BLOCKS_PER_STEP {
            if let Some(gap) = self.runs[&key].unissued.range_with(JobId::in_block(next_block, 0)) {
                next_block = JobId(gap.end).block();
            }
            for (job, record) in records(next_block, self.rows.block(key, next_block)) {
                let mut is_suspect = |id: WorkerId| {
                    *verdicts.entry(id).or_insert_with(|| suspect.matches(&self.rows.source(id)))
                };
                let witnesses = [Some(record.source), record.confirmed_by].into_iter().flatten();
                let trusted: Vec<_> = witnesses.clone().filter(|&id| !is_suspect(id)).collect();
                // A conflict gets the referee's count in any case.
                if trusted.len() < witnesses.count() && record.rival.is_none() {
                    self.strike(key, job, record, trusted.first().copied());
                }
            }
            next_block += 1;
        }
        let row = self.run_mut(key).0.row_mut();
        row.reviews[0].next_block = next_block;
        if JobId::in_block(next_block, 0).0 >= row.jobs {
            row.reviews.remove(0);
            self.news.runs = true;
        }
        true
    }

    /// The count stands, as an unconfirmed one, if a trusted worker has made it too.
    fn strike(&mut self, key: RunKey, job: JobId, record: Record, trusted: Option<WorkerId>) {
        let audit_due = self.rng.random_bool(self.runs[&key].row.audit);
        let left = trusted.map(|source| Record { source, confirmed_by: None, audit_due, ..record });
        let (run, rows) = self.run_mut(key);
        run.set_record(rows, job, left);
        run.struck += u64::from(left.is_none());
        self.news.jobs = true;
    }
}
