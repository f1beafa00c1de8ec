//! Makes one ledger out of several of one plan: shards, partial runs, or whole runs to compare.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::io::{self, Read};
use std::iter;
use std::ops::{Range, RangeInclusive};

use crate::header::{self, Writer};
use crate::reader::{Line, Reader};
use crate::spill::Spill;
use crate::survey::hash_of;
use crate::{
    Check, Faults, LedgerError, Record, RunHeader, Shard, ShutOut, Source, Survey, Trust, accept, checks,
    line,
};

/// The ledgers that have been read so far. Each is read once, in any order of its lines, and they
/// are all judged before a line is written.
pub struct Merger {
    /// The first ledger's, with the highest audit share and priority of all.
    header: RunHeader,
    ids: BTreeSet<String>,
    commits: BTreeSet<String>,
    /// The K of each ledger that is a shard.
    shard_counts: BTreeSet<u64>,
    workers: Workers,
    spill: Spill,
}

/// What a merged ledger holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// Its run.
    pub header: RunHeader,
    /// What `verify` would find in its lines.
    pub survey: Survey,
    /// The checks that need no counting.
    pub checks: Vec<Check>,
    /// The lines that were left out, because only names that a ledger shuts out stand behind them.
    pub struck: u64,
    /// If the shards among the ledgers all have one K: those that lack a job.
    pub unfinished_shards: Option<UnfinishedShards>,
}

/// The shards of a plan that are absent or unfinished.
#[derive(Debug)]
#[non_exhaustive]
pub struct UnfinishedShards {
    /// Each I of `I/K`, ascending.
    pub indices: Vec<RangeInclusive<u64>>,
    /// Their K.
    pub of: u64,
}

impl UnfinishedShards {
    /// Notes that these jobs are missing. They must come after those of earlier calls.
    fn add(&mut self, jobs: Range<u64>, plan_jobs: u64) {
        if jobs.is_empty() {
            return;
        }
        let [first, last] =
            [jobs.start, jobs.end - 1].map(|job| Shard::index_holding(job, plan_jobs, self.of));
        match self.indices.last_mut() {
            Some(earlier) if first <= earlier.end() + 1 => *earlier = *earlier.start()..=last,
            _ => self.indices.push(first..=last),
        }
    }
}

/// Numbers the workers, so that a record is small.
#[derive(Default)]
struct Workers {
    sources: Vec<Source>,
    numbers: HashMap<Source, u32>,
    shut_out: BTreeSet<String>,
}

impl Merger {
    /// Begins with the ledger that sets the plan.
    pub fn new(ledger: impl Read) -> Result<Self, LedgerError> {
        let (header, reader) = Reader::open(ledger)?;
        let (ids, commits, shard_counts, workers, spill) = Default::default();
        Self { header: header.clone(), ids, commits, shard_counts, workers, spill }.take(header, reader)
    }

    /// Adds a ledger of the same plan. One with an altered line is refused, since that line would get
    /// a fresh check value.
    pub fn and(self, ledger: impl Read) -> Result<Self, LedgerError> {
        let (header, reader) = Reader::open(ledger)?;
        match difference(&header, &self.header) {
            Some(difference) => Err(LedgerError::Invalid(format!(
                "it is of another plan than the first ledger, so its jobs are other jobs: {difference}"
            ))),
            None => self.take(header, reader),
        }
    }

    fn take(mut self, header: RunHeader, reader: Reader<impl Read>) -> Result<Self, LedgerError> {
        self.commits.extend(reader.commit.iter().flat_map(|commits| commits.split(' ')).map(String::from));
        self.shard_counts.extend(reader.shard.map(Shard::of));
        let mut faults = Faults::default();
        for line in reader {
            let Line { number, job, record } = line?;
            match record {
                Ok((job, record)) => {
                    let Ok(record) =
                        record.try_rename(|source| Ok::<_, Infallible>(self.workers.number(source)));
                    self.spill.push(job, record)?;
                }
                Err(cause) => faults.add_altered(number, job, &cause),
            }
        }
        faults.refuse_damage()?;
        self.header.audit = self.header.audit.max(header.audit);
        self.header.priority = self.header.priority.max(header.priority);
        self.workers.shut_out.extend(header.shut_out);
        self.ids.insert(header.id);
        Ok(self)
    }

