//! Rebuilding a run from its ledger.

use std::collections::HashMap;
use std::path::Path;

use nqueens_ledger::{Record, Shard, ShutOut, accept};
use nqueens_proto::status;
use nqueens_search::Plan;

use super::Queue;
use super::fleet::check_source;
use super::ids::{JobId, WorkerId};
use super::sort::Sorter;
use crate::store::io_error;
use crate::{Error, RunHeader, Source};

impl Queue {
    /// Adds the run and commits it, sorting its records in `dir`. `plan` is what [`RunHeader::check`] gave.
    pub(crate) fn restore<E: From<Error>>(
        &mut self,
        dir: &Path,
        header: &RunHeader,
        plan: &Plan,
        shard: Option<Shard>,
        records: impl Iterator<Item = Result<(u64, Record), E>>,
    ) -> Result<status::Run, E> {
        let mut run = self.new_run(header, plan, shard)?;
        let mut workers = HashMap::new();
        let shut_out = header.shut_out.iter().chain(&self.fleet.shut_out).cloned().collect();
        let failed = |error| io_error(dir, error);
        let mut sorter = Sorter::new(dir).map_err(failed)?;
        for record in records {
            let (job, record) = record?;
            if let Some(record) = accept([record], &mut ShutOut(&shut_out)) {
                let record = record.try_rename(|source| self.id_of(source, &mut workers))?;
                sorter.push(JobId(job), record).map_err(failed)?;
            }
            self.commit_if_many_writes()?;
        }
        for sorted in sorter.sorted().map_err(failed)? {
            let (job, record) = sorted.map_err(failed)?;
            if let Some(shard) = shard.filter(|_| !run.ids().contains(&job.0)) {
                let way_out = "delete the line `# shard:` to import it as a part of the whole plan";
                return Err(Error::Invalid(format!("job {job} is not in shard {shard}: {way_out}")).into());
            }
            if job.0 >= run.row.jobs || run.has_count(job) {
                return Err(Error::Invalid(format!(
                    "job {job} is in the ledger twice, or is not in the plan"
                ))
                .into());
            }
            run.check_tally(job, record.tally).map_err(Error::Invalid)?;
            run.set_record(&mut self.rows, job, Some(record));
            run.row.edit().micros +=
                u128::from(record.micros) * (1 + u128::from(record.confirmed_by.is_some()));
            self.commit_if_many_writes()?;
        }
        // Only the run's own row makes the others count, and it is committed with the names.
        self.shut_out(shut_out);
        self.add(run);
        self.commit()?;
        while self.step_review() {
            self.commit()?;
        }
        Ok(self.run_status(&header.id)?)
    }

    fn id_of(&mut self, source: Source, known: &mut HashMap<Source, WorkerId>) -> Result<WorkerId, Error> {
        if let Some(&id) = known.get(&source) {
            return Ok(id);
        }
        check_source(&source)?;
        let id = self.new_worker_id();
        self.rows.put_source(id, &source);
        known.insert(source, id);
        Ok(id)
    }

    fn commit_if_many_writes(&mut self) -> Result<(), Error> {
        if self.has_many_writes() { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<(), Error> {
        let writes = self.take_writes()?;
        self.store().commit(writes)
    }
}
