//! The runs of one state directory: their priority order, and lookup by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nqueens_ledger::RunHeader;
use nqueens_search::Plan;

use super::run::{Run, ids};
use crate::error::Error;
use crate::state_dir::FORMAT_VERSION;
use crate::store::ids::RunKey;
use crate::store::rows::{Rows, Scan};
use crate::store::stored::Table;

pub const MAX_RUNS: usize = 1000;

/// Every run. A run is never removed, so a [`RunKey`] stays valid.
#[derive(Default)]
pub struct Runs {
    by_key: BTreeMap<RunKey, Run>,
    /// Each run's key, by the run's id.
    keys: BTreeMap<String, RunKey>,
    /// The order in which runs get workers: by priority, and then by submission.
    order: Vec<RunKey>,
}

impl Runs {
    pub fn load(rows: &Rows) -> Result<Self, Error> {
        let mut runs = Self::default();
        let mut scan = Scan::new(&rows.store, Table::Runs.key());
        while let Some((key, row)) = scan.next()? {
            runs.add(Run::load(rows, RunKey(key), row)?);
        }
        Ok(runs)
    }

    /// Adds a run with no results. `plan` must be the header's plan.
    pub fn create(
        &mut self,
        rows: &mut Rows,
        header: &RunHeader,
        plan: &Plan,
        now: u64,
    ) -> Result<RunKey, Error> {
        if self.keys.contains_key(&header.id) {
            let id = &header.id;
            return Err(Error::Refused(format!(
                "run {id} already exists with a different plan: use another state directory"
            )));
        }

        if self.by_key.len() >= MAX_RUNS {
            return Err(Error::Full(format!(
                "a state directory holds at most {MAX_RUNS} runs: start a new one"
            )));
        }

        let key = RunKey(rows.get(&Table::NextRun.key()).unwrap_or(0));

        // A failed read gives key 0, which may belong to another run.
        rows.check()?;
        rows.put(Table::NextRun.key(), &(key.0 + 1));
        rows.put(Table::Format.key(), &FORMAT_VERSION);
        self.add(Run::new(rows, key, header, plan, now));
        Ok(key)
    }

    fn add(&mut self, run: Run) {
        self.order.push(run.key);
        self.keys.insert(run.row.id.clone(), run.key);
        self.by_key.insert(run.key, run);
        self.sort();
    }

    fn sort(&mut self) {
        self.order
            .sort_by_key(|key| (Reverse(self.by_key[key].row.priority), *key));
    }

    pub fn set_priority(&mut self, key: RunKey, priority: i32) {
        if self.get(key).row.priority != priority {
            let row = self.get_mut(key).row.edit();
            row.priority = priority;
            row.revisions.current += 1;
            self.sort();
        }
    }

    pub fn get(&self, key: RunKey) -> &Run {
        &self.by_key[&key]
    }

    pub fn get_mut(&mut self, key: RunKey) -> &mut Run {
        self.by_key.get_mut(&key).expect("runs are never removed")
    }

    pub fn key_of(&self, id: &str) -> Option<RunKey> {
        self.keys.get(id).copied()
    }

    /// The runs in order of submission.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Run> + Clone {
        self.by_key.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        self.by_key.values_mut()
    }

    /// The runs in the order in which they get workers.
    pub fn by_priority(&self) -> impl Iterator<Item = &Run> + Clone {
        self.order.iter().map(|key| &self.by_key[key])
    }

    /// The run with this id, or with this n, or the only one if the name is empty. A cancelled run
    /// does not make the name of another ambiguous.
    pub fn find(&self, name: &str) -> Result<&Run, Error> {
        if let Some(key) = self.key_of(name) {
            return Ok(self.get(key));
        }

        let mut found = Vec::from_iter(
            self.iter()
                .filter(|run| name.is_empty() || name.parse() == Ok(run.board.n())),
        );
        if found.iter().any(|run| !run.is_cancelled()) {
            found.retain(|run| !run.is_cancelled());
        }

        match found[..] {
            [run] => Ok(run),
            [] if self.by_key.is_empty() => Err(Error::NotFound(
                "there is no run: start one with `nqueens submit`".into(),
            )),
            [] => {
                let name: String = name.chars().take(40).collect();
                Err(Error::NotFound(format!(
                    "no run has the id or n {name:?}: `nqueens status` lists them"
                )))
            }
            _ => {
                let ids = Vec::from_iter(found.iter().rev().take(5).map(|run| run.row.id.as_str()));
                Err(Error::Invalid(format!(
                    "{} runs match: give an id, such as {}",
                    found.len(),
                    ids.join(" or ")
                )))
            }
        }
    }

    /// Like [`find`](Self::find), but mutable.
    pub fn find_mut(&mut self, name: &str) -> Result<&mut Run, Error> {
        let key = self.find(name)?.key;
        Ok(self.get_mut(key))
    }

    /// Like [`find_mut`](Self::find_mut), but refuses a run that has ended.
    pub fn find_unfinished(&mut self, name: &str) -> Result<&mut Run, Error> {
        let run = self.find(name)?;
        if run.has_ended() {
            let how = if run.is_cancelled() {
                "is cancelled"
            } else {
                "has finished"
            };
            return Err(Error::Refused(format!(
                "run {} {how}: `nqueens submit` starts another",
                run.row.id
            )));
        }

        Ok(self.get_mut(run.key))
    }

    /// Like [`find_mut`](Self::find_mut), but refuses a cancelled run.
    pub fn find_uncancelled(&mut self, name: &str) -> Result<&mut Run, Error> {
        let run = self.find(name)?;
        if run.is_cancelled() {
            return Err(Error::Refused(format!(
                "run {} is cancelled, so its jobs cannot be counted again",
                run.row.id
            )));
        }

        Ok(self.get_mut(run.key))
    }

    /// The run to import a ledger into: the run with the ledger's id, or else the latest run with
    /// its plan and shard, or else the latest with its plan. Fails if the import would add jobs
    /// that another run is counting.
    pub fn find_for_import(&self, ledger: &RunHeader) -> Result<Option<RunKey>, Error> {
        let of_plan = self
            .iter()
            .filter(|run| run.header().plan_difference(ledger).is_none());
        let candidates = of_plan.filter(|run| !run.is_cancelled() || run.row.id == ledger.id);
        let best = candidates
            .clone()
            .max_by_key(|run| (run.row.id == ledger.id, run.shard == ledger.shard));
        let Some(run) = best else {
            return Ok(None);
        };

        let ledger_ids = ids(ledger.shard.as_ref(), ledger.jobs);
        let added = Vec::from_iter(ledger_ids.iter().flat_map(|range| run.ids.gaps(range)));
        let overlapping = candidates
            .filter(|other| other.key != run.key && !other.has_ended())
            .find(|other| added.iter().any(|range| other.ids.overlaps(range)));
        match overlapping {
            None => Ok(Some(run.key)),
            Some(other) => Err(Error::Refused(format!(
                "runs {} and {} would count the same jobs: export and cancel the second, and import its ledger too",
                run.row.id, other.row.id
            ))),
        }
    }
}
