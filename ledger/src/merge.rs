//! Makes one ledger out of several of one plan: shards, partial runs, or whole runs to compare.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::ops::{Range, RangeInclusive};

use crate::cell::hash_of;
use crate::checks::{self, Check};
use crate::error::LedgerError;
use crate::evidence::Record;
use crate::fault::Faults;
use crate::header;
use crate::line::{FORMAT, LineCodec};
use crate::model::RunHeader;
use crate::reader::{Line, Reader};
use crate::shard::Shard;
use crate::spill::Spill;
use crate::survey::Survey;

/// The union of the ledgers that have been read so far. Each is read once, and its lines may be in any order.
///
/// [`add`](Self::add) at least one ledger, and then [`write`](Self::write) the merged ledger, or take its
/// [records](Self::into_records) into a store.
#[derive(Default)]
pub struct Merger {
    /// The first ledger's header, with the policies and shards of all ledgers and the highest priority.
    header: Option<RunHeader>,
    ids: BTreeSet<String>,
    commits: BTreeSet<String>,
    /// The K of each ledger that is a shard `I/K`.
    shard_counts: BTreeSet<u64>,
    /// The first job that is outside the shard which its ledger names, and that shard.
    job_outside_shard: Option<(u64, Shard)>,
    spill: Spill,
}

/// What a merged ledger holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// The merged run's header.
    pub header: RunHeader,
    /// What `verify` would find in the merged lines.
    pub survey: Survey,
    /// The checks that need no counting.
    pub checks: Vec<Check>,
    /// The shards that lack a job. `None` unless some ledgers are shards, all with the same K.
    pub unfinished_shards: Option<UnfinishedShards>,
}

/// The shards of a plan that are absent or unfinished.
#[derive(Debug)]
#[non_exhaustive]
pub struct UnfinishedShards {
    /// Each I of `I/K`, ascending.
    pub indices: Vec<RangeInclusive<u64>>,
    /// The K of `I/K`: how many shards the plan has.
    pub of: u64,
}

impl UnfinishedShards {
    /// Notes that these jobs are missing. They must come after those of earlier calls.
    fn add(&mut self, jobs: Range<u64>, plan_jobs: u64) {
        if jobs.is_empty() {
            return;
        }

        let first = Shard::index_holding(jobs.start, plan_jobs, self.of);
        let last = Shard::index_holding(jobs.end - 1, plan_jobs, self.of);
        match self.indices.last_mut() {
            Some(earlier) if first <= earlier.end() + 1 => *earlier = *earlier.start()..=last,
            _ => self.indices.push(first..=last),
        }
    }
}

impl Merger {
    /// Adds a ledger, or several that follow each other in one input. All must have the same plan. A ledger
    /// with an altered line is refused, since the merged file would give that line a valid check value.
    pub fn add(&mut self, input: impl Read) -> Result<(), LedgerError> {
        let mut next = Some(Reader::open(input)?);
        while let Some((header, mut reader)) = next {
            self.add_header(&header)?;
            if let Some(commits) = &reader.commit {
                self.commits
                    .extend(commits.split_whitespace().map(String::from));
            }
            self.add_lines(&header, &mut reader)?;
            next = reader.next_ledger()?;
        }
        Ok(())
    }

    fn add_header(&mut self, header: &RunHeader) -> Result<(), LedgerError> {
        let merged = self.header.get_or_insert_with(|| header.clone());
        if let Some(difference) = header.plan_difference(merged) {
            return Err(LedgerError::Invalid(format!(
                "it is of another plan than the first ledger, so its jobs are other jobs: {difference}"
            )));
        }
        merged.policy.merge(header.policy.clone());
        merged.priority = merged.priority.max(header.priority);
        merged.shard = Shard::union(merged.shard.as_ref(), header.shard.as_ref());
        self.shard_counts
            .extend(header.shard.as_ref().map(Shard::of));
        self.ids.insert(header.id.clone());
        Ok(())
    }