    /// Hands the merged ledger to `write`, in the order of its jobs and a few whole lines at a time.
    pub fn write(self, mut write: impl FnMut(&str) -> io::Result<()>) -> Result<Merged, LedgerError> {
        let Self { header, ids, commits, shard_counts, mut workers, mut spill } = self;
        let shut_out = workers.shut_out.iter().cloned().collect();
        let header = RunHeader { id: merged_id(&header, ids), shut_out, ..header };
        let plan = header.check().map_err(LedgerError::Invalid)?;
        // This program has counted nothing, so the ledger names those that have.
        let commit = Vec::from_iter(commits).join(" ");
        let head =
            header::head(&header, None, Writer { version: env!("CARGO_PKG_VERSION"), commit: &commit });
        write(&head)?;

        let (identity, mut text) = (header::identity(&header), String::new());
        let (mut number, mut struck, mut jobs) = (head.lines().count() as u64, 0, BTreeMap::new());
        let of = shard_counts.first().filter(|_| shard_counts.len() == 1);
        let mut unfinished_shards = of.map(|&of| UnfinishedShards { indices: Vec::new(), of });
        let mut expected_job = 0;
        let mut next_line = || -> Result<Option<Line>, LedgerError> {
            while jobs.is_empty()
                && spill
                    .take_bucket(|job, record| struck += u64::from(!workers.enter(&mut jobs, job, record)))?
            {
            }
            if let Some(shards) = &mut unfinished_shards {
                shards.add(expected_job..jobs.keys().next().map_or(plan.len(), |&job| job), plan.len());
            }
            let Some((job, record)) = jobs.pop_first() else { return Ok(None) };
            expected_job = job + 1;
            let Ok(record) = record.try_rename(|worker| Ok::<_, Infallible>(workers.source(worker).clone()));
            text.clear();
            line::write(&mut text, &identity, job, &record);
            write(&text)?;
            number += 1;
            Ok(Some(Line { number, job: Some(job), record: Ok((job, record)) }))
        };
        let (survey, mut checks) = Survey::of(&header, &plan, iter::from_fn(|| next_line().transpose()))?;
        let total = survey.total.filter(|_| header.board.is_full());
        checks.extend(total.map(|total| checks::published(header.board.n(), total.0)));
        Ok(Merged { header, survey, checks, struck, unfinished_shards })
    }
}

impl Workers {
    fn number(&mut self, source: Source) -> u32 {
        *self.numbers.entry(source).or_insert_with_key(|source| {
            self.sources.push(source.clone());
            u32::try_from(self.sources.len() - 1).expect("memory runs out long before")
        })
    }

    fn source(&self, number: u32) -> &Source {
        &self.sources[number as usize]
    }

    /// Adds a record to what is known of its job. Returns whether anything of it is trusted.
    fn enter(&mut self, jobs: &mut BTreeMap<u64, Record<u32>>, job: u64, record: Record<u32>) -> bool {
        let Some(record) = accept([record], self) else { return false };
        let both = jobs.get(&job).copied().into_iter().chain([record]);
        jobs.extend(accept(both, self).map(|record| (job, record)));
        true
    }
}

impl Trust<u32> for Workers {
    fn trusts(&mut self, &worker: &u32) -> bool {
        ShutOut(&self.shut_out).trusts(self.source(worker))
    }

    fn share_host(&mut self, &one: &u32, &other: &u32) -> bool {
        ShutOut(&self.shut_out).share_host(self.source(one), self.source(other))
    }
}

/// The one id that the ledgers have, or else a new one that follows from theirs.
fn merged_id(header: &RunHeader, ids: BTreeSet<String>) -> String {
    match &Vec::from_iter(ids)[..] {
        [only] => only.clone(),
        ids => format!("q{}-{:010x}", header.board.n(), hash_of(ids.join(" ").as_bytes(), 0) >> 88),
    }
}

fn difference(run: &RunHeader, first: &RunHeader) -> Option<String> {
    let figures = |run: &RunHeader| {
        [
            ("n", run.board.n().to_string()),
            ("board", header::squares(&run.board)),
            ("method", run.method.to_string()),
            ("plan version", run.plan_version.to_string()),
            ("number of jobs", run.jobs.to_string()),
        ]
    };
    let differing = iter::zip(figures(run), figures(first)).find(|(own, first)| own != first);
    differing.map(|((name, own), (_, first))| format!("its {name} is {own}, not {first}"))
}
