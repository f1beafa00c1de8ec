//! Starting, naming and steering runs.

use nqueens_ledger::Shard;
use nqueens_proto::status::RunState;
use nqueens_search::{Plan, Symmetric};
use rand::Rng;

use super::Queue;
use super::run::Run;
use super::stored::State;
use crate::{Error, RunHeader, Submission};

pub const MAX_RUNS: usize = 1000;

impl Queue {
    /// Returns the id of the run that makes this count, and whether it is new. `plan` is the submission's.
    /// A run that is there takes the audit share if one is given, and the priority unless it is 0.
    pub fn submit_shard(
        &mut self,
        wanted: &Submission,
        plan: &Plan,
        shard: Option<Shard>,
    ) -> Result<(String, bool), Error> {
        let audit = wanted.audit.unwrap_or(self.default_audit);
        check_audit(audit)?;
        let same = self.runs.values().find(|run| {
            let same_method = wanted.method.is_none_or(|method| method == run.method);
            // A plan has fewer jobs than were asked for when its method has no work for more.
            let has_jobs = |jobs| match (run.method, run.row.plan_version) == (plan.method(), plan.version())
            {
                true => plan.len() == run.row.jobs,
                false => Plan::with_version(run.board, run.method, jobs, run.row.plan_version)
                    .is_ok_and(|plan| plan.len() == run.row.jobs),
            };
            !run.has_ended()
                && (run.board, run.shard) == (wanted.board, shard)
                && same_method
                && wanted.jobs.is_none_or(has_jobs)
        });
        if let Some(id) = same.map(|run| run.row.id.clone()) {
            if wanted.audit.is_some() {
                self.set_audit(&id, audit)?;
            }
            if wanted.priority != 0 {
                self.set_priority(&id, wanted.priority)?;
            }
            return Ok((id, false));
        }
        // Only for people, who will have the ledgers of all shards side by side.
        let suffix = shard.map_or(String::new(), |shard| format!("-{}of{}", shard.index(), shard.of()));
        let header = RunHeader {
            id: format!("q{}-{:010x}{suffix}", wanted.board.n(), self.rng.random_range(0..1u64 << 40)),
            board: wanted.board,
            method: plan.method(),
            jobs: plan.len(),
            plan_version: plan.version(),
            audit,
            priority: wanted.priority,
            state: RunState::Running,
            symmetric: None,
            shut_out: Vec::new(),
        };
        let run = self.new_run(&header, plan, shard)?;
        self.add(run);
        tracing::info!(run = header.id, method = %header.method, jobs = header.jobs, "run started");
        Ok((header.id, true))
    }

    #[cfg(test)]
    pub fn submit(&mut self, wanted: &Submission, plan: &Plan) -> Result<(String, bool), Error> {
        self.submit_shard(wanted, plan, None)
    }

    pub(super) fn new_run(
        &mut self,
        header: &RunHeader,
        plan: &Plan,
        shard: Option<Shard>,
    ) -> Result<Run, Error> {
        if self.keys.contains_key(&header.id) {
            return Err(Error::Refused(format!(
                "run {} is there already: use another state directory",
                header.id
            )));
        }
        if self.runs.len() >= MAX_RUNS {
            return Err(Error::Full(format!(
                "a state directory holds at most {MAX_RUNS} runs: start a new one"
            )));
        }
        let run = Run::new(&mut self.rows, header, plan, shard, self.wall.as_secs());
        // After a failed read it may have been given the key of another run.
        self.rows.check().map(|()| run)
    }

    /// The run with this id, or with this n, or the only one if the name is empty. A cancelled run
    /// does not make the name of another ambiguous.
    pub(super) fn find(&self, name: &str) -> Result<&Run, Error> {
        if let Some(key) = self.keys.get(name) {
            return Ok(&self.runs[key]);
        }
        let mut found: Vec<_> =
            self.runs.values().filter(|run| name.is_empty() || name.parse() == Ok(run.board.n())).collect();
        if found.iter().any(|run| !run.is_cancelled()) {
            found.retain(|run| !run.is_cancelled());
        }
        match found[..] {
            [run] => Ok(run),
            [] if self.runs.is_empty() => {
                Err(Error::NotFound("there is no run: start one with `nqueens submit`".into()))
            }
            [] => {
                let name: String = name.chars().take(40).collect();
                Err(Error::NotFound(format!("no run has the id or n {name:?}: `nqueens status` lists them")))
            }
            _ => {
                let ids: Vec<_> = found.iter().rev().take(5).map(|run| run.row.id.as_str()).collect();
                Err(Error::Invalid(format!(
                    "{} runs fit: give an id, such as {}",
                    found.len(),
                    ids.join(" or ")
                )))
            }
        }
    }

    /// The run that may still be steered.
    fn find_unfinished(&mut self, name: &str) -> Result<&mut Run, Error> {
        let run = self.find(name)?;
        if run.has_ended() {
            let (id, how) = (&run.row.id, if run.is_cancelled() { "is cancelled" } else { "has finished" });
            return Err(Error::Refused(format!("run {id} {how}: `nqueens submit` starts another")));
        }
        let key = run.key;
        self.changes.runs = true;
        Ok(self.run_mut(key).0)
    }

    /// Returns the run's id.
    pub fn set_paused(&mut self, name: &str, paused: bool) -> Result<String, Error> {
        let row = self.find_unfinished(name)?.row.edit();
        row.state = if paused { State::Paused } else { State::Running };
        tracing::info!(run = row.id, "run {}", if paused { "paused" } else { "resumed" });
        Ok(row.id.clone())
    }

    /// Returns the run's id.
    pub fn set_priority(&mut self, name: &str, priority: i32) -> Result<String, Error> {
        let key = self.find(name)?.key;
        self.run_mut(key).0.row.edit().priority = priority;
        self.sort_runs();
        Ok(self.runs[&key].row.id.clone())
    }

    /// Returns the run's id.
    pub fn cancel(&mut self, name: &str) -> Result<String, Error> {
        if let Some(run) = Some(self.find(name)?).filter(|run| run.is_cancelled()) {
            return Ok(run.row.id.clone());
        }
        let (key, at) = (self.find_unfinished(name)?.key, self.wall.as_secs());
        let (run, rows) = self.run_mut(key);
        run.row.edit().state = State::Cancelled { at };
        for worker in run.open.held.keys().copied().collect::<Vec<_>>() {
            run.release(rows, worker);
        }
        tracing::info!(run = run.row.id, "run cancelled");
        Ok(run.row.id.clone())
    }

    pub fn set_symmetric(&mut self, name: &str, counts: Symmetric) -> Result<(), Error> {
        let key = self.find(name)?.key;
        self.run_mut(key).0.row.edit().symmetric = Some((counts.half_turn, counts.quarter_turn));
        self.changes.runs = true;
        Ok(())
    }
}

pub(super) fn check_audit(share: f64) -> Result<(), Error> {
    nqueens_ledger::check_audit(share).map_err(Error::Invalid)
}