    fn add_lines(
        &mut self,
        header: &RunHeader,
        reader: &mut Reader<impl Read>,
    ) -> Result<(), LedgerError> {
        let shard_jobs = header.shard.as_ref().map(|shard| shard.jobs(header.jobs));
        let mut faults = Faults::default();
        for line in reader {
            let Line {
                number,
                job,
                record,
            } = line?;
            match record {
                Ok((job, record)) => {
                    if self.job_outside_shard.is_none()
                        && shard_jobs.as_ref().is_some_and(|jobs| !jobs.contains(&job))
                    {
                        self.job_outside_shard = header.shard.clone().map(|shard| (job, shard));
                    }
                    self.spill.push(job, record)?;
                }
                Err(cause) => faults.add_altered(number, job, &cause),
            }
        }
        faults.refuse_damage()
    }

    fn merged_header(&self) -> Result<RunHeader, LedgerError> {
        let header = self
            .header
            .clone()
            .ok_or_else(|| LedgerError::Invalid("no ledger is given".into()))?;
        Ok(RunHeader {
            id: merged_id(&header, &self.ids),
            ..header
        })
    }

    /// The merged header, and the records in order of job. The header's shard is the union of the ledgers' shards.
    pub fn into_records(
        self,
    ) -> Result<
        (
            RunHeader,
            impl Iterator<Item = io::Result<(u64, Record)>> + Send + use<>,
        ),
        LedgerError,
    > {
        if let Some((job, shard)) = self.job_outside_shard {
            let way_out = "delete the line `# shard:` to import it as a part of the whole plan";
            return Err(LedgerError::Invalid(format!(
                "job {job} is not in shard {shard}: {way_out}"
            )));
        }
        Ok((self.merged_header()?, self.spill))
    }

    /// Passes the merged ledger to `write`, in order of job and in whole lines. Its header names no shard,
    /// even if the inputs were shards.
    pub fn write(
        self,
        mut write: impl FnMut(&str) -> io::Result<()>,
    ) -> Result<Merged, LedgerError> {
        let header = RunHeader {
            shard: None,
            ..self.merged_header()?
        };
        let plan = header.check().map_err(LedgerError::Invalid)?;
        let codec = LineCodec::new(header.clone(), FORMAT);
        // Merging counts nothing, so the header lists the inputs' commits and not this program's.
        let commit = Vec::from_iter(self.commits).join(" ");
        let mut text = format!(
            "{}{}\n",
            header::write(&header, &commit),
            codec.column_names()
        );
        write(&text)?;

        let mut unfinished_shards = match self.shard_counts.first() {
            Some(&of) if self.shard_counts.len() == 1 => Some(UnfinishedShards {
                indices: Vec::new(),
                of,
            }),
            _ => None,
        };

        // Each line is written as the survey pulls it, so that one pass does both.
        let mut expected_job = 0;
        let line_numbers = text.lines().count() as u64 + 1..;
        let lines = line_numbers.zip(self.spill).map(|(number, sorted)| {
            let (job, mut record) = sorted?;
            if let Some(shards) = &mut unfinished_shards {
                shards.add(expected_job..job, plan.len());
            }
            expected_job = job + 1;

            text.clear();
            codec.write(&mut text, job, &mut record);
            write(&text)?;
            Ok(Line {
                number,
                job: Some(job),
                record: Ok((job, record)),
            })
        });
        let (survey, mut checks) = Survey::of(&header, &plan, lines)?;
        if let Some(shards) = &mut unfinished_shards {
            shards.add(expected_job..plan.len(), plan.len());
        }

        if header.board.is_full()
            && let Some(total) = survey.total
        {
            checks.push(checks::published(header.board.n(), total.0));
        }
        Ok(Merged {
            header,
            survey,
            checks,
            unfinished_shards,
        })
    }
}

/// The ledgers' run id if they all have the same, or else a new id that is a hash of their ids.
fn merged_id(header: &RunHeader, ids: &BTreeSet<String>) -> String {
    match &Vec::from_iter(ids.iter().cloned())[..] {
        [only] => only.clone(),
        ids => format!(
            "q{}-{:010x}",
            header.board.n(),
            hash_of(ids.join(" ").as_bytes(), 0) >> 88
        ),
    }
}
